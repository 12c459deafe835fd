"""Rewrites segments: to merge small ones, to drop forgotten sessions, and to clear healed damage.

New segments are sealed and committed before the old are deleted, and frames are copied byte for
byte, so a kill at any point changes no event.
"""

import time
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ctxfold.events.log.catalog import Catalog, commit, log_manifests, stored_segments
from ctxfold.events.log.damage import find_damage
from ctxfold.events.log.frames import Frame
from ctxfold.events.log.rank import Rank
from ctxfold.events.log.segments import INDEXES, SegmentWriter, index_key, is_wrapped, segment_key
from ctxfold.events.log.storage import Storage

_SMALL_BYTES = 256 << 10
_MOST_SMALL_SEGMENTS = 16
_MERGED_BYTES = 8 << 20
_ABANDONED_NS = 24 * 3600 * 10**9


def tidy(storage: Storage) -> None:
    """Finish what an interrupted writer left, and keep the number of segments low."""
    commit(storage)
    catalog = Catalog(storage)
    sizes = stored_segments(storage)
    small = [name for name in catalog.manifest.segments if sizes.get(name, 0) < _SMALL_BYTES]
    due = set(small if len(small) > _MOST_SMALL_SEGMENTS else ())
    if catalog.manifest.forgotten:
        due.update(name for name in catalog.indexes if _names_forgotten(catalog, name))
    rewrite(catalog, due)
    sweep(storage)


def heal(storage: Storage) -> None:
    """Mend what the log can: broken indexes and manifests, and frames that an import replaced.

    A frame that nothing replaces stays damaged, but no longer hinders reading its segment.
    """
    catalog = Catalog(storage)
    damage = find_damage(catalog)
    damaged = set(damage.frames)
    healed = {frame for frame in damaged if _is_replaced(frame, catalog, damaged)}
    unwrapped = {f.segment for f in damaged if not is_wrapped(storage, f)}
    rewrite(catalog, {*damage.segments, *unwrapped, *(f.segment for f in healed)}, without=healed)
    commit(storage)
    manifests = log_manifests(storage)
    for number in damage.manifests:
        if number != manifests.numbers()[-1]:
            storage.delete(manifests.key(number))


def rewrite(catalog: Catalog, names: Collection[str], without: Collection[Frame] = ()) -> None:
    storage = catalog.storage
    readable = sorted(name for name in names if catalog.indexes.get(name))
    writer = SegmentWriter()
    copied: set[Frame] = set()
    for name in readable:
        frames = catalog.read_segment(name)
        if not all(frame.matches(data) for frame, data in frames) and _is_gone(storage, name):
            continue  # another writer has just rewritten it
        for frame, data in frames:
            anywhere = replace(frame, segment="", offset=0)
            if frame in without or anywhere in copied or catalog.is_forgotten(frame.start.session):
                continue
            writer.add(frame, data)
            if frame.matches(data):
                copied.add(anywhere)
        index = catalog.indexes[name]
        for stamp, record in index.sources.items() if index else ():
            if not any(map(catalog.is_forgotten, record.sessions)):
                writer.sources[stamp] = record
        if writer.size > _MERGED_BYTES:
            writer.seal(storage)
            writer = SegmentWriter()
    writer.seal(storage)
    if readable:
        commit(storage, retire=readable)
    _delete_retired(storage, readable)


def absorb(storage: Storage, other: Catalog) -> tuple[set[str], list[Frame]]:
    """Copy in the frames of another store that this one lacks.

    Returns the sessions that gained a frame, and the other store's frames that are damaged.
    """
    catalog = Catalog(storage)
    broken = set(find_damage(catalog).frames)
    known = {f.revision for own in catalog.sessions.values() for f in own if f not in broken}
    gained, damaged = set(), []
    writer = SegmentWriter()
    for name in other.indexes:
        for frame, data in other.read_segment(name):
            session = frame.revision.session
            if (
                frame.revision in known
                or other.is_forgotten(session)
                or catalog.is_forgotten(session)
            ):
                continue
            if not frame.matches(data):
                damaged.append(frame)
                continue
            writer.add(frame, data)
            known.add(frame.revision)
            gained.add(session)
        if writer.size > _MERGED_BYTES:
            writer.seal(storage)
            writer = SegmentWriter()
    writer.seal(storage)
    commit(storage)
    return gained, damaged


def sweep(storage: Storage, *, everything: bool = False) -> None:
    """Delete the half-written files of killed writers: after a day, or `everything` now."""
    now = time.time_ns()
    kept = {
        index_key(name) for name in {*stored_segments(storage), *Catalog(storage).manifest.segments}
    }
    for item in storage.list("log"):
        stray = item.key.endswith(".tmp") or (item.key.startswith(INDEXES) and item.key not in kept)
        if stray and (everything or now - item.modified_ns > _ABANDONED_NS):
            storage.delete(item.key)


def _is_replaced(lost: Frame, catalog: Catalog, damaged: Collection[Frame]) -> bool:
    """Whether an intact frame holds the same revision, or the whole of the current one."""
    frames = catalog.sessions.get(lost.revision.session, [])
    own = [frame for frame in frames if frame.revision.stretch == lost.revision.stretch]
    intact = [frame.revision for frame in own if frame not in damaged]
    current = max((frame.revision.order for frame in own), default=None)
    return any(
        revision == lost.revision
        or (revision.base is None and revision.rank != Rank.LIVE and revision.order == current)
        for revision in intact
    )


def _names_forgotten(catalog: Catalog, name: str) -> bool:
    index = catalog.indexes[name]
    if index is None:
        return False
    sessions = {frame.revision.session for frame in index.frames}
    sessions.update(session for record in index.sources.values() for session in record.sessions)
    return any(map(catalog.is_forgotten, sessions))


def _is_gone(storage: Storage, name: str) -> bool:
    return name not in Catalog(storage).manifest.segments


def _delete_retired(storage: Storage, rewritten: Iterable[str]) -> None:
    retired = {*Catalog(storage).manifest.retired, *rewritten}
    for name in sorted(retired):
        storage.delete(index_key(name))
        storage.delete(segment_key(name))
    if retired:
        commit(storage)
