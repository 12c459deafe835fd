"""Decodes a record so that a field of the wrong type costs only itself."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec

from ctxfold.events.reading import repair
from ctxfold.events.reading.source import Source

T = TypeVar("T")

_MOST_BAD_FIELDS = 8
_ARRAY = re.compile(rb"\s*\[")
_PLACE = re.compile(r" - at `\$((?:\.\w+|\[\d+\])+)")
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")

_decoder: Callable[[Any], Callable[[msgspec.Raw | bytes], Any]] = functools.cache(
    lambda shape: msgspec.json.Decoder(shape, strict=False).decode
)


def raw_records(source: Source) -> Iterator[msgspec.Raw]:
    """Every record undecoded, also where they were saved as one array."""
    for raw in source.records(msgspec.Raw):
        if _ARRAY.match(raw):
            yield from source.convert(raw, list[msgspec.Raw]) or ()
        else:
            yield raw


def decode_leniently(raw: msgspec.Raw, shape: type[T], source: Source) -> T | None:
    """`raw` as `shape`, less the fields that do not fit. Each loss is reported."""
    try:
        record: T = _decoder(shape)(raw)
    except repair.DECODE_ERRORS:
        return _without_bad_fields(raw, shape, source)
    return record


def _without_bad_fields(raw: msgspec.Raw, shape: type[T], source: Source) -> T | None:
    fields = source.convert(raw, dict[str, Any])
    if fields is None:
        return None
    for _ in range(_MOST_BAD_FIELDS):
        try:
            record: T = _decoder(shape)(msgspec.json.encode(fields))
            return record
        except msgspec.ValidationError as error:
            place = _PLACE.search(str(error))
            if not place:
                break
            source.report(f"{repair.describe(error)}; that part is left out")
            _remove(fields, place[1])
    return source.convert(msgspec.Raw(msgspec.json.encode(fields)), shape)


def _remove(value: Any, place: str) -> None:
    *steps, last = (name or int(index) for name, index in _STEP.findall(place))
    for step in steps:
        value = value[step]
    del value[last]
