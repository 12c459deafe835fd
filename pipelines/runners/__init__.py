"""Where a Beam job runs. Each runner is a module with a `run`, imported only when chosen."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ctxfold.schemas.errors import UsageError

RUNNERS = ("local", "dask", "flink")


@dataclass(frozen=True)
class Runner:
    """`workers` is the number of processes, and `beam_options` are Beam's own flags."""

    name: str = "local"
    workers: int = 1
    beam_options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.name not in RUNNERS:
            raise UsageError(f"Unknown runner {self.name!r}. Choose from {', '.join(RUNNERS)}.")
        if self.workers < 1:
            raise UsageError("There must be at least one worker.")

    def run(
        self, do: Callable[[Any], None], tasks: Sequence[Any], meanwhile: Callable[[], object]
    ) -> None:
        """Have `do` called on each task at least once. `meanwhile` is for showing progress."""
        importlib.import_module(f"{__name__}.{self.name}").run(self, do, tasks, meanwhile)
