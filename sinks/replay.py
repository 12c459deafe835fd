"""What `frugal` would have saved, from the rows that the fold keeps current."""

from typing import TYPE_CHECKING, NamedTuple

from ctxfold.schemas.replay import STANDARD_RULES

if TYPE_CHECKING:
    from ctxfold.sinks.database import Database

CANNOT_KNOW = (
    "Replay holds the agent's behaviour fixed: it cannot see task success, "
    "or content that was used without a trace."
)


class Saving(NamedTuple):
    """`frugal` against `recorded`, over the `sessions` that could be priced.

    `bill_distance` is how far `recorded` is from the real bill in the median session, as a share.
    `left_out` counts the other sessions by reason. `sessions_breaking_thinking` ran on models that
    forbid editing their history.
    """

    sessions: int
    recorded_usd: float
    saved_usd: float
    saved_share: float
    needs: int
    missed_needs: int
    bill_distance: float
    sessions_breaking_thinking: int
    left_out: dict[str, int]


def frugal_saving(database: "Database") -> Saving | None:
    """None if no session that passes the database's filter has a simulated cost."""
    current = """WITH current AS (FROM replay_metrics
        WHERE rules = $rules AND settings = '{}' AND budget_tokens IS NULL)"""
    totals = database.one(
        f"""{current}
        SELECT count(*) AS sessions, sum(r.cost_usd) AS recorded_usd,
            sum(r.cost_usd - f.cost_usd) AS saved_usd, saved_usd / recorded_usd AS saved_share,
            sum(f.needs) AS needs, sum(f.missed_needs) AS missed_needs,
            median(abs(r.cost_usd / nullif(r.billed_usd, 0) - 1)) AS bill_distance,
            count(*) FILTER (f.breaks_thinking) AS sessions_breaking_thinking
        FROM current r JOIN current f USING (session_id)
        WHERE r.policy = 'recorded' AND f.policy = 'frugal' AND r.left_out IS NULL""",
        {"rules": STANDARD_RULES},
    )
    if not totals["recorded_usd"]:
        return None
    reasons = database.query(
        f"""{current} SELECT left_out, count(*) FROM current
        WHERE policy = 'recorded' AND left_out IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1""",
        {"rules": STANDARD_RULES},
    )
    return Saving(**totals, left_out=dict(reasons.values))
