"""What happens in a sample session, in no agent's format.

Every step carries a random `key` from which a writer derives its ids, so that history copied into
a fork gets the very ids that it has in the original.
"""

from __future__ import annotations

import msgspec

from ctxfold.pipelines.samples.projects import Project


class Usage(msgspec.Struct, frozen=True):
    """The four figures do not overlap, and `output_tokens` includes `reasoning_tokens`."""

    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


class Read(msgspec.Struct, frozen=True):
    """`output` is the file's text from `first_line` to `last_line`."""

    path: str
    first_line: int
    last_line: int
    total_lines: int
    output: str

    @property
    def is_whole(self) -> bool:
        return self.first_line == 1 and self.last_line == self.total_lines


class ShellRead(Read, frozen=True):
    """A read through the shell, even where the agent has a tool for it."""

    @property
    def command(self) -> str:
        program = "cat" if self.is_whole else f"sed -n '{self.first_line},{self.last_line}p'"
        return f"{program} {self.path}"


class Search(msgspec.Struct, frozen=True):
    pattern: str
    output: str


class Edit(msgspec.Struct, frozen=True):
    """Replaces `old`, which starts at `line` of the text `original`."""

    path: str
    line: int
    old: str
    new: str
    original: str

    @property
    def diff(self) -> list[str]:
        removed = [f"-{line}" for line in self.old.split("\n")]
        return removed + [f"+{line}" for line in self.new.split("\n")]


class Command(msgspec.Struct, frozen=True):
    """A shell command that reads no file."""

    command: str
    output: str
    exit_code: int = 0


class Pack(msgspec.Struct, frozen=True):
    """A call of gortex's `smart_context`."""

    task: str
    output: str


class Delegation(msgspec.Struct, frozen=True):
    task: str
    output: str
    child: Script


Action = Read | Search | Edit | Command | Pack | Delegation


class Prompt(msgspec.Struct, frozen=True):
    key: int
    time_ms: int
    model: str
    text: str


class Call(msgspec.Struct, frozen=True):
    """One model call. Its actions are answered by `answered_ms`; with none, it ends the turn."""

    key: int
    time_ms: int
    answered_ms: int
    model: str
    usage: Usage
    thinking: str
    text: str
    actions: tuple[Action, ...]


class Compaction(msgspec.Struct, frozen=True):
    key: int
    time_ms: int
    tokens_before: int
    tokens_after: int
    summary: str
    is_manual: bool


Step = Prompt | Call | Compaction


class Script(msgspec.Struct, kw_only=True):
    """One session. A fork starts with `inherited`, the first steps of `forked_from`."""

    key: int
    agent: str
    project: Project
    cwd: str
    branch: str
    started_ms: int
    steps: list[Step] = []
    inherited: list[Step] = []
    forked_from: Script | None = None

    @property
    def actions(self) -> list[Action]:
        return [action for step in self.steps if isinstance(step, Call) for action in step.actions]

    @property
    def children(self) -> list[Script]:
        return [action.child for action in self.actions if isinstance(action, Delegation)]
