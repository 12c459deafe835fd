"""Follows a session's events and keeps the books of its context."""

import itertools
from collections.abc import Iterable, Sequence

from ctxfold.schemas.events import (
    Compaction,
    Content,
    Event,
    Eviction,
    FileAccess,
    FileRead,
    Message,
    ModelCall,
    PackEmission,
    Search,
    ToolCall,
    ToolResult,
)
from ctxfold.transforms.bill import BilledCall
from ctxfold.transforms.context.calibration import calibrate, fit
from ctxfold.transforms.context.parts import Category, Context, Drop, DropKind, Item, Span, Step

_BY_ROLE = {
    "system": Category.OPENING_PROMPT,
    "user": Category.USER_PROMPTS,
    "assistant": Category.ASSISTANT_TEXT,
    "thinking": Category.THINKING,
    "summary": Category.SUMMARIES,
}
_BY_TOOL = {
    "read": Category.FILE_READS,
    "search": Category.SEARCH_RESULTS,
    "shell": Category.SHELL_OUTPUT,
    "agent": Category.SUBAGENT_ANSWERS,
}
_PARTS = (FileAccess, PackEmission)  # of a result, if they name its call
_BY_ACCESS: dict[type, Category] = {FileRead: Category.FILE_READS, Search: Category.SEARCH_RESULTS}
# What a harness most likely dropped when a prompt shrinks for no recorded reason.
_SHEDDING_ORDER = (
    {Category.THINKING},
    {Category.OVERHEAD},
    {Category.OTHER_RESULTS, *_BY_TOOL.values()},
    set(Category) - {Category.OPENING_PROMPT},
    {Category.OPENING_PROMPT},
)


def track_context(events: Sequence[Event], calls: Sequence[BilledCall]) -> Context:
    """At every call that reports a prompt size, the items in the context add up to exactly that."""
    tracker = _Tracker(events, {call.event.position: call for call in calls})
    for event in itertools.islice(events, 1, None):
        tracker.follow(event)
    context = tracker.finish()
    _charge_carrying(context)
    return context


