"""What enters the context, and what leaves it."""

import pytest

from ctxfold.schemas.events import (
    NO_PARENT,
    Compaction,
    Event,
    Eviction,
    FileRead,
    FileWrite,
    Message,
    Search,
    ToolCall,
    ToolResult,
)
from tests.events.importers.claude_code_lines import Transcript, fields, text, use

IMAGE = {"type": "image", "source": {"type": "base64", "data": "A" * 4000}}
REMINDER = "<system-reminder>Mind the heat.</system-reminder>\n"


def branches(draft):
    return [row for row in fields(draft, Event, "position", "parent") if row[1] is not None]


def prompts(draft):
    return [row[1] for row in fields(draft, Message, "role", "preview") if row[0] == "user"]


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("<div> is misaligned", {}, [("user", None)]),
        (REMINDER + "Fix it", {}, [("injected", "reminder"), ("user", None)]),
        (REMINDER, {}, [("injected", "reminder")]),
        (
            [text("Fix"), text("<ide_selection>x</ide_selection>"), text("this")],
            {},
            [("injected", "ide"), ("user", None)],
        ),
        ("Expanded instructions", {"isMeta": True}, [("injected", "meta")]),
        ("<task-notification>done</task-notification>", {}, [("injected", "task_notification")]),
        ("Tick", {"origin": {"kind": "cron-job"}}, [("injected", "cron_job")]),
        ("Tick", {"origin": {"kind": "human"}}, [("user", None)]),
        ("<bash-input>ls</bash-input>", {}, [("injected", "user_shell")]),
        ("Stop hook feedback:\nlint failed", {}, [("injected", "hook")]),
        ([text("[Request interrupted by user for tool use]")], {}, [("interrupt", None)]),
        ("So far: cones", {"isCompactSummary": True}, [("summary", None)]),
        ("Warmup", {"isSidechain": True, "agentId": "a1"}, [("injected", "warm_up")]),
    ],
)
def test_prompts_are_told_from_what_the_harness_adds(tmp_path, content, flags, expected):
    t = Transcript()
    t.user(content, **flags)
    assert fields(t.draft(tmp_path), Message, "role", "label") == expected


def test_a_slash_command_is_a_prompt_only_if_the_model_answers_it(tmp_path):
    t = Transcript()
    t.user("<command-name>/model</command-name><command-args>opus</command-args>")
    t.user("<local-command-stdout>Set</local-command-stdout>")
    t.reply("a")
    t.user("<command-name>/clear</command-name>")
    t.user("Hello")
    t.reply("b")
    t.user("<command-name>/review</command-name>\n<command-args>the glaze</command-args>")
    t.user("Review what follows", isMeta=True)
    t.reply("c")
    t.user("<command-message>pdf is running</command-message><command-name>pdf</command-name>")
    t.reply("d")
    assert prompts(t.draft(tmp_path)) == ["Hello", "/review the glaze"]


def test_a_queued_prompt_counts_when_it_is_delivered(tmp_path):
    t = Transcript()
    t.lines.append({"type": "queue-operation", "operation": "enqueue", "content": "Use cone 6"})
    t.attach("queued_command", prompt="Use cone 6", commandMode="prompt")
    t.attach("queued_command", prompt="Build done", commandMode="task-notification")
    assert fields(t.draft(tmp_path), Message, "role", "chars") == [("user", 10), ("injected", 10)]


def test_attachments_are_sized_by_what_the_model_is_sent(tmp_path):
    t = Transcript()
    t.attach("hook_success", hookEvent="PostToolUse", content="formatted", stdout="formatted")
    t.attach("hook_success", hookEvent="SessionStart", content="12345", stdout="12345")
    t.attach("hook_system_message", content="For the user alone")
    t.attach("deferred_tools_delta", addedNames=["Fire"], addedLines=["Fire"])
    t.attach("edited_text_file", filename="/a", snippet="1234567")
    t.add("attachment", attachment={"type": "date", "day": "1"}, rendered=[{"content": "Day 1"}])
    assert fields(t.draft(tmp_path), Message, "label", "chars") == [
        ("hook_success", 5),
        ("deferred_tools_delta", 4),
        ("edited_text_file", 10),
        ("date", 5),
    ]


