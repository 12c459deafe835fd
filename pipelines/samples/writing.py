"""What the writers share: ids derived from a step's key, times, and JSON Lines."""

import base64
import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

Record = dict[str, Any]

PACK_TOOL = "mcp__gortex__smart_context"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_encoder = msgspec.json.Encoder()


def _noise(key: int, use: object, size: int) -> bytes:
    return hashlib.shake_128(f"{key:x} {use}".encode()).digest(size)


def token(key: int, use: object, length: int) -> str:
    """Letters and digits that look random, and are the same for the same key and use."""
    return base64.b64encode(_noise(key, use, length), b"xY")[:length].decode()


def uuid4(key: int, use: object = "") -> str:
    digits = _noise(key, use, 15).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"


def uuid7(key: int, time_ms: int) -> str:
    """These sort by time."""
    digits = f"{time_ms:012x}"
    return f"{digits[:8]}-{digits[8:]}-7{uuid4(key)[15:]}"


def iso(time_ms: int) -> str:
    moment = _EPOCH + timedelta(milliseconds=time_ms)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def as_json(value: object) -> str:
    return _encoder.encode(value).decode()


def write_records(path: Path, records: Iterable[Record]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_encoder.encode_lines(records))
