"""The parts of a context's history."""

import enum
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from ctxfold.schemas.events import Content, Event, ToolCall
from ctxfold.transforms.bill import BilledCall

DropKind = Literal["compaction", "prune", "inferred", "rewind"]


class Category(enum.StrEnum):
    """Why something is in the context."""

    OPENING_PROMPT = "opening prompt"
    USER_PROMPTS = "user prompts"
    INJECTED = "injected context"
    SUMMARIES = "summaries"
    ASSISTANT_TEXT = "assistant text"
    THINKING = "thinking"
    TOOL_ARGUMENTS = "tool arguments"
    FILE_READS = "file reads"
    SEARCH_RESULTS = "search results"
    SHELL_OUTPUT = "shell output"
    SUBAGENT_ANSWERS = "subagent answers"
    OTHER_RESULTS = "other tool results"
    OVERHEAD = "overhead"


class Item(msgspec.Struct, eq=False, gc=False):
    """Something that took room. `event` is None for room that no event accounts for.

    That is the unrecorded part of the opening prompt, or later overhead; its `position` is that of
    the call that revealed it. `call` is set for a tool call and for its result.
    """

    event: Content | None
    position: int
    category: Category
    tokens: int
    call: ToolCall | None = None
    is_estimated: bool = True
    carry_cost_usd: float | None = None


class Span(msgspec.Struct, gc=False):
    """`tokens` of an item were in the prompts of steps `first` up to but not including `end`."""

    item: Item
    tokens: int
    first: int
    end: int = -1


class Drop(msgspec.Struct, gc=False):
    """A loss of context at `event`. `items` are those that left whole.

    `is_measured` says that `tokens_after` is the next prompt's size, summary and all.
    """

    event: Event
    kind: DropKind
    tokens_before: int
    tokens_after: int
    items: list[Item]
    is_measured: bool = False


class Step(msgspec.Struct, gc=False):
    """One model call on the context, with what entered and left since the one before.

    `prompt_tokens` is the provider's count if `is_measured`. Either way it is the sum of the spans
    that cover this step.
    """

    billed: BilledCall
    prompt_tokens: int
    is_measured: bool
    added: list[Item]
    drops: list[Drop]


@dataclass(slots=True)
class Context:
    """`items` is keyed by position, and `results` by call id. Every list is in order of events."""

    items: dict[int, Item] = field(default_factory=dict)
    results: dict[str, Item] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    drops: list[Drop] = field(default_factory=list)
