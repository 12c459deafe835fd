"""Claude Code's tools as actions, and what their results add."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxfold.events.digests import digest
from ctxfold.events.importers.claude_code.records import Block, Line, ResultDetails
from ctxfold.events.importers.claude_code.texts import text_and_images
from ctxfold.events.reading.actions import Action, Delegate, Find, Read, Shell, Write
from ctxfold.events.reading.draft import Draft
from ctxfold.events.reading.source import Source
from ctxfold.schemas.events.base import Count

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,10})\b")
_IN_BACKGROUND = re.compile(r"Command (running in|did not complete|was manually) ?.{0,80}ground")
_NO_DETAILS = ResultDetails()
_MAX_LINE = 2**31


class _ShownLines(msgspec.Struct, gc=False, rename="camel"):
    start_line: Count | None = None
    num_lines: Count | None = None


class _Hunk(msgspec.Struct, gc=False, rename="camel"):
    old_start: Count
    lines: list[str]


class _Pending(NamedTuple):
    call_id: str
    action: Action | None


class Tools:
    """Pairs a session's tool calls with their results."""

    def __init__(self, draft: Draft, source: Source) -> None:
        self._draft = draft
        self._source = source
        self._origins: dict[str, str] = {}
        self._pending: dict[str, _Pending] = {}

    def call(self, block: Block, response_origin: str, ts: datetime | None) -> None:
        if not block.id or not block.name:
            self._source.report("a tool call without an id or a name")
            return
        # Only Anthropic's ids are unique. Other models count from `call_0` in every response.
        is_unique = block.id.startswith("toolu_")
        origin = block.id if is_unique else digest(f"{response_origin} {block.id}", 16)
        if self._origins.get(block.id) == origin:
            return
        call_id = origin if block.id in self._origins else block.id
        self._origins[block.id] = origin
        arguments = {} if block.input is None else block.input
        action = _action(block.name, arguments) if isinstance(arguments, dict) else None
        self._pending[block.id] = _Pending(call_id, action)
        actions = (action,) if action else ()
        self._draft.tool_call(call_id, block.name, arguments, ts, actions, origin=origin)

    def result(self, block: Block, line: Line, ts: datetime | None) -> None:
        name = block.tool_use_id or ""
        if name in self._origins and name not in self._pending:
            return
        call_id, action = self._pending.pop(name, (name, None))
        text, images = text_and_images(block.content)
        details = line.tool_use_result
        if not isinstance(details, ResultDetails):
            details = _NO_DETAILS
        failed = bool(block.is_error)
        exit_code, status_is_known = None, True
        if isinstance(action, Shell):
            exit_code, status_is_known = _status(text, failed, details)
        self._draft.tool_result(
            call_id,
            text,
            ts,
            is_error=failed,
            exit_code=exit_code,
            status_is_known=status_is_known,
            images=images,
            actions=None if failed else self._with_lines(action, details),
        )

    def _with_lines(self, action: Action | None, details: ResultDetails) -> Sequence[Action] | None:
        """The action with the lines that it really covered, if the result tells them."""
        if isinstance(action, Read) and details.file:
            shown = self._source.convert(details.file, _ShownLines)
            if shown and shown.start_line is not None and shown.num_lines:
                start = max(shown.start_line, 1)
                return [Read(action.path, start, start + shown.num_lines - 1)]
        elif isinstance(action, Write) and action.change == "edit" and details.structured_patch:
            hunks = self._source.convert(details.structured_patch, list[_Hunk])
            if hunks and (changed := _changed_lines(hunks)):
                return [replace(action, start_line=min(changed), end_line=max(changed))]
        return None


def _action(tool: str, arguments: dict[str, Any]) -> Action | None:
    match tool, arguments:
        case "Bash", {"command": str(command)}:
            return Shell(command)
        case "Read", {"file_path": str(path)} if path:
            start = _line_number(arguments.get("offset")) or 1
            limit = _line_number(arguments.get("limit"))
            return Read(path, start, start + limit - 1 if limit else None)
        case "Edit" | "MultiEdit", {"file_path": str(path)} if path:
            return Write(path, "edit")
        case "Write", {"file_path": str(path)} if path:
            return Write(path, "write")
        case "NotebookEdit", {"notebook_path": str(path)} if path:
            return Write(path, "edit")
        case "NotebookRead", {"notebook_path": str(path)} if path:
            return Read(path)
        case "Grep" | "Glob" | "LS", _:
            return Find(_string(arguments.get("path")) or ".", _string(arguments.get("pattern")))
        case "Task" | "Agent", _:
            return Delegate()
    return None


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _line_number(value: object) -> int | None:
    """Models also write numbers as strings."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 < value < _MAX_LINE else None


def _status(text: str, failed: bool, details: ResultDetails) -> tuple[int | None, bool]:
    """A command's exit code, and whether it is known how the command ended."""
    if failed:
        stated = _EXIT_CODE.match(text)
        return int(stated[1]) if stated else None, True
    # An interpretation excuses a non-zero exit, such as grep's when nothing matches.
    is_unknown = (
        details.background_task_id
        or details.interrupted
        or details.return_code_interpretation
        or _IN_BACKGROUND.match(text)
    )
    return (None, False) if is_unknown else (0, True)


def _changed_lines(hunks: list[_Hunk]) -> list[int]:
    """The old lines that a patch removed or added after, without its lines of context."""
    changed = []
    for hunk in hunks:
        number = hunk.old_start - 1
        for text in hunk.lines:
            if text.startswith((" ", "-")):
                number += 1
            if text.startswith(("+", "-")):
                changed.append(max(number, 1))
    return changed
