"""Real transcripts and reported mistakes, against counts that were made without ctxfold."""

import json
import random
from collections import Counter

import pytest

from ctxfold.schemas import paths
from ctxfold.schemas.events import Compaction, FileRead, FileWrite, ModelCall, ToolCall, ToolResult
from tests.events.importers.codex_lines import owned, read
from tests.support import sessions_of, shared

TOKENS = {
    "uncached_input": "input_tokens",
    "cache_read": "cache_read_tokens",
    "cache_write": "cache_write_tokens",
    "output": "output_tokens",
}


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def by_tool(kind, events):
    return [event for event in of(kind, events) if event.via == "tool" and not event.is_error]


def counts(events):
    calls, tool_calls = of(ModelCall, events), of(ToolCall, events)
    return {
        "model_calls": len(calls),
        "tokens": {key: sum(getattr(c, name) or 0 for c in calls) for key, name in TOKENS.items()},
        "tools": dict(Counter(call.tool for call in tool_calls)),
        "tool_calls": len(tool_calls),
        "tool_calls_without_result": len(tool_calls) - len(of(ToolResult, events)),
        "tool_errors": sum(result.is_error for result in of(ToolResult, events)),
        "compactions": len(of(Compaction, events)),
        "reads_total": len(by_tool(FileRead, events)),
        "writes_total": len(by_tool(FileWrite, events)),
    }


@pytest.fixture(scope="module")
def truth():
    return json.loads(shared("corpus/truth.json").read_text())


@pytest.fixture(scope="module")
def corpus(truth):
    names = [name for name in truth["files"] if name.startswith(("codex/", "pi/"))]
    assert len(names) == 18
    return {name: read(shared(f"corpus/{name}")) for name in names}


def test_every_file_has_its_true_counts(corpus, truth):
    for name, events in corpus.items():
        found = counts(events) | {"session_id": events[0].session, "format": events[0].agent}
        assert found == {key: truth["files"][name][key] for key in found}, name


@pytest.mark.parametrize(("kind", "key"), [(FileRead, "reads"), (FileWrite, "writes")])
def test_every_file_has_its_true_paths(corpus, truth, kind, key):
    for name, events in corpus.items():
        expected = Counter()
        for path, count in truth["files"][name][key].items():
            expected[paths.resolve(path, events[0].cwd)] += count
        assert Counter(event.path for event in by_tool(kind, events)) == expected, name


@pytest.mark.parametrize("agent", ["codex", "pi"])
def test_the_totals_are_true(truth, agent):
    sessions = sessions_of(shared(f"corpus/{agent}"))
    found = counts(owned(sessions)) | {"sessions": len(sessions)}
    assert found == {key: truth["totals"][agent][key] for key in found}


def test_a_codex_fork_owns_only_its_own_work(truth):
    sessions = {session.id: session for session in sessions_of(shared("corpus/codex"))}
    files = truth["files"].values()
    forks = [f for f in files if f["format"] == "codex" and "inherited_tool_calls" in f["notes"]]
    assert len(forks) == 3
    for fork in forks:
        own = counts(owned([sessions[fork["session_id"]]]))
        for key in ("model_calls", "tool_calls", "compactions"):
            assert own[key] == fork[key] - fork["notes"].get(f"inherited_{key}", 0)


@pytest.mark.parametrize(
    "name",
    [
        "corpus/codex/entireio__git-sync/ed/ee273e9e3b/2/full.jsonl",
        "corpus/codex/entireio__entire-graph/13/a55a80ec0f/0/full.jsonl",
        "corpus/codex/entireio__entire-graph/b2/d2a005254a/0/full.jsonl",
        "corpus/codex/lanegrid__agtrace/codex_session.jsonl",
        "corpus/pi/entireio__auth-go/f1/c404717fe7/0/full.jsonl",
        "corpus/pi/badlogic__pi-mono/large-session.jsonl",
    ],
)
def test_call_ids_are_the_same_at_any_cut(tmp_path, name):
    def ids(events, kind):
        return [(call.session, call.call_id, call.origin) for call in of(kind, events)]

    data, whole = shared(name).read_bytes(), read(shared(name))
    for cut in random.Random(0).sample(range(len(data)), 30):
        (tmp_path / "cut").write_bytes(data[:cut])
        early = read(tmp_path / "cut")
        for kind in (ModelCall, ToolCall):
            assert len(set(ids(whole, kind))) == len(ids(whole, kind))
            assert ids(early, kind) == ids(whole, kind)[: len(ids(early, kind))]


@pytest.mark.parametrize(
    "case",
    [
        "codex-compaction-usage",
        "codex-fork-replay",
        "codex-repeated-count",
        "pi-fork",
        "shell-reads",
    ],
)
def test_accounting_case(case):
    folder = shared(f"accounting/cases/{case}")
    expected = json.loads((folder / "expect.json").read_text())
    del expected["why"]
    sessions = sessions_of(*(path for path in folder.iterdir() if path.is_dir()))
    events = owned(sessions)
    found = counts(events)
    reads = [event.path for event in of(FileRead, events) if not event.is_error]
    found |= {name: found["tokens"][key] for key, name in TOKENS.items()}
    found |= {
        "sessions": len(sessions),
        "reads": Counter(paths.relative_to(path, sessions[0].start.cwd) for path in reads),
    }
    assert {key: found[key] for key in expected} == expected
