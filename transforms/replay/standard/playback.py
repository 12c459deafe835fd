"""One run under ctxfold's own rules: a check before every model call, and every call priced."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ctxfold.schemas.replay import ReplayOptions
from ctxfold.transforms.replay.engine import Batch, Metrics, Miss, Playback, Summary
from ctxfold.transforms.replay.entries import Entry
from ctxfold.transforms.replay.standard.entries import marker_tokens
from ctxfold.transforms.replay.standard.turns import Turn
from ctxfold.transforms.replay.window import Policy, WorkingSet

_REFETCH_OUTPUT_TOKENS = 100
_NO_EDIT = sys.maxsize
_CLAUDE_VERSION = re.compile(r"(fable|opus|sonnet|haiku)-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")


class Script(NamedTuple):
    """What every run of a session shares.

    `needed_in` gives each ref's turns of need, from 1. A modelled summary has `summary_tokens` of
    text and restarts the context `restart_tokens` above the opening prompt.
    """

    turns: Sequence[Turn]
    needed_in: Mapping[str, Sequence[int]]
    window_tokens: int
    summary_tokens: int
    restart_tokens: int


class StandardPlayback(Playback):
    """A budget takes the place of the session's own window, and so of its recorded compactions.

    History that a fork copied is played, since it shapes the context, but never counted. A call
    without usage costs nothing, so the rewrite of an edit before it falls to the next priced call.
    """

    def __init__(
        self, script: Script, options: ReplayOptions, budget_tokens: int | None, fixed: Metrics
    ) -> None:
        window = WorkingSet(budget_tokens or script.window_tokens, options, marker_tokens)
        super().__init__(window, options, budget_tokens is not None)
        self._script = script
        self._fixed = fixed
        self._turn = script.turns[0]
        self._pricing = next((turn.request for turn in script.turns if turn.request), None)
        self._refetched: dict[str, Entry] = {}
        self._summary: Entry | None = None
        self._cached_tokens = 0
        self._unpaid_edit_at = _NO_EDIT
        self._cost_usd = 0.0
        self._peak_tokens = 0

    def checks(self) -> Iterator[None]:
        window = self.window
        for window.turn, turn in enumerate(self._script.turns):
            self._turn, request = turn, turn.request
            self._pricing = request or self._pricing
            is_replaced = turn.is_compacted and self.has_budget
            if turn.is_compacted and not is_replaced and self._summary:
                window.shrink(self._summary, 0)
            for entry, tokens in () if is_replaced else turn.losses:
                window.shrink(self._refetched.get(entry.ref, entry), tokens)
                window.shrink(entry, tokens)
            if request and not is_replaced:
                self._cached_tokens = request.cached_tokens(window.tokens, turn.opening_tokens)
            elif turn.cache.has_expired:
                self._cached_tokens = 0
            window.add(turn.own_arrivals if is_replaced else turn.arrivals)
            window.cache = turn.cache
            yield
            for entry in turn.needs:
                self._supply(entry)
            if request or turn.is_copy:
                self._call_model(request.billed.event.output_tokens or 0 if request else 0)
            else:
                self._cached_tokens = window.tokens
                self._peak_tokens = max(self._peak_tokens, window.tokens)

    def evicted(self, batch: Batch, policy: Policy) -> None:
        unchanged = batch.tokens_after - batch.cold_prefix_tokens
        self._unpaid_edit_at = min(self._unpaid_edit_at, unchanged)

    def summarise(self, keep_tokens: int) -> None:
        """Costs a call that reads the context. Whole turns stay, and always the newest."""
        window, script = self.window, self._script
        opening = [entry for entry in window.entries if entry.kind == "opening"]
        opening_tokens = sum(window.entries[entry] for entry in opening)
        if self.has_budget:
            room = window.low_tokens - opening_tokens - script.restart_tokens
            keep_tokens = min(keep_tokens, int(room))
        history = [entry for entry in window.entries if entry.kind != "opening"]
        cut = self._find_cut(history, keep_tokens)
        if all(entry.kind == "summary" for entry in history[:cut]):
            return
        before, kept = window.tokens, history[cut:]
        self._call_model(script.summary_tokens)
        summary = self._summary = Entry(
            ref=f"summary-{len(self.summaries) + 1}",
            kind="summary",
            turn=history[cut - 1].turn,
            tokens=script.restart_tokens,
        )
        window.keep([*opening, summary, *kept])
        self._unpaid_edit_at = opening_tokens
        first_kept = kept[0].ref if kept else None
        self.summaries.append(Summary(window.turn + 1, before, window.tokens, first_kept))

    def next_need(self, entry: Entry) -> int | None:
        return self._need_after(entry, self.window.turn)

    def metrics(self) -> Metrics:
        turns = self._script.turns
        batches = [batch for batch in self.batches if not turns[batch.turn - 1].is_copy]
        summaries = [summary for summary in self.summaries if not turns[summary.turn - 1].is_copy]
        misses = [miss for miss in self.misses if not turns[miss.turn - 1].is_copy]
        metrics = self._fixed | self.batch_metrics(batches)
        metrics["cold_prefix_tokens"] += sum(
            summary.tokens_after - turns[summary.turn - 1].opening_tokens for summary in summaries
        )
        if metrics["cost_usd"] is not None:
            metrics["cost_usd"] += self._cost_usd
        return metrics | {
            "missed_needs": len(misses),
            "retention": 1 - len(misses) / metrics["needs"] if metrics["needs"] else None,
            "refetched_tokens": sum(miss.entry.tokens for miss in misses),
            "eviction_precision": self._precision(batches),
            "summaries": len(summaries),
            "turns_to_first_summary": summaries[0].turn if summaries else None,
            "peak_tokens": self._peak_tokens,
            "breaks_thinking": any(_forbids_edits(turns[b.turn - 1].model) for b in batches),
        }

    def _supply(self, entry: Entry) -> None:
        """A missed need costs one more call, and its content joins the end of the context."""
        window = self.window
        if self._refetched.get(entry.ref, entry) in window.intact or entry in window.intact:
            return
        self._call_model(_REFETCH_OUTPUT_TOKENS)
        copy = self._refetched[entry.ref] = replace(entry, turn=window.turn, is_refetch=True)
        self._unpaid_edit_at = window.tokens
        window.add([copy])
        self.misses.append(Miss(window.turn + 1, entry))

    def _call_model(self, output_tokens: int) -> None:
        tokens = self.window.tokens
        if not self._turn.is_copy:
            if self._pricing:
                cached = min(self._cached_tokens, self._unpaid_edit_at)
                self._cost_usd += self._pricing.cost_usd(tokens, cached, output_tokens)
            if tokens > self._peak_tokens:
                self._peak_tokens = tokens
        self._cached_tokens, self._unpaid_edit_at = tokens, _NO_EDIT

    def _find_cut(self, history: list[Entry], keep_tokens: int) -> int:
        cut, tokens = len(history), 0
        for index in range(len(history) - 1, -1, -1):
            entry = history[index]
            tokens += self.window.entries[entry]
            if tokens > keep_tokens and entry.turn < self.window.turn:
                break
            if not index or history[index - 1].turn != entry.turn:
                cut = index
        return cut

    def _need_after(self, entry: Entry, turn: int) -> int | None:
        turns = self._script.needed_in.get(entry.ref, ())
        return turns[bisect_right(turns, turn)] if turns and turns[-1] > turn else None

    def _precision(self, batches: list[Batch]) -> float | None:
        """The share of evicted result tokens that were not needed again."""
        evicted = safe = 0
        for batch in batches:
            for eviction, tokens in batch.evictions:
                if eviction.entry.kind == "result":
                    evicted += tokens
                    safe += 0 if self._need_after(eviction.entry, batch.turn - 1) else tokens
        return safe / evicted if evicted else None


def _forbids_edits(model: str | None) -> bool:
    """From Claude Fable 5.1 and the other 5.5 models on, an edit invalidates later thinking."""
    named = _CLAUDE_VERSION.search((model or "").lower())
    if named is None:
        return False
    return (int(named[2]), int(named[3] or 0)) >= ((5, 1) if named[1] == "fable" else (5, 5))
