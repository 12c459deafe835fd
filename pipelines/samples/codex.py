"""Writes a script as Codex does.

Its traps: input that includes cached tokens; `token_count` sent twice, or empty, or as an estimate
after a compaction; messages mirrored for the interface; and a fork that replays its parent's
history under the time of the fork.
"""

from collections import Counter
from pathlib import Path

from ctxfold.pipelines.samples.script import (
    Action,
    Call,
    Command,
    Compaction,
    Delegation,
    Edit,
    Pack,
    Prompt,
    Read,
    Script,
    Search,
    ShellRead,
    Step,
)
from ctxfold.pipelines.samples.writing import (
    PACK_TOOL,
    Record,
    as_json,
    iso,
    token,
    uuid7,
    write_records,
)

_WINDOW_TOKENS = 258_400
_COUNTS = ("input_tokens", "cached_input_tokens", "output_tokens", "reasoning_output_tokens")


def write(script: Script, home: Path, parent: Script | None = None) -> None:
    rollout = _Rollout(script)
    rollout.add("session_meta", _header(script, parent))
    if script.forked_from:
        rollout.add("session_meta", _header(script.forked_from, None))
    for step in script.inherited:
        rollout.step(step)
    for step in script.steps:
        rollout.timestamp = iso(step.time_ms)
        rollout.step(step)
    started = iso(script.started_ms)[:19].replace(":", "-")
    folder = home.joinpath(".codex", "sessions", *started[:10].split("-"))
    write_records(folder / f"rollout-{started}-{_thread_id(script)}.jsonl", rollout.records)
    for child in script.children:
        write(child, home, script)


def _thread_id(script: Script) -> str:
    return uuid7(script.key, script.started_ms)


def _header(script: Script, parent: Script | None) -> Record:
    spawn = parent and {"thread_spawn": {"parent_thread_id": _thread_id(parent), "depth": 1}}
    return {
        "id": _thread_id(script),
        **({"forked_from_id": _thread_id(script.forked_from)} if script.forked_from else {}),
        "timestamp": iso(script.started_ms),
        "cwd": script.cwd,
        "originator": "codex_cli_rs",
        "cli_version": "0.128.0",
        "source": {"subagent": spawn} if spawn else "cli",
        "model_provider": "openai",
        "git": {"branch": script.branch, "repository_url": script.project.remote},
    }


class _Rollout:
    def __init__(self, script: Script) -> None:
        self.cwd = script.cwd
        self.timestamp = iso(script.started_ms)
        self.records: list[Record] = []
        self.turn_id = ""
        self.total: Counter[str] = Counter()

    def add(self, kind: str, payload: Record) -> None:
        self.records.append({"timestamp": self.timestamp, "type": kind, "payload": payload})

    def step(self, step: Step) -> None:
        match step:
            case Prompt():
                self._prompt(step)
            case Compaction():
                self._compaction(step)
            case Call():
                self._call(step)

    def _event(self, kind: str, **fields: object) -> None:
        self.add("event_msg", {"type": kind, **fields})

    def _item(self, kind: str, **fields: object) -> None:
        self.add("response_item", {"type": kind, **fields})

    def _prompt(self, prompt: Prompt) -> None:
        self.turn_id = uuid7(prompt.key, prompt.time_ms)
        self._event("task_started", turn_id=self.turn_id, model_context_window=_WINDOW_TOKENS)
        self.add("turn_context", {"turn_id": self.turn_id, "cwd": self.cwd, "model": prompt.model})
        self.add("response_item", _user_message(prompt.text))
        self._event("user_message", message=prompt.text, images=[])
        self._event("token_count", info=None)

    def _compaction(self, compaction: Compaction) -> None:
        history = [_user_message(compaction.summary)]
        self.add("compacted", {"message": compaction.summary, "replacement_history": history})
        self._token_count(dict.fromkeys(_COUNTS, 0) | {"total_tokens": compaction.tokens_after})
        self._event("context_compacted")

    def _call(self, call: Call) -> None:
        if call.thinking:
            summary = [{"type": "summary_text", "text": call.thinking.partition(".")[0]}]
            sealed = token(call.key, "reasoning", 600 + 2 * len(call.thinking))
            self._item("reasoning", summary=summary, content=None, encrypted_content=sealed)
        if call.text:
            self._event("agent_message", message=call.text)
            content = [{"type": "output_text", "text": call.text}]
            self._item("message", role="assistant", content=content)
        answers = [
            self._tool_call(action, f"call_{token(call.key, number, 24)}")
            for number, action in enumerate(call.actions)
        ]
        last = _last_usage(call)
        self.total.update(last)
        self._token_count(last)
        for item in (item for answer in answers for item in answer):
            self.add("response_item", item)
        if answers:
            self._token_count(last)
        else:
            self._event("task_complete", turn_id=self.turn_id, last_agent_message=call.text)

    def _token_count(self, last: dict[str, int]) -> None:
        info = {"total_token_usage": dict(self.total), "last_token_usage": last}
        self._event("token_count", info=info | {"model_context_window": _WINDOW_TOKENS})

    def _tool_call(self, action: Action, call_id: str) -> list[Record]:
        """Adds the call, and returns the items that answer it."""
        if isinstance(action, Edit):
            lines = ("*** Begin Patch", f"*** Update File: {action.path}", "@@", *action.diff)
            patch = "\n".join((*lines, "*** End Patch"))
            self._item("custom_tool_call", call_id=call_id, name="apply_patch", input=patch)
            report = f"Success. Updated the following files:\nM {action.path}\n"
            output = as_json({"output": report, "metadata": {"exit_code": 0}})
            return [{"type": "custom_tool_call_output", "call_id": call_id, "output": output}]
        name, arguments, output = self._function(action)
        self._item("function_call", name=name, arguments=as_json(arguments), call_id=call_id)
        answer = [{"type": "function_call_output", "call_id": call_id, "output": output}]
        if isinstance(action, Delegation):
            notice = f"<subagent_notification>\n{action.output}\n</subagent_notification>"
            answer.append(_user_message(notice))
        return answer

    def _function(
        self, action: Read | Search | Command | Pack | Delegation
    ) -> tuple[str, Record, str]:
        match action:
            case Pack():
                return PACK_TOOL, {"task": action.task}, action.output
            case Delegation():
                spawned = as_json({"agent_id": _thread_id(action.child)})
                return "spawn_agent", {"agent_type": "explorer", "message": action.task}, spawned
            case Search():
                command = Command(f"rg -n {action.pattern}", action.output)
            case Read():
                assert isinstance(action, ShellRead), "Codex has no tool for reading"
                command = Command(action.command, action.output)
            case Command():
                command = action
        status = f"Wall time: 0.2 seconds\nProcess exited with code {command.exit_code}"
        arguments = {"cmd": command.command, "workdir": self.cwd, "yield_time_ms": 10_000}
        return "exec_command", arguments, f"{status}\nOutput:\n{command.output}\n"


def _user_message(text: str) -> Record:
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def _last_usage(call: Call) -> dict[str, int]:
    usage = call.usage
    return {
        "input_tokens": usage.prompt_tokens,
        "cached_input_tokens": usage.cache_read_tokens,
        "output_tokens": usage.output_tokens,
        "reasoning_output_tokens": usage.reasoning_tokens,
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
    }
