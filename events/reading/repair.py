"""Recovers what it can from a line that the strict decoder refused."""

import json
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec

T = TypeVar("T")

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

# Escaped backslashes and whole pairs are matched too, so that the scan stays aligned.
_ESCAPES = re.compile(
    r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)
_OBJECT_START = re.compile(r'\{\s*"')
_MAX_RESTARTS = 200
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def salvage(
    line: bytes, decode: Callable[[bytes], T], report: Callable[[str, bool], None]
) -> list[T]:
    """The records in `line`. Each loss and each repair is reported as (cause, repaired)."""
    records = []
    try:
        for text in _whole_values(_mend_text(line, report), report):
            try:
                records.append(decode(text))
            except msgspec.DecodeError as error:
                report(describe(error), False)
    except RecursionError as error:
        report(describe(error), False)
    return records


def describe(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "record is nested too deeply"
    # msgspec quotes the offending value of an enum or a tag.
    return "record of an unexpected shape: " + re.sub(r"value .* - at", "value - at", str(error))


def _mend_text(line: bytes, report: Callable[[str, bool], None]) -> str:
    """Half a surrogate pair and bytes that are not UTF-8 become U+FFFD."""
    text = line.decode("utf-8", "replace")
    mended = _ESCAPES.sub(lambda match: "\\ufffd" if match[1] else match[0], text)
    if mended != text or text.count("\ufffd") > line.count("\ufffd".encode()):
        report("broken characters were replaced with U+FFFD", True)
    return mended.strip("\ufeff\0 \t\r\n")


def _whole_values(text: str, report: Callable[[str, bool], None]) -> Iterator[bytes]:
    """The records of a line that is an array of them, several glued together, or partly torn."""
    values, end = _leading_values(text, 0)
    if end < len(text):
        behind, start = _trailing_values(text, end)
        where = "before a whole one" if behind else "or not JSON"
        report(f"unfinished record {where}: {start - end:,} characters skipped", False)
        values += behind
    elif len(values) > 1:
        report(f"{len(values)} records on one line were separated", True)
    for value in values:
        for record in value if isinstance(value, list) else [value]:
            yield json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode(
                "utf-8", "replace"
            )


def _leading_values(text: str, start: int) -> tuple[list[object], int]:
    values = []
    while text.startswith(("{", "["), start):
        try:
            value, start = _LENIENT.raw_decode(text, start)
        except ValueError:
            break
        values.append(value)
        while text[start : start + 1].isspace():
            start += 1
    return values, start


def _trailing_values(text: str, torn: int) -> tuple[list[object], int]:
    """Whole records behind a torn one, and where they start.

    A line that ends just after a nested object looks the same as a record glued behind a key, so
    there the record must open with the torn one's first key.
    """
    if text.endswith("}"):
        first_key = text[torn : text.find(":", torn) + 1]
        starts = _OBJECT_START.finditer(text, torn + 1)
        attempts = 0
        for start in (match.start() for match in starts):
            nested = text[max(torn, start - 64) : start].rstrip().endswith(('":', '":[', "},", "["))
            if nested and not text.startswith(first_key, start):
                continue
            values, end = _leading_values(text, start)
            if end == len(text):
                return values, start
            attempts += 1
            if attempts == _MAX_RESTARTS:
                break
    return [], len(text)
