"""Plain folds over events, the replay engine, and the Beam transforms that wire them."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxfold.transforms.beam import (
        FoldBudgetTrace,
        FoldEpisodes,
        FoldHeatmap,
        FoldPackDeltas,
        FoldReferenceGraph,
        FoldView,
        ReadSessions,
    )
    from ctxfold.transforms.session import Session

__all__ = [
    "FoldBudgetTrace",
    "FoldEpisodes",
    "FoldHeatmap",
    "FoldPackDeltas",
    "FoldReferenceGraph",
    "FoldView",
    "ReadSessions",
    "Session",
]


def __getattr__(name: str) -> object:
    """Beam takes seconds to import, so it waits until one of its transforms is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "session" if name == "Session" else "beam"
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