class _Tracker:
    def __init__(self, events: Sequence[Event], calls: dict[int, BilledCall]) -> None:
        self.events = events
        self.calls = calls
        self.has_usage = any(call.prompt_tokens for call in calls.values())
        self.context = Context()
        self.tool_calls: dict[str, ToolCall] = {}
        self.resident: dict[int, Span] = {}
        self.resident_tokens = 0
        self.unsized: list[Item] = []  # added since the last call, which the next will measure
        self.added: list[Item] = []
        self.drops: list[Drop] = []
        self.stated_size: tuple[Compaction, int] | None = None

    def follow(self, event: Event) -> None:
        if event.parent is not None and event.parent != event.position - 1:
            self._switch_branch(event, event.parent)
        if self.stated_size and getattr(event, "role", None) != "summary":
            self._take_stated_size()
        if type(event) is ModelCall:
            if not event.aside:
                self._step(self.calls[event.position])
        elif isinstance(event, Content):
            self._add(event)
        elif isinstance(event, Eviction):
            self._prune(event)
        elif isinstance(event, Compaction):
            self._compact(event)

    def finish(self) -> Context:
        self._take_stated_size()
        for span in self.resident.values():
            span.end = len(self.context.steps)
        return self.context

    def _add(self, event: Content) -> None:
        call = None
        if type(event) is ToolCall:
            category, call = Category.TOOL_ARGUMENTS, event
            self.tool_calls[event.call_id] = event
        elif type(event) is ToolResult:
            call = self.tool_calls.get(event.call_id)
            category = _BY_TOOL.get(call.category if call else "", Category.OTHER_RESULTS)
        elif type(event) is Message:
            category = _BY_ROLE.get(event.role, Category.INJECTED)
        elif isinstance(event, _PARTS) and (
            result := self.context.results.get(event.call_id or "")
        ):
            self._recategorise(result, event)
            return
        else:
            category = _BY_ACCESS.get(type(event), Category.OTHER_RESULTS)
        tokens = event.estimated_tokens
        item = Item(event, event.position, category, tokens, call, event.tokens is None)
        self.context.items[event.position] = item
        self.unsized.append(item)
        if type(event) is ToolResult:
            self.context.results[event.call_id] = item

    def _recategorise(self, result: Item, part: Content) -> None:
        """A command that printed a file is a file read."""
        if part.chars and result.category in (Category.SHELL_OUTPUT, Category.SEARCH_RESULTS):
            result.category = _BY_ACCESS.get(type(part), result.category)

    def _step(self, billed: BilledCall) -> None:
        steps, measured = self.context.steps, billed.prompt_tokens
        if measured is None:
            self._admit()
        else:
            self._measure(billed.event, measured, steps[-1] if steps else None)
        steps.append(Step(billed, self.resident_tokens, bool(measured), self.added, self.drops))
        self.added, self.drops = [], []

    def _measure(self, event: Event, prompt_tokens: int, previous: Step | None) -> None:
        is_comparable = previous is not None and previous.is_measured and not self.drops
        before = self.resident_tokens
        if previous and is_comparable and prompt_tokens >= before:
            unexplained = calibrate(self.unsized, prompt_tokens - before, previous.billed.event)
        else:
            arriving = sum(item.tokens for item in self.unsized)
            shed = self._shed(before + min(arriving, prompt_tokens) - prompt_tokens)
            if is_comparable:
                self._record(event, "inferred", before, shed)
            unexplained = fit(self.unsized, prompt_tokens - self.resident_tokens)
        if unexplained:
            is_opening = previous is None and self.has_usage
            category = Category.OPENING_PROMPT if is_opening else Category.OVERHEAD
            item = Item(None, event.position, category, unexplained, is_estimated=False)
            self.context.items[event.position] = item
            self.unsized.append(item)
        self._admit()
        for drop in self.drops:
            if drop.kind in ("compaction", "inferred") and not drop.is_measured:
                drop.tokens_after, drop.is_measured = prompt_tokens, True

    def _admit(self) -> None:
        for item in self.unsized:
            self._open(item, item.tokens)
        self.added += self.unsized
        self.unsized = []

    def _open(self, item: Item, tokens: int) -> None:
        span = self.resident[item.position] = Span(item, tokens, len(self.context.steps))
        self.context.spans.append(span)
        self.resident_tokens += tokens

    def _close(self, span: Span) -> None:
        span.end = len(self.context.steps)
        self.resident_tokens -= span.tokens

    def _shed(self, tokens: int) -> list[Item]:
        """Free `tokens`, oldest first within each kind of item. Returns those that left whole."""
        gone = []
        for categories in _SHEDDING_ORDER:
            if tokens <= 0:
                break
            for span in [s for s in self.resident.values() if s.item.category in categories]:
                self._close(span)
                if span.tokens > tokens:
                    self._open(span.item, span.tokens - tokens)
                else:
                    gone.append(self.resident.pop(span.item.position).item)
                tokens -= span.tokens
                if tokens <= 0:
                    break
        return gone

    def _remove(self, event: Event, kind: DropKind, positions: Iterable[int]) -> Drop:
        before, leaving = self._size(), set(positions)
        gone = []
        for position in sorted(leaving & self.resident.keys()):
            span = self.resident.pop(position)
            self._close(span)
            gone.append(span.item)
        gone += [item for item in self.unsized if item.position in leaving]
        self.unsized = [item for item in self.unsized if item.position not in leaving]
        return self._record(event, kind, before, gone)

    def _record(self, event: Event, kind: DropKind, before: int, items: list[Item]) -> Drop:
        drop = Drop(event, kind, before, self._size(), items)
        self.context.drops.append(drop)
        self.drops.append(drop)
        return drop

    def _size(self) -> int:
        return self.resident_tokens + sum(item.tokens for item in self.unsized)

    def _removable(self) -> list[int]:
        present = [*(span.item for span in self.resident.values()), *self.unsized]
        return [item.position for item in present if item.category is not Category.OPENING_PROMPT]

    def _prune(self, event: Eviction) -> None:
        results = self.context.results
        named = [results[call_id].position for call_id in event.call_ids if call_id in results]
        if named or event.positions:
            self._remove(event, "prune", [*named, *event.positions])
        else:
            self._admit()
            before = self.resident_tokens
            self._record(event, "prune", before, self._shed(event.tokens or 0))

    def _compact(self, event: Compaction) -> None:
        kept_from = event.position if event.kept_from is None else event.kept_from
        self._remove(event, "compaction", (at for at in self._removable() if at < kept_from))
        if event.tokens_after is not None and not self.has_usage:
            self.stated_size = event, event.tokens_after

    def _take_stated_size(self) -> None:
        """With no usage to go by, a compaction's own figure gives the size after its summary."""
        if self.stated_size:
            (event, tokens), self.stated_size = self.stated_size, None
            self._measure(event, tokens, None)

    def _switch_branch(self, event: Event, parent: int) -> None:
        """Keep what lies on the path to `parent`, and bring back what only other paths dropped."""
        path = set()
        while 0 < parent < event.position and parent not in path:
            path.add(parent)
            before = self.events[parent].parent
            parent = parent - 1 if before is None else before
        lost_on_path = {
            item.position
            for drop in self.context.drops
            if drop.kind != "rewind" and drop.event.position in path
            for item in drop.items
        }
        present = self._removable()
        drop = self._remove(event, "rewind", (at for at in present if at not in path))
        for position in sorted(path - lost_on_path - set(present) - self.resident.keys()):
            item = self.context.items.get(position)
            if item and item.category is not Category.OPENING_PROMPT:
                self._open(item, item.tokens)
        drop.tokens_after = self._size()


def _charge_carrying(context: Context) -> None:
    """Each call's input cost is shared among the tokens of its prompt."""
    usd_per_token, priced_steps = [0.0], [0]
    for step in context.steps:
        usd, tokens = step.billed.input_usd, step.prompt_tokens
        rate = usd / tokens if usd and tokens and not step.billed.is_copy else 0.0
        usd_per_token.append(usd_per_token[-1] + rate)
        priced_steps.append(priced_steps[-1] + (usd is not None))
    if not priced_steps[-1]:
        return
    for item in context.items.values():
        item.carry_cost_usd = 0.0
    for span in context.spans:
        item, so_far = span.item, span.item.carry_cost_usd
        if priced_steps[span.end] > priced_steps[span.first]:
            usd = span.tokens * (usd_per_token[span.end] - usd_per_token[span.first])
            item.carry_cost_usd = (so_far or 0.0) + usd
        elif span.end > span.first and not so_far:
            item.carry_cost_usd = None  # carried by unpriced calls alone
