from collections import Counter

import pytest

from ctxfold.pipelines.samples import AGENTS, Totals, write_samples
from tests.support import rows_of, sessions_of


def totals_of(sessions):
    calls = rows_of("model_calls", sessions)
    accesses = rows_of("file_accesses", sessions)
    return Totals(
        sessions=len(rows_of("sessions", sessions)),
        model_calls=len(calls),
        tool_calls=len(rows_of("tool_calls", sessions)),
        compactions=sum(row.kind == "compaction" for row in rows_of("evictions", sessions)),
        input_tokens=sum(call.input_tokens for call in calls),
        cache_read_tokens=sum(call.cache_read_tokens for call in calls),
        cache_write_tokens=sum(call.cache_write_tokens or 0 for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        reads=Counter((row.project, row.path) for row in accesses if row.op == "read"),
    )


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(("seed", "calls"), [(1, 1), (2, 12), (3, 40)])
def test_importing_gives_the_true_totals(tmp_path, agent, seed, calls):
    truth = write_samples(tmp_path, seed=seed, sessions=6, calls=calls, agents=[agent])
    sessions = sessions_of(tmp_path)
    assert rows_of("problems", sessions) == []
    assert totals_of(sessions) == truth
