"""Short, stable hashes that stand in for content and for long ids."""

import hashlib

_ENCODED_AT_ONCE = 1 << 20


def digest(data: str | bytes, length: int = 12) -> str:
    """`length` hex digits. Use 16 for what must be unique across a whole store."""
    if isinstance(data, bytes):
        return hashlib.sha256(data).hexdigest()[:length]
    if len(data) <= _ENCODED_AT_ONCE:
        return hashlib.sha256(data.encode("utf-8", "replace")).hexdigest()[:length]
    hasher = hashlib.sha256()
    for start in range(0, len(data), _ENCODED_AT_ONCE):
        hasher.update(data[start : start + _ENCODED_AT_ONCE].encode("utf-8", "replace"))
    return hasher.hexdigest()[:length]
