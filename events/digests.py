"""Short, stable hashes that stand in for content and for long ids."""

import hashlib


def digest(data: str | bytes, length: int = 12) -> str:
    """`length` hex digits. Use 16 for what must be unique across a whole store."""
    if isinstance(data, str):
        data = data.encode("utf-8", "replace")
    return hashlib.sha256(data).hexdigest()[:length]
