import pytest

from tests.events.importers.fixtures_other import (
    ROOT,
    atif_document,
    atif_prompt,
    atif_reply,
    causes_of,
    files_of,
    outline,
    usage_of,
    write_atif,
    write_document,
)
from tests.support import rows_of, sessions_of


def imported(folder, *documents):
    for number, document in enumerate(documents):
        write_document(folder / f"{number}.json", document)
    return sessions_of(folder)


def test_a_trajectory(tmp_path):
    [session] = sessions_of(write_atif(tmp_path))
    assert session.id == "run-1"
    assert usage_of([session]) == [(890, 100, 10, 21), (990, 100, 10, 21), (1090, 100, 10, 21)]
    assert files_of(session) == [
        ("FileRead", f"{ROOT}/src/prune.py", 3, 4),
        ("FileWrite", f"{ROOT}/notes.md", None, None),
    ]


def test_embedded_subagents_are_sessions(tmp_path):
    inner = atif_document([atif_reply(300)], "1.7", 2, trajectory_id="c")
    middle = atif_document(
        [atif_reply(200)], "1.7", 1, trajectory_id="b", subagent_trajectories=[inner]
    )
    outer = atif_document(
        [atif_reply(110)], "1.7", trajectory_id="a", subagent_trajectories=[middle]
    )
    sessions = imported(tmp_path, outer)
    assert [(one.id, one.start.parent_session) for one in sessions] == [
        ("run-1/a", None),
        ("run-1/a/b", "run-1/a"),
        ("run-1/a/b/c", "run-1/a/b"),
    ]
    assert [usage[0] for usage in usage_of(sessions)] == [0, 90, 190]


def test_a_continuation_holds_copied_steps_without_counting_them(tmp_path):
    first = [atif_prompt(), atif_reply(1000, "Read", {"file_path": "a"})]
    copied = [{**step, "is_copied_context": True} for step in first]
    sessions = imported(
        tmp_path, atif_document(first), atif_document([*copied, atif_reply(1100)], start=5)
    )
    assert outline(sessions[1]) == "injected injected model_call assistant"
    assert (len(usage_of(sessions)), len(rows_of("tool_calls", sessions))) == (2, 1)


@pytest.mark.parametrize("session_id", ["run-1", None])
def test_documents_without_ids_of_their_own_stay_apart_and_may_grow(tmp_path, session_id):
    steps = [atif_prompt(), atif_reply(1000), atif_reply(1100)]
    documents = [(steps[:2], 0), (steps, 0), (steps[:2], 10)]
    sessions = imported(
        tmp_path,
        *(atif_document(one, "1.7", start, session_id=session_id) for one, start in documents),
    )
    assert [len(usage_of([session])) for session in sessions] == [2, 1]


def test_a_step_stands_for_llm_call_count_calls(tmp_path):
    steps = [atif_reply(1000, llm_call_count=2), atif_reply(0, llm_call_count=0, metrics=None)]
    assert usage_of(imported(tmp_path, atif_document(steps))) == [
        (445, 50, 5, 10),
        (445, 50, 5, 11),
    ]


def test_errors_are_unknown_unless_flagged(tmp_path):
    results = [{"extra": {"tool_result_is_error": flag}} for flag in (True, False, None)]
    steps = [atif_reply(1000, "Bash", {"command": "make"}, result) for result in results]
    rows = rows_of("tool_calls", imported(tmp_path, atif_document(steps)))
    assert [row.is_error for row in rows] == [True, False, None]


def test_one_screen_answers_a_batch_of_commands(tmp_path):
    calls = [{"tool_call_id": name, "function_name": "bash_command"} for name in "ab"]
    step = atif_reply(1000, tool_calls=calls, observation={"results": [{"content": "screen"}]})
    [session] = imported(tmp_path, atif_document([step]))
    assert [(one.call_id, one.chars) for one in session.events[-2:]] == [("1.a", 0), ("1.b", 6)]


@pytest.mark.parametrize(
    "sign",
    [
        {"extra": {"context_management": {"type": "compaction", "boundary": "replace"}}},
        {
            "observation": {
                "results": [{"subagent_trajectory_ref": [{"session_id": "summarization"}]}]
            }
        },
    ],
)
def test_a_compaction(tmp_path, sign):
    system = {"source": "system", "message": "Note."}
    [session] = imported(
        tmp_path, atif_document([system, atif_prompt(), system, {**system, **sign}])
    )
    assert outline(session) == "system user injected compaction summary"


def test_an_odd_step_costs_only_itself(tmp_path):
    steps = [{"source": "a secret"}, atif_reply(-1), atif_reply(1000)]
    sessions = imported(tmp_path, atif_document(steps))
    assert usage_of(sessions) == [(None, 100, 10, 21), (890, 100, 10, 21)]
    assert ["secret" in cause for cause in causes_of(sessions)] == [False, False]
