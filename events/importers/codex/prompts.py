"""Tells what a person typed from what Codex adds under the user's role."""

import re

_ELEMENT = re.compile(r"\s*<([A-Za-z][\w-]{0,39})[^>]*>.*</\1>\s*", re.DOTALL)
_OPENINGS = {
    "# AGENTS.md instructions": "agents_md",
    "Warning: apply_patch was requested via": "warning",
    "Warning: The maximum number of unified exec processes": "warning",
}
_CWD = re.compile(r"<cwd>(.+?)</cwd>|Current working directory: (.+)")
_REQUEST_HEADING = "## My request for Codex:"


def injected_label(texts: list[str]) -> str | None:
    """The kind of a user message's first part, if none of its parts looks typed."""
    labels = [_label(text) for text in texts]
    return labels[0] if labels and all(labels) and labels[0] != "image" else None


def _label(text: str) -> str | None:
    if element := _ELEMENT.fullmatch(text):
        return element[1].lower()
    return next((label for start, label in _OPENINGS.items() if text.startswith(start)), None)


def cwd_in(environment_context: str) -> str | None:
    found = _CWD.search(environment_context)
    return found[1] or found[2] if found else None


def request_in(prompt: str) -> str:
    """The prompt without the open tabs and the selection that an editor puts before it."""
    return prompt.rpartition(_REQUEST_HEADING)[2]
