"""Removes sessions for good."""

from collections import defaultdict
from collections.abc import Collection

from ctxfold.events.log.catalog import Catalog, commit, start_of, tombstone
from ctxfold.events.log.storage import Storage
from ctxfold.events.log.upkeep import sweep
from ctxfold.pipelines.progress import Progress
from ctxfold.pipelines.runners import Runner
from ctxfold.pipelines.store import update_views
from ctxfold.schemas.errors import UsageError
from ctxfold.sinks.snapshots import keep_only_latest


def choose_sessions(catalog: Catalog, ids: Collection[str], developer: str | None) -> list[str]:
    """The named sessions and a developer's, with their subagents. Forks stand on their own."""
    unknown = [one for one in ids if one not in catalog.sessions and not catalog.is_forgotten(one)]
    if unknown:
        raise UsageError(
            f"No session has the id {unknown[0]!r}, so nothing was forgotten. "
            "`ctxfold usage --by session` lists the ids."
        )
    chosen = [session for session in ids if session in catalog.sessions]
    subagents = defaultdict(list)
    for session, frames in catalog.sessions.items():
        start = start_of(frames)
        if start.relation == "subagent":
            subagents[start.parent_session].append(session)
        if developer is not None and any(frame.start.developer == developer for frame in frames):
            chosen.append(session)
    for session in chosen:
        chosen += subagents.pop(session, ())
    return sorted(set(chosen))


def forget(storage: Storage, sessions: Collection[str], runner: Runner, progress: Progress) -> None:
    """The tombstones come first: from then on, any run finishes the removal."""
    commit(storage, forget=map(tombstone, sessions))
    update_views(storage, runner, progress)
    keep_only_latest(storage)
    sweep(storage, everything=True)
