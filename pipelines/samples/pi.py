"""Writes a script as pi does.

Its traps: aborted responses that were never billed, compactions that keep the latest entries, and
a fork that copies entries older than its own header.
"""

from pathlib import Path

from ctxfold.pipelines.samples.script import (
    Action,
    Call,
    Command,
    Compaction,
    Edit,
    Prompt,
    Read,
    Script,
    Search,
    ShellRead,
    Usage,
)
from ctxfold.pipelines.samples.writing import Record, iso, token, uuid4, write_records

_NOT_BILLED = Usage(0, 0, 0, 0, 0)


def write(script: Script, home: Path) -> None:
    header = {
        "type": "session",
        "version": 3,
        "id": uuid4(script.key, "pi"),
        "timestamp": iso(script.started_ms),
        "cwd": script.cwd,
    }
    if script.forked_from:
        header["parentSession"] = f"/home/dev/{_path(script.forked_from)}"
    entries = _Entries()
    for step in script.inherited + script.steps:
        match step:
            case Prompt():
                entries.prompt(step)
            case Compaction():
                entries.compaction(step)
            case Call():
                entries.call(step)
    write_records(home / _path(script), [header, *entries.records])


def _path(script: Script) -> str:
    started = iso(script.started_ms).replace(":", "-").replace(".", "-")
    folder = f"-{script.cwd.replace('/', '-')}--"
    return f".pi/agent/sessions/{folder}/{started}_{uuid4(script.key, 'pi')}.jsonl"


class _Entries:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.model = ""
        self.latest_response = ""

    def prompt(self, prompt: Prompt) -> None:
        if prompt.model != self.model:
            self.model = prompt.model
            self._add("model_change", prompt, provider="anthropic", modelId=prompt.model)
        self._message(prompt, prompt.time_ms, role="user", content=_text(prompt.text))
        if prompt.key % 4 == 0:
            self._response(prompt, [], _NOT_BILLED, "aborted")

    def compaction(self, compaction: Compaction) -> None:
        self._add(
            "compaction",
            compaction,
            summary=compaction.summary,
            firstKeptEntryId=self.latest_response,
            tokensBefore=compaction.tokens_before,
        )

    def call(self, call: Call) -> None:
        blocks = [{"type": "thinking", "thinking": call.thinking}] if call.thinking else []
        blocks += _text(call.text) if call.text else []
        results: list[Record] = []
        for number, action in enumerate(call.actions):
            call_id = f"toolu_01{token(call.key, f'pi {number}', 22)}"
            request, result = _tool_use(action)
            blocks.append({"type": "toolCall", "id": call_id, **request})
            results.append({"toolCallId": call_id, "toolName": request["name"], **result})
        self._response(call, blocks, call.usage, "toolUse" if results else "stop")
        for result in results:
            self._message(call, call.answered_ms, role="toolResult", **result)

    def _response(self, step: Prompt | Call, blocks: list[Record], usage: Usage, stop: str) -> None:
        self._message(
            step,
            step.time_ms,
            role="assistant",
            content=blocks,
            api="anthropic-messages",
            provider="anthropic",
            model=step.model,
            usage={
                "input": usage.input_tokens,
                "output": usage.output_tokens,
                "cacheRead": usage.cache_read_tokens,
                "cacheWrite": usage.cache_write_tokens,
                "totalTokens": usage.prompt_tokens + usage.output_tokens,
            },
            stopReason=stop,
        )
        self.latest_response = self.records[-1]["id"]

    def _message(self, step: Prompt | Call, time_ms: int, **fields: object) -> None:
        self._add("message", step, timestamp=iso(time_ms), message=fields | {"timestamp": time_ms})

    def _add(self, kind: str, step: Prompt | Call | Compaction, **fields: object) -> None:
        parent = self.records[-1]["id"] if self.records else None
        entry = {"type": kind, "id": uuid4(step.key, len(self.records))[:8], "parentId": parent}
        self.records.append(entry | {"timestamp": iso(step.time_ms)} | fields)


def _text(text: str) -> list[Record]:
    return [{"type": "text", "text": text}]


def _tool_use(action: Action) -> tuple[Record, Record]:
    """The call and its result."""
    match action:
        case ShellRead():
            return _tool_use(Command(action.command, action.output))
        case Search():
            return _tool_use(Command(f"grep -rn {action.pattern} .", action.output))
        case Command():
            status = f"\n\nCommand exited with code {action.exit_code}" if action.exit_code else ""
            return _use("bash", action.output + status, bool(status), command=action.command)
        case Read():
            limit = action.last_line - action.first_line + 1
            window = {} if action.is_whole else {"offset": action.first_line, "limit": limit}
            return _use("read", action.output, False, path=action.path, **window)
        case Edit():
            done = f"Successfully replaced text in {action.path}."
            change = {"oldText": action.old, "newText": action.new}
            return _use("edit", done, False, path=action.path, **change)
    raise AssertionError("pi has neither subagents nor MCP tools")


def _use(name: str, output: str, is_error: bool, /, **arguments: object) -> tuple[Record, Record]:
    return {"name": name, "arguments": arguments}, {"content": _text(output), "isError": is_error}
