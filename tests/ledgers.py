"""Clio ledgers made by hand."""

import json

STAMP = "2026-01-01T00:00:00.000Z"


class Ledger:
    """Each entry follows the one before, unless it names a `parent`. Ids are e1, e2 and so on."""

    def __init__(self, session="s", cwd="/repo"):
        self.lines = [
            {"type": "session", "version": 4, "id": session, "timestamp": STAMP, "cwd": cwd}
        ]
        self.leaf = None

    def entry(self, kind, parent=None, **fields):
        own = f"e{len(self.lines)}"
        link = {"turnId": own, "parentTurnId": parent or self.leaf, "timestamp": STAMP}
        self.lines.append({"kind": kind, **link, **fields})
        self.leaf = own if kind == "message" else self.leaf
        return own

    def message(self, role, parent=None, **payload):
        return self.entry("message", parent, role=role, payload=payload)

    def tool(self, name, text, **arguments):
        call_id = f"c{len(self.lines)}"
        self.message("tool_call", toolCallId=call_id, name=name, args=arguments)
        result = {"content": [{"type": "text", "text": text}]}
        return self.message("tool_result", toolCallId=call_id, toolName=name, result=result)

    def turns(self, count):
        """Each reads one of three files, of 500 tokens."""
        for turn in range(count):
            self.message("user", text="Next.")
            self.tool("read", "x = 1 + 1\n" * 200, path=f"f{turn % 3}.py")
        return self

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "current.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines))
        return path
