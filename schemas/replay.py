"""What a user chooses for a replay, and what a replay says about its inputs."""

import math
from collections import Counter
from typing import Literal

import msgspec

from ctxfold.schemas.errors import UsageError

STANDARD_RULES = "ctxfold"
CLIO_RULES = "clio-0.3.4"

Group = Literal["baseline", "setting", "harness", "foresight"]
"""What it takes to run a policy: nothing, an agent's setting, one's own harness, or the future."""


class ReplayOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Pressure starts at `threshold` of the budget, and policies then aim for `target` of it.

    With no `summary_tokens`, each set of rules has its own figure.
    """

    threshold: float = 0.8
    target: float = 0.6
    protect_last_turns: int = 6
    min_evictable_tokens: int = 200
    keep_recent_tokens: int = 20_000
    summary_tokens: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 1:
            raise UsageError(f"--threshold is {self.threshold}: give a share above 0, up to 1.")
        if math.isnan(self.target) or self.target <= 0:
            raise UsageError(f"--target is {self.target}: give a share above 0.")
        if self.target >= self.threshold:
            raise UsageError(
                f"The target ({self.target}) must be below the threshold ({self.threshold}): "
                "lower --target or raise --threshold."
            )
        if self.protect_last_turns < 1:
            raise UsageError("--protect-last-turns must be at least 1.")


class Cascade(msgspec.Struct, kw_only=True):
    """How many sessions were found, and how many each reason left out."""

    found: int = 0
    left_out: Counter[str] = msgspec.field(default_factory=Counter)

    @property
    def kept(self) -> int:
        return self.found - self.left_out.total()
