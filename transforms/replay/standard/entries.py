"""Describes what ordinary events put into a context, for replay and for live use alike."""

from collections.abc import Mapping, Sequence

from ctxfold.schemas.events import (
    Content,
    FileAccess,
    FileRead,
    FileWrite,
    Message,
    Search,
    ToolCall,
    ToolResult,
)
from ctxfold.transforms.replay.entries import Entry, Evict, Kind, Touch

MARKER_TOKENS = 55
"""A marker holds the ref alone. The rest is its block's framing, as measured on Claude Code."""

_ROLES: Mapping[str, Kind] = {
    "system": "opening",
    "user": "prompt",
    "assistant": "text",
    "thinking": "thinking",
    "summary": "summary",
}
_END_OF_FILE = float("inf")


def marker_tokens(eviction: Evict) -> int:
    if eviction.marker_tokens is not None:
        return eviction.marker_tokens
    return 0 if eviction.entry.kind == "thinking" else MARKER_TOKENS


def entry_of(
    event: Content,
    turn: int,
    tokens: int,
    call: ToolCall | None,
    accesses: Sequence[FileAccess],
    min_evictable_tokens: int,
) -> Entry:
    """`call` is the tool call that the event is or answers. `accesses` are the files it holds."""
    ref, is_large = f"{event.session}:{event.position}", tokens >= min_evictable_tokens
    if type(event) is Message:
        kind = _ROLES.get(event.role, "other")
        is_eligible = is_large and kind == "thinking"
        return Entry(ref=ref, kind=kind, turn=turn, tokens=tokens, is_eligible=is_eligible)
    touches: tuple[Touch, ...] = ()
    listed: tuple[str, ...] = ()
    for access in accesses:
        if not access.is_error:
            touches += (_touch(access),)
            listed += access.listed if type(access) is Search else ()
    is_result = type(event) is ToolResult
    return Entry(
        ref=ref,
        kind="arguments" if event is call else "result",
        turn=turn,
        tokens=tokens,
        tool=call.tool if call else None,
        category=call.category if call else None,
        call_id=getattr(event, "call_id", None),
        is_error=is_result and getattr(event, "is_error", None) is True,
        is_eligible=is_large,
        touches=touches,
        listed=listed,
        attempts=_attempts(call, accesses) if is_result else (),
    )


def _touch(access: FileAccess) -> Touch:
    if type(access) is not FileRead:
        return Touch("write" if type(access) is FileWrite else "search", access.path)
    if access.start_line is None:
        return Touch("read", access.path)
    return Touch("read", access.path, (access.start_line, access.end_line or _END_OF_FILE))


def _attempts(call: ToolCall | None, accesses: Sequence[FileAccess]) -> tuple[object, ...]:
    """The same call again, or the same kind of access to the same path."""
    keys: list[object] = [(type(access), access.path) for access in accesses]
    if call and call.arguments_digest:
        keys.append((call.tool, call.arguments_digest))
    return tuple(keys)
