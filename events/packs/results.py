"""Finds the pack in a tool's result, whatever form and wrapping it came in."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from ctxfold.events.packs import gcx
from ctxfold.events.packs.responses import (
    is_estimate,
    is_response,
    matches_its_root,
    outline,
    pack_emission,
    parse_response,
)
from ctxfold.schemas.errors import UsageError
from ctxfold.schemas.events import PackEmission, Problem

Found = list[PackEmission | Problem]
Preview = Callable[[str | None], str | None]

UNSUPPORTED_TOON = 'a pack in TOON is not supported; call smart_context with format "json" or "gcx"'

_TOON = re.compile(r"^relevant_symbols\[#?\d+[^\]\n]?\][{:]", re.MULTILINE)
_GCX = re.compile(f"^{re.escape(gcx.OPENING)}", re.MULTILINE)
_JSON = re.compile(r'^[ \t]*(\{\s*"|\[\s*\{)', re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder(strict=False)
_MOST_WRAPPINGS = 4


def _no_preview(text: str | None) -> None:
    return None


def emissions_in_result(arguments: object, text: str, preview: Preview = _no_preview) -> Found:
    """The pack in a successful result of `smart_context`, and whatever is wrong with it.

    An estimate gives nothing. `arguments` are the call's, decoded or not, and `preview` is applied
    to the task. The caller fills in times, the call's id, and each problem's `source`.
    """
    asked = _leading_json(arguments) if isinstance(arguments, str) else arguments
    asked = asked if isinstance(asked, Mapping) else {}
    task = asked["task"] if isinstance(asked.get("task"), str) else None
    try:
        for _ in range(_MOST_WRAPPINGS):
            if _GCX.search(text):
                return _from_gcx(text, task, preview)
            if is_toon(text):
                break
            value = _leading_json(text)
            if isinstance(value, dict) and (is_response(value) or is_estimate(value)):
                return emissions_in_json(value, preview, task)
            if (inner := wrapped_text(value)) is None:
                break
            text = inner
    except UsageError as error:
        return [_problem(str(error))]
    if is_toon(text) or asked.get("format") == "toon":
        return [_problem(UNSUPPORTED_TOON)]
    return [_problem("a result of smart_context holds no whole pack")]


def emissions_in_json(value: dict[str, Any], preview: Preview, task: str | None = None) -> Found:
    if is_estimate(value):
        return []
    try:
        response, emission = parse_response(value), pack_emission(value)
    except UsageError as error:
        return [_problem(str(error))]
    found: Found = [replace(emission, preview=preview(response.task or task))]
    if response.is_full and not matches_its_root(response):
        found.append(_problem("a pack's etag is not its root; the etag is kept", repaired=True))
    return found


def is_toon(text: str) -> bool:
    return _TOON.search(text) is not None


def wrapped_text(value: object) -> str | None:
    """The text of an MCP result: a JSON-RPC reply, the result in it, or that one's blocks."""
    for key in ("result", "content"):
        if isinstance(value, dict):
            value = value.get(key, value)
    if isinstance(value, str):
        return value
    blocks = value if isinstance(value, list) else [value]
    texts = [block.get("text") for block in blocks if isinstance(block, dict)]
    return "\n".join(text for text in texts if isinstance(text, str)) or None


def _from_gcx(text: str, task: str | None, preview: Preview) -> Found:
    parsed = gcx.parse_gcx(text, task)
    if parsed is None:
        return []
    emission = replace(
        outline(parse_response(parsed.pack)),
        chars=len(text.strip()),
        preview=preview(task),
        is_approximate=True,
        is_truncated=parsed.is_truncated,
    )
    if parsed.is_truncated:
        return [emission, _problem("a pack lacks some of its rows; the rest is kept", True)]
    return [emission]


def _leading_json(text: str) -> object:
    """The first JSON value that opens a line. A harness may put lines of its own around it."""
    if start := _JSON.search(text):
        try:
            value, _ = _DECODER.raw_decode(text, start.start(1))
            written = json.dumps(value, ensure_ascii=False)
            if _SURROGATE.search(written):
                return json.loads(_SURROGATE.sub("\ufffd", written))
            return value
        except (ValueError, RecursionError):
            return None
    return None


def _problem(cause: str, repaired: bool = False) -> Problem:
    return Problem(source="", cause=cause, repaired=repaired)
