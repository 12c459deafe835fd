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


class RecordedAction(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One tool call of a recorded episode."""

    tool: str
    duration_ms: Count = 0
    success: bool = True


class RecordedEpisode(Event, frozen=True, kw_only=True, tag="recorded_episode"):
    """An episode that another tool cut. `ts` is its end, and `episode_id` is unique in its session.

    `task`, `summary` and `detail` are previews; `detail` is a failure's error, or what a partial
    result lacks. Without a `summary`, folds generate one. `saved_tokens` is what compression
    spared: what the episode spent is unknown. `project_hash` names the tool's store of episodes.
    """

    episode_id: str
    outcome: Outcome
    tests_passed: bool | None = None
    task: str | None = None
    summary: str | None = None
    detail: str | None = None
    agent_id: str | None = None
    actions: tuple[RecordedAction, ...] = ()
    affected_files: tuple[str, ...] = ()
    duration_secs: Count | None = None
    saved_tokens: Count | None = None
    project_hash: str | None = None


class TraceSummary(Event, frozen=True, kw_only=True, tag="trace_summary"):
    """A budget trace's own sums, by label. Its budget is the session's `window_tokens`.

    If `is_itemised`, the trace's events precede it as messages and only `iteration` is news.
    """

    total_tokens: Count
    iteration: Count = 0
    event_counts: dict[str, Count] = msgspec.field(default_factory=dict)
    event_tokens: dict[str, Count] = msgspec.field(default_factory=dict)
    is_itemised: bool = False


class UsageTotal(Usage, frozen=True, kw_only=True, tag="usage_total"):
    """The usage of a whole session's `calls`, where the source has none per call."""

    calls: Count | None = None


class Opaque(Event, frozen=True, kw_only=True, tag="opaque"):
    """A record that no view interprets, kept so that it is counted."""

    label: str
