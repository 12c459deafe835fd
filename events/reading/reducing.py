"""Reduces text to what the log keeps of it, alike for transcripts and for live events."""

import json

import msgspec

from ctxfold.events.digests import digest

COMMAND_PREVIEW_CHARS = 100
PREVIEWED_ROLES = frozenset({"user", "error"})

_CONTINUATIONS = frozenset(
    {"continue", "go on", "go ahead", "proceed", "yes", "y", "ok", "okay", "retry", "try again"}
)
_ENCODER = msgspec.json.Encoder(order="sorted", enc_hook=str)


def only_continues(prompt: str) -> bool:
    """Whether a prompt says no more than to go on."""
    return prompt.strip().lower().rstrip(".!") in _CONTINUATIONS


def measure_arguments(arguments: object) -> tuple[int, str]:
    """The length and the digest of a call's arguments, whatever the order of their keys."""
    if not isinstance(arguments, str):
        try:
            data = _ENCODER.encode(arguments)
            return len(data if data.isascii() else data.decode()), digest(data, 8)
        except (UnicodeEncodeError, TypeError):
            arguments = _spelt_out(arguments)
    return len(arguments), digest(arguments, 8)


def _spelt_out(arguments: object) -> str:
    """For a lone surrogate, from JSON within JSON, and a harness's keys that are not text."""
    try:
        return json.dumps(
            arguments, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=str
        )
    except TypeError:
        return repr(arguments)
