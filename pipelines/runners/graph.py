"""The Beam graph of every job."""

import importlib
import logging
from collections.abc import Callable, Sequence
from typing import Any


def load_beam() -> Any:
    """Import Beam, which takes seconds, without its warnings about clients that we do not use."""
    logging.disable(logging.WARNING)
    try:
        return importlib.import_module("apache_beam")
    finally:
        logging.disable(logging.NOTSET)


def build(pipeline: Any, do: Callable[[Any], None], tasks: Sequence[Any]) -> None:
    """A task is a batch of sessions or of files, which its worker reads from the store itself.

    There is one last step and no tagged output, since DaskRunner runs only one leaf of a graph.
    """
    beam = load_beam()
    _ = pipeline | "Plan" >> beam.Create(tasks) | "Work" >> beam.Map(do)
