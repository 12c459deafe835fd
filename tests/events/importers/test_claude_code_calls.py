"""Model calls and their usage."""

import pytest

from ctxfold.schemas.events import Message, ModelCall, ToolCall
from tests.events.importers.claude_code_lines import Transcript, fields, text, usage, use

COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


@pytest.mark.parametrize("request_id", ["req_a", None])
def test_a_streamed_response_is_one_call_at_its_largest_usage(tmp_path, request_id):
    t = Transcript()
    t.user("Fire the kiln")
    thinking = {"type": "thinking", "thinking": "Which shelf?", "signature": "x" * 99}
    t.reply("a", thinking, used=usage(output=2), stop=None, requestId=request_id)
    t.reply("a", use("toolu_1", "Glob"), used=usage(output=90), stop=None, requestId=request_id)
    t.result("toolu_1", "")
    t.reply("a", use("toolu_2", "Glob"), used=usage(output=7), stop=None, requestId=request_id)
    draft = t.draft(tmp_path)
    assert fields(draft, ModelCall, "position", *COUNTS) == [(2, 3, 100, 20, 90)]
    assert fields(draft, ToolCall, "call_id") == ["toolu_1", "toolu_2"]
    assert fields(draft, Message, "role", "chars") == [("user", 13), ("thinking", 12)]


def relayed(session):
    t = Transcript(session)
    for read in (100, 200, 300):
        t.user("Again")
        t.reply("same", used=usage(read=read, output=1), requestId=None)
        t.reply("same", use("call_0", "Glob"), used=usage(read=read), requestId=None)
        t.result("call_0", "")
    return t


def test_a_relay_that_reuses_one_id_still_gives_every_call(tmp_path):
    t = relayed("one")
    t.lines.append(t.lines[1])
    draft = t.draft(tmp_path)
    assert fields(draft, ModelCall, *COUNTS) == [(3, read, 20, 50) for read in (100, 200, 300)]
    assert len(set(fields(draft, ModelCall, "call_id"))) == 3
    assert len(set(fields(draft, ToolCall, "call_id"))) == 3


@pytest.mark.parametrize("kind", [ModelCall, ToolCall])
def test_a_relays_sessions_share_origins_only_when_one_is_a_copy(tmp_path, kind):
    copy = relayed("one")
    copy.lines = [{**line, "sessionId": "copy"} for line in copy.lines]
    one, other, copied = (
        fields(t.draft(tmp_path), kind, "origin") for t in (relayed("one"), relayed("other"), copy)
    )
    assert copied == one
    assert len({*one, *other}) == 6


def test_input_that_arrives_only_on_the_last_line_makes_no_second_call(tmp_path):
    t = Transcript()
    t.reply("a", used=usage(0, 0, 0, 0), stop=None, requestId=None)
    t.reply("a", requestId=None)
    assert fields(t.draft(tmp_path), ModelCall, *COUNTS) == [(3, 100, 20, 50)]


def test_a_side_question_repeats_its_parents_call_under_another_request_id(tmp_path):
    parent, side = Transcript(), Transcript(agentId="aside_question-1", isSidechain=True)
    parent.reply("a")
    side.reply("a", requestId="req_other")
    [origin] = fields(parent.draft(tmp_path), ModelCall, "origin")
    assert fields(side.draft(tmp_path), ModelCall, "origin") == [origin]


def test_an_advisor_is_billed_aside_and_the_prompt_is_the_first_iteration(tmp_path):
    iterations = [
        usage(1, 1000, 10, 30, type="message"),
        usage(5000, 0, 0, 700, type="advisor_message", model="claude-opus-4-7"),
        usage(2, 1010, 800, 60, type="message"),
    ]
    total = usage(3, 2010, 810, 90, iterations=iterations)
    t = Transcript()
    asking = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "advisor", "input": {}}
    t.reply("a", asking, used=usage(1, 1000, 10, 2), stop=None, model="claude-sonnet-4-6")
    t.reply("a", used=total, model="claude-sonnet-4-6")
    t.reply("a", used=total, model="claude-sonnet-4-6")
    draft = t.draft(tmp_path)
    assert fields(draft, ModelCall, "model", "aside", "prompt_tokens", *COUNTS) == [
        ("claude-sonnet-4-6", False, 1011, 3, 2010, 810, 90),
        ("claude-opus-4-7", True, None, 5000, 0, 0, 700),
    ]
    assert fields(draft, ToolCall, "call_id") == []


@pytest.mark.parametrize(
    ("lines", "is_partial"),
    [
        ([(1, None), (1, None)], True),
        ([(1, None), (5, "end_turn")], False),
        ([(1, None), (240, None)], False),
        ([(240, None), (1, None)], False),
    ],
)
def test_output_is_partial_until_a_final_count_is_seen(tmp_path, lines, is_partial):
    t = Transcript()
    for output, stop in lines:
        t.reply("a", used=usage(output=output), stop=stop)
    assert fields(t.draft(tmp_path), ModelCall, "output_is_partial") == [is_partial]


def test_one_hour_writes_and_the_branch_are_kept_per_call(tmp_path):
    t = Transcript()
    t.reply("a", used=usage(cache_creation={"ephemeral_1h_input_tokens": 15}))
    t.reply("b", gitBranch="glaze")
    t.reply("c", gitBranch="")
    assert fields(t.draft(tmp_path), ModelCall, "cache_write_1h_tokens", "git_branch") == [
        (15, "trunk"),
        (None, "glaze"),
        (None, None),
    ]


def test_local_replies_are_not_calls(tmp_path):
    t = Transcript()
    t.reply("a", text("No response requested."), model="<synthetic>")
    t.reply("b", text("Credit is too low"), model="<synthetic>", isApiErrorMessage=True)
    draft = t.draft(tmp_path)
    assert fields(draft, ModelCall, "model") == []
    assert fields(draft, Message, "role", "preview") == [
        ("injected", None),
        ("error", "Credit is too low"),
    ]


def test_lines_written_twice_count_once(tmp_path):
    t = Transcript()
    t.user("Look")
    t.tool("Read", {"file_path": "cone.py"})
    once = t.draft(tmp_path).events
    t.lines *= 2
    assert t.draft(tmp_path).events == once


def test_only_a_tier_other_than_the_standard_is_kept(tmp_path):
    t = Transcript()
    t.reply("a", used=usage(service_tier="standard", speed="standard"))
    t.reply("b", used=usage(service_tier="priority"))
    t.reply("c", used=usage(service_tier="standard", output=1), stop=None)
    t.reply("c", used=usage(service_tier="standard", speed="fast"))
    assert fields(t.draft(tmp_path), ModelCall, "service_tier") == [None, "priority", "fast"]
