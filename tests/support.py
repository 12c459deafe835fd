"""What tests share."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def unavailable(reason):
    """Skip on a developer's machine. In CI nothing may skip."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    """A path in the reference material beside the checkout."""
    if not SHARED.is_dir():
        unavailable("needs the reference material in ../shared")
    return SHARED / relative
