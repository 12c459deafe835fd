"""The recent packs that a delta can be sent against."""

import threading
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from ctxfold.events.packs.responses import SYMBOL_KEYS, entries_by_id, outline
from ctxfold.schemas.errors import UsageError
from ctxfold.schemas.events import PackEmission
from ctxfold.transforms.packs.delta import compare
from ctxfold.transforms.packs.documents import parse_pack

_SYMBOL_OVERHEAD_BYTES = 64


class PackCache:
    """Remembers packs by root, and drops the least recently used beyond either limit.

    It holds ids and digests, not source. A pack that alone exceeds `max_bytes` is not kept, and
    displaces nothing. One cache can serve many sessions and threads.
    """

    def __init__(self, max_packs: int = 32, max_bytes: int = 32 << 20) -> None:
        if max_packs < 1 or max_bytes < 1:
            raise UsageError("max_packs and max_bytes must be at least 1.")
        self._max_packs = max_packs
        self._max_bytes = max_bytes
        self._packs: OrderedDict[str, tuple[PackEmission, int]] = OrderedDict()
        self._size_bytes = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._packs)

    def __contains__(self, root: object) -> bool:
        return root in self._packs

    def respond(
        self,
        pack: Mapping[str, Any],
        *,
        delta_from: str | None = None,
        if_none_match: str | None = None,
    ) -> dict[str, Any]:
        """Remember `pack`, and return what to send for it. Its root is the result's `etag`.

        That is `not_modified` if the root is `if_none_match`; else the delta alone, if it is worth
        it against the pack `delta_from`; else the whole pack, with `pack_delta` if one was asked.
        """
        parsed = parse_pack(pack)
        new = outline(parsed)
        with self._lock:
            base = self._use(delta_from) if delta_from else None
            self._keep(new)
        if new.root == if_none_match:
            return {"etag": new.root, "not_modified": True}
        response = {key: pack[key] for key in pack if key != "pack_delta"} | {"etag": new.root}
        if not delta_from:
            return response
        if base is None:
            missing = {"available": False, "base_root": delta_from, "new_root": new.root}
            return response | {"pack_delta": missing | {"reason": "the base is not in the cache"}}
        delta, entries = compare(base, new), entries_by_id(parsed.entries)
        response["pack_delta"] = delta.as_gortex(lambda symbol: entries[symbol.id])
        if not delta.worth_it:
            return response
        return {key: response[key] for key in response if key not in SYMBOL_KEYS} | {"delta": True}

    def _use(self, root: str) -> PackEmission | None:
        if root not in self._packs:
            return None
        self._packs.move_to_end(root)
        return self._packs[root][0]

    def _keep(self, pack: PackEmission) -> None:
        size_bytes = _size_bytes(pack)
        if size_bytes > self._max_bytes:
            return
        _, replaced_bytes = self._packs.get(pack.root, (None, 0))
        self._packs[pack.root] = pack, size_bytes
        self._packs.move_to_end(pack.root)
        self._size_bytes += size_bytes - replaced_bytes
        while len(self._packs) > self._max_packs or self._size_bytes > self._max_bytes:
            _, (_, dropped_bytes) = self._packs.popitem(last=False)
            self._size_bytes -= dropped_bytes


def _size_bytes(pack: PackEmission) -> int:
    names = [symbol.id + symbol.source_digest for symbol in pack.symbols]
    text = "".join([*names, *pack.files, *map("|".join, pack.edges)])
    return _SYMBOL_OVERHEAD_BYTES * len(pack.symbols) + len(text.encode("utf-8", "replace"))
