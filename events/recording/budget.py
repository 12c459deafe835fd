"""How full a context is, while it is being recorded.

This keeps the same books as the budget trace, less its history, and a property test holds the two
to the same figure.
"""

import enum
from collections.abc import Iterable

import msgspec

from ctxfold.schemas.events import (
    Compaction,
    Content,
    Event,
    Eviction,
    FileAccess,
    Message,
    ModelCall,
    PackEmission,
    ToolCall,
    ToolResult,
)

_MOST_TOKENS_PER_ESTIMATE = 3
_FRAMING_TOKENS = 60


class Budget(msgspec.Struct, frozen=True, kw_only=True):
    """The tokens in a context against its window. Without a window, only `used_tokens` is known."""

    used_tokens: int
    window_tokens: int | None = None
    remaining_tokens: int | None = None
    used_percent: float | None = None
    is_over: bool | None = None


class _Kind(enum.IntEnum):
    """In the order in which a context that shrinks for no recorded reason is taken to lose them."""

    THINKING = 0
    OVERHEAD = 1
    RESULT = 2
    CONVERSATION = 3
    OPENING = 4


_BY_ROLE = {"system": _Kind.OPENING, "thinking": _Kind.THINKING}


class _Item(msgspec.Struct, gc=False):
    kind: _Kind
    tokens: int
    is_estimated: bool = False
    is_output: bool = False


class Tally:
    """Follows one session's events. Items are keyed by position."""

    def __init__(self, window_tokens: int | None) -> None:
        self.own_window_tokens = window_tokens
        self._sized: dict[int, _Item] = {}
        self._unsized: dict[int, _Item] = {}  # added since the last call, which the next measures
        self._used_tokens = 0
        self._results: dict[str | None, int] = {}
        self._previous: ModelCall | None = None
        self._is_comparable = False
        self._has_usage = False
        self._stated: Compaction | None = None

    def follow(self, events: Iterable[Event]) -> None:
        for event in events:
            if self._stated and getattr(event, "role", None) != "summary":
                self._measure(self._stated.position, self._stated.tokens_after or 0)
                self._stated = None
            if isinstance(event, Content):
                self._add(event)
            elif isinstance(event, ModelCall) and not event.aside:
                self._step(event)
            elif isinstance(event, Eviction):
                self._prune(event)
            elif isinstance(event, Compaction):
                self._compact(event)

    def budget(self) -> Budget:
        used = (self._stated.tokens_after or 0) if self._stated else self._used_tokens
        window = self._previous.window_tokens if self._previous else None
        if window is None and (window := self.own_window_tokens) is None:
            return Budget(used_tokens=used)
        return Budget(
            used_tokens=used,
            window_tokens=window,
            remaining_tokens=max(0, window - used),
            used_percent=100 * used / window if window else 0.0,
            is_over=used > window,
        )

    def _add(self, event: Content) -> None:
        item = _Item(_Kind.RESULT, event.estimated_tokens, event.tokens is None)
        if isinstance(event, Message):
            item.kind = _BY_ROLE.get(event.role, _Kind.CONVERSATION)
            item.is_output = event.role in ("assistant", "thinking")
        elif isinstance(event, ToolCall):
            item.kind, item.is_output = _Kind.CONVERSATION, True
        elif isinstance(event, ToolResult):
            self._results[event.call_id] = event.position
        elif isinstance(event, FileAccess | PackEmission) and event.call_id in self._results:
            return  # a part of that result
        self._unsized[event.position] = item
        self._used_tokens += item.tokens

    def _step(self, call: ModelCall) -> None:
        billed = (call.input_tokens, call.cache_read_tokens, call.cache_write_tokens)
        prompt_tokens = call.prompt_tokens or sum(filter(None, billed))
        if prompt_tokens:
            self._has_usage = True
            self._measure(call.position, prompt_tokens)
        self._admit()
        self._previous, self._is_comparable = call, bool(prompt_tokens)

    def _measure(self, position: int, prompt_tokens: int) -> None:
        """Resize the new items so that the context adds up to `prompt_tokens`."""
        arrivals = list(self._unsized.values())
        arriving = _total(arrivals)
        growth = prompt_tokens - (self._used_tokens - arriving)
        if self._previous and self._is_comparable and growth >= 0:
            _calibrate(arrivals, growth, self._previous)
        else:
            growth += self._shed(min(arriving, prompt_tokens) - growth)
            if arriving > growth:
                _share(arrivals, growth)
        if unexplained := growth - _total(arrivals):
            is_opening = self._previous is None and self._has_usage
            kind = _Kind.OPENING if is_opening else _Kind.OVERHEAD
            self._unsized[position] = _Item(kind, unexplained)
        self._used_tokens = prompt_tokens
        self._admit()

    def _admit(self) -> None:
        self._sized |= self._unsized
        self._unsized = {}

    def _shed(self, tokens: int) -> int:
        """Free up to `tokens`, oldest first within each kind, and return how many that was."""
        freed = 0
        if tokens > 0:
            for position, item in sorted(self._sized.items(), key=lambda pair: pair[1].kind):
                taken = min(item.tokens, tokens - freed)
                item.tokens, freed = item.tokens - taken, freed + taken
                if not item.tokens:
                    del self._sized[position]
                if freed == tokens:
                    break
        return freed

    def _prune(self, event: Eviction) -> None:
        named = [self._results[call_id] for call_id in event.call_ids if call_id in self._results]
        self._remove([*named, *event.positions])
        if not named and not event.positions:
            self._admit()
            self._used_tokens -= self._shed(event.tokens or 0)

    def _compact(self, event: Compaction) -> None:
        kept_from = event.position if event.kept_from is None else event.kept_from
        present = (self._sized | self._unsized).items()
        self._remove(at for at, item in present if at < kept_from and item.kind != _Kind.OPENING)
        if event.tokens_after is not None and not self._has_usage:
            self._stated = event

    def _remove(self, positions: Iterable[int]) -> None:
        self._is_comparable = False
        for position in positions:
            if item := self._sized.pop(position, None) or self._unsized.pop(position, None):
                self._used_tokens -= item.tokens


def _calibrate(items: list[_Item], growth: int, previous: ModelCall) -> None:
    """The previous call's output count sizes what it wrote, and the rest share what is left."""
    outputs = [item for item in items if item.is_output]
    inputs = [item for item in items if not item.is_output]
    written = min(previous.output_tokens or 0, growth - _total(inputs))
    if outputs and written > 0 and not previous.output_is_partial:
        thought = next((item for item in outputs if item.kind == _Kind.THINKING), None)
        if thought and thought.is_estimated:
            thought.tokens = max(thought.tokens, written // 2 - _total(outputs) + thought.tokens)
        _share(outputs, written)
        items, growth = inputs, growth - written
    _share(items, min(growth, sum(map(_most_tokens, items))))


def _most_tokens(item: _Item) -> int:
    if item.is_estimated:
        return item.tokens * _MOST_TOKENS_PER_ESTIMATE + _FRAMING_TOKENS
    return item.tokens


def _share(items: list[_Item], tokens: int) -> None:
    weights = [item.tokens for item in items] if _total(items) else [1] * len(items)
    remaining = sum(weights)
    for item, weight in zip(items, weights, strict=True):
        item.tokens = tokens * weight // remaining if weight else 0
        tokens, remaining = tokens - item.tokens, remaining - weight


def _total(items: list[_Item]) -> int:
    return sum([item.tokens for item in items])
