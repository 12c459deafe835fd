"""What a call's actions came to, once its result is known."""

import json
import re
from collections.abc import Sequence

import msgspec

from ctxfold.events.reading.actions import Action, Find, Patch, Read, Shell, Write
from ctxfold.events.reading.shell import accesses
from ctxfold.events.reading.shell.commands import Command, parse
from ctxfold.events.reading.shell.words import at_home
from ctxfold.events.reading.tools import patches
from ctxfold.events.reading.tools.touches import Touch
from ctxfold.schemas import paths

_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: ))?+"
    r"(?:(?:Chunk ID|Wall time|Exit code|Process (?:exited|running)|Original token count"
    r"|Total output lines|Script (?:completed|failed|running))[^\n]*+\n)++Output:\n?"
    r"|<returncode>-?\d++</returncode>\s*+<output>\n?|Exit code \d++\n?"
)
_ENVELOPE = re.compile(r'\{"output":"|[\[{][^\0]{0,80}?"wall_time_seconds":')
_ENVELOPED_OUTPUT = re.compile(r'"output": ?("(?:[^"\\]++|\\.)*+")')
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"
_MAX_REMINDERS = 16
_MAX_UNWRAPPED_CHARS = 1 << 24  # no model is sent this much, and each step would copy it
_ON_ONE_PATH = (Read, Write, Find)


class Answer(msgspec.Struct, gc=False):
    """`other_outputs` counts the commands that printed a part of `output` and touched no file."""

    output: str
    commands: list[Command]
    touches: list[Touch]
    other_outputs: int = 0


def answer_to(
    actions: Sequence[Action], cwd: str | None, result: str, failed: bool, exit_code: int | None
) -> Answer:
    only_writes = len(actions) == 1 and type(actions[0]) is Write
    answer = Answer("" if only_writes else output_of(result), [], [])
    for action in actions:
        if isinstance(action, _ON_ONE_PATH):
            if action.path:
                answer.touches.append(Touch(action, cwd, action.via, failed))
        elif isinstance(action, Shell):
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
    return answer


def output_of(result: str) -> str:
    """A tool's own output, without what the harness wraps around it anew at each call."""
    if len(result) > _MAX_UNWRAPPED_CHARS:
        return result
    if header := _HEADER.match(result):
        result = result[header.end() :]
    if _ENVELOPE.match(result):
        result = _unwrapped(result)
    if result.startswith(_REMINDER):
        result = result.partition(_REMINDER_END)[2].lstrip("\n")
    result = result.rstrip("\n")
    return _before_reminders(result) if result.endswith(_REMINDER_END) else result


def _before_reminders(result: str) -> str:
    for _ in range(_MAX_REMINDERS):
        if not result.endswith(_REMINDER_END) or (start := result.rfind(_REMINDER)) < 0:
            break
        result = result[:start].rstrip("\n")
    return result


def _unwrapped(result: str) -> str:
    """The output inside the JSON in which Codex reports one command, or several of a script."""
    try:
        return "".join(map(json.loads, _ENVELOPED_OUTPUT.findall(result)))
    except ValueError:
        return result
