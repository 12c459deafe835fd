"""Which read covers which lines of a file."""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

from ctxfold.schemas.events import FileRead, FileWrite
from ctxfold.transforms.accesses import Access, lines_of


class Stretch(NamedTuple):
    first: float
    last: float
    access: Access


_FIRST, _LAST = attrgetter("first"), attrgetter("last")


def stretch_of(access: Access) -> Stretch:
    """An empty range, such as an insertion's, counts as the line that it starts at."""
    assert isinstance(access.event, FileRead | FileWrite)
    first, last = lines_of(access.event)
    return Stretch(first, max(first, last), access)


class LineMap:
    """Stretches that do not overlap, in order, so that a look-up need not scan them."""

    __slots__ = ("stretches",)

    def __init__(self) -> None:
        self.stretches: list[Stretch] = []

    def under(self, new: Stretch) -> list[Stretch]:
        return self.stretches[self._locate(new)]

    def displace(self, new: Stretch) -> list[Stretch]:
        """Add `new`. The stretches that it overlaps leave whole, and are returned."""
        place = self._locate(new)
        old, self.stretches[place] = self.stretches[place], [new]
        return old

    def cover(self, new: Stretch) -> list[Stretch]:
        """Add `new`. The stretches that it overlaps keep their other lines, and are returned."""
        place = self._locate(new)
        old, parts = self.stretches[place], [new]
        if old and old[0].first < new.first:
            parts.insert(0, old[0]._replace(last=new.first - 1))
        if old and old[-1].last > new.last:
            parts.append(old[-1]._replace(first=new.last + 1))
        self.stretches[place] = parts
        return old

    def _locate(self, new: Stretch) -> slice:
        start = bisect_left(self.stretches, new.first, key=_LAST)
        return slice(start, bisect_right(self.stretches, new.last, start, key=_FIRST))
