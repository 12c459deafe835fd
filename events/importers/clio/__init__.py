"""Clio's session ledgers: `current.jsonl`, with the pinned branch in `meta.json` beside it."""

import itertools
from collections.abc import Iterator

from ctxfold.events.importers import Importer
from ctxfold.events.importers.clio import javascript, records
from ctxfold.events.importers.clio.conversation import Conversation
from ctxfold.events.importers.clio.facts import Facts, without_content
from ctxfold.events.importers.clio.records import as_object, storable
from ctxfold.events.reading.draft import Draft
from ctxfold.events.reading.source import Source
from ctxfold.schemas.events import SessionStart
from ctxfold.schemas.events.ledger import LedgerEntry

LEDGER_NAMES = ("current.jsonl", "current.jsonl.zst", "current.jsonl.gz")

_RECORDS_TO_JUDGE = 5


def _recognises(source: Source) -> bool:
    """pi writes the same header, so only an entry tells the two apart."""
    opening = itertools.islice(source.sample(), _RECORDS_TO_JUDGE)
    return any(records.fault_of(record) is None for record in opening)


def _owns(source: Source) -> bool:
    is_sidecar = source.file.name.endswith(("meta.json", "tree.json"))
    return is_sidecar and any(file.name.endswith(LEDGER_NAMES) for file in source.file.neighbours())


def _read(source: Source) -> Iterator[Draft]:
    header, entries = records.read_ledger(source)
    folder = source.file.label.replace("\\", "/").split("/")[-2]
    session, cwd = (header["id"] or folder, header["cwd"]) if header else (folder, "")
    opening = header or (entries[0][1] if entries else {})
    start = SessionStart(
        agent="clio",
        cwd=storable(cwd) or None,
        ledger=LedgerEntry(
            id=storable(session),
            kind="session",
            target=_pin(source),
            path=without_content(cwd),
            is_broken=bool(source.problems),
        ),
        ts=source.time(opening.get("timestamp")),
    )
    draft = Draft(storable(session), start, source.options)
    calls = [records.calls_in(entry) if entry["kind"] == "message" else [] for _, entry in entries]
    facts, conversation = Facts(itertools.chain.from_iterable(calls)), Conversation(draft)
    for (source.line, entry), own_calls in zip(entries, calls, strict=True):
        ts = source.time(entry["timestamp"])
        conversation.add(entry, facts.of(entry, own_calls), own_calls, ts)
    yield draft


def _pin(source: Source) -> str | None:
    try:
        meta = javascript.parse(source.file.beside("meta.json") or b"{}")
    except (ValueError, RecursionError):
        return None
    pin = as_object(meta).get("pinnedLeafTurnId")
    return storable(pin) if isinstance(pin, str) and pin else None


IMPORTER = Importer(name="clio", version=1, recognises=_recognises, read=_read, owns=_owns)
