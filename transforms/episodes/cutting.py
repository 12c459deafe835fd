"""Cuts a session at its prompts."""

from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import datetime

from ctxfold.schemas.events import (
    Event,
    FileRead,
    FileWrite,
    Message,
    ModelCall,
    Problem,
    RecordedEpisode,
    StatedOutcome,
    ToolCall,
    ToolResult,
)
from ctxfold.transforms.bill import BilledCall
from ctxfold.transforms.session import Session

# The harness adds the other roles when it likes, often just before the next prompt and hours after
# the work, so they say nothing about when or how an episode ended.
_WORKING_ROLES = frozenset({"user", "assistant", "thinking", "interrupt", "error"})


@dataclass(slots=True)
class Episode:
    """`events` and `calls` are the session's own. `prompt` may be a copy whose work it took up."""

    prompt: Message | None
    position: int
    last_position: int = -1
    is_last: bool = False
    events: list[Event] = field(default_factory=list)
    calls: list[BilledCall] = field(default_factory=list)

    def times(self) -> tuple[datetime | None, datetime | None]:
        times = [event.ts for event in self.events if event.ts]
        return min(times, default=None), max(times, default=None)


def cut(session: Session) -> list[Episode]:
    """Every call that was billed to the session is in exactly one episode.

    An episode that is all copied history is left to the session that owns it.
    """
    episodes = _cut_events(session)
    own_calls = [call for call in session.calls if not call.is_copy]
    if own_calls and not episodes:
        episodes.append(Episode(None, own_calls[0].event.position))
    starts = [episode.position for episode in episodes]
    for call in own_calls:
        episodes[max(0, bisect_right(starts, call.event.position) - 1)].calls.append(call)
    for episode, following in zip(episodes, [*starts[1:], None], strict=False):
        episode.is_last = following is None
        end = _last_position(session) if following is None else following - 1
        episode.last_position = max(episode.position, end)
    return [episode for episode in episodes if _has_own_work(episode, session)]


def _cut_events(session: Session) -> list[Episode]:
    episodes: list[Episode] = []
    asked_in: dict[str | None, Episode] = {}
    copies = session.copies
    for event in session.events:
        if type(event) is Message:
            if event.role == "user" and not (event.continues and episodes):
                episodes.append(Episode(event, event.position))
            if not episodes or event.role not in _WORKING_ROLES:
                continue
            episode = episodes[-1]
        elif type(event) is ModelCall or type(event) is ToolCall or type(event) is StatedOutcome:
            if type(event) is ModelCall and event.aside:
                continue
            if not episodes:
                episodes.append(Episode(None, event.position))
            episode = episodes[-1]
            if type(event) is ToolCall:
                asked_in[event.call_id] = episode
        elif type(event) is ToolResult or type(event) is FileRead or type(event) is FileWrite:
            if not episodes:
                continue
            episode = asked_in.get(event.call_id) or episodes[-1]
        else:
            continue
        if event.position not in copies:
            episode.events.append(event)
    return episodes


def _last_position(session: Session) -> int:
    """Problems and recorded episodes come after the work, and are no part of it."""
    work = (e for e in reversed(session.events) if not isinstance(e, Problem | RecordedEpisode))
    return next(work).position


def _has_own_work(episode: Episode, session: Session) -> bool:
    return (
        bool(episode.calls)
        or episode.position not in session.copies
        or any(isinstance(event, ToolCall | StatedOutcome) for event in episode.events)
    )
