"""Names for events that come out the same in every copy of a history."""

import re

# Hosted models give tool calls random ids. Others count ("call_0", "functions.read:3").
_RANDOM_ID = re.compile(r"[A-Za-z0-9]{16}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_random(identifier: str) -> bool:
    """Whether an id can be trusted not to recur in another session."""
    return _RANDOM_ID.search(identifier) is not None


class Repeats:
    """Tells equal keys apart by how many came before, which a later record cannot change."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def numbered(self, key: str) -> str:
        """`key` itself the first time, then `key~1`, `key~2` and so on."""
        count = self._counts.get(key, 0)
        self._counts[key] = count + 1
        return f"{key}~{count}" if count else key
