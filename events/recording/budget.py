"""How full a context is, while it is being recorded."""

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
    ToolResult,
)


class Budget(msgspec.Struct, frozen=True, kw_only=True):
    """The tokens in a context against its window. Without a window, only `used_tokens` is known."""

    used_tokens: int
    window_tokens: int | None = None
    remaining_tokens: int | None = None
    used_percent: float | None = None
    is_over: bool | None = None


class Tally:
    """The provider's latest count, plus what has entered since, less what has left.

    What leaves frees its own count or estimate. Estimates run low, so until the next call the
    tally errs on the full side.
    """

    def __init__(self, window_tokens: int | None) -> None:
        self.own_window_tokens = window_tokens
        self._call_window_tokens: int | None = None
        self._used_tokens = 0
        self._opening_tokens = 0
        self._removable: dict[int, int] = {}  # tokens by position
        self._results: dict[str | None, int] = {}
        self._has_called = False
        self._summary_is_counted = False

    def follow(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Content):
                self._add(event)
            elif isinstance(event, ModelCall) and not event.aside:
                self._count(event)
            elif isinstance(event, Eviction):
                self._prune(event)
            elif isinstance(event, Compaction):
                self._compact(event)

    def budget(self) -> Budget:
        used, window = self._used_tokens, self._call_window_tokens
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
        if isinstance(event, FileAccess | PackEmission) and event.call_id in self._results:
            return  # a part of that result
        if isinstance(event, ToolResult):
            self._results[event.call_id] = event.position
        role, tokens = event.role if isinstance(event, Message) else None, event.estimated_tokens
        if role == "system":
            self._opening_tokens += tokens
        else:
            self._removable[event.position] = tokens
        self._summary_is_counted &= role == "summary"
        self._used_tokens += 0 if self._summary_is_counted else tokens

    def _count(self, call: ModelCall) -> None:
        billed = (call.input_tokens, call.cache_read_tokens, call.cache_write_tokens)
        if prompt_tokens := call.prompt_tokens or sum(filter(None, billed)):
            if not self._has_called:  # what nobody recorded is the system prompt and the tools
                self._opening_tokens += max(0, prompt_tokens - self._used_tokens)
            self._used_tokens = prompt_tokens
        self._has_called, self._call_window_tokens = True, call.window_tokens

    def _prune(self, event: Eviction) -> None:
        named = [self._results[call_id] for call_id in event.call_ids if call_id in self._results]
        named += event.positions
        freed = sum(self._removable.pop(position, 0) for position in named)
        self._used_tokens = max(0, self._used_tokens - (freed if named else event.tokens or 0))

    def _compact(self, event: Compaction) -> None:
        first = event.position if event.kept_from is None else event.kept_from
        self._removable = {at: tokens for at, tokens in self._removable.items() if at >= first}
        kept_tokens = self._opening_tokens + sum(self._removable.values())
        self._summary_is_counted = event.tokens_after is not None
        self._used_tokens = kept_tokens if event.tokens_after is None else event.tokens_after
