"""What a call's actions came to, once its result is known."""

from collections.abc import Sequence
from datetime import datetime

from ctxfold.events.reading import patches
from ctxfold.events.reading.actions import Action, Find, Patch, Read, Shell, Write
from ctxfold.events.reading.file_events import file_events, output_of
from ctxfold.events.reading.shell import accesses, commands
from ctxfold.events.reading.touches import Touch
from ctxfold.schemas import paths
from ctxfold.schemas.events import FileAccess


class Answer:
    def __init__(
        self,
        actions: Sequence[Action],
        cwd: str | None,
        text: str,
        *,
        failed: bool,
        exit_code: int | None,
    ) -> None:
        self.actions, self.cwd, self.text = actions, cwd, text
        self.failed, self.exit_code = failed, exit_code

    def file_events(
        self, call_id: str, ts: datetime | None, origin: str | None
    ) -> list[FileAccess]:
        output = output_of(self.text)
        touches: list[Touch] = []
        others = 0
        for action in self.actions:
            if isinstance(action, Read | Write | Find):
                touches.append(Touch(action, self.cwd, action.via, self.failed))
            elif isinstance(action, Patch):
                writes = patches.writes_in(action.text)
                touches += (Touch(write, self.cwd, "tool", self.failed) for write in writes)
            elif isinstance(action, Shell):
                cwd = paths.resolve(action.workdir, self.cwd) if action.workdir else self.cwd
                found, silent = accesses.touches_of(
                    commands.parse(action.command), cwd, output, self.failed, self.exit_code
                )
                touches += found
                others += silent
        return file_events(
            touches, others, output, len(self.text), call_id=call_id, ts=ts, origin=origin
        )
