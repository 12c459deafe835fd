"""Counts every pair of accesses, where the stored graph keeps only the next use."""

from collections import Counter

from ctxfold.schemas.events import FileRead, FileWrite, Search
from ctxfold.schemas.tables.graph import EdgeKind
from ctxfold.transforms.session import Session


def count_pairs(session: Session) -> dict[EdgeKind, int]:
    """Pairs go by path alone, as Clio's do: ranges, evictions and writes in between end nothing.

    They are counted, never listed, so the time is linear though the counts are quadratic.
    """
    reads, listings = Counter[str](), Counter[str]()
    pairs: dict[EdgeKind, int] = {"file_discovery": 0, "file_reread": 0, "file_rewrite": 0}
    for event in session.events:
        if isinstance(event, FileWrite):
            pairs["file_rewrite"] += reads[event.path]
        elif isinstance(event, FileRead) and not event.is_error:
            pairs["file_reread"] += reads[event.path]
            pairs["file_discovery"] += listings[event.path]
            reads[event.path] += 1
        elif isinstance(event, Search) and not event.is_error:
            listings.update(set(event.listed))
    return pairs
