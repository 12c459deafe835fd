import itertools
import os
from collections import Counter

import pytest

from ctxfold.schemas.events import FileRead, FileWrite, Message, ToolResult, TraceSummary
from tests.events.importers.fixtures_native import (
    codetether_session,
    exchange,
    trace,
    write_json,
    write_session,
    write_trace,
)
from tests.events.importers.native_support import events_of, import_into, problems_of, sample
from tests.support import rows_of, sessions_of

SUMS = ("total_tokens", "max_tokens", "iteration", "event_counts", "event_tokens")


def sums_of(session):
    (summary,) = events_of(TraceSummary, [session])
    return {name: getattr(summary, name, session.start.window_tokens) for name in SUMS}


def test_the_trace_sample():
    files, expected = sample("codetether-trace")
    (session,) = sessions_of(*files)
    assert sums_of(session) == {name: expected[name] for name in SUMS}
    tokens = [message.tokens for message in events_of(Message, [session])]
    assert list(itertools.accumulate(tokens)) == expected["running_total"]


def test_the_first_run_of_the_rlm_sample_counts_once():
    files, expected = sample("codetether-rlm-output")
    runs = [{name: run[name] for name in SUMS} for run in expected["runs"]]
    assert [sums_of(session) for session in sessions_of(*files)] == runs


def test_a_result_names_its_trace(tmp_path):
    assert [session.id for session in sessions_of(write_trace(tmp_path))] == ["kiln-trace"]


def test_a_rewritten_trace_replaces_the_earlier_one_even_if_shorter(tmp_path):
    for second, content in enumerate([trace(1, 2, 3), trace(7)]):
        path = write_json(tmp_path / "trace.json", content)
        os.utime(path, (second, second))
        sessions = import_into(tmp_path / "store", path)
    assert [message.tokens for message in events_of(Message, sessions)] == [7]


def test_a_full_buffer_is_reported(tmp_path):
    sessions = sessions_of(write_json(tmp_path / "trace.json", trace(*[2] * 1000)))
    assert problems_of(sessions) == [
        ("codetether keeps 1,000 events of a trace, so some may be lost", True)
    ]


def test_an_unknown_tag_is_other_and_a_bad_event_costs_only_itself(tmp_path):
    (session,) = sessions_of(write_json(tmp_path / "t.json", trace(5, -1, 6, tag="Novel")))
    assert sums_of(session)["event_tokens"] == {"other": 11}
    assert [(cause[:8], repaired) for cause, repaired in problems_of([session])] == [
        ("event 2:", False),
        ("a trace'", True),
    ]


def test_the_session_sample():
    files, expected = sample("codetether-session")
    (session,) = sessions_of(*files)
    assert session.id == expected["session_id"]
    reads = [read for read in events_of(FileRead, [session]) if not read.is_error]
    assert Counter(session.place.relative(read.path) for read in reads) == expected["read_counts"]
    tests = [result for result in events_of(ToolResult, [session]) if result.test]
    assert [(result.call_id, result.test.passed, result.exit_code) for result in tests] == [
        ("call_2", False, None),
        ("call_4", True, None),
        ("call_8", False, None),
    ]


def test_a_sessions_usage_is_shared_among_its_calls(tmp_path):
    calls = rows_of("model_calls", sessions_of(write_session(tmp_path)))
    assert [(call.model, call.input_tokens, call.output_tokens) for call in calls] == [
        ("claude-sonnet-4-5", 450, 30)
    ] * 2


@pytest.mark.parametrize(
    ("tool", "arguments", "changes"),
    [
        ("multiedit", {"edits": [{"file": "a"}, {"file": "a"}, 7, {"file": "b"}]}, "edit a,edit b"),
        ("apply_patch", {"patch": "--- a/a\n+++ b/a\n--- /dev/null\n+++ b/b\n"}, "edit a,write b"),
        ("apply_patch", {"patch": "--- a/a\n+++ /dev/null\n"}, "delete a"),
        ("apply_patch", {"patch": "*** Begin Patch\n*** Add File: c\n+x"}, "write c"),
        ("edit", ["not an object"], ""),
    ],
)
def test_writes(tmp_path, tool, arguments, changes):
    content = codetether_session(*exchange("c", tool, arguments, "done"))
    (session,) = sessions_of(write_json(tmp_path / "s.json", content))
    writes = events_of(FileWrite, [session])
    assert ",".join(f"{w.change} {session.place.relative(w.path)}" for w in writes) == changes


def test_a_compressed_session_replaces_its_longer_past(tmp_path):
    long = codetether_session(*exchange("c", "read", {"path": "a"}, "x"))
    short = codetether_session(updated_at="2026-05-04T11:00:00Z")
    for content in (long, short, long):
        sessions = import_into(tmp_path / "store", write_json(tmp_path / "s.json", content))
    assert [len(events_of(kind, sessions)) for kind in (Message, FileRead)] == [1, 0]


def test_a_bad_message_costs_only_itself(tmp_path):
    content = codetether_session({"role": 3}, *exchange("c", "read", {"path": "a"}, "x"))
    sessions = sessions_of(write_json(tmp_path / "s.json", content))
    assert [read.path for read in events_of(FileRead, sessions)] == ["/shed/kiln/a"]
    assert [cause[:10] for cause, _ in problems_of(sessions)] == ["message 2:"]
