"""The shell commands that an `exec` script spells out. The JavaScript is never evaluated."""

import re

from ctxfold.events.reading.actions import Action, Read, Shell

_STRING = (
    r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
    r"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'"
    r"|`[^`\\]*+(?:\\.[^`\\]*+)*+`"
)
# Strings and comments match too, so that a call that is only quoted is stepped over.
_CALL = re.compile(
    rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|tools\.(exec_command|shell_command|view_image)\(\s*\{",
    re.DOTALL,
)
_PROPERTY = re.compile(
    rf"""\s*+["']?(\w++)["']?\s*+(?::\s*+({_STRING}|\[(?:{_STRING}|[\s,])*+\]|[\w.]++))?\s*+([,}}])""",
    re.DOTALL,
)
_CLOSE = re.compile(r"\s*\}")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_SUBSTITUTION = re.compile(r"(?<!\\)\$\{")


def actions_in(script: str) -> list[Action]:
    """One action per call whose command and folder are literals. The others are left out."""
    actions: list[Action] = []
    for call in _CALL.finditer(script):
        if not call[1]:
            continue
        arguments = _literal_object(script, call.end())
        if call[1] == "view_image":
            if path := arguments.get("path"):
                actions.append(Read(path, None))
        elif (command := arguments.get("cmd") or arguments.get("command")) and (
            arguments.get("workdir", "") is not None
        ):
            actions.append(Shell(command, arguments.get("workdir")))
    return actions


def _literal_object(script: str, offset: int) -> dict[str, str | None]:
    """Its properties, null where not a plain string. Empty if any is an expression."""
    properties: dict[str, str | None] = {}
    while found := _PROPERTY.match(script, offset):
        properties[found[1]] = _string(found[2] or "")
        offset = found.end()
        if found[3] == "}":
            return properties
    return properties if _CLOSE.match(script, offset) else {}


def _string(literal: str) -> str | None:
    if not literal.startswith(('"', "'", "`")):
        return None
    if literal[0] == "`" and _SUBSTITUTION.search(literal):
        return None
    if "\\" not in literal:
        return literal[1:-1]
    # Through UTF-16, which joins escaped surrogate pairs and replaces lone ones.
    text = _ESCAPE.sub(_unescape, literal[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else _ESCAPED.get(escape[3], escape[3])
