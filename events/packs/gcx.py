"""GCX1, gortex's text form: sections of tab-separated rows, each under a header line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxfold.events.packs.responses import Entry
from ctxfold.schemas.errors import UsageError

OPENING = "GCX1 tool=smart_context."

_ESCAPE = re.compile(r"\\(.)")
_UNESCAPED = {"t": "\t", "n": "\n"}
_NUMBER = re.compile(r"[0-9]{1,14}")
_ENTRY_KEYS = {"path": "file_path", "line": "start_line", "sig": "signature"}
_NUMBER_COLUMNS = ("line", "distance", "sibling_count")
_TEXT_COLUMNS = ("id", "kind", "name", "path", "sig", "source", "tier", "relation")


class GcxPack(NamedTuple):
    """`pack` is as its JSON would be, less what GCX1 drops. `is_truncated`: rows are missing."""

    pack: dict[str, Any]
    is_truncated: bool


@dataclass
class _Section:
    header: dict[str, str]
    lines: list[list[str]] = field(default_factory=list)

    @property
    def count(self) -> int | None:
        return _number(self.header.get("count", ""))

    def rows(self) -> list[dict[str, str]]:
        """Prose may trail the rows. Where no count tells them apart, it is prose without a tab."""
        columns = self.header.get("fields", "").split(",")
        lines = self.lines[: self.count]
        if len(columns) > 1 and self.count != len(self.lines):
            while lines and len(lines[-1]) == 1:
                lines.pop()
        padded = (line + [""] * (len(columns) - len(line)) for line in lines)
        return [dict(zip(columns, map(_unescape, line), strict=False)) for line in padded]


def parse_gcx(text: str, task: str | None = None) -> GcxPack | None:
    """The pack in `text`, or None if it is an estimate. Raises `UsageError` if it is neither."""
    sections, was_cut = _sections(text)
    if "symbols" not in sections:
        if "estimate" in sections:
            return None
        raise UsageError("GCX1 text without a symbols section")
    rows = {name: section.rows() for name, section in sections.items()}
    pack = dict(_keys(sections, rows))
    if task is not None:
        pack["task"] = task
    is_short = any(len(rows[name]) < (section.count or 0) for name, section in sections.items())
    return GcxPack(pack, was_cut or is_short)


def _sections(text: str) -> tuple[dict[str, _Section], bool]:
    sections: dict[str, _Section] = {}
    section, was_cut = _Section({}), False
    # Not splitlines: a cell may hold a form feed or U+2028.
    for line in text.replace("\r", "").split("\n"):
        if line.startswith("GCX1 "):
            pairs = (word.partition("=") for word in line.split(" ")[1:])
            section = _Section({key: _unescape(value) for key, _, value in pairs})
            tool, _, name = section.header.get("tool", "").partition(".")
            if tool == "smart_context":
                sections.setdefault(name, section)
        elif line.startswith("#"):
            was_cut = was_cut or "truncated_by_budget=true" in line
        elif line.strip():
            section.lines.append(line.split("\t"))
    return sections, was_cut


def _keys(
    sections: dict[str, _Section], rows: dict[str, list[dict[str, str]]]
) -> Iterator[tuple[str, Any]]:
    def cells(name: str, *columns: str) -> Iterator[list[str]]:
        return ([row.get(column, "") for column in columns] for row in rows.get(name, ()))

    yield "relevant_symbols", [_entry(row, keeps_empty=False) for row in rows["symbols"]]
    if etag := sections["symbols"].header.get("etag"):
        yield "etag", etag
    if "manifest" in rows:
        entries = [_entry(row, keeps_empty=True) for row in rows["manifest"]]
        yield "context_manifest", {"entries": entries}
    yield "files_to_edit", [path for (path,) in cells("files", "path")]
    yield "related_test_files", [path for (path,) in cells("tests", "path")]
    if "working_set" in rows:
        groups = [
            {"file": file, "symbols": _ids(ids), "is_test": is_test == "true"}
            for file, is_test, ids in cells("working_set", "file", "is_test", "symbols")
        ]
        yield "working_set", groups
    if "blast_callers" in rows or "blast_tests" in rows:
        callers = cells("blast_callers", "file", "callers")
        tests = cells("blast_tests", "file", "function")
        blast_radius = {
            "callers_by_file": [{"file": file, "callers": _ids(ids)} for file, ids in callers],
            "covering_tests": [{"file": file, "function": name} for file, name in tests],
        }
        yield "blast_radius", blast_radius


def _entry(row: dict[str, str], keeps_empty: bool) -> Entry:
    """In JSON, a manifest's entries have their source and relation even when those are empty."""
    entry: Entry = {}
    for column, cell in row.items():
        key = _ENTRY_KEYS.get(column, column)
        if column in _NUMBER_COLUMNS:
            if (number := _number(cell)) is not None:
                entry[key] = number
        elif column == "compressed":
            entry[key] = cell == "true"
        elif column in _TEXT_COLUMNS and (cell or (keeps_empty and column != "sig")):
            entry[key] = cell
    return entry


def _ids(cell: str) -> list[str]:
    return cell.split(",") if cell else []


def _number(text: str) -> int | None:
    return int(text) if _NUMBER.fullmatch(text) else None


def _unescape(cell: str) -> str:
    return _ESCAPE.sub(lambda match: _UNESCAPED.get(match[1], match[1]), cell)
