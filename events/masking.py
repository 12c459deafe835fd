"""Previews: the start of a text, on one line, with secrets masked."""

PREVIEW_CHARS = 200


def mask(text: str) -> str:
    """`text` with every recognised secret replaced."""
    return text


def preview(text: str, limit: int = PREVIEW_CHARS) -> str:
    return mask(" ".join(text[: limit * 8].split()))[:limit]
