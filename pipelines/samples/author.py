"""Invents sessions: a user sets tasks, and an agent explores, edits, tests and commits."""

import copy
import random
from collections.abc import Iterator
from typing import NamedTuple

from ctxfold.pipelines.samples import texts
from ctxfold.pipelines.samples.agents import MINUTE_MS, Agent
from ctxfold.pipelines.samples.meter import Meter, tokens_in
from ctxfold.pipelines.samples.projects import Project, fill
from ctxfold.pipelines.samples.script import (
    Action,
    Call,
    Compaction,
    Delegation,
    Edit,
    Prompt,
    Script,
)
from ctxfold.pipelines.samples.workspace import Workspace

_CALLS_PER_TURN = 20
_ARGUMENT_CHARACTERS = 110

Round = tuple[Action, ...]
"""What one model call asks for at once."""


class Traits(NamedTuple):
    """What a session is sure to show, if it is long enough and its agent can."""

    delegates: bool = False
    uses_packs: bool = False
    compacts: bool = False
    changes_model: bool = False
    goes_idle: bool = False
    in_worktree: bool = False


_PLAIN = Traits()


class _TurnEnd(NamedTuple):
    steps: int
    meter: Meter
    model: str


class Author:
    """Writes one session's script, keeping its clock, its checkout and its bill."""

    def __init__(
        self,
        rng: random.Random,
        agent: Agent,
        project: Project,
        started_ms: int,
        traits: Traits = _PLAIN,
    ) -> None:
        self.rng, self.agent, self.project, self.traits = rng, agent, project, traits
        self.now_ms = started_ms
        self.model = agent.models[rng.random() < 0.3]
        self.meter = Meter(agent.provider, agent.opening_tokens + rng.randrange(1500))
        self.workspace = Workspace(project, rng, agent.shell_read_share)
        self.last_call_tokens = 0
        self.turn_ends: list[_TurnEnd] = []
        topic = fill("{verb}-{noun}", project, rng)
        self.script = Script(
            key=self._key(),
            agent=agent.name,
            project=project,
            cwd=f"{project.root}/.claude/worktrees/{topic}" if traits.in_worktree else project.root,
            branch=f"fix/{topic}" if traits.in_worktree or rng.random() < 0.5 else "main",
            started_ms=started_ms,
        )

    def work(self, calls: int) -> Script:
        """Spend so many model calls on tasks, not counting those of subagents."""
        turns = max(calls // _CALLS_PER_TURN, 2 if calls >= 8 else 1)
        tasks = self.rng.sample(self.project.tasks, len(self.project.tasks))
        for turn in range(turns):
            if turn:
                self._pause(is_midway=turn == turns // 2)
            task = tasks[turn % len(tasks)]
            self._turn(task, self._solve(task, (calls + turn) // turns - 1, is_first=not turn))
        return self.script

    def fork(self) -> "Author":
        """A later session that goes on from the end of one of this one's turns."""
        end = self.rng.choice(self.turn_ends[-2:])
        started_ms = self.now_ms + self.rng.randrange(2 * MINUTE_MS, 180 * MINUTE_MS)
        fork = self._colleague(started_ms)
        fork.meter, fork.model = copy.copy(end.meter), end.model
        fork.script.forked_from, fork.script.inherited = self.script, self.script.steps[: end.steps]
        return fork

    def _colleague(self, started_ms: int) -> "Author":
        other = Author(self.rng, self.agent, self.project, started_ms)
        other.script.cwd, other.script.branch = self.script.cwd, self.script.branch
        other.workspace.edited = dict(self.workspace.edited)
        return other

    def _pause(self, is_midway: bool) -> None:
        """The user reads the answer, and may do more than type the next task."""
        self.now_ms += self.rng.randrange(MINUTE_MS // 3, 4 * MINUTE_MS)
        if (is_midway and self.traits.goes_idle) or self.rng.random() < 0.08:
            self.now_ms += self.rng.randrange(65 * MINUTE_MS, 150 * MINUTE_MS)
        if is_midway and self.traits.compacts:
            self._compact(is_manual=True)
        if is_midway and self.traits.changes_model:
            self.model = next(model for model in self.agent.models if model != self.model)

    def _turn(self, task: str, rounds: Iterator[Round]) -> str:
        """Returns the final answer."""
        self.now_ms += self.rng.randrange(500, 9000)
        self.script.steps.append(Prompt(self._key(), self.now_ms, self.model, task))
        self.meter.add(len(task))
        for actions in rounds:
            self._call(actions, self._prose(2) if self.rng.random() < 0.3 else "")
            if self.meter.context_tokens > self.agent.compacts_at_tokens:
                self._compact(is_manual=False)
        answer = self._prose(14)
        self._call((), answer)
        self.turn_ends.append(_TurnEnd(len(self.script.steps), copy.copy(self.meter), self.model))
        return answer

    def _solve(self, task: str, rounds: int, is_first: bool) -> Iterator[Round]:
        """So many rounds, each made only when the one before has been answered."""
        ending = self.rng.choices(
            ("edit fail edit pass commit", "edit pass commit", "edit pass", "edit fail", ""),
            weights=(4, 3, 2, 1, 1),
        )[0].split()
        opening = ["delegate"] * (is_first and self.traits.delegates)
        opening += ["pack", "read", "pack"] if is_first and self.traits.uses_packs else ["read"]
        middle = self.rng.choices(
            ("read", "reads", "search", "edit", "look around"),
            weights=(7, 2, 4, 4, 6),
            k=max(0, rounds - len(opening) - len(ending)),
        )
        for move in (opening + middle + ending)[:rounds]:
            yield self._round(move, task)

    def _round(self, move: str, task: str) -> Round:
        match move:
            case "delegate" if self.agent.subagent_model:
                return (self._delegate(self.agent.subagent_model),)
            case "pack" if self.agent.has_mcp:
                return (self.workspace.pack(task),)
            case "reads":
                return self.workspace.read(), self.workspace.read()
            case "search":
                return (self.workspace.search(),)
            case "edit" if self.workspace.reads:
                return (self.workspace.edit(),)
            case "pass" | "fail":
                return (texts.run_tests(self.project, self.rng, passes=move == "pass"),)
            case "commit":
                return (texts.commit(self.project, self.rng, self.script.branch),)
            case "look around":
                path = self.rng.choice(self.workspace.paths)
                return (texts.look_around(self.project, self.rng, path),)
        return (self.workspace.read(),)

    def _delegate(self, model: str) -> Delegation:
        task = fill("Find every place where we {verb} a {noun}", self.project, self.rng)
        # It starts once the call that asks for it has been made.
        child = self._colleague(self.now_ms + MINUTE_MS // 3)
        child.model = model
        moves = ["search", *["read"] * self.rng.randint(2, 7)]
        answer = child._turn(task, (child._round(move, task) for move in moves))
        return Delegation(task, answer, child.script)

    def _call(self, actions: Round, text: str) -> None:
        thinking = self._prose(12) if self.rng.random() < 0.5 else ""
        self.now_ms += self.rng.randrange(2000, MINUTE_MS // 4)
        called_ms, before = self.now_ms, self.meter.context_tokens
        written = len(text) + sum(map(_argument_characters, actions))
        usage = self.meter.call(self.model, called_ms, len(thinking), written)
        for action in actions:
            self.meter.add(0 if isinstance(action, Edit) else len(action.output))
            if isinstance(action, Delegation):
                self.now_ms = action.child.steps[-1].time_ms
        self.now_ms += self.rng.randrange(50, 3000)
        self.last_call_tokens = self.meter.context_tokens - before
        self.script.steps.append(
            Call(self._key(), called_ms, self.now_ms, self.model, usage, thinking, text, actions)
        )

    def _compact(self, is_manual: bool) -> None:
        before = self.meter.context_tokens
        sentences = min(90, 1 + self.meter.history_tokens // 400)
        summary = texts.prose(self.project, self.rng, sentences)
        kept = self.last_call_tokens if self.agent.compaction_keeps_last_call else 0
        self.meter.compact(tokens_in(len(summary)) + kept)
        self.now_ms += self.rng.randrange(MINUTE_MS // 2, MINUTE_MS)
        after = self.meter.context_tokens
        self.script.steps.append(
            Compaction(self._key(), self.now_ms, before, after, summary, is_manual)
        )
        self.workspace.forget()

    def _prose(self, most_sentences: int) -> str:
        return texts.prose(self.project, self.rng, self.rng.randint(1, most_sentences))

    def _key(self) -> int:
        return self.rng.getrandbits(128)


def _argument_characters(action: Action) -> int:
    changed = len(action.old) + len(action.new) if isinstance(action, Edit) else 0
    return _ARGUMENT_CHARACTERS + changed
