"""The outcome rules. What the assistant claims is never evidence."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxfold.schemas.events import (
    Event,
    FileRead,
    FileWrite,
    Message,
    StatedOutcome,
    ToolCall,
    ToolResult,
)
from ctxfold.schemas.events.conversation import Outcome
from ctxfold.transforms.projects import Place

_PROSE = (".md", ".rst")
_SCRATCH = re.compile(
    r"^(/private)?(/var)?/(tmp|folders)/|^/dev/|/AppData/Local/Temp/|/\.(claude|codex|gemini)/"
)
"""Temporary folders, and those in which agents keep their plans and notes."""


class Verdict(NamedTuple):
    rule: int
    outcome: Outcome
    evidence: str
    event: Event | None = None
    tests_passed: bool = False


@dataclass(slots=True)
class _Facts:
    """The latest event of each kind that a rule looks at."""

    stated: StatedOutcome | None = None
    test: ToolResult | None = None
    failing: dict[frozenset[str], ToolResult] = field(default_factory=dict)
    edit: FileWrite | None = None
    untested_edit: FileWrite | None = None
    commit: ToolResult | None = None
    stop: Message | None = None


def judge(events: Iterable[Event], place: Place) -> Verdict:
    """The verdict of the first rule that matches an episode's events."""
    facts = _gather(events, place)
    if stated := facts.stated:
        evidence = stated.preview or "the outcome was stated"
        return Verdict(1, stated.outcome, evidence, stated, bool(stated.tests_passed))
    if facts.test:
        return _judge_tested(facts, facts.test, place)
    stop = facts.stop
    if stop and stop.role == "error":
        return Verdict(6, "failure", stop.preview or "it ended in an agent or API error", stop)
    if stop and facts.edit:
        return Verdict(7, "partial", "the user interrupted it after untested edits", stop)
    if facts.commit:
        return Verdict(8, "success", "the work was committed, with no test run", facts.commit)
    return Verdict(9, "unknown", "no test run and no commit")


def _judge_tested(facts: _Facts, last: ToolResult, place: Place) -> Verdict:
    assert last.test
    if edit := facts.untested_edit:
        evidence = f"{place.relative(edit.path)} was edited after the last test run"
        return Verdict(2, "partial", evidence, edit)
    if not last.test.passed:
        return Verdict(3, "failure", "the last test run failed", last)
    words = frozenset(last.test.words)
    if broader := [run for command, run in facts.failing.items() if command < words]:
        latest = max(broader, key=lambda run: run.position)
        return Verdict(4, "partial", "the last test run passed, but a broader one failed", latest)
    return Verdict(5, "success", "the last test run passed", last, tests_passed=True)


def _gather(events: Iterable[Event], place: Place) -> _Facts:
    facts = _Facts()
    was_there: dict[str, bool] = {}  # whether the episode's first touch of a file was a read
    for event in events:
        if type(event) is ToolCall:
            facts.stop = None
        elif type(event) is ToolResult:
            _note_result(facts, event)
        elif type(event) is Message:
            facts.stop = event if event.role in ("error", "interrupt") else None
        elif type(event) is FileRead and not event.is_error:
            was_there.setdefault(event.path, True)
        elif type(event) is FileWrite and not event.is_error:
            if _is_work(event, was_there.setdefault(event.path, False), place):
                _note_edit(facts, event)
        elif type(event) is StatedOutcome:
            facts.stated = event
    return facts


def _is_work(write: FileWrite, was_there: bool, place: Place) -> bool:
    """Removing a leftover is no edit, and nor is a scratch file outside the project."""
    if write.change == "delete" and write.via == "shell" and not was_there:
        return False
    is_outside = bool(place.roots) and place.relative(write.path) == write.path
    return not (is_outside and _SCRATCH.search(write.path))


def _note_result(facts: _Facts, result: ToolResult) -> None:
    if result.committed:
        facts.commit = result
    if result.test:
        facts.test, facts.untested_edit = result, None
        if result.test.passed:
            facts.failing.pop(frozenset(result.test.words), None)
        else:
            facts.failing[frozenset(result.test.words)] = result


def _note_edit(facts: _Facts, edit: FileWrite) -> None:
    """A command's file events follow its result, but in `sed -i … && pytest` the edit is first."""
    facts.edit = edit
    if facts.commit and facts.commit.call_id != edit.call_id:
        facts.commit = None
    if facts.test and facts.test.call_id != edit.call_id and not edit.path.lower().endswith(_PROSE):
        facts.untested_edit = edit
