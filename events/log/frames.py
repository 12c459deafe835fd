"""A frame: one revision of one session, as JSON Lines in a checksummed zstd frame."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence

import msgspec
import zstandard

from ctxfold.events.log.revisions import Change, Revision
from ctxfold.schemas.events import (
    AnyEvent,
    Compaction,
    Event,
    Message,
    ModelCall,
    PackEmission,
    SessionStart,
)

LINK_BYTES = 8

_LEVEL = 6
_FAST_LEVEL = 1
_ENCODED_AT_ONCE = 4096
_ENCODER = msgspec.json.Encoder()
_REVISION_DECODER = msgspec.json.Decoder(Revision)
_EVENT_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(AnyEvent)


class Frame(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a segment's index knows of a frame: enough to plan a fold without reading it.

    `links` are hashes of origins and of pack roots. Sessions that have one in common share history.
    """

    revision: Revision
    start: SessionStart
    size: int
    crc32: int
    events: int
    links: bytes = b""
    segment: str = ""
    offset: int = 0

    def matches(self, data: bytes) -> bool:
        return len(data) == self.size and zlib.crc32(data) == self.crc32


def encode_frame(revision: Revision, events: Sequence[Event]) -> tuple[Frame, bytes]:
    """`events` open with the session's start."""
    header = _ENCODER.encode(revision) + b"\n"
    compressor = zstandard.ZstdCompressor(_LEVEL, write_checksum=True)
    if len(events) <= _ENCODED_AT_ONCE:
        data = compressor.compress(header + _ENCODER.encode_lines(events))
    else:
        stream = compressor.compressobj()
        pieces = [stream.compress(header)]
        for first in range(0, len(events), _ENCODED_AT_ONCE):
            lines = _ENCODER.encode_lines(events[first : first + _ENCODED_AT_ONCE])
            pieces.append(stream.compress(lines))
        data = b"".join([*pieces, stream.flush()])
    return describe_frame(Change(revision, events), data), data


def encode_lines(revision: Revision, lines: bytes) -> bytes:
    """A frame of events that are already encoded, compressed for speed."""
    compressor = zstandard.ZstdCompressor(_FAST_LEVEL, write_checksum=True)
    return compressor.compress(_ENCODER.encode(revision) + b"\n" + lines)


def describe_frame(change: Change, data: bytes) -> Frame:
    assert change.events and isinstance(change.events[0], SessionStart)
    return Frame(
        revision=change.revision,
        start=change.events[0],
        size=len(data),
        crc32=zlib.crc32(data),
        events=len(change.events),
        links=b"".join(map(_hash_link, _links(change.events))),
    )


def decode_frame(data: bytes) -> Change:
    return decode_lines(zstandard.ZstdDecompressor().decompressobj().decompress(data))


def decode_lines(text: bytes) -> Change:
    """A frame's content from its decompressed text."""
    header_end = text.index(b"\n")
    lines = memoryview(text)
    revision = _REVISION_DECODER.decode(lines[:header_end])
    return Change(revision, _EVENT_DECODER.decode_lines(lines[header_end:]))


def invalid_events(events: Sequence[Event]) -> Iterator[tuple[int, str]]:
    """The index of each event that could not be read back, and why."""
    for first in range(0, len(events), _ENCODED_AT_ONCE):
        chunk = events[first : first + _ENCODED_AT_ONCE]
        if _fault_in(chunk):
            for index, event in enumerate(chunk, first):
                if fault := _fault_in([event]):
                    yield index, f"{event.__struct_config__.tag} {fault}"


def _fault_in(events: Sequence[Event]) -> str | None:
    try:
        _EVENT_DECODER.decode_lines(_ENCODER.encode_lines(events))
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        return f"with an impossible value: {error}"
    return None


def _links(events: Sequence[Event]) -> Iterator[str]:
    """Any copied history holds a model call, a prompt or a compaction, so those suffice."""
    for event in events:
        kind = type(event)
        if (
            kind is ModelCall
            or kind is Compaction
            or (type(event) is Message and event.role == "user")
        ):
            if event.origin:
                yield event.origin
        elif type(event) is PackEmission:  # a delta's base may lie in another session
            yield from (f"pack {root}" for root in (event.root, event.base_root) if root)


def _hash_link(link: str) -> bytes:
    return hashlib.blake2b(link.encode(), digest_size=LINK_BYTES).digest()
