"""The prompt cache: what a recorded call shows of it, and what a simulated one costs."""

import functools
from dataclasses import dataclass
from datetime import datetime, timedelta

from ctxfold.schemas.events import ModelCall
from ctxfold.transforms.bill import BilledCall
from ctxfold.transforms.prices import Rates
from ctxfold.transforms.replay.window import Cache

_SMALLEST_PREFIX_TOKENS = 1024
_FIVE_MINUTES, _ONE_HOUR = timedelta(minutes=5), timedelta(hours=1)
_LIFETIMES = {"cache_write": _FIVE_MINUTES, "cache_write_1h": _ONE_HOUR, "input": _ONE_HOUR}


@dataclass(slots=True)
class CacheHabits:
    """How a session has used the cache so far. `write_rate` names a field of `Rates`."""

    write_rate: str = "input"
    rates: Rates | None = None
    last_call_at: datetime | None = None

    def observe(self, call: ModelCall, rates: Rates | None) -> None:
        if call.cache_write_tokens:
            is_hourly = 2 * (call.cache_write_1h_tokens or 0) > call.cache_write_tokens
            self.write_rate = "cache_write_1h" if is_hourly else "cache_write"
        self.rates, self.last_call_at = rates or self.rates, call.ts or self.last_call_at

    def outlook(self, now: datetime | None) -> Cache:
        """What a policy can know of the cache before a call made `now`."""
        idle = now - self.last_call_at if now and self.last_call_at else timedelta()
        return _outlook(self.rates, self.write_rate, idle > _LIFETIMES[self.write_rate])


@functools.lru_cache(maxsize=256)
def _outlook(rates: Rates | None, write_rate: str, has_expired: bool) -> Cache:
    if rates is None or not rates.input:
        return Cache(has_expired=has_expired)
    write = getattr(rates, write_rate)
    return Cache(rates.cache_read / rates.input, write / rates.input, has_expired)


@dataclass(slots=True)
class Request:
    """A recorded call with usage. `carried_tokens` of its prompt were in the one before.

    `has_cache` is false if no call of the session to its model read or wrote a cache.
    """

    billed: BilledCall
    write_rate: str
    carried_tokens: int
    has_expired: bool
    has_cache: bool

    def cached_tokens(self, carried: int, opening: int) -> int:
        """How much of a simulated prompt's `carried` tokens the cache still holds.

        All of them within its lifetime and none after, unless the transcript shows otherwise. A
        recorded miss then recurs in full: it loses as many tokens, or the same share if more.
        """
        hit = self.billed.event.cache_read_tokens or 0
        expected = 0 if self.has_expired else self.carried_tokens
        if hit and abs(hit - expected) < _SMALLEST_PREFIX_TOKENS:
            return 0 if self.has_expired else carried
        if hit <= opening:
            return hit
        lost = self.carried_tokens - hit
        if lost > 0 and carried > self.carried_tokens:
            lost = lost * (carried - opening) // (self.carried_tokens - opening)
        return max(opening, carried - lost)

    def cost_usd(self, prompt: int, cached: int, output: int) -> float:
        """The simulated prompt's size picks the tier. What is not cached is written."""
        if self.billed.tariff is None:
            return 0.0
        rates = self.billed.tariff.rates(prompt)
        cached = min(cached, prompt) if self.has_cache else 0
        plain = min(prompt - cached, self.billed.event.input_tokens or 0)
        write: float = getattr(rates, self.write_rate)
        return (
            cached * rates.cache_read
            + plain * rates.input
            + (prompt - cached - plain) * write
            + output * rates.output
        )
