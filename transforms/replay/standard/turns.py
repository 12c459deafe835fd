"""A session as one turn per model call: what arrived, what was lost, and what was needed."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

from ctxfold.schemas.events import FileAccess
from ctxfold.transforms.context import Category, Item, Step
from ctxfold.transforms.graph import find_needs
from ctxfold.transforms.graph.edges import asked_at
from ctxfold.transforms.replay.entries import Entry, Kind
from ctxfold.transforms.replay.standard.cache import CacheHabits, Request
from ctxfold.transforms.replay.standard.entries import entry_of
from ctxfold.transforms.replay.window import Cache
from ctxfold.transforms.session import Session

_BROUGHT_BY_COMPACTION = ("summary", "other")


@dataclass(slots=True)
class Turn:
    """A model call, and how the recorded context changed before it.

    `losses` are entries that shrank, each with its new size. `needs` are the results that the
    call's output drew on. `request` is None for a call without usage. A copy was billed elsewhere.
    """

    arrivals: list[Entry]
    losses: list[tuple[Entry, int]]
    needs: list[Entry]
    is_copy: bool
    is_compacted: bool
    model: str | None
    cache: Cache
    request: Request | None
    opening_tokens: int = 0

    @property
    def own_arrivals(self) -> list[Entry]:
        """What would have arrived without the recorded compaction."""
        if not self.is_compacted:
            return self.arrivals
        return [entry for entry in self.arrivals if entry.kind not in _BROUGHT_BY_COMPACTION]


def turns_of(session: Session, min_evictable_tokens: int) -> list[Turn]:
    habits = CacheHabits()
    turns = [_turn(step, habits) for step in session.context.steps]
    stays = _fill(turns, session, min_evictable_tokens)
    positions = [step.billed.event.position for step in session.context.steps]
    for need in find_needs(session):
        index = bisect_left(positions, asked_at(need.use)) - 1
        for entry, end in stays.get(need.source.item, ()):
            if entry.turn <= index < end:
                turns[index].needs.append(entry)
    return turns


def _turn(step: Step, habits: CacheHabits) -> Turn:
    billed, request = step.billed, None
    cache = habits.outlook(billed.event.ts)
    if step.is_measured:
        habits.observe(billed.event, billed.tariff and billed.tariff.rates(step.prompt_tokens))
        request = Request(billed, habits.write_rate, step.prompt_tokens, cache.has_expired)
    is_compacted = bool(step.drops) and any(drop.kind == "compaction" for drop in step.drops)
    return Turn([], [], [], billed.is_copy, is_compacted, billed.event.model, cache, request)


def _fill(
    turns: list[Turn], session: Session, min_tokens: int
) -> dict[Item, list[tuple[Entry, int]]]:
    """Returns each item's stays in the context: its entry, and the turn by which it had left."""
    files: dict[Item, list[FileAccess]] = defaultdict(list)
    for access in session.accesses:
        files[access.item].append(access.event)
    stays: dict[Item, list[tuple[Entry, int]]] = {}
    for span in session.context.spans:
        item, first = span.item, span.first
        if first >= span.end or not span.tokens:
            continue
        own = stays.setdefault(item, [])
        if own and own[-1][1] == first:  # the rest of an item that was cut short
            entry = own.pop()[0]
            turns[first].losses.append((entry, span.tokens))
        else:
            if item.event is None:
                entry = _unrecorded(session, item, first, span.tokens)
            else:
                own_files = files.get(item, ())
                entry = entry_of(item.event, first, span.tokens, item.call, own_files, min_tokens)
            turns[first].arrivals.append(entry)
            if request := turns[first].request:
                request.carried_tokens -= span.tokens
        own.append((entry, span.end))
        if entry.kind == "opening":
            for turn in turns[first : span.end]:
                turn.opening_tokens += span.tokens
    for own in stays.values():
        for entry, end in own:
            if end < len(turns):
                turns[end].losses.append((entry, 0))
    return stays


def _unrecorded(session: Session, item: Item, turn: int, tokens: int) -> Entry:
    kind: Kind = "opening" if item.category is Category.OPENING_PROMPT else "other"
    return Entry(ref=f"{session.id}:{item.position}", kind=kind, turn=turn, tokens=tokens)
