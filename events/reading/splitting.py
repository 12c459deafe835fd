"""Cuts a byte stream into JSON texts: one per line, or indented over many lines."""

import functools
import io
import itertools
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import zstandard

MAX_RECORD_BYTES = 256 << 20
READ_ERRORS = (OSError, EOFError, MemoryError, zlib.error, zstandard.ZstdError)

_READ_BYTES = 1 << 20

Piece = tuple[int, bytes, int]
"""A record's first line number, its text (empty if over the limit) and its size."""


def split_records(stream: IO[bytes]) -> Iterator[Piece]:
    lines = _lines(stream)
    opening = list(itertools.islice(lines, 1))
    if opening and not opening[0][1].rstrip().endswith(b"}"):
        opening += itertools.islice(lines, 1)
    rest = itertools.chain(opening, lines)
    is_indented = len(opening) == 2 and _runs_on(opening[0][1], opening[1][1])
    return _join_indented(rest) if is_indented else rest


def _lines(stream: IO[bytes]) -> Iterator[Piece]:
    read_line = functools.partial(stream.readline, _READ_BYTES)
    for number, text in enumerate(iter(read_line, b""), 1):
        if len(text) == _READ_BYTES:
            yield number, *_long_line(text, read_line)
        elif not text.isspace():
            yield number, text, len(text)


def _long_line(part: bytes, read_line: Callable[[], bytes]) -> tuple[bytes, int]:
    """Gathers a line in one buffer: `readline` would hold it twice."""
    text, size = io.BytesIO(), 0
    while part:
        size += len(part)
        _append(text, part, size)
        part = b"" if part.endswith(b"\n") else read_line()
    return text.getvalue(), size


def _append(text: io.BytesIO, part: bytes, size: int) -> None:
    if size <= MAX_RECORD_BYTES:
        text.write(part)
    else:
        text.truncate(0)


def _runs_on(first: bytes, second: bytes) -> bool:
    """Whether an unclosed first line opens an indented record, as opposed to being torn."""
    first = first.strip()
    return first == b"[" or (first.startswith((b"{", b"[")) and not second.startswith(b"{"))


def _join_indented(lines: Iterator[Piece]) -> Iterator[Piece]:
    start, size, closed = 0, 0, False
    text = io.BytesIO()
    for number, line, line_size in lines:
        if closed and line.startswith((b"{", b"[")):
            yield start, text.getvalue(), size
            start, size, text = 0, 0, io.BytesIO()
        start = start or number
        size += line_size
        _append(text, line, size)
        closed = line.rstrip().endswith((b"}", b"]"))
    yield start, text.getvalue(), size
