"""A replay's rankings, for a person."""

from collections.abc import Sequence

from ctxfold.schemas.replay import Group
from ctxfold.sinks.output import Rows, compact, counted, dollars, print_rows, printable
from ctxfold.sinks.replay import CANNOT_KNOW
from ctxfold.sinks.replay_ranking import Ranking, Standing, describe_left_out

_SECTIONS: dict[str, tuple[Group, ...]] = {
    "What you can change today, in your agent's compaction setting": ("setting",),
    "What needs a harness of your own": ("harness",),
    "With knowledge of the future, for comparison": ("foresight",),
}
_COLUMNS = ("policy", "cost_usd", "change", "95% interval", "missed needs", "summaries", "peak")


def print_rankings(rankings: Sequence[Ranking]) -> None:
    for ranking in rankings:
        _print_ranking(ranking)
        print()
    print(CANNOT_KNOW)


def _print_ranking(ranking: Ranking) -> None:
    budget, standings = ranking.budget_tokens, ranking.standings
    where = f"Within {budget:,} tokens" if budget else "In each session's own window"
    recorded = next((standing for standing in standings if standing.group == "baseline"), None)
    print(f"{where}: {_describe_baseline(recorded) if recorded else 'no session fits.'}")
    if ranking.left_out:
        what = "Unpriced or left out" if recorded and recorded.cost_usd is None else "Left out"
        print(printable(f"{what}: {describe_left_out(ranking.left_out)}."))
    for title, groups in _SECTIONS.items():
        if any(standing.group in groups for standing in standings):
            shown = [s for s in standings if s.group in groups or s is recorded]
            print(f"\n{title}")
            rows = Rows(_COLUMNS, [_cells(standing) for standing in shown])
            print_rows(rows, "table", headings={"cost_usd": "cost"})
    if breaking := max((s.sessions_breaking_thinking for s in standings), default=0):
        print(f"\n* Edits history, which the model forbids in {counted(breaking, 'session')}.")
    if bracket := _describe_bracket(standings):
        print(f"\n{bracket}")


def _describe_baseline(recorded: Standing) -> str:
    sessions = counted(recorded.sessions, "session")
    if recorded.bill_distance is None:
        return f"{sessions} with no bill, so policies are ranked by missed needs."
    return (
        f"{sessions}, billed {dollars(recorded.billed_usd)}.\n"
        f"`recorded` simulates that as {dollars(recorded.cost_usd)}, and is "
        f"{recorded.bill_distance:.1%} from the bill in the median session."
    )


def _describe_bracket(standings: Sequence[Standing]) -> str | None:
    within = [standing for standing in standings if standing.budget_tokens]
    if not within:
        return None
    best = min(within, key=lambda standing: standing.refetched_tokens)
    return printable(
        f"No policy can refetch fewer than {best.least_refetched_tokens:,} tokens in this budget. "
        f"The best here, {best.label}, refetches {best.refetched_tokens:,}."
    )


def _cells(standing: Standing) -> tuple[object, ...]:
    is_compared = standing.group != "baseline"
    low, high = standing.change_low, standing.change_high
    share = f" ({standing.missed_needs / standing.needs:.1%})" if standing.needs else ""
    return (
        standing.label + " *" * bool(standing.sessions_breaking_thinking),
        standing.cost_usd,
        f"{standing.change:+.1%}" if is_compared and standing.change is not None else None,
        f"{low:+.1%} to {high:+.1%}" if is_compared and low is not None else None,
        f"{standing.missed_needs:,} of {standing.needs:,}{share}",
        standing.summaries,
        compact(standing.peak_tokens),
    )
