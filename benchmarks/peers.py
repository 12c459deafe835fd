"""Installs the tools that ctxfold is measured beside, and runs them with no network."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import Measure, measure

CCUSAGE = "ccusage@20.0.24"
AGENTSVIEW = "agentsview==0.46.1"

_OFFLINE = ["unshare", "-rn"]
_SCAN = """
import pathlib, sys, msgspec
class Usage(msgspec.Struct): output_tokens: int = 0
class Message(msgspec.Struct): usage: Usage | None = None
class Line(msgspec.Struct): message: Message | None = None
decode, total = msgspec.json.Decoder(Line).decode, 0
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb", buffering=1 << 18):
        try: message = decode(line).message
        except ValueError: continue
        total += message.usage.output_tokens if message and message.usage else 0
print(total)
"""

Peer = Callable[[Path], Measure]
"""Takes the folder that holds Claude Code's `projects`."""


def scan(claude: Path) -> Measure:
    """One process that decodes only the usage: the floor for Python."""
    return measure([sys.executable, "-c", _SCAN, claude])


def ccusage(tools: Path) -> Peer | None:
    folder = tools / "ccusage"
    pattern = "node_modules/@ccusage/*/bin/ccusage"
    if not any(folder.glob(pattern)):
        _succeeds("npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, CCUSAGE)
    binary = next(folder.glob(pattern), None)
    if binary is None or not _succeeds(*_OFFLINE, "true"):
        return None
    binary.chmod(0o755)
    command = [*_OFFLINE, binary, "claude", "daily", "--json", "--offline", "--timezone", "UTC"]
    return lambda claude: measure(command, {"CLAUDE_CONFIG_DIR": str(claude)})


def agentsview(tools: Path) -> Peer | None:
    folder = tools / "agentsview"
    binary = folder / "bin/agentsview"
    if not binary.exists() and _succeeds(sys.executable, "-m", "venv", folder):
        _succeeds(folder / "bin/pip", "install", "--quiet", AGENTSVIEW)
    if not binary.exists() or not _succeeds(*_OFFLINE, "true"):
        return None

    def first_sync(claude: Path) -> Measure:
        with tempfile.TemporaryDirectory() as data:
            environment = {
                "CLAUDE_PROJECTS_DIR": str(claude / "projects"),
                "AGENTSVIEW_DATA_DIR": data,
                "AGENTSVIEW_NO_DAEMON": "1",
                "AGENTSVIEW_TELEMETRY_ENABLED": "0",
                "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
            }
            return measure([*_OFFLINE, binary, "sync"], environment)

    return first_sync


def _succeeds(*command: str | Path) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(command).returncode == 0
