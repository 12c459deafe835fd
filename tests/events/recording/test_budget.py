import random

from msgspec.structs import replace

from ctxfold.events import Budget, ModelCall, Recorder
from ctxfold.transforms.session import Session
from tests.events.recording.live_support import recorded
from tests.support import rows_of

ROLES = ["system", "user", "assistant", "assistant", "thinking", "injected"]


def figures(recorder):
    budget = recorder.budget
    return budget.used_tokens, budget.remaining_tokens, budget.used_percent, budget.is_over


def test_over_means_strictly_above_the_window(tmp_path):
    with Recorder(tmp_path, window_tokens=800) as recorder:
        recorder.message("system", "", tokens=300)
        recorder.tool_call("c", "read", tokens=20)
        recorder.tool_result("c", "", tokens=480)
        recorder.file_read("a.py", "x" * 900, call_id="c")
        assert figures(recorder) == (800, 0, 100.0, False)
        recorder.message("assistant", "", tokens=40)
        assert figures(recorder) == (840, 0, 105.0, True)


def test_evictions_compactions_and_the_providers_count_set_what_is_used(tmp_path):
    with Recorder(tmp_path, window_tokens=1000) as recorder:
        recorder.message("user", "", tokens=600)
        recorder.message("assistant", "", tokens=500)
        recorder.eviction(tokens=600)
        recorder.message("user", "", tokens=200)
        assert figures(recorder) == (700, 300, 70.0, False)
        recorder.compaction("summary", tokens_after=150)
        assert figures(recorder) == (150, 850, 15.0, False)
        recorder.model_call("m", input_tokens=100, cache_read_tokens=300, output_tokens=9)
        assert figures(recorder) == (400, 600, 40.0, False)
        recorder.record(ModelCall(input_tokens=400, window_tokens=200))
        assert figures(recorder) == (400, 0, 200.0, True)


def test_an_unknown_window_is_null_and_a_window_of_zero_is_not(tmp_path):
    with Recorder(tmp_path) as unknown, Recorder(tmp_path, window_tokens=0) as zero:
        unknown.message("user", "abcdefgh")
        zero.message("user", "abcdefg")
        assert unknown.budget == Budget(used_tokens=2)
        assert figures(zero) == (1, 0, 0.0, True)


def act(recorder, chance, so_far):
    text, call_id = "x" * chance.randrange(900), f"c{chance.randrange(8)}"
    tokens = chance.choice([None, None, chance.randrange(200)])
    earlier = [event for event in so_far if getattr(event, "role", None) != "system"]
    some = chance.sample(earlier, min(2, len(earlier)))
    weighted = [
        (6, lambda: recorder.message(chance.choice(ROLES), text, tokens=tokens)),
        (3, lambda: recorder.model_call("m")),
        (3, lambda: recorder.tool_call(call_id, "read", text, tokens=tokens)),
        (4, lambda: recorder.tool_result(call_id, text, tokens=tokens)),
        (2, lambda: recorder.file_read("a", text, call_id=chance.choice([call_id, None]))),
        (1, lambda: recorder.recall(call_id, text)),
        (2, lambda: recorder.eviction(*some)),
        (1, lambda: recorder.eviction(call_id)),
        (1, lambda: recorder.compaction(text, kept_from=chance.choice([None, *some]))),
    ]
    weights, actions = zip(*weighted, strict=True)
    chance.choices(actions, weights)[0]()


def test_a_compaction_keeps_the_unrecorded_opening_and_an_eviction_frees_its_estimate(tmp_path):
    with Recorder(tmp_path) as recorder:
        recorder.message("user", "x" * 400)
        recorder.model_call("m", input_tokens=5100)
        recorder.tool_result("c", "x" * 4000)
        recorder.model_call("m", input_tokens=6600)
        recorder.eviction("c")
        assert recorder.budget.used_tokens == 5600
        recorder.compaction("x" * 80)
        assert recorder.budget.used_tokens == 5020


def test_without_usage_the_budget_after_any_event_is_what_the_fold_says(tmp_path):
    answers = {}
    for seed in range(40):
        chance, so_far = random.Random(seed), []
        with Recorder(tmp_path, str(seed), window_tokens=900, on_event=so_far.append) as recorder:
            recorder.message("user", "Go")
            for _ in range(40):
                act(recorder, chance, so_far)
                answers[str(seed), len(so_far)] = recorder.budget.used_tokens
    sessions = recorded(tmp_path)
    folded = {}
    for name, length in answers:
        prefix = Session([replace(event) for event in sessions[name].events[: length + 1]])
        [summary] = rows_of("budget_summaries", [prefix])
        folded[name, length] = summary.resident_tokens
    assert answers == folded
