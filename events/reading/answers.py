"""What a call's actions came to, once its result is known."""

import re
from collections.abc import Sequence

import msgspec

from ctxfold.events.reading import patches
from ctxfold.events.reading.actions import Action, Find, Patch, Read, Shell, Write
from ctxfold.events.reading.shell import accesses
from ctxfold.events.reading.shell.commands import Command, parse
from ctxfold.events.reading.shell.words import at_home
from ctxfold.events.reading.touches import Touch
from ctxfold.schemas import paths

_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process (?:exited|running)|Original token count"
    r"|Total output lines|Command:|Script completed)[^\n]*+\n)++Output:\n?"
    r"|<returncode>-?\d++</returncode>\s*+<output>\n?|Exit code \d++\n?"
)
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"


class _Envelope(msgspec.Struct):
    output: str
    metadata: msgspec.Raw


class Answer(msgspec.Struct):
    """`other_outputs` counts the commands that printed a part of `output` and touched no file."""

    output: str
    commands: list[Command] = []
    touches: list[Touch] = []
    other_outputs: int = 0


def answer_to(
    actions: Sequence[Action], cwd: str | None, result: str, failed: bool, exit_code: int | None
) -> Answer:
    answer = Answer(output_of(result) if any(map(_prints, actions)) else "")
    for action in actions:
        if isinstance(action, Shell):
            folder = paths.resolve(at_home(action.workdir, cwd), cwd) if action.workdir else cwd
            commands = parse(action.command)
            touches, others = accesses.touches_of(
                commands, folder, answer.output, failed, exit_code
            )
            answer.commands += commands
            answer.touches += touches
            answer.other_outputs += others
        elif isinstance(action, Patch):
            writes = patches.writes_in(action.text)
            answer.touches += (Touch(write, cwd, "tool", failed) for write in writes)
        elif isinstance(action, (Read, Write, Find)) and action.path:
            answer.touches.append(Touch(action, cwd, action.via, failed))
    return answer


def _prints(action: Action) -> bool:
    return isinstance(action, (Shell, Read, Find))


def output_of(result: str) -> str:
    """A tool's own output, without what the harness wraps around it anew at each call."""
    if header := _HEADER.match(result):
        result = result[header.end() :]
    elif result.startswith('{"output":'):
        result = _unwrapped(result)
    if result.startswith(_REMINDER):
        result = result.partition(_REMINDER_END)[2].lstrip("\n")
    end = len(result)
    while result.find(_REMINDER_END, max(0, end - len(_REMINDER_END) - 4), end) >= 0:
        start = result.rfind(_REMINDER, 0, end)
        if start < 0:
            break
        end = start
    return result[:end].rstrip("\n")


def _unwrapped(result: str) -> str:
    try:
        return msgspec.json.decode(result, type=_Envelope).output
    except (msgspec.MsgspecError, RecursionError, UnicodeError):
        return result
