"""Clio's policies with their warts. Each has its own idea of when a batch is saturated."""

import abc
from collections.abc import Iterator
from typing import cast

from ctxfold.transforms.replay.catalogue import Foresight
from ctxfold.transforms.replay.clio.trace import TraceEntry
from ctxfold.transforms.replay.engine import Batch
from ctxfold.transforms.replay.entries import Entry, Evict
from ctxfold.transforms.replay.policies import pressure
from ctxfold.transforms.replay.window import Window

_UINT32 = 2**32 - 1


class ClioPolicy(abc.ABC):
    @abc.abstractmethod
    def __call__(self, window: Window) -> list[Evict]: ...

    @abc.abstractmethod
    def is_saturated(self, batch: Batch, window: Window) -> bool: ...


class AgeHorizon(ClioPolicy):
    """Wart: it also evicts blocked results and unresolved failures."""

    def __call__(self, window: Window) -> list[Evict]:
        sizeable = [entry for entry in window.intact if cast(TraceEntry, entry).is_sizeable]
        return [pressure.by_age(e) for e in reversed(sizeable) if not window.is_protected(e)]

    def is_saturated(self, batch: Batch, window: Window) -> bool:
        return True


class Structural(ClioPolicy):
    """Warts: it may stop just under the threshold, and it evicts by age newest first."""

    def __call__(self, window: Window) -> list[Evict]:
        evictions, rest = pressure.dispensable(window)
        left = window.tokens - sum(map(window.saving, evictions))
        excess = left - window.low_tokens if left > window.high_tokens else 0
        return [*evictions, *pressure.take(window, reversed(rest), "age_horizon", excess)]

    def is_saturated(self, batch: Batch, window: Window) -> bool:
        went_by_age = any(eviction.reason == "age_horizon" for eviction, _ in batch.evictions)
        return window.tokens > window.low_tokens and (window.is_under_pressure or went_by_age)


class _Pooled(ClioPolicy):
    """Takes from a pool of the old results, which starts out newest first."""

    _pool_size = 0

    @abc.abstractmethod
    def _arrange(self, pool: list[Entry], window: Window) -> list[Entry]: ...

    def __call__(self, window: Window) -> list[Evict]:
        pool = self._arrange(pressure.old_results(window)[::-1], window)
        self._pool_size = len(pool)
        return list(pressure.take_to_target(window, pool, "age_horizon"))

    def is_saturated(self, batch: Batch, window: Window) -> bool:
        return len(batch.evictions) == self._pool_size


class Random(_Pooled):
    """Wart: the generator restarts at every call, so pools of one size get one permutation."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def _arrange(self, pool: list[Entry], window: Window) -> list[Entry]:
        for index, draw in zip(range(len(pool) - 1, 0, -1), _mulberry32(self._seed), strict=False):
            other = int(draw * (index + 1))
            pool[index], pool[other] = pool[other], pool[index]
        return pool


class Oracle(_Pooled):
    """Wart: it counts turns from the last summary, and so keeps almost all that is ever reused."""

    def __init__(self, last_need: Foresight) -> None:
        self._last_need = last_need

    def _arrange(self, pool: list[Entry], window: Window) -> list[Entry]:
        turn = 1 + [entry.kind for entry in window.entries].count("prompt")
        return [entry for entry in pool if (self._last_need(entry) or 0) < turn]


def _mulberry32(seed: int) -> Iterator[float]:
    state = seed & _UINT32
    while True:
        state = (state + 0x6D2B79F5) & _UINT32
        mixed = (state ^ state >> 15) * (state | 1) & _UINT32
        mixed ^= (mixed + (mixed ^ mixed >> 7) * (mixed | 61)) & _UINT32
        yield (mixed ^ mixed >> 14) / 2**32
