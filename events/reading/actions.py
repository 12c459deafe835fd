"""What a tool call set out to do, in terms that every agent shares.

An importer maps its agent's tools to these, with paths as written. Once the result is known they
become file events.
"""

from typing import Literal

import msgspec

from ctxfold.schemas.events.files import Via


class Read(msgspec.Struct, frozen=True):
    """Lines count from 1. No start: an unknown range. No end: to the end of the file."""

    path: str
    start_line: int | None = 1
    end_line: int | None = None
    via: Via = "tool"


class Write(msgspec.Struct, frozen=True):
    path: str
    change: Literal["write", "edit", "delete"] = "edit"
    start_line: int | None = None
    end_line: int | None = None
    via: Via = "tool"


class Find(msgspec.Struct, frozen=True):
    """A search or a listing under `path`."""

    path: str = "."
    pattern: str | None = None
    via: Via = "tool"


class Patch(msgspec.Struct, frozen=True):
    """Text in the `*** Update File:` syntax."""

    text: str


class Shell(msgspec.Struct, frozen=True):
    """A command line, run in `workdir` if the call names one."""

    command: str
    workdir: str | None = None


class Delegate(msgspec.Struct, frozen=True):
    """Work handed to a subagent."""


Action = Read | Write | Find | Patch | Shell | Delegate
