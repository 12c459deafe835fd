"""Beam graphs, the choice of runner, and the command line."""

from ctxfold.pipelines.store import Store

__all__ = ["Store"]
