"""Finds the reads that fetched again what an eviction had removed."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ctxfold.schemas.events import FileRead, FileWrite
from ctxfold.transforms.accesses import CHARS_PER_LINE, Access
from ctxfold.transforms.context import Drop
from ctxfold.transforms.graph.edges import Departures
from ctxfold.transforms.graph.line_map import LineMap, Stretch, stretch_of
from ctxfold.transforms.session import Session


class Refetch(NamedTuple):
    """`share` of the lines of `read` had been lost; `source` is the latest read that held some."""

    read: Access
    source: Access
    drop: Drop
    share: float
    was_edited: bool


def find_refetches(session: Session) -> Iterator[Refetch]:
    """Lines count once per loss: reading them a second time is an ordinary reread."""
    if not session.context.drops:
        return
    departures = Departures(session.context)
    files: dict[str, LineMap] = defaultdict(LineMap)
    written_at: dict[str, int] = {}
    for access in session.accesses:
        event = access.event
        if event.is_error:
            continue
        if isinstance(event, FileWrite):
            written_at[event.path] = event.position
        elif isinstance(event, FileRead):
            lines = stretch_of(access)
            lost = [
                (held, drop)
                for held in files[event.path].cover(lines)
                if (drop := departures.before(held.access, access)) and drop.kind != "rewind"
            ]
            if lost:
                latest, drop = max(lost, key=lambda loss: loss[0].access.event.position)
                share = _share_of(lines, [held for held, _ in lost])
                was_edited = written_at.get(event.path, -1) > latest.access.event.position
                yield Refetch(access, latest.access, drop, share, was_edited)


def _share_of(read: Stretch, lost: list[Stretch]) -> float:
    last = read.last
    if last == math.inf:
        last = read.first + read.access.event.chars // CHARS_PER_LINE
        last = max(last, lost[-1].first)
    shared = sum(min(last, held.last) - max(read.first, held.first) + 1 for held in lost)
    return shared / (last - read.first + 1)
