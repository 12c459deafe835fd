"""Small files in the formats of lean-ctx, codetether and gortex."""

import json


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")
    return path


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def heat(path, reads, last_access="2026-05-04T10:00:00+00:00", **more):
    return {
        "path": path,
        "access_count": reads,
        "last_access": last_access,
        "total_tokens_saved": 40 * reads,
        "total_original_tokens": 100 * reads,
        "avg_compression_ratio": 0.4,
        **more,
    }


def heatmap(*entries):
    return {"entries": {entry["path"]: entry for entry in entries}}


def lean_call(number, timestamp, tool="ctx_read", path="/shed/kiln/glaze.py"):
    kind = {"type": "ToolCall", "tool": tool, "tokens_original": 100, "tokens_saved": 40}
    return {"id": number, "timestamp": timestamp, "kind": kind | {"duration_ms": 3, "path": path}}


def episode(episode_id, timestamp, tokens, **more):
    action = {"tool": "ctx_read", "description": "", "timestamp": timestamp, "duration_ms": 4}
    return {
        "id": episode_id,
        "session_id": "kiln-1",
        "timestamp": timestamp,
        "task_description": "Tune the glaze",
        "actions": [action | {"success": True}],
        "outcome": {"Success": {"tests_passed": True}},
        "affected_files": ["glaze.py"],
        "summary": "Glaze tuned",
        "duration_secs": 0,
        "tokens_used": tokens,
        **more,
    }


def episode_store(*episodes):
    return {"project_hash": "00aa11bb22cc33dd", "episodes": list(episodes)}


def trace(*tokens, tag="ToolResult"):
    events = [{tag: {"result_preview": "cone 6", "tokens": count}} for count in tokens]
    return {"max_tokens": 800, "events": events, "total_tokens": sum(tokens), "iteration": 2}


def exchange(call_id, tool, arguments, output, status="success"):
    call = {"type": "tool_call", "id": call_id, "name": tool, "arguments": json.dumps(arguments)}
    content = f"Feedback\n- tool: {tool}\n- status: {status}\n\nOutput:\n{output}"
    result = {"type": "tool_result", "tool_call_id": call_id, "content": content}
    return [{"role": "assistant", "content": [call]}, {"role": "tool", "content": [result]}]


def codetether_session(*messages, updated_at="2026-05-04T10:05:00Z"):
    prompt = {"role": "user", "content": [{"type": "text", "text": "Tune the glaze"}]}
    return {
        "id": "kiln-session",
        "created_at": "2026-05-04T10:00:00Z",
        "updated_at": updated_at,
        "metadata": {"directory": "/shed/kiln", "model": "anthropic/claude-sonnet-4-5"},
        "agent": "build",
        "messages": [prompt, *messages],
        "tool_uses": [],
        "usage": {"prompt_tokens": 900, "completion_tokens": 60, "total_tokens": 960},
    }


def pack(*symbols, task="t", files=("m.py",), **more):
    """Each symbol is an id, a line and a source."""
    entries = [dict(zip(("id", "start_line", "source"), each, strict=True)) for each in symbols]
    return {"task": task, "relevant_symbols": entries, "files_to_edit": list(files), **more}


BEFORE = pack(("m.py::f", 1, "a<b"), ("m.py::g", 5, "x" * 400), ("m.py::h", 9, "y"))
AFTER = pack(
    ("m.py::f", 2, "a<b"), ("m.py::g", 5, "x" * 400), ("n.py::k", 1, "é"), files=("m.py", "n.py")
)
BEFORE_ROOT, AFTER_ROOT = "ba15817bfbacdd4c", "0272239a75c00a39"


def write_heatmap(folder):
    entries = heat("/shed/kiln/glaze.py", 3, agent_accesses={"ann": 2}), heat("/shed/kiln/a.md", 1)
    return write_json(folder / "heatmap.json", heatmap(*entries) | {"note": "an unknown key"})


def write_events(folder):
    hit = {"type": "CacheHit", "path": "/shed/kiln/glaze.py", "saved_tokens": 40}
    remark = {"type": "Anomaly", "detail": "the kiln ran hot"}
    records = [
        lean_call(1, "2026-05-04T23:59:58.100"),
        {"id": 2, "timestamp": "2026-05-04T23:59:59.000", "kind": hit},
        {"id": 9, "timestamp": "2026-05-04T23:59:59.500", "kind": remark},
        lean_call(3, "2026-05-05T00:00:01.250", "ctx_edit"),
        lean_call(4, "2026-05-05T00:00:02.000", "cli_full"),
    ]
    return write_lines(folder / "events.jsonl", records)


def write_episodes(folder):
    first = episode("ep-20260504-100000", "2026-05-04T10:00:00Z", 300, duration_secs=60)
    second = episode("ep-20260504-101000", "2026-05-04T10:10:00Z", 200, outcome="Unknown")
    return write_json(folder / "00aa11bb22cc33dd.json", episode_store(first, second))


def write_trace(folder):
    result = {"processed": "cone 6", "stats": {}, "success": True, "error": None}
    identified = {"trace": trace(300, 20, 480), "trace_id": "kiln-trace"}
    return write_json(folder / "result.json", result | identified)


def write_session(folder):
    read = exchange("c1", "read", {"path": "glaze.py"}, "1 | CONE = 6")
    test = exchange("c2", "bash", {"command": "pytest -q"}, "2 passed")
    return write_json(folder / "kiln-session.json", codetether_session(*read, *test))


def write_pack(folder):
    glaze = ("glaze.py::mix", 3, "def mix(): return CONE")
    first = pack(glaze, task="Tune the glaze")
    second = pack(glaze, ("kiln.py::fire", 8, ""), task="Fire the kiln")
    return write_lines(folder / "responses.jsonl", [first, second])


WRITERS = {
    "lean-ctx-heatmap": write_heatmap,
    "lean-ctx-events": write_events,
    "lean-ctx-episodes": write_episodes,
    "codetether-trace": write_trace,
    "codetether-session": write_session,
    "gortex": write_pack,
}