def test_images_are_counted_and_not_measured_as_text(tmp_path):
    t = Transcript()
    t.user([IMAGE, text("This"), IMAGE])
    t.tool("Read", {"file_path": "pot.png"}, [IMAGE], {"type": "image", "file": {"base64": "A"}})
    draft = t.draft(tmp_path)
    assert fields(draft, Message | ToolResult, "chars", "images") == [(4, 2), (0, 1)]


@pytest.mark.parametrize(
    ("arguments", "details", "lines"),
    [
        ({}, {"file": {"startLine": 1, "numLines": 80, "totalLines": 80}}, (1, 80)),
        ({"offset": 70, "limit": 50}, {"file": {"startLine": 70, "numLines": 11}}, (70, 80)),
        ({"offset": "70", "limit": 50}, None, (70, 119)),
        ({"offset": [7], "limit": -1}, "text", (1, None)),
    ],
)
def test_a_reads_lines_come_from_its_result_or_its_arguments(tmp_path, arguments, details, lines):
    t = Transcript()
    t.tool("Read", {"file_path": "cone.py", **arguments}, details=details)
    assert fields(t.draft(tmp_path), FileRead, "start_line", "end_line") == [lines]


def test_an_edits_lines_leave_out_the_patchs_context(tmp_path):
    replaced = {"oldStart": 10, "lines": [" a", " b", "-c", "-d", "+e", " f"]}
    inserted = {"oldStart": 40, "lines": [" a", "+b", " c"]}
    t = Transcript()
    t.tool("Edit", {"file_path": "a"}, details={"structuredPatch": [replaced]})
    t.tool("MultiEdit", {"file_path": "a"}, details={"structuredPatch": [replaced, inserted]})
    t.tool("Write", {"file_path": "a"}, details={"structuredPatch": [replaced]})
    t.tool("NotebookEdit", {"notebook_path": "a"}, details="Error: no cell", is_error=True)
    assert fields(t.draft(tmp_path), FileWrite, "change", "start_line", "end_line", "is_error") == [
        ("edit", 12, 13, False),
        ("edit", 12, 40, False),
        ("write", None, None, False),
        ("edit", None, None, True),
    ]


def test_a_result_whose_call_is_lost_still_names_its_file(tmp_path):
    t = Transcript()
    shown = {"filePath": "/a", "startLine": 3, "numLines": 2}
    t.result("toolu_1", "3 x", toolUseResult={"type": "text", "file": shown})
    t.result("toolu_2", "ok", toolUseResult={"filePath": "/b", "structuredPatch": []})
    draft = t.draft(tmp_path)
    assert fields(draft, FileRead | FileWrite, "path", "end_line", "origin") == [
        ("/a", 4, "toolu_1"),
        ("/b", None, "toolu_2"),
    ]


def test_other_tools_may_put_anything_in_their_results(tmp_path):
    t = Transcript()
    for details in ({"file": 7, "structuredPatch": "no"}, [text("x")], 3, True, "x"):
        t.tool("mcp__shelf__count", {}, [text("12"), text("34")], details)
    t.tool("Grep", {"pattern": "cone", "path": "src"})
    t.tool("Agent", {"prompt": "Look"})
    draft = t.draft(tmp_path)
    assert fields(draft, ToolCall, "category") == ["other"] * 5 + ["search", "agent"]
    assert fields(draft, ToolResult, "chars") == [5] * 5 + [2, 2]
    assert fields(draft, Search, "path") == ["/shed/kiln/src"]


@pytest.mark.parametrize(
    ("output", "details", "is_error", "expected"),
    [
        ("", {}, False, (0, True)),
        ("Exit code 1\n", "Error: Exit code 1", True, (1, False)),
        ("The user doesn't want to proceed", None, True, (None, None)),
        ("", {"interrupted": True}, False, (None, None)),
        ("", {"backgroundTaskId": "b1"}, False, (None, None)),
        ("Command running in background with ID: b1", None, False, (None, None)),
    ],
)
def test_how_a_command_ended(tmp_path, output, details, is_error, expected):
    t = Transcript()
    t.tool("Bash", {"command": "pytest"}, output, details, is_error)
    [(exit_code, test)] = fields(t.draft(tmp_path), ToolResult, "exit_code", "test")
    assert (exit_code, test and test.passed) == expected


