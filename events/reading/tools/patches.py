"""The files that a patch in the `*** Update File:` syntax changes."""

import re

from ctxfold.events.reading.actions import Write

_HEADER = re.compile(r"\n\*\*\* (Add File|Update File|Delete File|Move to):([^\n]*)")


def writes_in(patch: str) -> list[Write]:
    """One write per header, a move deleting its source. The syntax has no line numbers."""
    writes: list[Write] = []
    for header, rest in _HEADER.findall("\n" + patch.lstrip()):
        path = rest.strip()
        if not path:
            continue
        if header == "Move to" and writes:
            writes[-1] = Write(writes[-1].path, "delete")
        if header == "Update File":
            writes.append(Write(path, "edit"))
        else:
            writes.append(Write(path, "delete" if header == "Delete File" else "write"))
    return writes
