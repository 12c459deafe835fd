"""Events of sources that hold only sums."""

import msgspec

from ctxfold.schemas.events.base import Count, Event
from ctxfold.schemas.events.conversation import Outcome, Usage


class FileTotals(Event, frozen=True, kw_only=True, tag="file_totals"):
    """All reads of one file, already summed. `ts` is the latest of them."""

    path: str
    access_count: Count
    original_tokens: Count
    saved_tokens: int
    agent_accesses: dict[str, Count] = msgspec.field(default_factory=dict)


class RecordedEpisode(Event, frozen=True, kw_only=True, tag="recorded_episode"):
    """An episode that another tool cut. `ts` is its end."""

    episode_id: str
    outcome: Outcome


class TraceSummary(Event, frozen=True, kw_only=True, tag="trace_summary"):
    """A budget trace of which only the sums were kept."""

    total_tokens: Count
    iteration: Count = 0
    event_counts: dict[str, Count] = msgspec.field(default_factory=dict)
    event_tokens: dict[str, Count] = msgspec.field(default_factory=dict)


class UsageTotal(Usage, frozen=True, kw_only=True, tag="usage_total"):
    """The usage of a whole session's `calls`, where the source has none per call."""

    calls: Count | None = None


class Opaque(Event, frozen=True, kw_only=True, tag="opaque"):
    """A record that no view interprets, kept so that it is counted."""

    label: str
