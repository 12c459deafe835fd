from ctxfold.schemas.events import Compaction, Eviction, Problem
from tests.events.importers.fixtures_other import (
    ROOT,
    events_of,
    files_of,
    moment,
    openhands_event,
    openhands_events,
    openhands_prompt,
    openhands_tokens,
    openhands_tool,
    openhands_totals,
    outline,
    usage_of,
    write_lines,
    write_openhands,
    write_openhands_folder,
)
from tests.support import rows_of, sessions_of

USAGE = [(1000, 0, 0, 20), (200, 900, 0, 30)]
LISTED = [openhands_tokens(1000, 0, 20, "r3"), openhands_tokens(1100, 900, 30, "r6")]


def logged(folder, *events):
    [session] = sessions_of(write_lines(folder / "events.jsonl", events))
    return session


def test_a_log_with_running_totals(tmp_path):
    [session] = sessions_of(write_openhands(tmp_path), timezone="Europe/Berlin")
    assert usage_of([session]) == USAGE
    assert [row.exit_code for row in rows_of("tool_calls", [session])] == [None, 2]
    assert files_of(session) == [("FileRead", f"{ROOT}/src/prune.py", 3, 4)]
    assert (session.start.ts, session.start.cwd) == (moment(1 - 3600), ROOT)


def test_totals_that_repeat_are_reset_or_have_no_response(tmp_path):
    totals = [
        openhands_totals(1, 500, 0, 5),
        openhands_totals(2, 500, 0, 5),
        openhands_totals(3, 90, 0, 1),
    ]
    session = logged(tmp_path, *totals, *openhands_tool(4, "think", {}))
    assert outline(session) == "aside model_call tool_call tool_result"
    assert usage_of([session]) == [(500, 0, 0, 5), (90, 0, 0, 1)]


def test_a_folder_is_one_session_with_the_listed_calls(tmp_path):
    title = openhands_tokens(50, 0, 5, "title")
    write_openhands_folder(tmp_path / "c1", openhands_events(), agent=[*LISTED, title])
    (tmp_path / "c1/TASKS.json").write_text("[]")
    [session] = sessions_of(tmp_path)
    assert (session.id, usage_of([session])) == ("c1", [*USAGE, (50, 0, 0, 5)])


def test_a_folder_and_a_log_of_one_conversation_count_once(tmp_path):
    write_openhands_folder(tmp_path / "c1", openhands_events(), agent=LISTED)
    write_openhands(tmp_path)
    sessions = sessions_of(tmp_path)
    assert (usage_of(sessions), len(rows_of("tool_calls", sessions))) == (USAGE, 2)


def test_a_fork_is_billed_only_for_its_own_calls(tmp_path):
    write_openhands_folder(tmp_path / "c2", openhands_events(), agent=LISTED)
    events = [*openhands_events(), *openhands_tool(8, "think", {})]
    write_openhands_folder(tmp_path / "c1", events, agent=[openhands_tokens(70, 0, 7, "r8")])
    sessions = sessions_of(tmp_path)
    assert sorted(usage_of(sessions)) == sorted([*USAGE, (70, 0, 0, 7)])
    assert len(rows_of("tool_calls", sessions)) == 3


def test_a_broken_event_file_is_named(tmp_path):
    write_openhands_folder(tmp_path, openhands_events(), agent=LISTED)
    broken = tmp_path / "events/event-00000-e1.json"
    broken.write_text('{"id": "e1", "ki')
    [session] = sessions_of(tmp_path)
    assert [problem.source for problem in events_of(session, Problem)] == [str(broken)]
    assert usage_of([session]) == USAGE


def test_parallel_actions_are_one_call(tmp_path):
    first, second = (openhands_tool(at, "think", {}, response="r") for at in (1, 3))
    session = logged(tmp_path, first[0], second[0], first[1], second[1])
    assert outline(session) == "model_call tool_call tool_call tool_result tool_result"


def test_a_condensation_names_what_it_forgot(tmp_path):
    session = logged(
        tmp_path,
        *(openhands_prompt(second) for second in (1, 2, 3, 4)),
        openhands_event(5, "Condensation", forgotten_event_ids=["e2"]),
        openhands_event(6, "Condensation", forgotten_event_ids=["e3"], summary="So far."),
    )
    assert outline(session) == "user user user user eviction compaction summary"
    assert events_of(session, Eviction)[0].positions == (2,)
    assert events_of(session, Compaction)[0].kept_from == 4


def test_only_a_real_branch_has_a_parent(tmp_path):
    state = openhands_event(2, "ConversationStateUpdateEvent", parent_id="e1")
    prompts = [openhands_prompt(3, parent_id="e2"), openhands_prompt(4, parent_id="e2")]
    session = logged(tmp_path, openhands_prompt(1), state, *prompts)
    assert [event.parent for event in session.events[1:]] == [None, None, 1]


def test_a_running_command_has_not_failed_and_a_refused_one_has(tmp_path):
    running = openhands_tool(1, "terminal", {"command": "make"}, exit_code=-1)
    action, _ = openhands_tool(3, "terminal", {"command": "make clean"})
    refusal = openhands_event(4, "UserRejectObservation", tool_call_id="c3", rejection_reason="No")
    rows = rows_of("tool_calls", [logged(tmp_path, *running, action, refusal)])
    assert [row.is_error for row in rows] == [False, True]


def test_an_event_of_an_unknown_kind_is_kept_as_opaque(tmp_path):
    assert outline(logged(tmp_path, openhands_event(1, "HookExecutionEvent"))) == "opaque"
