"""The files that a command line read, searched and wrote, and whether each attempt worked."""

import re
from collections.abc import Iterator

from ctxfold.events.reading.actions import Find, Read
from ctxfold.events.reading.shell import readers, searchers, writers
from ctxfold.events.reading.shell.commands import PIPE, Command
from ctxfold.events.reading.shell.words import is_literal, join
from ctxfold.events.reading.touches import Touch

Pipeline = list[Command]

_KNOWN = frozenset({*readers.READERS, *searchers.SEARCHERS, *writers.WRITERS})
_SILENT = frozenset({"", "cd", "pushd", "popd", "export", "set", "mkdir", "true", "sleep", "chmod"})
_FAILS_ALOUD = _SILENT | _KNOWN - {"git"} | {"echo", "printf", "pwd", "wc", "sort", "uniq"}
_EXITS_1_WITHOUT_MATCH = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
_PRINTS_NO_CONTENT = frozenset({"wc", "md5sum", "shasum", "sha1sum", "sha256sum", "pbcopy"})
_NOT_A_FILE = re.compile(r"-?$|/dev/|/proc/|\+\d|NUL$|nul$|.*[\n\0\1]")
_COMPLAINT = re.compile(
    r"[Nn]o such file or|[Ii]s a directory|Not a directory|[Pp]ermission denied|can't open file"
    r"|does not exist|exists on disk, but not|invalid object name|Read-only file system"
)
_COMPLAINT_HINTS = ("o such file or", "s a directory", "ermission denied", "fatal: ", "not exist")
_COMPLAINER = re.compile(r"(?:\S*/)?([\w().-]+)(?: ?: |:\d+: )")
_MAX_COMPLAINTS = 100


def touches_of(
    commands: list[Command], cwd: str | None, output: str, failed: bool, exit_code: int | None
) -> tuple[list[Touch], int]:
    """What `commands` touched, and how many other pipelines of theirs share `output`.

    A call that `failed` without an exit code was refused or cut short, and so was all of it.
    """
    pipelines = list(_pipelines(commands))
    touched = [_touches(pipeline, cwd) for pipeline in pipelines]
    if not any(touched):
        return [], 0
    complaints = _complaints(output)
    if failed and not exit_code:
        _fail(touched)
    elif complaints or failed:
        _judge(pipelines, touched, complaints, exit_code or 0)
    touches, others = [], 0
    fallback = False
    for index, (pipeline, found) in enumerate(zip(pipelines, touched, strict=True)):
        if index and pipelines[index - 1][-1].then == "||":
            fallback = not any(touch.failed for touch in touched[index - 1])
        elif index and pipelines[index - 1][-1].then != "&&":
            fallback = False
        if fallback:  # nothing shows that it ran
            found = []
        touches += found
        others += _prints_something_else(pipeline, found)
    return touches, others


def _pipelines(commands: list[Command]) -> Iterator[Pipeline]:
    start = 0
    for end, command in enumerate(commands, 1):
        if command.then != PIPE or end == len(commands):
            yield commands[start:end]
            start = end


def _prints_something_else(pipeline: Pipeline, found: list[Touch]) -> bool:
    last = pipeline[-1]
    return not (found or last.diverted or last.program in _SILENT)


def _touches(pipeline: Pipeline, cwd: str | None) -> list[Touch]:
    touches: list[Touch] = []
    for stage, command in enumerate(pipeline):
        if not command.certain or not (command.outputs or command.program in _KNOWN):
            continue
        found: list[Touch] = []
        if not any(later.diverted for later in pipeline[stage:]):
            found += _reads(pipeline) if stage == 0 else ()
            found += _searches(pipeline, stage)
        found += map(Touch, writers.written_by(command))
        found += (Touch(write, redirected=True) for write in writers.redirected_to(command))
        for touch in found:
            path = touch.action.path
            if not _NOT_A_FILE.match(path) and is_literal(join(command.directory, path)):
                touch.base = join(cwd or "", command.directory) if command.directory else cwd
                touch.program = command.program
                touch.via = "shell"
                touches.append(touch)
    return touches