@pytest.mark.parametrize(("code", "passed"), [(0, True), (1, False)])
def test_a_background_test_gets_its_verdict_from_the_poll_that_sees_it_end(tmp_path, code, passed):
    t = Transcript()
    t.tool("Bash", {"command": "pytest"}, "Command running in background with ID: b1")
    t.tool("BashOutput", {"bash_id": "b1"}, "<status>running</status>")
    summary = "=== 1 failed in 0.20s ===" if code else ""
    ended = f"<status>completed</status>\n<exit_code>{code}</exit_code>\n<stdout>\n{summary}\n"
    t.tool("TaskOutput", {"task_id": "b1"}, ended)
    results = fields(t.draft(tmp_path), ToolResult, "is_error", "test")
    assert [(is_error, test and test.passed) for is_error, test in results] == [
        (False, None),
        (False, None),
        (False, passed),
    ]


@pytest.mark.parametrize(
    ("head", "tail", "anchor", "expected"),
    [
        (None, None, None, (None, None)),
        ("main-3", "main-3", "main-5", (5, None)),
        ("main-0", "main-1", "main-4", (1, 3)),
    ],
    ids=["nothing kept", "the end kept", "the start kept"],
)
def test_a_compaction_keeps_its_preserved_segment(tmp_path, head, tail, anchor, expected):
    t = Transcript()
    for name in "ab":
        t.user("Go")
        t.reply(name)
    metadata = {"trigger": "auto", "preTokens": 9000, "postTokens": 700}
    if head:
        metadata["preservedSegment"] = {"headUuid": head, "tailUuid": tail, "anchorUuid": anchor}
    t.add("system", subtype="compact_boundary", parentUuid=None, compactMetadata=metadata)
    t.user("So far", isCompactSummary=True)
    names = ("trigger", "tokens_before", "tokens_after", "kept_from", "parent")
    assert fields(t.draft(tmp_path), Compaction, *names) == [("auto", 9000, 700, *expected)]


def test_a_microcompaction_evicts_results_and_attachments(tmp_path):
    t = Transcript()
    attached = t.attach("edited_text_file", snippet="x")
    t.tool("Glob", {})
    metadata = {
        "preTokens": 900,
        "tokensSaved": 400,
        "compactedToolIds": ["toolu_1"],
        "clearedAttachmentUUIDs": [attached, "unknown"],
    }
    t.add("system", subtype="microcompact_boundary", microcompactMetadata=metadata)
    names = ("call_ids", "positions", "tokens", "tokens_before")
    assert fields(t.draft(tmp_path), Eviction, *names) == [(("toolu_1",), (1,), 400, 900)]


def test_a_rewind_names_the_event_that_it_follows(tmp_path):
    t = Transcript()
    t.user("First")
    t.reply("a")
    kept = t.add("progress", data={"type": "hook_progress"})
    t.user("Second")
    t.reply("b")
    t.user("Second, reworded", parentUuid=kept)
    t.user("From scratch", parentUuid=None)
    assert branches(t.draft(tmp_path)) == [(7, 3), (8, NO_PARENT)]


def test_parallel_calls_and_a_shared_caveat_are_not_rewinds(tmp_path):
    t = Transcript()
    caveat = t.user("<local-command-caveat>Local</local-command-caveat>", isMeta=True)
    t.user("Look twice")
    first = t.reply("a", use("toolu_1", "Glob"))
    t.reply("a", use("toolu_2", "Glob"))
    t.result("toolu_2", "")
    t.result("toolu_1", "", parentUuid=first)
    t.user("[Request interrupted by user]", parentUuid=first)
    t.user("<bash-input>ls</bash-input>", parentUuid=caveat)
    assert branches(t.draft(tmp_path)) == []


def test_a_subagent_that_is_given_more_work_keeps_its_context(tmp_path):
    t = Transcript(agentId="a1", isSidechain=True)
    for name in "ab":
        t.user("Go", parentUuid=None)
        t.reply(name)
    assert branches(t.draft(tmp_path)) == []
