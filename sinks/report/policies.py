"""Eviction policies, as cost against missed needs."""

from typing import Any

import msgspec

from ctxfold.schemas.replay import STANDARD_RULES
from ctxfold.sinks.database import Database
from ctxfold.sinks.output import compact, counted, dollars
from ctxfold.sinks.report.panel import Panel, clip, empty_panel
from ctxfold.sinks.sql import exact_sum

_MOST_RUNS = 40

_RUNS = f"FROM replay_metrics WHERE rules = '{STANDARD_RULES}'"
_RECORDED = f"{_RUNS} AND policy = 'recorded' AND settings = '{{}}' AND budget_tokens IS NULL"


def policy_panel(database: Database) -> Panel:
    """Each run is set against `recorded` on the very sessions that it covers."""
    base = database.one(f"""SELECT count(*) AS found, count(cost_usd) AS sessions,
        {exact_sum("cost_usd")} AS usd,
        {exact_sum("if(cost_usd IS NULL, NULL, billed_usd)")} AS billed_usd FROM ({_RECORDED})""")
    runs = database.query(f"""
        SELECT policy, settings, budget_tokens, count(*) AS sessions,
            {exact_sum("cost_usd")} AS usd, {exact_sum("recorded_usd")} AS base_usd,
            usd / nullif(base_usd, 0) - 1 AS change, coalesce(sum(needs), 0) AS needs,
            coalesce(sum(missed_needs), 0) AS missed, coalesce(sum(summaries), 0) AS summaries,
            count(*) FILTER (breaks_thinking) AS broken
        FROM ({_RUNS}) JOIN (SELECT session_id, cost_usd AS recorded_usd FROM ({_RECORDED}))
            USING (session_id)
        WHERE cost_usd IS NOT NULL AND recorded_usd IS NOT NULL
        GROUP BY policy, settings, budget_tokens HAVING base_usd > 0
        ORDER BY policy != 'recorded', change, policy, settings, budget_tokens""").dicts()
    if not runs:
        return empty_panel(
            database, "No session could be replayed: that takes priced calls with their usage."
        )
    data = {"runs": [_run(run) for run in runs[:_MOST_RUNS]]}
    return Panel(data=data, notes=_notes(base, runs))


def _run(run: dict[str, Any]) -> dict[str, Any]:
    settings = [f"{name}={value}" for name, value in msgspec.json.decode(run["settings"]).items()]
    budget = [f"budget {compact(run['budget_tokens'])}"] if run["budget_tokens"] else []
    figures = ("sessions", "usd", "change", "needs", "missed", "summaries")
    return {name: run[name] for name in figures} | {
        "policy": clip(run["policy"]),
        "variant": clip(", ".join([*budget, *settings])),
    }


def _notes(base: dict[str, Any], runs: list[dict[str, Any]]) -> list[str]:
    notes = [
        f"Replay covers {base['sessions']:,} of {counted(base['found'], 'session')}. Simulated as "
        f"they ran, they cost {dollars(base['usd'])}; their bill was {dollars(base['billed_usd'])}."
    ]
    if any(run["sessions"] < base["sessions"] for run in runs):
        notes.append(
            "Some policies were replayed on fewer sessions. Each is set against the recorded cost "
            "of its own sessions, so compare their percentages, not their dollars."
        )
    if broken := sorted({clip(run["policy"]) for run in runs[:_MOST_RUNS] if run["broken"]}):
        notes.append(
            f"On some sessions' models, editing history voids earlier thinking: {', '.join(broken)}"
            " could not run there as simulated."
        )
    if any(run["policy"] == "oracle" for run in runs):
        notes.append("The oracle knows the future. It is a yardstick, and no agent can run it.")
    if len(runs) > _MOST_RUNS:
        notes.append(f"The cheapest {_MOST_RUNS} of {len(runs):,} replays are shown.")
    if {run["policy"] for run in runs} <= {"recorded", "frugal"}:
        notes.append("`ctxfold replay` adds more policies to the next report.")
    return notes
