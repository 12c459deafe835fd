"""The emission of a context pack."""

from typing import Literal, NamedTuple

import msgspec

from ctxfold.schemas.events.base import Content, Count

PackForm = Literal["full", "delta", "not_modified"]


class PackSymbol(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A pack's entry without its text. `source_digest` is empty if it was sent without source."""

    id: str
    tokens: Count
    start_line: Count = 0
    source_digest: str = ""
    compressed: bool = False


class PackEdge(NamedTuple):
    """A caller's id, or a covering test's function, and the file that holds it."""

    kind: Literal["caller", "test"]
    file: str
    target: str


class PackEmission(Content, frozen=True, kw_only=True, tag="pack_emission"):
    """A pack of symbols sent to the agent: inside the result of `call_id`, or on its own.

    A `full` emission lists all of its `symbols`. A `delta` lists those that were added or changed
    since the pack `base_root`, and the ids `removed`; its files and edges are complete. One that is
    `not_modified` only names its root. `chars` is the size of what was sent, and `preview` the
    task. `is_approximate` says that the source left out some of each entry's fields, so that their
    tokens are low; `is_truncated` that it left out whole entries.
    """

    root: str
    call_id: str | None = None
    form: PackForm = "full"
    base_root: str | None = None
    symbols: tuple[PackSymbol, ...] = ()
    removed: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    edges: tuple[PackEdge, ...] = ()
    is_approximate: bool = False
    is_truncated: bool = False
