"""Paths as Clio compares them: POSIX, lexical, and with a trailing slash that counts."""

import functools
import posixpath


def normalise(path: str) -> str:
    plain = posixpath.normpath("/" + path.lstrip("/") if path.startswith("/") else path)
    return plain + "/" if path.endswith("/") and plain != "/" else plain


@functools.lru_cache(maxsize=1 << 14)
def canonical(path: str, cwd: str | None) -> str:
    if not path:
        return ""
    if path.startswith("/") or cwd is None:
        return normalise(path)
    return normalise(f"{cwd}/{path}").rstrip("/") or "/"


@functools.lru_cache(maxsize=1 << 14)
def surfaced(name: str, root: str, cwd: str | None) -> str:
    """The path of a name that a listing of `root` printed.

    Wart: a search under `src` that prints `src/a.py` surfaces `src/src/a.py`.
    """
    if name.startswith("/") or not root:
        return canonical(name, cwd)
    if name == posixpath.basename(root.rstrip("/")):
        return canonical(root, cwd)
    return canonical(normalise(f"{root}/{name}"), cwd)