def _reads(pipeline: Pipeline) -> list[Touch]:
    first, *filters = pipeline
    printed = readers.printed_by(first)
    if printed is None or any(command.program in _PRINTS_NO_CONTENT for command in filters):
        return []
    files = printed.files or ([first.input_path] if first.input_path else [])
    lines = readers.UNKNOWN if filters and len(files) > 1 else printed.lines
    for command in filters:
        kept = readers.printed_by(command)
        lines = readers.narrow(lines, kept.lines if kept and not kept.files else readers.UNKNOWN)
    return [Touch(Read(path, *lines)) for path in files]


def _searches(pipeline: Pipeline, stage: int) -> list[Touch]:
    searched = searchers.searched_by(pipeline[stage], piped_into=stage > 0)
    if searched is None:
        return []
    keeps_lines = all(
        command.program in ("head", "tail", "sort", "uniq", "grep", "rg", "sed", "cat", "tee")
        for command in pipeline[stage + 1 :]
    )
    layout = searched.layout if keeps_lines else "other"
    return [Touch(Find(root), layout=layout) for root in searched.roots]


def _complaints(output: str) -> list[tuple[str, str]]:
    """The lines in which a program says that it could not open something, with its name."""
    found: list[tuple[str, str]] = []
    for hint in _COMPLAINT_HINTS:
        at = output.find(hint)
        while at >= 0 and len(found) < _MAX_COMPLAINTS:
            end = output.find("\n", at)
            end = len(output) if end < 0 else end
            line = output[output.rfind("\n", 0, at) + 1 : end][:1000]
            if (speaker := _COMPLAINER.match(line)) and _COMPLAINT.search(line):
                found.append((speaker[1].lower(), line))
            at = output.find(hint, end)
    return found


def _is_named(path: str, line: str) -> bool:
    at = line.find(path)
    while at > 0:
        if line[at - 1] in " '\"‘`" and line[at + len(path) :][:1] in ":'\"’ \r":
            return True
        at = line.find(path, at + 1)
    return False


def _is_refused(touch: Touch, complaints: list[tuple[str, str]]) -> bool:
    if touch.program == "git" and isinstance(touch.action, Read):
        complaints = [(touch.program, line) for speaker, line in complaints if speaker == "fatal"]
        if any("invalid object name" in line for _, line in complaints):
            return True
    return any(
        (touch.redirected or speaker == touch.program) and _is_named(touch.action.path, line)
        for speaker, line in complaints
    )


def _judge(
    pipelines: list[Pipeline],
    touched: list[list[Touch]],
    complaints: list[tuple[str, str]],
    exit_code: int,
) -> None:
    """Mark what failed, and what an `&&` after a failure kept from running."""
    start = 0
    for end, pipeline in enumerate(pipelines, 1):
        for touch in touched[end - 1]:
            touch.failed = _is_refused(touch, complaints)
        if pipeline[-1].then == "&&" and end < len(pipelines):
            continue
        status = exit_code if end == len(pipelines) else 0
        for index in range(start, end):
            last = pipelines[index][-1]
            if _was_refused(last, touched[index], complaints):
                _fail(touched[index + 1 : end])
                break
            if status and (index == end - 1 or _may_fail_quietly(last)):
                _blame(last, touched[index], status)
                _fail(touched[index + 1 : end])
                break
        start = end


def _was_refused(last: Command, found: list[Touch], complaints: list[tuple[str, str]]) -> bool:
    if last.program == "cd" and last.arguments:
        return any("cd:" in line and _is_named(last.arguments[-1], line) for _, line in complaints)
    return any(touch.failed and touch.program == last.program for touch in found)


def _may_fail_quietly(command: Command) -> bool:
    if command.program == "git":
        return readers.printed_by(command) is None
    quiet = command.silenced or command.program in _EXITS_1_WITHOUT_MATCH
    return quiet or command.program not in _FAILS_ALOUD


def _blame(last: Command, found: list[Touch], exit_code: int) -> None:
    """A pipeline's status is that of its `last` command. A redirect is written regardless."""
    for touch in found:
        matches = last.program in _EXITS_1_WITHOUT_MATCH or last.arguments[:1] == ["grep"]
        if touch.program == last.program and not touch.redirected:
            touch.failed |= not (matches and exit_code == 1)


def _fail(touched: list[list[Touch]]) -> None:
    for found in touched:
        for touch in found:
            touch.failed = True
