"""Presets for products that blank old tool results. Their defaults are the products' own."""

from collections.abc import Iterable, Iterator

from ctxfold.transforms.replay.entries import Entry, Evict, Summarise
from ctxfold.transforms.replay.window import Window

_GEMINI_STUB_TOKENS = 200  # a file's path, and 250 characters from each end
_CLINE_RESERVES = {64_000: 27_000, 128_000: 30_000, 200_000: 40_000}
_CLINE_ENOUGH_SAVED = 0.3


def clear_tool_uses(
    window: Window,
    trigger_tokens: int = 100_000,
    keep: int = 3,
    least_tokens: int = 0,
    clear_inputs: bool = False,
) -> list[Evict]:
    """Above `trigger_tokens`, clears all but the newest `keep` tool uses."""
    if window.tokens <= trigger_tokens:
        return []
    results = _results(window)
    first_kept = max(0, len(results) - keep)
    cleared, kept = results[:first_kept], {entry.call_id for entry in results[first_kept:]}
    if clear_inputs:
        cleared += [e for e in window.intact if e.kind == "arguments" and e.call_id not in kept]
    return _if_worthwhile(window, _seen(window, cleared, "cleared"), least_tokens)


def opencode_prune(
    window: Window, protect_tokens: int = 40_000, least_tokens: int = 20_000
) -> list[Evict]:
    """At each prompt, blanks what lies before the last two prompts and `protect_tokens` more."""
    if not any(entry.kind == "prompt" for entry in window.arrivals):
        return []
    prompts = [e.turn for e in window.entries if e.kind == "prompt" and e not in window.arrivals]
    results = [e for e in _results(window) if len(prompts) > 1 and e.turn <= prompts[-2]]
    pruned = _seen(window, _beyond(results, protect_tokens), "pruned")
    return _if_worthwhile(window, pruned, least_tokens)


def gemini_masking(
    window: Window, protect_tokens: int = 50_000, least_tokens: int = 30_000
) -> list[Evict]:
    """Masks the results behind the newest `protect_tokens`, once they add up to `least_tokens`."""
    results = list(_beyond([e for e in _results(window) if e.turn < window.turn], protect_tokens))
    if sum(entry.tokens for entry in results) < least_tokens:
        return []
    return [Evict(entry, "masked", marker_tokens=_GEMINI_STUB_TOKENS) for entry in results]


class LastObservations:
    """Keeps the last `n` results. The line moves after every `polling` of them."""

    def __init__(self, n: int = 5, polling: int = 1) -> None:
        self._n = n
        self._polling = max(1, polling)
        self._results: list[Entry] = []
        self._masked = 0

    def __call__(self, window: Window) -> list[Evict]:
        self._results += [entry for entry in window.arrivals if entry.kind == "result"]
        observations = len(self._results) + 1  # the task counts as the first, and always stays
        end = observations // self._polling * self._polling - self._n - 1
        evictions = []
        while self._masked < end and self._results[self._masked].turn < window.turn:
            if self._results[self._masked] in window.intact:
                evictions.append(Evict(self._results[self._masked], "not_in_last_n"))
            self._masked += 1
        return evictions


def cline_duplicates(window: Window, limit_tokens: int = 0) -> list[Evict | Summarise]:
    """At the limit, keeps one copy of each file. If that is too little, half the history goes."""
    size = window.budget_tokens
    limit = (
        size - _CLINE_RESERVES[size] if size in _CLINE_RESERVES else max(size - 40_000, 0.8 * size)
    )
    if window.tokens < (limit_tokens or limit):
        return []
    reads = {e: [t.path for t in e.touches if t.op == "read"] for e in _results(window)}
    newest = {path: entry for entry, paths in reads.items() for path in paths}
    copies = [e for e, paths in reads.items() if paths and all(newest[p] is not e for p in paths)]
    evictions = _seen(window, copies, "duplicate_read")
    saved = sum(map(window.saving, evictions))
    if saved >= _CLINE_ENOUGH_SAVED * window.tokens:
        return [*evictions]
    history = sum(tokens for entry, tokens in window.entries.items() if entry.kind != "opening")
    return [*evictions, Summarise((history - saved) // 2)]


def _results(window: Window) -> list[Entry]:
    return [entry for entry in window.intact if entry.kind == "result"]


def _beyond(results: list[Entry], protect_tokens: int) -> Iterator[Entry]:
    """The result that crosses the line, counting from the newest, and all before it."""
    for entry in reversed(results):
        protect_tokens -= entry.tokens
        if protect_tokens < 0:
            yield entry


def _seen(window: Window, entries: Iterable[Entry], reason: str) -> list[Evict]:
    """A result that the model has yet to see is never evicted."""
    return [Evict(entry, reason) for entry in entries if entry.turn < window.turn]


def _if_worthwhile(window: Window, evictions: list[Evict], least_tokens: int) -> list[Evict]:
    return evictions if sum(map(window.saving, evictions)) >= least_tokens else []
