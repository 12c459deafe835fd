"""`frugal`, which weighs carrying against its two alternatives as one weighs renting and buying.

A result that may be needed again is kept until carrying it idle has cost as much as fetching it
again would. Then it is spent, like all else that is old. Spent entries go in one batch, once
carrying them has cost as much as rewriting the cache behind them, or for free if it has expired.
"""

import re
from collections import defaultdict

from ctxfold.transforms.replay.entries import Entry, Evict
from ctxfold.transforms.replay.policies.pressure import take
from ctxfold.transforms.replay.window import Window

_PROTECTED_TURNS = 8
_IRREPLACEABLE_TOOL = re.compile(r"skill|plan|question|ask_?user|user_?input", re.IGNORECASE)


class Frugal:
    """Sees only the past, keeps the last eight turns whole, and never asks for a summary.

    `caution` scales how long a read or a listing is kept, and `patience` how long a batch waits.
    """

    def __init__(self, caution: float = 1.0, patience: float = 1.0) -> None:
        self._caution = caution
        self._patience = patience
        self._touched_in: dict[str, int] = {}
        self._to_review: dict[int, list[Entry]] = defaultdict(list)  # by turn
        self._reviewed_turn = -1
        self._spent: dict[Entry, int] = {}  # with what each would save
        self._spent_tokens = 0
        self._carried = 0.0  # what the spent entries have cost so far, in plain input tokens
        self._rewrite = 0.0  # what evicting them would cost, when it was last worked out

    def __call__(self, window: Window) -> list[Evict]:
        self._catch_up(window)
        is_urgent = window.cache.has_expired or window.tokens > window.high_tokens
        if not is_urgent and not self._has_paid_for_itself(window):
            return []
        self._review_spent(window)
        evictions = [self._eviction(entry, window) for entry in self._spent]
        if window.tokens - self._spent_tokens > window.high_tokens:
            evictions += self._make_room(window)
        self._spent, self._spent_tokens, self._carried, self._rewrite = {}, 0, 0.0, 0.0
        return evictions

    def _catch_up(self, window: Window) -> None:
        """Under Clio's rules several turns may have passed."""
        unreviewed = self._reviewed_turn + 1
        for entry in window.arrivals:
            for touch in entry.touches:
                self._touched_in[touch.path] = entry.turn
            if entry.is_eligible and _is_replaceable(entry):
                self._to_review[max(unreviewed, entry.turn + _PROTECTED_TURNS)].append(entry)
        for turn in range(unreviewed, window.turn + 1):
            for entry in self._to_review.pop(turn, ()):
                self._review(entry, window)
            self._carried += self._spent_tokens * window.cache.read_price
        self._reviewed_turn = window.turn

    def _has_paid_for_itself(self, window: Window) -> bool:
        """The rewrite seldom gets cheaper, so it is worked out only when its last price is met."""
        if not self._spent or self._carried < self._rewrite:
            return False
        self._review_spent(window)
        rewritten_tokens = window.tokens_from(self._spent) - self._spent_tokens
        premium = window.cache.write_price - window.cache.read_price
        self._rewrite = self._patience * rewritten_tokens * premium
        return self._carried >= self._rewrite

    def _review_spent(self, window: Window) -> None:
        """A file may have been touched again since, or the context compacted."""
        spent, before = self._spent, self._spent_tokens
        self._spent, self._spent_tokens = {}, 0
        for entry in spent:
            self._review(entry, window)
        self._carried *= self._spent_tokens / before if before else 0

    def _review(self, entry: Entry, window: Window) -> None:
        if entry not in window.intact:
            return
        until = self._kept_until(entry, window)
        if until <= window.turn and window.may_evict(entry):
            saving = self._spent[entry] = window.saving(Evict(entry, "spent"))
            self._spent_tokens += saving
        else:  # look again soon enough to see it superseded, or its failure resolved
            wait = max(_PROTECTED_TURNS, min(until - window.turn, window.turn - entry.turn))
            self._to_review[window.turn + wait].append(entry)

    def _kept_until(self, entry: Entry, window: Window) -> int:
        """The turn by which carrying it idle will have cost as much as one missed need."""
        reads = [self._touched_in.get(t.path, 0) for t in entry.touches if t.op == "read"]
        if reads and not window.references.superseded_by(entry):
            last_use = max(reads)
        elif entry.listed and not window.references.is_consumed(entry):
            last_use = entry.turn
        else:
            return 0
        read_price, write_price, _ = window.cache
        miss = window.tokens * read_price + entry.tokens * write_price
        return last_use + int(self._caution * miss / max(1e-9, entry.tokens * read_price))

    def _make_room(self, window: Window) -> list[Evict]:
        """A summary would lose everything, so what is kept for the shortest goes after all."""
        kept = [
            entry
            for entry in window.candidates
            if entry.turn + _PROTECTED_TURNS <= window.turn
            and entry not in self._spent
            and _is_replaceable(entry)
        ]
        kept.sort(key=lambda entry: self._kept_until(entry, window))
        excess = window.tokens - self._spent_tokens - window.low_tokens
        return list(take(window, kept, "over_budget", excess))

    def _eviction(self, entry: Entry, window: Window) -> Evict:
        if entry.kind != "result":
            return Evict(entry, f"old_{entry.kind}")
        if by := window.references.superseded_by(entry):
            return Evict(entry, "superseded_read", by)
        if any(touch.op == "read" for touch in entry.touches):
            return Evict(entry, "idle_file")
        return Evict(entry, "old_listing" if entry.listed else "old_output")


def _is_replaceable(entry: Entry) -> bool:
    """A subagent's answer, a user's reply, a plan or a skill cannot simply be fetched again."""
    if entry.category == "other":
        return not _IRREPLACEABLE_TOOL.search(entry.tool or "")
    return entry.category != "agent"
