"""The difference between two packs, worked out from their outlines: events of the form `full`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from msgspec.structs import replace

from ctxfold.schemas.events.packs import PackEdge, PackEmission, PackSymbol

T = TypeVar("T")
Reason = Literal["moved", "fidelity", "modified"]

# gortex's prices, in tokens.
_PACK, _DELTA, _EDGE, _FILE, _REMOVAL = 12, 16, 5, 6, 8


@dataclass(frozen=True, kw_only=True)
class Delta:
    """`added` and `changed` are in the new pack's order, and the other lists are sorted."""

    base_root: str
    new_root: str
    added: list[PackSymbol]
    changed: list[PackSymbol]
    change_reasons: list[Reason]
    removed: list[str]
    unchanged: list[PackSymbol]
    added_files: list[str]
    removed_files: list[str]
    added_edges: list[PackEdge]
    removed_edges: list[PackEdge]
    full_tokens: int

    @property
    def delta_tokens(self) -> int:
        edges = len(self.added_edges) + len(self.removed_edges)
        entries = _tokens(self.added) + _tokens(self.changed)
        return _DELTA + entries + _REMOVAL * len(self.removed) + _EDGE * edges

    @property
    def unchanged_tokens(self) -> int:
        return _tokens(self.unchanged)

    @property
    def worth_it(self) -> bool:
        return self.delta_tokens < self.full_tokens * 6 // 10

    @property
    def savings_percent(self) -> float:
        """To two decimals, with halves rounded away from zero."""
        saved = self.full_tokens - self.delta_tokens
        hundredths = (20_000 * abs(saved) + self.full_tokens) // (2 * self.full_tokens)
        return (hundredths if saved >= 0 else -hundredths) / 100

    def as_columns(self) -> dict[str, Any]:
        """The comparison as `pack_deltas` has it."""
        return {
            "full_tokens": self.full_tokens,
            "delta_tokens": self.delta_tokens,
            "savings_percent": self.savings_percent,
            "worth_it": self.worth_it,
            "unchanged_count": len(self.unchanged),
            "unchanged_tokens": self.unchanged_tokens,
            "added": [symbol.id for symbol in self.added],
            "changed": [symbol.id for symbol in self.changed],
            "change_reasons": self.change_reasons,
            "removed": self.removed,
            "added_files": self.added_files,
            "removed_files": self.removed_files,
            "added_edges": ["|".join(edge) for edge in self.added_edges],
            "removed_edges": ["|".join(edge) for edge in self.removed_edges],
        }

    def as_gortex(self, entry_of: Callable[[PackSymbol], dict[str, Any]]) -> dict[str, Any]:
        """gortex's `pack_delta`, with the keys in its order."""
        return {
            "added": [entry_of(symbol) for symbol in self.added],
            "added_edges": [dict(sorted(edge._asdict().items())) for edge in self.added_edges],
            "added_files": self.added_files,
            "base_root": self.base_root,
            "changed": [entry_of(symbol) for symbol in self.changed],
            "delta_tokens": self.delta_tokens,
            "full_tokens": self.full_tokens,
            "new_root": self.new_root,
            "removed": self.removed,
            "removed_edges": [dict(sorted(edge._asdict().items())) for edge in self.removed_edges],
            "removed_files": self.removed_files,
            "savings_percent": self.savings_percent,
            "unchanged_count": len(self.unchanged),
            "worth_it": self.worth_it,
        }


def compare(base: PackEmission, new: PackEmission) -> Delta:
    before = {symbol.id: symbol for symbol in base.symbols}
    kept = [
        (symbol, _reason(before[symbol.id], symbol))
        for symbol in new.symbols
        if symbol.id in before
    ]
    return Delta(
        base_root=base.root,
        new_root=new.root,
        added=[symbol for symbol in new.symbols if symbol.id not in before],
        changed=[symbol for symbol, reason in kept if reason],
        change_reasons=[reason for _, reason in kept if reason],
        removed=sorted(before.keys() - {symbol.id for symbol in new.symbols}),
        unchanged=[symbol for symbol, reason in kept if not reason],
        added_files=sorted(set(new.files) - set(base.files)),
        removed_files=sorted(set(base.files) - set(new.files)),
        added_edges=sorted(set(new.edges) - set(base.edges), key=_edge_order),
        removed_edges=sorted(set(base.edges) - set(new.edges), key=_edge_order),
        full_tokens=full_tokens(new),
    )


def full_tokens(pack: PackEmission) -> int:
    return _PACK + _tokens(pack.symbols) + _EDGE * len(pack.edges) + _FILE * len(pack.files)


def rebuild(base: PackEmission, delta: PackEmission) -> PackEmission:
    """The outline that a delta-only response stands for."""
    sent = {symbol.id: symbol for symbol in delta.symbols}
    symbols = patched({symbol.id: symbol for symbol in base.symbols}, delta.removed, sent)
    return replace(
        delta,
        form="full",
        base_root=None,
        symbols=tuple(symbols),
        removed=(),
        is_approximate=base.is_approximate or delta.is_approximate,
        is_truncated=base.is_truncated or delta.is_truncated,
    )


def patched(base: dict[str, T], removed: Iterable[str], sent: dict[str, T]) -> list[T]:
    """Changed symbols keep their place and added ones come last: a delta carries no ranks."""
    gone = set(removed)
    return list(({key: old for key, old in base.items() if key not in gone} | sent).values())


def _reason(old: PackSymbol, new: PackSymbol) -> Reason | None:
    if old.source_digest == new.source_digest:
        return None if old.start_line == new.start_line else "moved"
    if not (old.source_digest and new.source_digest) or old.compressed != new.compressed:
        return "fidelity"
    return "modified"


def _edge_order(edge: PackEdge) -> tuple[str, PackEdge]:
    return "|".join(edge), edge


def _tokens(symbols: Iterable[PackSymbol]) -> int:
    return sum(symbol.tokens for symbol in symbols)
