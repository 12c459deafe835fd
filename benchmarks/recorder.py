"""The recorder's speed and start-up: `python -m benchmarks.recorder`.

Times are CPU time, compression and syncing included, and the best of several rounds. It exits
with 1 if a target is missed.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import CTXFOLD
from ctxfold.events import FileRead, Recorder

EVENTS_A_SECOND = 200_000
IMPORT_MS = 100

_ROUNDS = 7
_SESSIONS = 30
_STEPS = 4000
_SOURCE = "def total(items):\n    return sum(item.price for item in items)\n" * 32
_PATHS = [f"src/module_{number}.py" for number in range(200)]
_TIMED_IMPORT = """
import time
started = time.process_time()
from ctxfold.events import Recorder
print(1000 * (time.process_time() - started))
"""
_HOOK_INPUT = {
    "hook_event_name": "PostToolUse",
    "session_id": "bench",
    "tool_name": "Bash",
    "tool_input": {"command": "cat cart.py && pytest -q"},
    "tool_response": {"stdout": _SOURCE + "3 passed in 0.1s", "stderr": ""},
}


def _agent_loop(recorder: Recorder, *, asks_budget: bool = False) -> int:
    """A prompt every 40 steps, and in each step a reply and the read of a 2 kB file."""
    for step in range(_STEPS):
        call_id, path = f"call_{step}", _PATHS[step % len(_PATHS)]
        if step % 40 == 0:
            recorder.message("user", "Make the cart's total include the shipping fee.")
        recorder.model_call("model", input_tokens=9, cache_read_tokens=700 * step, output_tokens=60)
        recorder.message("assistant", "I will read that module next.")
        recorder.tool_call(call_id, "read", {"path": path}, category="read")
        recorder.tool_result(call_id, _SOURCE)
        recorder.file_read(path, _SOURCE, call_id=call_id)
        if asks_budget:
            assert recorder.budget.used_tokens
    return 5 * _STEPS + _STEPS // 40


def _built_events(recorder: Recorder) -> int:
    for number in range(5 * _STEPS):
        recorder.record(FileRead(path=_PATHS[number % len(_PATHS)], chars=2000))
    return 5 * _STEPS


def _events_a_second(work: Callable[[Recorder], int]) -> tuple[float, float]:
    """In the best session and in the median one."""
    rates = []
    with tempfile.TemporaryDirectory() as store:
        for _ in range(_SESSIONS):
            started = time.process_time()
            with Recorder(store, agent="bench", window_tokens=200_000) as recorder:
                events = work(recorder)
            rates.append(events / (time.process_time() - started))
    return max(rates), statistics.median(rates)


def _run(folder: str, *command: str, given: bytes = b"") -> tuple[bytes, float]:
    """Its output and CPU seconds. Bytecode is cached, as in an installed package."""
    import resource

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    environment = {"HOME": folder, "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}
    before = spent()
    done = subprocess.run(command, input=given, env=environment, capture_output=True, check=True)
    return done.stdout, spent() - before


def _rates(rates: tuple[float, float]) -> str:
    return f"{rates[0]:,.0f} events/s (median {rates[1]:,.0f})"


def main() -> None:
    typed, built = _events_a_second(_agent_loop), _events_a_second(_built_events)
    asking = _events_a_second(lambda recorder: _agent_loop(recorder, asks_budget=True))
    lines = b'{"kind": "file_read", "path": "/srv/shop/cart.py", "chars": 2000}\n' * 100_000
    hook_input = json.dumps(_HOOK_INPUT).encode()
    with tempfile.TemporaryDirectory() as home:
        rounds = range(_ROUNDS)
        import_ms = min(float(_run(home, sys.executable, "-c", _TIMED_IMPORT)[0]) for _ in rounds)
        hook = min(_run(home, CTXFOLD, "hook", given=hook_input)[1] for _ in rounds)
        piped = min(_run(home, CTXFOLD, "record", given=lines)[1] for _ in range(3))
    print("| Work | Result |\n|---|--:|")
    print(f"| An agent's loop through the typed methods | {_rates(typed)} |")
    print(f"| The same, reading `budget` at every step | {_rates(asking)} |")
    print(f"| `record(event)` | {_rates(built)} |")
    print(f"| `ctxfold record`, with start-up | {100_000 / piped:,.0f} lines/s |")
    print(f"| `from ctxfold.events import Recorder` | {import_ms:.0f} ms |")
    print(f"| `ctxfold hook`, the whole process | {1000 * hook:.0f} ms |")
    if min(typed[0], built[0]) < EVENTS_A_SECOND or import_ms >= IMPORT_MS:
        sys.exit(f"Missed a target: {EVENTS_A_SECOND:,} events a second, import in {IMPORT_MS} ms.")


if __name__ == "__main__":
    main()
