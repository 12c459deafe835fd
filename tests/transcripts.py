"""A tiny Claude Code transcript, written line by line."""

import json
from datetime import UTC, datetime, timedelta


class Transcript:
    def __init__(self, session="s1", cwd="/srv/shop", start="2026-03-02T09:00", model=None):
        self.session, self.cwd, self.lines = session, cwd, []
        self.model = model or "claude-sonnet-4-5"
        self.now = datetime.fromisoformat(start).replace(tzinfo=UTC)
        self.prompt_tokens = 1000

    def prompt(self, text="Fix the cart"):
        return self._line("user", {"role": "user", "content": text})

    def tool(self, name, arguments, result="x" * 400):
        number = f"{self.session}_{len(self.lines)}"
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
        usage = {"input_tokens": self.prompt_tokens, "output_tokens": 20}
        self.prompt_tokens += 20 + len(result) // 4
        reply = {"id": f"msg_{number}", "model": self.model, "content": [call], "usage": usage}
        self._line("assistant", {"role": "assistant", "stop_reason": "tool_use", **reply})
        answer = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
        return self._line("user", {"role": "user", "content": [answer]})

    def read(self, *paths):
        for path in paths:
            self.tool("Read", {"file_path": f"{self.cwd}/{path}"})
        return self

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self.session}.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines))
        return path

    def _line(self, kind, message):
        self.now += timedelta(seconds=10)
        self.lines.append(
            {
                "parentUuid": self.lines[-1]["uuid"] if self.lines else None,
                "isSidechain": False,
                "sessionId": self.session,
                "uuid": f"{self.session}-{len(self.lines)}",
                "cwd": self.cwd,
                "gitBranch": "main",
                "timestamp": self.now.isoformat(),
                "type": kind,
                "message": message,
            }
        )
        return self
