"""The fewest tokens that any policy must refetch to stay within a budget.

A needed result is either held from one use to the next, or fetched again. If results could be
held in part, every token would be a page of its own, and dropping those needed last would be
optimal (Belady). No real policy can beat that. Summaries are taken to be free and perfect, so the
only room that the results lose is the opening prompt and the newest turn.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence

from ctxfold.transforms.replay.entries import Entry
from ctxfold.transforms.replay.standard.turns import Turn


def least_refetched_tokens(turns: Sequence[Turn], high_tokens: float) -> int:
    gaps = _gaps_by_start(turns)
    held: list[tuple[int, int]] = []  # the turn of need and the tokens, soonest first
    held_tokens = refetched = 0
    for index, turn in enumerate(turns):
        for gap in gaps.get(index, ()):
            insort(held, gap)
            held_tokens += gap[1]
        newest = sum(entry.tokens for entry in turn.own_arrivals if entry.kind != "opening")
        room = max(0, int(high_tokens) - turn.opening_tokens - newest)
        while held_tokens > room:
            due, tokens = held.pop()
            dropped = min(tokens, held_tokens - room)
            held_tokens, refetched = held_tokens - dropped, refetched + dropped
            if dropped < tokens:
                insort(held, (due, tokens - dropped))
        while held and held[0][0] <= index:
            held_tokens -= held.pop(0)[1]
    return refetched


def _gaps_by_start(turns: Sequence[Turn]) -> dict[int, list[tuple[int, int]]]:
    """Each stretch between two uses of a result, under the first turn that could evict it."""
    gaps = defaultdict(list)
    last_use: dict[Entry, int] = {}
    cut_to: dict[Entry, int] = {}
    for index, turn in enumerate(turns):
        cut_to.update(turn.losses)
        for entry in turn.needs:
            start = last_use.get(entry, entry.turn) + 1
            if start <= index and not turn.is_copy:
                gaps[start].append((index, cut_to.get(entry, entry.tokens)))
            last_use[entry] = index
    return gaps
