"""Prints a replay's outcomes in the form that its rules and the user's format call for."""

from collections.abc import Sequence

from ctxfold.schemas.replay import CLIO_RULES, NOT_A_LEDGER, Happening, Outcome, Plan
from ctxfold.schemas.tables.replay import REPLAY_METRICS
from ctxfold.sinks import replay_clio
from ctxfold.sinks.output import Rows, counted, note, print_rows
from ctxfold.sinks.replay import CANNOT_KNOW
from ctxfold.sinks.replay_ranking import Standing, describe_left_out, rank
from ctxfold.sinks.replay_text import print_rankings

_SESSION_COLUMNS = (
    *("session_id", "policy", "settings", "budget_tokens", "cost_usd", "needs", "missed_needs"),
    *("summaries", "peak_tokens", "left_out"),
)


def print_outcomes(
    plan: Plan,
    outcomes: Sequence[Outcome],
    missing_inputs: int,
    by_session: bool,
    output_format: str,
) -> None:
    if by_session:
        _print_sessions(outcomes, output_format)
    elif plan.rules == CLIO_RULES:
        _print_as_clio(plan, outcomes, missing_inputs, output_format)
    elif output_format == "table":
        print_rankings(rank(outcomes))
    else:
        _print_standings(outcomes, output_format)


def print_story(story: Sequence[Happening], output_format: str) -> None:
    """A table leaves the session's id out of each event's."""

    def short(ref: str | None) -> str | None:
        return ref and ref.rpartition(":")[2]

    if output_format == "table":
        story = [told._replace(ref=short(told.ref), by=short(told.by)) for told in story]
    rows = Rows(Happening._fields, list(story))
    print_rows(rows, output_format, empty="Nothing was evicted or summarised.")


def _print_sessions(outcomes: Sequence[Outcome], output_format: str) -> None:
    columns = _SESSION_COLUMNS if output_format == "table" else REPLAY_METRICS.columns
    by_session = zip(*(outcome.rows for outcome in outcomes), strict=True)
    values = [tuple(getattr(row, name) for name in columns) for rows in by_session for row in rows]
    print_rows(Rows(columns, values), output_format, empty="No session was found.")


def _print_standings(outcomes: Sequence[Outcome], output_format: str) -> None:
    rankings = rank(outcomes)
    standings = dict.fromkeys(standing for ranking in rankings for standing in ranking.standings)
    print_rows(Rows(Standing._fields, list(standings)), output_format)
    for reasons in dict.fromkeys(describe_left_out(r.left_out) for r in rankings if r.left_out):
        note(f"Left out: {reasons}.")
    note(CANNOT_KNOW)


def _print_as_clio(
    plan: Plan, outcomes: Sequence[Outcome], missing_inputs: int, output_format: str
) -> None:
    if others := sum(row.left_out == NOT_A_LEDGER for row in outcomes[0].rows):
        note(f"Left out {counted(others, 'session')} of agents other than Clio.")
    report = replay_clio.clio_report(plan, outcomes, missing_inputs)
    if output_format == "json":
        print(replay_clio.as_json(report))
    elif output_format == "markdown":
        print(replay_clio.as_markdown(report))
    else:
        rows = replay_clio.as_rows(report)
        print_rows(_rounded(rows) if output_format == "table" else rows, output_format)
        stages = replay_clio.cascade_stages(report).items()
        note("Sessions: " + ", ".join(f"{stage} {count:,}" for stage, count in stages))


def _rounded(rows: Rows) -> Rows:
    def rounded(value: object) -> object:
        if not isinstance(value, float):
            return value
        return round(value) if value >= 1000 else round(value, 3 if value <= 1 else 1)

    headings = [name.removesuffix("_tokens").replace("_", " ") for name in rows.columns]
    return Rows(headings, [tuple(map(rounded, row)) for row in rows.values])
