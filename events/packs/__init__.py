"""Reads the responses of gortex's `smart_context` tool, in JSON or in GCX1 text."""

from ctxfold.events.packs.responses import pack_emission
from ctxfold.events.packs.results import emissions_in_result

__all__ = ["emissions_in_result", "pack_emission"]
