"""What a Clio ledger's entries measured, for replay under Clio's own rules.

Sizes ending in `_chars` count UTF-16 units of the entry's JSON, before any masking. In paths, a
segment that could be content is replaced by its digest, which keeps equal paths equal.
"""

import msgspec


class _Part(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    pass


class LedgerCall(_Part, frozen=True, kw_only=True):
    """A tool call's id as given, and what its arguments name, whichever tool they were for.

    `lines` are the offset and the limit of a read, or null for a read of the tail. `lists` says
    what its command prints, if it is one that names files.
    """

    id: str
    tool: str
    arguments_digest: str | None = None
    path: str = ""
    path_chars: int = 0
    query_path: str = ""
    cwd: str = ""
    lines: tuple[int, int | None] | None = (0, None)
    lists: str | None = None


class LedgerResult(_Part, frozen=True, kw_only=True):
    """A tool's answer. `is_bare` marks a payload that is no object, and so names no call.

    `names` and `matched_names` are its lines read as a listing and as a search's matches.
    `preview_chars` and `first_line_chars` are the two ways in which its marker can end, and
    `takes_path` says that the marker also quotes the path of its call.
    """

    call_id: str | None = None
    tool: str | None = None
    body_tokens: int = 0
    is_bare: bool = False
    is_error: bool = False
    is_blocked: bool = False
    is_masked: bool = False
    names: tuple[str, ...] = ()
    matched_names: tuple[str, ...] = ()
    preview_chars: int = 0
    first_line_chars: int = 0
    takes_path: bool = True


class LedgerEntry(_Part, frozen=True, kw_only=True):
    """One line of a ledger, on the first of the events that it gave.

    `kind` is the entry's kind, or a message's role. `target` is the entry that a label, a note or a
    summary points at. `evicted_chars` is set where something can be evicted: the size of what is
    left, without the parts of a marker that depend on the replay.

    The header is of kind `session`: its `path` is the working folder, its `target` the pinned
    entry, and `is_broken` says that the file has a line that Clio would refuse.
    """

    id: str
    kind: str = ""
    parent: str | None = None
    tokens: int = 0
    target: str | None = None
    evicted_chars: int | None = None
    calls: tuple[LedgerCall, ...] = ()
    result: LedgerResult | None = None
    path: str = ""
    operation: str | None = None
    is_broken: bool = False
