"""Buffers live events, and flushes them as frames to an open segment."""

import atexit
import contextlib
import os
import secrets
import threading
import time
import weakref
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ctxfold.events.digests import digest
from ctxfold.events.log.frames import encode_lines
from ctxfold.events.log.live import OpenSegment
from ctxfold.events.log.rank import Rank
from ctxfold.events.log.revisions import Revision
from ctxfold.schemas.errors import StoreError, UsageError
from ctxfold.schemas.events import AnyEvent, Event, SessionStart

E = TypeVar("E", bound=Event)

_MOST_BUFFERED_EVENTS = 8192
_MOST_BUFFERED_SECONDS = 1.0
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(AnyEvent).decode


class _Stream:
    """One session's start, and its lines that are not yet flushed."""

    def __init__(self, start: bytes) -> None:
        self.start = start
        self.lines: list[bytes] = []
        self.position = 0


class LiveWriter:
    """Safe across threads. After a fork, the child starts empty with a file of its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._streams: dict[str, _Stream] = {}
        self._begin()
        _WRITERS.add(self)

    def start(self, start: SessionStart) -> None:
        """Open the session that `start` names. Opening it again elsewhere continues it."""
        line = _checked_line(replace(start, position=0, ts=start.ts or datetime.now(UTC)))
        with self.lock:
            stream = self._streams.setdefault(start.session, _Stream(line))
            stream.start = line
            self._unflushed[start.session] = stream

    def has_started(self, session: str) -> bool:
        return session in self._streams

    def append(self, session: str, event: E) -> E:
        """Returns the event as it is stored: with its session, position and time."""
        with self.lock:
            # Before the event is taken, so that a failure leaves no doubt whether it was.
            if self._buffered >= _MOST_BUFFERED_EVENTS:
                self.flush()
            stream = self._streams[session]
            ts = event.ts or datetime.now(UTC)
            event = replace(event, session=session, position=stream.position + 1, ts=ts)
            stream.lines.append(_checked_line(event))
            stream.position += 1
            self._unflushed[session] = stream
            self._buffered += 1
            if self._timer is None:
                self._timer = threading.Timer(_MOST_BUFFERED_SECONDS, self._flush_quietly)
                self._timer.daemon = True
                self._timer.start()
            return event

    def flush(self) -> None:
        """Every event appended so far is durable on return. If it raises, they stay buffered."""
        with self.lock:
            if not self._unflushed:
                return
            self._flushed_ns = max(time.time_ns(), self._flushed_ns + 1)
            self._segment.append(b"".join(self._frame(*pair) for pair in self._unflushed.items()))
            for stream in self._unflushed.values():
                stream.lines = []
            self._unflushed, self._buffered = {}, 0

    def close(self) -> None:
        with self.lock:
            self.flush()
            self._segment.close()

    def _begin(self) -> None:
        self.lock = threading.RLock()
        self._number = secrets.randbits(48)
        self._segment = OpenSegment(self._folder)
        self._unflushed: dict[str, _Stream] = {}
        self._buffered = 0
        self._flushed_ns = 0
        self._timer: threading.Timer | None = None

    def _begin_in_child(self) -> None:
        self._segment.close()
        for stream in self._streams.values():
            stream.lines = []  # the parent flushes these
        self._begin()

    def _frame(self, session: str, stream: _Stream) -> bytes:
        lines = b"\n".join([stream.start, *stream.lines, b""])
        progress = (self._flushed_ns, self._number)
        revision = Revision(
            session=session,
            digest=digest(_encode(progress), 16),
            rank=int(Rank.LIVE),
            progress=progress,
            importer_version=0,
            length=len(stream.lines) + 1,
            size_bytes=len(lines),
        )
        return encode_lines(revision, lines)

    def _flush_quietly(self) -> None:
        with self.lock, contextlib.suppress(StoreError):  # the next flush() raises it
            self._timer = None
            self.flush()


def _checked_line(event: Event) -> bytes:
    """Structs do not check their fields, and what cannot be read back must not be stored."""
    try:
        line = _encode(event)
        _decode(line)
    except (msgspec.MsgspecError, TypeError, UnicodeEncodeError) as error:
        raise UsageError(f"Cannot record this {type(event).__name__}: {error}") from None
    return line


_WRITERS: weakref.WeakSet[LiveWriter] = weakref.WeakSet()


def _begin_all_in_child() -> None:
    for writer in _WRITERS:
        writer._begin_in_child()


@atexit.register
def _close_all() -> None:
    for writer in list(_WRITERS):
        writer.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_begin_all_in_child)
