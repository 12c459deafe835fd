"""Labels all that entered a context, and keeps the running sizes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from ctxfold.schemas.events import Compaction, Message, ModelCall
from ctxfold.schemas.tables.trace import LABELS, Label
from ctxfold.transforms.context import Category, Drop, Item
from ctxfold.transforms.session import Session

_BY_CATEGORY: dict[Category, Label] = {
    Category.OPENING_PROMPT: "system_prompt",
    Category.USER_PROMPTS: "user_prompt",
    Category.ASSISTANT_TEXT: "assistant_code",
    Category.TOOL_ARGUMENTS: "tool_call",
    Category.FILE_READS: "tool_result",
    Category.OTHER_RESULTS: "tool_result",
    Category.SEARCH_RESULTS: "grep_result",
    Category.SHELL_OUTPUT: "execution_output",
    Category.SUBAGENT_ANSWERS: "llm_query_result",
}
_STATED: dict[str | None, Label] = {label: label for label in LABELS}


class Entry(msgspec.Struct, gc=False):
    """An item, and the sizes once it had entered. `iteration` counts the model calls so far."""

    item: Item
    iteration: int
    total_tokens: int
    resident_tokens: int


class Arrival(msgspec.Struct, gc=False):
    """How things stood when a model call was sent, and what had left since the one before."""

    entries: int
    total_tokens: int
    evicted_tokens: int


@dataclass(slots=True)
class Trace:
    """`arrivals` has one element for each of the context's steps. The sizes are the latest.

    `is_measured` says that the provider counted at least one prompt.
    """

    is_measured: bool
    entries: list[Entry] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    total_tokens: int = 0
    resident_tokens: int = 0


def follow(session: Session) -> Trace:
    """Between calls the resident size is worked out; at each call it is the prompt's size."""
    context = session.context
    trace = Trace(is_measured=any(step.is_measured for step in context.steps))
    drops = _by_position(context.drops)
    steps = iter(context.steps)
    total = resident = size_with_evicted = 0
    for event in session.events:
        for drop in drops.get(event.position, ()):
            resident = _size_after(drop, resident, session, trace)
        item = context.items.get(event.position)
        if item and type(event) is not Compaction:  # its item only fills up a stated size
            total += item.tokens
            resident += item.tokens
            size_with_evicted += item.tokens
            trace.entries.append(Entry(item, len(trace.arrivals), total, resident))
        if type(event) is ModelCall and not event.aside:
            resident = next(steps).prompt_tokens
            evicted = max(0, size_with_evicted - resident)
            trace.arrivals.append(Arrival(len(trace.entries), total, evicted))
            size_with_evicted = resident
    trace.total_tokens, trace.resident_tokens = total, resident
    return trace


def labels_of(trace: Trace) -> list[Label]:
    """One label per entry. The last assistant text before a prompt, or the end, is `final`."""
    labels: list[Label] = []
    turn_has_ended = True
    for entry in reversed(trace.entries):
        event, label = entry.item.event, _BY_CATEGORY.get(entry.item.category, "other")
        if type(event) is Message:
            if label == "user_prompt":
                turn_has_ended = True
            elif label == "assistant_code" and turn_has_ended:
                label, turn_has_ended = "final", False
            label = _STATED.get(event.label, label)
        labels.append(label)
    return labels[::-1]


def _by_position(drops: list[Drop]) -> dict[int, list[Drop]]:
    found: dict[int, list[Drop]] = {}
    for drop in drops:
        found.setdefault(drop.event.position, []).append(drop)
    return found


def _size_after(drop: Drop, resident: int, session: Session, trace: Trace) -> int:
    if not drop.is_measured:
        return max(0, resident - drop.tokens_before + drop.tokens_after)
    return max(
        0, drop.tokens_after - sum(_included_in(drop, session, is_stated=not trace.is_measured))
    )


def _included_in(drop: Drop, session: Session, *, is_stated: bool) -> Iterator[int]:
    """The sizes of the items that a drop's measured size includes, but that are yet to enter.

    A compaction's stated size covers its summary, and the provider's count all of the next prompt.
    """
    for position in range(drop.event.position, len(session.events)):
        event, item = session.events[position], session.context.items.get(position)
        if event is drop.event and type(event) is Compaction:
            continue
        if is_stated and not (type(event) is Message and event.role == "summary"):
            return
        if item:
            yield item.tokens
        if type(event) is ModelCall and not event.aside:
            return
