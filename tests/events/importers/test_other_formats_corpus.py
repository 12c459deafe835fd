"""Public transcripts give the totals that were counted without ctxfold."""

import json
from collections import Counter

import pytest

from tests.events.importers.fixtures_other import TOKEN_COLUMNS, WRITERS, causes_of, usage_of
from tests.support import rows_of, sessions_of, shared


def token_totals(sessions):
    return [sum(filter(None, column)) for column in zip(*usage_of(sessions), strict=True)]


def accesses(sessions, op):
    rows = rows_of("file_accesses", sessions)
    return [row for row in rows if (row.op, row.via, row.is_error) == (op, "tool", False)]


@pytest.mark.parametrize("name", WRITERS)
def test_totals_equal_the_independent_count(name):
    truth = json.loads(shared("corpus/truth.json").read_text())["totals"][name]
    sessions = [one for one in sessions_of(shared(f"corpus/{name}")) if one.start.agent == name]
    tool_calls = rows_of("tool_calls", sessions)
    # The count takes a document and the subagents embedded in it for one session.
    ids = {session.id for session in sessions}
    embedded = [one for one in sessions if one.start.parent_session in ids]
    found = {
        "sessions": len(sessions) - len(embedded),
        "model_calls": len(usage_of(sessions)),
        "tools": Counter(row.tool for row in tool_calls),
        "tool_errors": sum(row.is_error is True for row in tool_calls),
        "compactions": sum(row.kind == "compaction" for row in rows_of("evictions", sessions)),
        "reads_total": len(accesses(sessions, "read")),
        "writes_total": len(accesses(sessions, "write")),
        "tokens": dict(
            zip(
                ("uncached_input", "cache_read", "cache_write", "output"),
                token_totals(sessions),
                strict=True,
            )
        ),
    }
    counted = [key for key in found if truth[key] is not None]
    assert {key: found[key] for key in counted} == {key: truth[key] for key in counted}


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"atif"}))
def test_real_files_have_no_problems(name):
    assert causes_of(sessions_of(shared(f"corpus/{name}"))) == []


def test_a_call_on_three_stacked_spans_counts_once():
    sessions = sessions_of(shared("corpus/otlp/agentevals-dev__agentevals"))
    assert usage_of(sessions) == [(2256, 0, 0, 13), (2392, 0, 0, 116)]


def test_a_rewritten_gemini_message_counts_once():
    case = shared("accounting/cases/gemini-rewritten-message")
    expected = json.loads((case / "expect.json").read_text())
    del expected["why"]
    sessions = sessions_of(case / "gemini")
    assert expected == {
        "sessions": len(sessions),
        "model_calls": len(usage_of(sessions)),
        "tool_calls": len(rows_of("tool_calls", sessions)),
        "reads": Counter(row.path for row in accesses(sessions, "read")),
        **dict(zip(TOKEN_COLUMNS, token_totals(sessions), strict=True)),
    }
