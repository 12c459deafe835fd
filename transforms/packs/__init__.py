"""Lets a harness send a delta in place of a pack. Packs are dicts in gortex's JSON shape."""

from ctxfold.events.packs import pack_emission
from ctxfold.transforms.packs.cache import PackCache
from ctxfold.transforms.packs.documents import apply_delta, diff_packs, pack_root

__all__ = ["PackCache", "apply_delta", "diff_packs", "pack_emission", "pack_root"]
