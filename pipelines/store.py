"""The library's way in: one object to import into, fold and query."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ctxfold.events.log.catalog import Catalog, open_catalog
from ctxfold.events.log.live import seal_live
from ctxfold.events.log.storage import Storage, open_storage, store_location
from ctxfold.events.log.upkeep import sweep, tidy
from ctxfold.events.reading.options import ImportOptions
from ctxfold.events.settings import read_settings
from ctxfold.pipelines.progress import Progress, silent
from ctxfold.pipelines.runners import Runner
from ctxfold.sinks.damage import check_log, warn_if_incomplete
from ctxfold.sinks.snapshots import latest_snapshot, missing_files, purge

if TYPE_CHECKING:
    import pyarrow as pa

    from ctxfold.events.importing import ImportReport


class Store:
    """An event log and its views, in a folder or at a URL such as `s3://bucket/prefix`.

    With no location it is `CTXFOLD_STORE`, else a folder in the user's data folder. Nothing is
    created until something is imported or recorded. With more than one of `workers`, a script
    needs the `if __name__ == "__main__"` guard that multiprocessing asks for.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        runner: str = "local",
        workers: int = 1,
        beam_options: Sequence[str] = (),
    ) -> None:
        self._storage = open_storage(store_location(location))
        self._runner = Runner(runner, workers, tuple(beam_options))

    @property
    def location(self) -> str:
        return self._storage.location

    def __fspath__(self) -> str:
        """A Store can stand wherever its location is asked for."""
        return self.location

    def __repr__(self) -> str:
        return f"Store({self.location!r})"

    def import_paths(
        self,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        *,
        developer: str | None = None,
        machine: str | None = None,
        keep_text: bool = True,
        timezone: str = "UTC",
        project_root: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> "ImportReport":
        """Add transcripts, folders of them, or other stores to the log, durably."""
        from ctxfold.pipelines.importing import import_paths

        options = ImportOptions(
            developer=developer,
            machine=machine,
            keep_text=keep_text,
            timezone=timezone,
            project_root=project_root,
        )
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        return import_paths(self._storage, paths, options, self._runner, since=since, until=until)

    def fold(self, *, full: bool = False) -> int:
        """Bring the views up to date, and return the number of sessions that needed folding."""
        return update_views(self._storage, self._runner, full=full)

    def sql(
        self, query: str, parameters: Sequence[object] | Mapping[str, object] | None = None
    ) -> "pa.Table":
        """DuckDB over the views as last folded, and over the raw `events`."""
        from ctxfold.sinks.database import Database

        open_catalog(self._storage)
        return Database(self._storage).arrow(query, parameters)


def update_views(
    storage: Storage,
    runner: Runner,
    progress: Progress = silent,
    *,
    full: bool = False,
    is_checked: bool = False,
) -> int:
    """With nothing new, this imports neither Beam nor Arrow.

    It warns of damage to the log, unless that `is_checked` already, as by an import.
    """
    seal_live(storage)
    open_catalog(storage)
    tidy(storage)
    if not is_checked:
        check_log(storage)
    catalog = Catalog(storage)
    folded = _fold_if_behind(catalog, runner, progress, full)
    _, snapshot = latest_snapshot(storage)
    warn_if_incomplete(snapshot)
    # Finishes a `forget`: one that was interrupted, or one that overtook this fold.
    before, now = len(catalog.manifest.forgotten), len(Catalog(storage).manifest.forgotten)
    if snapshot.purged < before or before < now:
        sweep(storage, at_once=True)
        purge(storage, before)
    return folded


def _fold_if_behind(catalog: Catalog, runner: Runner, progress: Progress, full: bool) -> int:
    from ctxfold.pipelines.versions import overall_version

    storage, settings = catalog.storage, read_settings(catalog.storage)
    _, snapshot = latest_snapshot(storage)
    is_current = (snapshot.log_state, snapshot.version) == (
        catalog.state,
        overall_version(settings),
    )
    # A damaged segment may have been restored since, which changes no manifest.
    if is_current and not (full or snapshot.is_damaged or missing_files(storage, snapshot)):
        return 0
    from ctxfold.pipelines.folding import fold

    return fold(storage, settings, runner, full, progress)
