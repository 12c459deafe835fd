"""Tokens and dollars, grouped. Calls are filtered before they are summed."""

from ctxfold.sinks.database import Database
from ctxfold.sinks.output import Rows, counted, dollars, note, print_rows
from ctxfold.sinks.sql import exact_sum

_CALL_GROUPS = {
    "day": "ts::DATE AS day",
    "month": "strftime(ts, '%Y-%m') AS month",
    "model": "model",
    "agent": "agent",
    "project": "project",
    "branch": "project, git_branch AS branch",
    "developer": "developer",
    "machine": "machine",
    "session": "session_id, agent, project",
}
GROUPS = (*_CALL_GROUPS, "tool", "cause")

_CALL_SUMS = f"""
    count(*) AS model_calls, sum(input_tokens) AS input_tokens,
    sum(cache_read_tokens) AS cache_read_tokens, sum(cache_write_tokens) AS cache_write_tokens,
    sum(output_tokens) AS output_tokens, {exact_sum("cost_usd")} AS cost_usd,
    count(*) FILTER (cost_usd IS NULL) AS unpriced_calls"""
_HEADINGS = {
    "model_calls": "calls",
    "tool_calls": "calls",
    "input_tokens": "input",
    "cache_read_tokens": "cache read",
    "cache_write_tokens": "cache write",
    "output_tokens": "output",
    "argument_tokens": "argument tokens",
    "result_tokens": "result tokens",
    "cost_usd": "cost",
    "carry_cost_usd": "result carry",
    "argument_carry_cost_usd": "argument carry",
    "share_percent": "share %",
}


def usage_rows(database: Database, by: str) -> Rows:
    if by == "tool":
        return database.query(f"""
            SELECT tool, count(*) AS tool_calls, count(*) FILTER (is_error) AS errors,
                sum(argument_tokens) AS argument_tokens, sum(result_tokens) AS result_tokens,
                {exact_sum("carry_cost_usd")} AS carry_cost_usd,
                {exact_sum("argument_carry_cost_usd")} AS argument_carry_cost_usd
            FROM tool_calls GROUP BY ALL ORDER BY carry_cost_usd DESC, tool_calls DESC, tool""")
    if by == "cause":
        return database.query(f"""
            SELECT *, round(100 * cost_usd / nullif(sum(cost_usd) OVER (), 0), 1) AS share_percent
            FROM (SELECT category AS cause, {exact_sum("cost_usd")} AS cost_usd
                FROM context_costs GROUP BY ALL)
            ORDER BY cost_usd DESC, cause""")
    calls = "model_calls"
    if by in ("developer", "machine"):
        calls += f" LEFT JOIN (SELECT session_id, {by} FROM sessions) USING (session_id)"
    order = "1" if by in ("day", "month") else "cost_usd DESC, 1, 2"
    return database.query(
        f"SELECT {_CALL_GROUPS[by]}, {_CALL_SUMS} FROM {calls} GROUP BY ALL ORDER BY {order}"
    )


def print_usage(database: Database, by: str, output_format: str, empty: str) -> None:
    rows = usage_rows(database, by)
    if output_format == "table" and by in _CALL_GROUPS and rows.values:
        total = database.query(f"SELECT {_CALL_SUMS} FROM model_calls").values[0]
        label = ("total", *[""] * (len(rows.columns) - len(total) - 1))
        lines = [*rows.values, label + total]
        rows = Rows(rows.columns[:-1], [_without_unpriced_count(line) for line in lines])
    print_rows(rows, output_format, empty=empty, headings=_HEADINGS)
    for caveat in cost_caveats(database):
        note(caveat)
    if by == "cause":
        _note_cut_days(database)


def _note_cut_days(database: Database) -> None:
    """Causes are stored by session and UTC day, so a window can only take or leave such a day."""
    sums = database.one(f"""SELECT
        (SELECT coalesce({exact_sum("cost_usd")}, 0) FROM context_costs) AS causes,
        (SELECT coalesce({exact_sum("cost_usd")}, 0) FROM model_calls) AS calls""")
    if (database.where.since or database.where.until) and dollars(sums["causes"]) != dollars(
        sums["calls"]
    ):
        note(
            f"Causes go by whole UTC days of a session, so they add up to {dollars(sums['causes'])}"
            f" where the calls between these times cost {dollars(sums['calls'])}."
        )


def cost_caveats(database: Database) -> list[str]:
    """What makes a total less than the whole truth."""
    found = database.one("""
        SELECT count(*) FILTER (unpriced) AS unpriced,
            list_sort(list(DISTINCT coalesce(model, 'unknown model')) FILTER (unpriced)) AS models,
            count(*) FILTER (NOT has_usage) AS without_usage,
            count(*) FILTER (output_is_partial) AS partial
        FROM (SELECT *, coalesce(input_tokens, cache_read_tokens, cache_write_tokens, output_tokens)
                IS NOT NULL AS has_usage,
            has_usage AND cost_usd IS NULL AS unpriced FROM model_calls)""")
    names = found["models"] or []
    models = ", ".join(names[:3]) + (", ..." if names[3:] else "")
    caveats = {
        "unpriced": f"unpriced, and left out of the cost ({models})",
        "without_usage": "recorded without usage",
        "partial": "without a final output count, so output is a lower bound",
    }
    return [f"{counted(found[key], 'call')} {text}." for key, text in caveats.items() if found[key]]


def _without_unpriced_count(line: tuple[object, ...]) -> tuple[object, ...]:
    *figures, cost_usd, _ = line
    return (*figures, dollars(None) if cost_usd is None else cost_usd)
