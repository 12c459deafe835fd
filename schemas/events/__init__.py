"""The events: frozen, tagged and versioned records of what was observed."""

from ctxfold.schemas.events.base import NO_PARENT, Content, Event
from ctxfold.schemas.events.conversation import (
    Compaction,
    Eviction,
    Message,
    ModelCall,
    Problem,
    Recall,
    SessionStart,
    StatedOutcome,
    TestRun,
    ToolCall,
    ToolResult,
)
from ctxfold.schemas.events.files import FileAccess, FileRead, FileWrite, Search
from ctxfold.schemas.events.packs import PackEmission
from ctxfold.schemas.events.summaries import (
    FileTotals,
    Opaque,
    RecordedEpisode,
    TraceSummary,
    UsageTotal,
)

AnyEvent = (
    SessionStart
    | Message
    | ModelCall
    | ToolCall
    | ToolResult
    | FileRead
    | FileWrite
    | Search
    | Eviction
    | Compaction
    | Recall
    | PackEmission
    | StatedOutcome
    | Problem
    | FileTotals
    | RecordedEpisode
    | TraceSummary
    | UsageTotal
    | Opaque
)

__all__ = [
    "NO_PARENT",
    "AnyEvent",
    "Compaction",
    "Content",
    "Event",
    "Eviction",
    "FileAccess",
    "FileRead",
    "FileTotals",
    "FileWrite",
    "Message",
    "ModelCall",
    "Opaque",
    "PackEmission",
    "Problem",
    "Recall",
    "RecordedEpisode",
    "Search",
    "SessionStart",
    "StatedOutcome",
    "TestRun",
    "ToolCall",
    "ToolResult",
    "TraceSummary",
    "UsageTotal",
]
