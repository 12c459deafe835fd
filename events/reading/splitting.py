"""Cuts a byte stream into JSON texts: one per line, or indented over many lines."""

import itertools
import zlib
from collections.abc import Iterator
from typing import IO

import zstandard

MAX_RECORD_BYTES = 256 << 20
READ_ERRORS = (OSError, EOFError, zlib.error, zstandard.ZstdError)

_SKIP_BYTES = 1 << 20
_LINES_TO_JUDGE = 3

Piece = tuple[int, bytes, int]
"""A record's first line number, its text (empty if over the limit) and its size."""


def split_records(stream: IO[bytes]) -> Iterator[Piece]:
    lines = _lines(stream)
    opening = list(itertools.islice(lines, _LINES_TO_JUDGE))
    rest = itertools.chain(opening, lines)
    return _join_indented(rest) if _is_indented([text for _, text, _ in opening]) else rest


def _lines(stream: IO[bytes]) -> Iterator[Piece]:
    for number in itertools.count(1):
        text = stream.readline(MAX_RECORD_BYTES + 1)
        size = len(text)
        if not size:
            return
        if size > MAX_RECORD_BYTES:
            while text and not text.endswith(b"\n"):
                text = stream.readline(_SKIP_BYTES)
                size += len(text)
            yield number, b"", size
        elif not text.isspace():
            yield number, text, size


def _is_indented(opening: list[bytes]) -> bool:
    """Whether the first record runs on, as opposed to being a whole or a torn line."""
    if len(opening) < 2 or not opening[0].lstrip().startswith((b"{", b"[")):
        return False
    first = opening[0].strip()
    return first == b"[" or (not first.endswith(b"}") and not opening[1].startswith(b"{"))


def _join_indented(lines: Iterator[Piece]) -> Iterator[Piece]:
    start, size, closed = 0, 0, False
    text = bytearray()
    for number, line, line_size in lines:
        if closed and line.startswith((b"{", b"[")):
            yield start, bytes(text), size
            start, size = 0, 0
            text.clear()
        start = start or number
        size += line_size
        if size > MAX_RECORD_BYTES:
            text.clear()
        else:
            text += line
        closed = line.rstrip().endswith((b"}", b"]"))
    yield start, bytes(text), size
