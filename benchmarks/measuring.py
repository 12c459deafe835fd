"""Times whole processes, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

CTXFOLD = str(Path(sys.executable).with_name("ctxfold"))


class Measure(NamedTuple):
    """`peak_mib` is that of the largest single process."""

    seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command: Sequence[object], environment: Mapping[str, str] = {}) -> Measure:
    """Runs in an empty home folder and an empty environment, so that no real session is read."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as said:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            env={"HOME": home, "PATH": os.defpath, **environment},
            stdout=subprocess.DEVNULL,
            stderr=said,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            said.seek(0)
            sys.exit(f"{command[0]} failed:\n{said.read().decode(errors='replace')}")
    return Measure(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
