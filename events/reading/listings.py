"""The files that the output of a search or a listing names."""

import re
from typing import Literal, NamedTuple

from ctxfold.schemas import paths

Layout = Literal["paths", "matches", "entries", "any", "other"]
"""What a line of output is: a path from the working folder, `path:text`, a name inside the folder
that was listed, any of those (an agent's own tool), or something that names no file."""

MAX_LISTED = 200
"""Files kept per search. A model does not pick its next read from further down than this."""

_SCANNED_CHARS = 65_536
_NAME = r"(?:[A-Za-z]:[\\/])?[\w.@+~/\\\[\]()$-]++"
_PATH_LINE = re.compile(rf"\n({_NAME})\r?(?=\n)")
_NUMBERED_MATCH = re.compile(rf"\n({_NAME}):\d++:")
_MATCH = re.compile(rf"\n({_NAME}):")
_LONG_ENTRY = re.compile(rf"\n-[rwxsStT-]{{9}}[^\n]{{20,100}} [\d:]{{4,5}} ({_NAME})\r?(?=\n)")
_HEADING = re.compile(rf"\n(?:File: ({_NAME})|({_NAME}):)\r?(?=\n(?:L|  Line )\d++:)")
_BARE_MATCH = re.compile(r"\n\d++:")
_STATED_COUNT = re.compile(r"Found (\d{1,9}) |No (?:files|matches) found")
_FILE_NAME = re.compile(
    r"(?:[\w\])-]\.[A-Za-z][A-Za-z0-9]{0,9}|(?:^|[\\/])(?:[A-Z][a-z]+file|LICENSE|README"
    r"|\.[a-z]+(?:ignore|rc|attributes|config)|\.env))$"
)
_CODE = re.compile(r"\([^/]*$|^[-$+]|\.\.\.|//")


class Listing(NamedTuple):
    """`matches` counts matching lines, or files where no lines are shown. None is unknown."""

    files: tuple[str, ...] = ()
    matches: int | None = None


def listing_in(output: str, layout: Layout, root: str, base: str | None, *, alone: bool) -> Listing:
    """The files under `root`, which is resolved, that `output` names from the folder `base`.

    Unless the search was `alone` in printing, only lines that nothing else would print count.
    """
    if layout == "other":
        return Listing()
    if not output or output.isspace():
        return Listing((), 0)
    text = f"\n{output[:_SCANNED_CHARS]}" + "\n" * (len(output) <= _SCANNED_CHARS)
    names = _names(text, layout, alone or paths.resolve(".", base) != root, alone)
    files: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if path := _locate(name, layout, root, base):
            files[name] = path
    listed = tuple(dict.fromkeys(files.values()))[:MAX_LISTED]
    if layout == "any" and (stated := _STATED_COUNT.match(output)):
        return Listing(listed, int(stated[1] or 0))
    if len(output) > _SCANNED_CHARS:
        return Listing(listed)
    matches = sum(name in files for name in names)
    if not matches and alone and layout in ("matches", "any"):
        matches = len(_BARE_MATCH.findall(text))
    return Listing(listed, matches or None)


def _names(text: str, layout: Layout, distinctive: bool, alone: bool) -> list[str]:
    if layout == "matches":
        return _NUMBERED_MATCH.findall(text) or (_MATCH.findall(text) if distinctive else [])
    if layout == "entries":
        return _LONG_ENTRY.findall(text) or (_PATH_LINE.findall(text) if alone else [])
    if layout == "paths":
        names = _LONG_ENTRY.findall(text) or _PATH_LINE.findall(text)
        return names if distinctive else [name for name in names if "/" in name]
    return (
        _NUMBERED_MATCH.findall(text)
        or [labelled or bare for labelled, bare in _HEADING.findall(text)]
        or _PATH_LINE.findall(text)
        or [name for name in _MATCH.findall(text) if "/" in name]
    )


def _locate(name: str, layout: Layout, root: str, base: str | None) -> str | None:
    if not _FILE_NAME.search(name) or _CODE.search(name):
        return None
    path = paths.resolve(name, base)
    if path == root or (layout != "entries" and _is_under(path, root)):
        return path
    if layout not in ("entries", "any") or _FILE_NAME.search(root):
        return None
    path = paths.resolve(name, root)
    return path if _is_under(path, root) else None


def _is_under(path: str, root: str) -> bool:
    return path.startswith(root.rstrip("/") + "/") or (root == "." and not path.startswith("../"))
