"""A session's checkout: its reads, searches, edits and packs all see the same files."""

import hashlib
import itertools
import random

import msgspec

from ctxfold.pipelines.samples.projects import VERBS, Project, source_lines
from ctxfold.pipelines.samples.script import Edit, Pack, Read, Search, ShellRead

_PACK_SYMBOLS = 8
_SYMBOL_LINES = 12


class Workspace:
    def __init__(self, project: Project, rng: random.Random, shell_share: float) -> None:
        self.project = project
        self.rng = rng
        self.shell_share = shell_share
        self.paths = [path for path, _ in project.files]
        self.popularity = list(itertools.accumulate(1 / n for n in range(1, len(self.paths) + 1)))
        self.edited: dict[str, tuple[str, ...]] = {}
        self.reads: list[Read] = []
        self.missed: list[Read] = []

    def forget(self) -> None:
        """After a compaction the agent edits nothing unread, and first fetches its last reads."""
        self.missed, self.reads = self.reads[-2:], []

    def lines(self, path: str) -> tuple[str, ...]:
        return self.edited.get(path) or source_lines(self.project, path)

    def read(self) -> Read:
        """Mostly a range of a popular file, and sometimes what was read before."""
        path = self._popular_paths(1)[0]
        first, last = 1, len(self.lines(path))
        if self.missed or (self.reads and self.rng.random() < 0.15):
            earlier = self.missed.pop() if self.missed else self.rng.choice(self.reads)
            path, first, last = earlier.path, earlier.first_line, earlier.last_line
        elif last > 150 and self.rng.random() < 0.8:
            first = self.rng.randrange(1, last - 60, 10)
            last = min(last, first + self.rng.randrange(39, 180, 10))
        lines = self.lines(path)
        kind = ShellRead if self.rng.random() < self.shell_share else Read
        self.reads.append(kind(path, first, last, len(lines), "\n".join(lines[first - 1 : last])))
        return self.reads[-1]

    def search(self) -> Search:
        pattern = self.rng.choice(VERBS)
        matches: list[str] = []
        for path in sorted(set(self._popular_paths(4))):
            found = (
                f"{path}:{number}:{line}"
                for number, line in enumerate(self.lines(path), 1)
                if pattern in line
            )
            matches += itertools.islice(found, self.rng.randint(2, 12))
        return Search(pattern, "\n".join(matches))

    def edit(self) -> Edit:
        """Changes lines that were read: mostly of late, at times long ago."""
        basis = self.rng.choice(self.reads[-3:] if self.rng.random() < 0.8 else self.reads[-20:])
        lines = self.lines(basis.path)
        start = self.rng.randrange(basis.first_line - 1, basis.last_line - 12)
        end = start + self.rng.randint(3, 12)
        donor = source_lines(self.project, self.paths[0])
        offset = self.rng.randrange(len(donor) - 30)
        new = donor[offset : offset + end - start + self.rng.randint(0, 10)]
        self.edited[basis.path] = lines[:start] + new + lines[end:]
        old = "\n".join(lines[start:end])
        return Edit(basis.path, start + 1, old, "\n".join(new), "\n".join(lines))

    def pack(self, task: str) -> Pack:
        """Successive packs share most of their symbols, as those of one task do."""
        numbers = sorted(self.rng.sample(range(_PACK_SYMBOLS + 1), _PACK_SYMBOLS))
        symbols = [self._symbol(number) for number in numbers]
        files = sorted(self.paths[:2])
        pack = {"task": task, "relevant_symbols": symbols, "files_to_edit": files}
        encoded = msgspec.json.encode(pack | {"etag": _pack_root(task, symbols, files)})
        return Pack(task, encoded.decode())

    def _symbol(self, number: int) -> dict[str, object]:
        path, line = self.paths[number % 2], 1 + number * 30
        name = f"{VERBS[number]}_{self.project.nouns[number % len(self.project.nouns)]}"
        symbol = {"id": f"{path}::{name}", "kind": "function", "name": name, "file_path": path}
        source = "\n".join(self.lines(path)[line - 1 : line - 1 + _SYMBOL_LINES])
        return {**symbol, "language": self.project.language, "start_line": line, "source": source}

    def _popular_paths(self, count: int) -> list[str]:
        return self.rng.choices(self.paths, cum_weights=self.popularity, k=count)


def _pack_root(task: str, symbols: list[dict[str, object]], files: list[str]) -> str:
    entries = sorted("{id}\x1f{start_line}\x1f{source}".format_map(symbol) for symbol in symbols)
    hashed = "".join(f"{part}\0" for part in (task, *entries, *files)) + "\x01\x01"
    return hashlib.sha256(hashed.encode()).hexdigest()[:16]
