"""From what an answered call touched to its file events."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from ctxfold.events.digests import digest
from ctxfold.events.reading.actions import Find, Read, Write
from ctxfold.events.reading.shell.readers import span
from ctxfold.events.reading.tools.answers import Answer
from ctxfold.events.reading.tools.listings import listing_in
from ctxfold.events.reading.tools.touches import Touch
from ctxfold.schemas import paths
from ctxfold.schemas.events import FileAccess, FileRead, FileWrite, Search

_MAX_LISTINGS = 64  # each scans the whole output


def file_events(
    answer: Answer, result_chars: int, call_id: str, ts: datetime | None, origin: str | None
) -> list[FileAccess]:
    """One event per kind of access and path. Their sizes sum to at most `result_chars`."""
    output, other_outputs = answer.output, answer.other_outputs
    merged = _merge(answer.touches)
    printing = [touch for _, touch in merged if not isinstance(touch.action, Write)]
    alone = len(printing) == 1 and not other_outputs
    sizes = iter(
        [result_chars] if alone else _shares(printing, other_outputs, output, result_chars)
    )
    events: list[FileAccess] = []
    for path, touch in merged:
        action = touch.action
        shared: dict[str, Any] = {
            "ts": ts,
            "origin": origin,
            "call_id": call_id,
            "path": path,
            "via": touch.via,
            "is_error": touch.failed,
        }
        if isinstance(action, Write):
            first, last = _sound(action)
            events.append(
                FileWrite(**shared, change=action.change, start_line=first, end_line=last)
            )
        elif isinstance(action, Read):
            first, last = _sound(action)
            content = digest(output, 8) if alone and output and not touch.failed else None
            events.append(
                FileRead(
                    **shared, chars=next(sizes), start_line=first, end_line=last, digest=content
                )
            )
        else:
            layout = "other" if touch.failed or len(printing) > _MAX_LISTINGS else touch.layout
            listed, matches = listing_in(output, layout, path, touch.base, alone=len(printing) == 1)
            events.append(Search(**shared, chars=next(sizes), listed=listed, matches=matches))
    return events


def _sound(action: Read | Write) -> tuple[int | None, int | None]:
    """Models ask for negative offsets and absurd limits, which the log could not hold."""
    first, last = action.start_line, action.end_line
    if first is None or not 0 <= first < 2**31 or (last is not None and last < first):
        return None, None
    return max(first, 1), None if last is None or last >= 2**31 else max(last, 1)


def _merge(touches: list[Touch]) -> list[tuple[str, Touch]]:
    """Resolve the paths, and join the accesses of one kind to one path. One success is enough."""
    if len(touches) == 1:
        return [(paths.resolve(touches[0].action.path, touches[0].base), touches[0])]
    merged: dict[tuple[type, str], Touch] = {}
    for touch in touches:
        key = type(touch.action), paths.resolve(touch.action.path, touch.base)
        earlier = merged.get(key)
        if earlier is None or earlier.failed:
            merged[key] = touch
        elif not touch.failed:
            merged[key] = _joined(earlier, touch)
    return [(path, touch) for (_, path), touch in merged.items()]


def _joined(earlier: Touch, later: Touch) -> Touch:
    one, other = earlier.action, later.action
    if not isinstance(one, Find) and not isinstance(other, Find):
        first, last = span([(one.start_line, one.end_line), (other.start_line, other.end_line)])
        kept = one if isinstance(other, Write) and other.change == "edit" else other
        return replace(later, action=replace(kept, start_line=first, end_line=last))
    return earlier


def _shares(printing: list[Touch], other_outputs: int, output: str, chars: int) -> list[int]:
    """Split `chars` by lines: a range claims its length, and the rest share what is left evenly."""
    if not printing:
        return []
    lines = output.count("\n") + 1
    claims = [_claim(touch, lines) for touch in printing] + [None] * other_outputs
    left = lines - sum(claim or 0 for claim in claims)
    even = max(1, left // max(1, claims.count(None)), lines // (4 * len(claims)))
    weights = [claim or even for claim in claims]
    total = sum(weights)
    return [chars * weight // total for weight in weights[: len(printing)]]


def _claim(touch: Touch, lines: int) -> int | None:
    if touch.failed:
        return 1
    if not isinstance(touch.action, Read):
        return None
    first, last = _sound(touch.action)
    return min(lines, last - first + 1) if first and last else None
