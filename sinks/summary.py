"""The one screen on which `run` ends."""

from ctxfold.sinks.database import Database


def print_summary(database: Database) -> None:
    print(database.one("SELECT count(*) AS sessions, sum(cost_usd) AS cost FROM sessions"))
