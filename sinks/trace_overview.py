"""One session's trace on one screen."""

from collections.abc import Callable, Sequence
from typing import Any

from ctxfold.schemas.tables.trace import TraceEventRow
from ctxfold.sinks import trace, trace_text
from ctxfold.sinks.database import Database
from ctxfold.sinks.output import Rows, print_rows
from ctxfold.sinks.trace_chart import Bar, chart

_ROWS_SHOWN = 8


def print_overview(
    database: Database, summary: dict[str, Any], events: Callable[[], Sequence[TraceEventRow]]
) -> None:
    """`events` is asked only for a session with too few model calls to chart."""
    session_id = summary["session_id"]
    calls = trace.calls(database, session_id, None).dicts()
    if len(calls) > 1:
        unit, bars = "calls", [_bar(call) for call in calls]
    else:
        unit, bars = "events", [Bar(event.resident_tokens) for event in events()]
    print(*trace_text.heading_lines(summary), sep="\n")
    if lines := chart(bars, summary["window_tokens"], unit):
        print("", *lines, sep="\n")
    _print_part(*trace.tokens_by(database, "label", session_id, 0), "label")
    _print_part(*trace.tokens_by(database, "tool", session_id, _ROWS_SHOWN), "tool")
    notable = [call for call in calls if call["eviction_kind"] or call["cache_miss_cause"]]
    _print_part(trace_text.notable_calls(notable, _ROWS_SHOWN), len(notable), "call")
    if summary["cache_misses"]:
        print(f"\n{trace_text.miss_line(trace.misses_by_cause(database, session_id))}")


def _bar(call: dict[str, Any]) -> Bar:
    return Bar(call["resident_tokens"], call["eviction_kind"], bool(call["cache_miss_cause"]))


def _print_part(rows: Rows, total: int, by: str) -> None:
    if rows.values:
        print()
        print_rows(rows, "table", headings=trace_text.HEADINGS)
    if total > len(rows.values):
        print(f"and {total - len(rows.values):,} more; see --by {by}")
