"""Pairs tool calls with their results, across commands that outlive the call that began them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ctxfold.events.importers.codex import tools
from ctxfold.events.importers.codex.records import McpEnd, Output, PatchEnd
from ctxfold.events.reading.actions import Action, Shell
from ctxfold.events.reading.draft import Draft
from ctxfold.events.reading.origins import is_random
from ctxfold.schemas import paths


class _Open(NamedTuple):
    call_id: str
    tool: str
    actions: Sequence[Action]
    resumes: str | None = None
    failed: bool = False


class _InnerPatch(NamedTuple):
    origin: str | None
    writes: Sequence[Action]
    ts: datetime | None
    failed: bool


class ToolCalls:
    """Adds tool calls, results and file events to a draft. Ids are those of the rollout."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._open: dict[str, _Open] = {}
        self._running: dict[tuple[bool, str | None], Shell] = {}
        self._latest_script: str | None = None
        self._inner_patches: list[_InnerPatch] = []

    def call(
        self, key: str, origin: str, tool: str, arguments: object, ts: datetime | None
    ) -> None:
        draft = self._draft
        intent = tools.intent_of(tool, arguments)
        self._open[key] = _Open(origin, tool, intent.actions, intent.resumes)
        cwd = draft.cwd
        if intent.patch_folder:
            draft.cwd = paths.resolve(intent.patch_folder, cwd)
        position = draft.tool_call(origin, tool, arguments, ts, intent.actions, origin=origin)
        draft.cwd = cwd
        if tool == "exec":
            self._latest_script = origin
        if intent.resumes:
            draft.amend(position, category="shell")

    def result(self, output: Output, ts: datetime | None) -> None:
        result = tools.result_of(output)
        call = self._open.pop(output.call_id or "", None)
        if call is None:
            # A script's notification, or the result of a call whose line was lost.
            self._draft.message(
                "injected", result.text, ts, images=result.images, label="tool_output"
            )
            return
        is_script = call.tool in tools.SCRIPT_TOOLS
        has_ended = not result.running if is_script else result.exit_code is not None
        self._draft.tool_result(
            call.call_id,
            result.text,
            ts,
            is_error=call.failed or result.failed,
            exit_code=result.exit_code,
            status_is_known=result.exit_code is not None,
            images=result.images,
            actions=call.actions,
            running=result.running is not None,
            finishes=self._running.pop((is_script, call.resumes), None) if has_ended else None,
        )
        if result.running and call.actions and isinstance(call.actions[-1], Shell):
            self._running[is_script, result.running] = call.actions[-1]
        if is_script:
            self._latest_script = call.call_id
            self.add_inner_patches()

    def patch_applied(self, patch: PatchEnd, ts: datetime | None) -> None:
        """Codex's own list of changes, which has line numbers and covers patches in scripts."""
        key = patch.call_id or patch.id or ""
        writes = list(tools.writes_in(patch.changes or {}))
        failed = patch.success is False or patch.status in ("failed", "declined")
        if call := self._open.get(key):
            self._open[key] = call._replace(actions=writes or call.actions, failed=failed)
        elif self._latest_script:
            origin = key if is_random(key) else None
            self._inner_patches.append(_InnerPatch(origin, writes, ts, failed))

    def mcp_ended(self, end: McpEnd) -> None:
        key = end.call_id or end.id or ""
        result = end.result and (end.result.answer or end.result)
        failed = end.status == "failed" or (result and (result.is_error or result.failure))
        if failed and key in self._open:
            self._open[key] = self._open[key]._replace(failed=True)

    def add_inner_patches(self) -> None:
        for origin, writes, ts, failed in self._inner_patches:
            assert self._latest_script
            self._draft.touch(writes, self._latest_script, "", ts, is_error=failed, origin=origin)
        self._inner_patches.clear()
