"""Clio's reference graph, counted without listing its edges, whose number is quadratic.

Wart: a read is needed at every later read of its path, even after the file has changed.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ctxfold.transforms.replay.entries import WHOLE_FILE, Entry

NEAR_TURNS = 10


class Retention(NamedTuple):
    """How many pairs of a result and a later turn were kept: in all, nearby, and by a copy."""

    kept: int
    kept_near: int
    covered: int


class _Future(NamedTuple):
    """The turns in which a result is needed: its own if `is_soon`, and `turns` from `start` on.

    Where they come from several paths, they are a set of bits instead.
    """

    turn: int
    is_soon: bool
    turns: Sequence[int] | int
    start: int

    def count_before(self, end: float) -> int:
        if isinstance(self.turns, int):
            later = self.turns >> (self.turn + 1)
            if end < math.inf:
                later &= (1 << (int(end) - self.turn - 1)) - 1
            return self.is_soon + later.bit_count()
        return self.is_soon + bisect_left(self.turns, end) - self.start

    @property
    def last_turn(self) -> int:
        last = self.turns.bit_length() - 1 if isinstance(self.turns, int) else self.turns[-1]
        return max(self.turn, last)


class Graph:
    def __init__(self, entries: Sequence[Entry]) -> None:
        readable = [
            entry
            for entry in entries
            if entry.touches and entry.touches[0].op != "write" and not entry.is_error
        ]
        by_path: dict[str, list[Entry]] = defaultdict(list)
        for entry in readable:
            by_path[entry.touches[0].path].append(entry)
        self._turns = {path: sorted({e.turn for e in own}) for path, own in by_path.items()}
        self._bits: dict[str | frozenset[str], int] = {}
        self._files = [_File(own, self._turns[path]) for path, own in by_path.items()]
        self.has_reread = any(e.kind == "result" for own in by_path.values() for e in own[:-1])
        futures = dict(self._find_futures(readable))
        self.last_need = {ref: future.last_turn for ref, future in futures.items()}
        self._pairs = [
            (ref, own, own.count_before(math.inf), own.count_before(own.turn + NEAR_TURNS + 1))
            for ref, own in futures.items()
        ]
        self.pairs = sum(count for _, _, count, _ in self._pairs)
        self.near_pairs = sum(near for _, _, _, near in self._pairs)

    def retention(self, removed_at: Mapping[str, int]) -> Retention:
        kept = kept_near = 0
        for ref, future, count, near in self._pairs:
            if ref in removed_at:
                count = future.count_before(removed_at[ref])
            kept += count
            kept_near += count if count < near else near
        return Retention(kept, kept_near, sum(file.covered(removed_at) for file in self._files))

    def _find_futures(self, readable: list[Entry]) -> Iterable[tuple[str, _Future]]:
        next_turn: dict[str, int] = {}
        for entry in reversed(readable):
            path = entry.touches[0].path
            used = [own for own in (path, *entry.listed) if own in next_turn]
            if used and entry.kind == "result":
                is_soon = any(next_turn[own] == entry.turn for own in used)
                turns = self._turns[used[0]]
                if len(used) == 1:
                    start = bisect_left(turns, entry.turn + 1)
                    yield entry.ref, _Future(entry.turn, is_soon, turns, start)
                else:
                    yield entry.ref, _Future(entry.turn, is_soon, self._union(frozenset(used)), 0)
            next_turn[path] = entry.turn

    def _union(self, paths: frozenset[str]) -> int:
        if paths not in self._bits:
            union = 0
            for path in paths:
                if path not in self._bits:
                    self._bits[path] = _as_bits(self._turns[path])
                union |= self._bits[path]
            self._bits[paths] = union
        return self._bits[paths]


class _File:
    """The reads of one path, each a bit, so that a turn's lost reads are counted at once."""

    def __init__(self, accesses: Sequence[Entry], turns: Sequence[int]) -> None:
        self._reads = [e for e in accesses if e.kind == "result" and e.touches[0].op == "read"]
        self._turns = turns if len(self._reads) > 1 else ()
        ranges = [(at, lines) for at, e in enumerate(self._reads) if (lines := e.touches[0].lines)]
        self._starting_from = _at_least((at, lines[0]) for at, lines in ranges)
        self._ending_by = _at_least((at, -lines[1]) for at, lines in ranges)

    def covered(self, removed_at: Mapping[str, int]) -> int:
        """The lost pairs for which a later read of the same lines was still in the context."""
        reads, total, lost, arrived = self._reads, 0, 0, 0
        lasting = 0  # what is covered by reads that never leave
        alive: list[tuple[int, int, int]] = []  # when each leaves, its index, and what it covers
        for turn in self._turns:
            while arrived < len(reads) and reads[arrived].turn < turn:
                leaves = removed_at.get(reads[arrived].ref)
                if leaves is None:
                    lasting |= self._covered_by(arrived)
                elif leaves > turn:
                    alive.append((leaves, arrived, self._covered_by(arrived)))
                else:
                    lost |= 1 << arrived
                arrived += 1
            covered, staying = lasting, []
            for read in alive:
                if read[0] <= turn:
                    lost |= 1 << read[1]
                else:
                    covered |= read[2]
                    staying.append(read)
            alive = staying
            total += (covered & lost).bit_count()
        return total

    def _covered_by(self, index: int) -> int:
        lines, earlier = self._reads[index].touches[0].lines, (1 << index) - 1
        if lines is None or lines == WHOLE_FILE:
            return earlier if lines else 0
        return earlier & self._starting_from[lines[0]] & self._ending_by[-lines[1]]


def _at_least(values: Iterable[tuple[int, float]]) -> dict[float, int]:
    """For each value, the bits of the indexes whose value is no smaller."""
    masks, mask = {}, 0
    for index, value in sorted(values, key=lambda pair: -pair[1]):
        mask |= 1 << index
        masks[value] = mask
    return masks


def _as_bits(numbers: Sequence[int]) -> int:
    packed = bytearray(numbers[-1] // 8 + 1)
    for number in numbers:
        packed[number // 8] |= 1 << number % 8
    return int.from_bytes(packed, "little")
