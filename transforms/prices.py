"""What a model's tokens cost on a given day: the user's prices, else genai-prices' offline list."""

import fnmatch
import functools
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ctxfold.schemas.settings import Price

_MILLION = 1e6
_NO_DATE = datetime(9999, 1, 1, 12, tzinfo=UTC)  # a call without a time gets the latest price
_BEDROCK_NAME = re.compile(r"(?:[a-z-]+\.)?anthropic\.(.+?)(?:-v\d+(?::\d+)?)?$")


class Rates(NamedTuple):
    """US dollars per token."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float


class Tariff(NamedTuple):
    """One model's rates at one time. Each tier prices the whole of a prompt above its size."""

    tiers: tuple[tuple[int, Rates], ...]
    window_tokens: int | None
    source: str

    def rates(self, prompt_tokens: int) -> Rates:
        for above_tokens, rates in self.tiers:
            if prompt_tokens > above_tokens:
                return rates
        return self.tiers[-1][1]


class PriceList:
    def __init__(self, overrides: Sequence[Price] = ()) -> None:
        self._overrides = overrides
        self._known: dict[tuple[object, ...], Tariff | None] = {}

    def tariff(
        self,
        model: str | None,
        provider: str | None,
        ts: datetime | None,
        service_tier: str | None = None,
    ) -> Tariff | None:
        """None for a model that has no known price."""
        if model is None:
            return None
        ts = ts or _NO_DATE
        key = model, provider, service_tier, ts.timestamp() // 1800  # off-peak goes by half hours
        if key not in self._known:
            listed = _listed_tariff(model, provider, ts, service_tier)
            self._known[key] = self._with_overrides(model, ts, listed)
        return self._known[key]

    def _with_overrides(self, model: str, ts: datetime, listed: Tariff | None) -> Tariff | None:
        matching = [
            price
            for price in self._overrides
            if fnmatch.fnmatchcase(model.lower(), price.model.lower()) and price.since <= ts.date()
        ]
        if not matching:
            return listed
        newest = max(price.since for price in matching)
        current = [price for price in matching if price.since == newest]
        tiers = dict(listed.tiers) if listed and min(p.above_tokens for p in current) > 0 else {}
        tiers.update({price.above_tokens: _rates_of(price) for price in current})
        window = current[-1].window_tokens or (listed.window_tokens if listed else None)
        return Tariff(tuple(sorted(tiers.items(), reverse=True)), window, "config.toml")


@functools.cache
def price_list_version() -> str:
    from importlib.metadata import version

    return f"genai-prices {version('genai-prices')}"


def _rates_of(price: Price) -> Rates:
    cache_read = price.input if price.cache_read is None else price.cache_read
    cache_write = price.input if price.cache_write is None else price.cache_write
    cache_write_1h = cache_write if price.cache_write_1h is None else price.cache_write_1h
    per_million = (price.input, cache_read, cache_write, cache_write_1h, price.output)
    return Rates(*(rate / _MILLION for rate in per_million))


def _listed_tariff(
    model: str, provider: str | None, ts: datetime, service_tier: str | None
) -> Tariff | None:
    listing = _find_model(model, provider)
    if listing is None:
        return None
    prices = listing.get_prices(ts, {"service_tier": service_tier} if service_tier else None)
    return _tariff_of(prices, listing.context_window)


def _tariff_of(prices: Any, window_tokens: int | None) -> Tariff | None:
    listed = {name: getattr(prices, f"{name}_mtok") for name in Rates._fields}
    if listed["input"] is None or listed["output"] is None:
        return None
    starts = {tier.start for price in listed.values() for tier in getattr(price, "tiers", ())}
    tiers = []
    for start in sorted({-1, *starts}, reverse=True):
        rates: dict[str, Any] = {name: _rate_above(price, start) for name, price in listed.items()}
        tiers.append((start, _rates_of(Price(model="", **rates))))
    return Tariff(tuple(tiers), window_tokens, price_list_version())


def _rate_above(price: Any, start: int) -> float | None:
    if not hasattr(price, "tiers"):
        return None if price is None else float(price)
    return float([price.base, *(tier.price for tier in price.tiers if tier.start <= start)][-1])


@functools.cache
def _find_model(model: str, provider: str | None) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    for name, seller in _spellings(model.lower(), provider):
        try:
            return get_snapshot().find_provider_model(name, None, seller, None)[1]
        except LookupError:
            continue
    return None


def _spellings(model: str, provider: str | None) -> Iterator[tuple[str, str | None]]:
    """The model as the call named it, then without the prefixes that gateways add."""
    model = model.removesuffix("[1m]")
    prefix, _, bare = model.rpartition("/")
    if provider:
        yield model, provider
    if prefix:
        yield bare, prefix.rpartition("/")[2]
    if bedrock := _BEDROCK_NAME.match(bare):
        yield bare, "aws"
        bare = bedrock[1]
    yield bare.replace("@", "-"), None
