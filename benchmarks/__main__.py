"""Measures a backfill beside its peers, in one run: `make bench`."""

import argparse
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks import peers
from benchmarks.measuring import CTXFOLD, Measure, folder_bytes, measure

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT.parent / "shared"
BASELINE = "ccusage claude daily"

_GENERATED_SESSIONS_PER_MB = 0.3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--mb", type=int, default=1000, help="size of the transcripts")
    parser.add_argument("--sessions", type=int, help="this many tiny sessions instead")
    parser.add_argument("--repeat", type=int, default=3, help="rounds; the median is shown")
    parser.add_argument("--no-agentsview", action="store_true", help="leave out the slow peer")
    parser.add_argument("--work", type=Path, default=ROOT / "build/bench", help="scratch folder")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    claude = _transcripts(work, arguments.mb, arguments.sessions)
    ccusage = peers.ccusage(work)
    agentsview = None if arguments.no_agentsview else peers.agentsview(work)

    rounds: dict[str, list[Measure]] = defaultdict(list)
    for _ in range(arguments.repeat):
        rounds["msgspec scan"].append(peers.scan(claude))
        if ccusage:
            rounds[BASELINE].append(ccusage(claude))
        for name, taken in _ctxfold_round(claude, work).items():
            rounds[name].append(taken)
    if agentsview:
        rounds["agentsview, first sync"].append(agentsview(claude))

    size = folder_bytes(claude)
    print(f"\n{size / 1e6:,.0f} MB of transcripts ({claude.parent.name}), {os.cpu_count()} cores")
    _print_table({name: sorted(taken)[len(taken) // 2] for name, taken in rounds.items()}, size)
    log, views = (folder_bytes(work / "store" / name) / 1e6 for name in ("log", "views"))
    print(f"\nThe log takes {log:,.1f} MB and the views {views:,.1f} MB.")
    if not ccusage or not (agentsview or arguments.no_agentsview):
        print("A peer is left out: they need npm, pip, and `unshare -rn` to run offline.")


def _transcripts(work: Path, mb: int, sessions: int | None) -> Path:
    """Copies of real transcripts where the reference material is there, else generated ones."""
    replicate = REFERENCE / "tools/replicate.py"
    kind = "replicated" if replicate.exists() else "generated"
    home = work / (f"{sessions}-tiny-sessions" if sessions else f"{kind}-{mb}")
    if not (home / "complete").exists():
        shutil.rmtree(home, ignore_errors=True)
        if sessions:
            _generate(home, sessions, calls=1)
        elif kind == "generated":
            _generate(home, max(1, round(mb * _GENERATED_SESSIONS_PER_MB)), calls=200)
        else:
            seeds = REFERENCE / "corpus/claude-code"
            subprocess.run(
                [sys.executable, replicate, home / ".claude", str(mb), seeds], check=True
            )
        (home / "complete").touch()
    return home / ".claude"


def _generate(home: Path, sessions: int, calls: int, seed: int = 0) -> None:
    # In a process of its own: a child's peak memory starts at its parent's.
    options = f"seed={seed}, sessions={sessions}, calls={calls}, agents=['claude-code']"
    script = f"import sys, ctxfold.pipelines.samples as s; s.write_samples(sys.argv[1], {options})"
    subprocess.run([sys.executable, "-c", script, home], check=True)


def _ctxfold_round(claude: Path, work: Path) -> dict[str, Measure]:
    def ctxfold(*arguments: object, fresh: bool = False, store: str = "store") -> Measure:
        if fresh:
            shutil.rmtree(work / store, ignore_errors=True)
        return measure([CTXFOLD, *arguments, "--store", work / store])

    one = work / "one-session"
    if not one.exists():
        _generate(one, sessions=1, calls=60, seed=1)
    return {
        "import": ctxfold("import", claude, fresh=True),
        "run, cold": ctxfold("run", claude, fresh=True),
        "run, nothing new": ctxfold("run", claude),
        "usage": ctxfold("usage"),
        "heatmap": ctxfold("heatmap"),
        "run, one new session": ctxfold("run", claude, one),
        "run, that session alone": ctxfold("run", one, fresh=True, store="small-store"),
    }


def _print_table(measures: dict[str, Measure], size: int) -> None:
    print("\n| Work | Seconds | × ccusage | MB/s | CPU seconds | Peak MiB |")
    print("|---|--:|--:|--:|--:|--:|")
    baseline = measures.get(BASELINE)
    for name, (seconds, cpu_seconds, peak_mib) in measures.items():
        ratio = f"{seconds / baseline.seconds:.2f}" if baseline else "-"
        reads_all = not name.startswith(("run,", "usage", "heatmap")) or name == "run, cold"
        speed = f"{size / 1e6 / seconds:.0f}" if reads_all else "-"
        print(
            f"| {name} | {seconds:.2f} | {ratio} | {speed} | {cpu_seconds:.1f} | {peak_mib:.0f} |"
        )


if __name__ == "__main__":
    main()
