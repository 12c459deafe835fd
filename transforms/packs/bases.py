"""Works out which pack each response of a session stands for."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ctxfold.schemas.events import PackEmission
from ctxfold.transforms.packs.delta import rebuild


def resolve(
    emissions: Sequence[PackEmission], elsewhere: Iterable[PackEmission]
) -> Iterator[PackEmission | None]:
    """The outline of each of `emissions`, or None where it builds on a pack that was never seen.

    A root means the session's latest pack of that name, else the earliest one anywhere: gortex
    shares its bases between sessions.
    """
    known = _by_root([*emissions, *elsewhere])
    for emission in emissions:
        if emission.form == "full":
            pack: PackEmission | None = emission
        elif emission.form == "delta" and emission.base_root in known:
            pack = rebuild(known[emission.base_root], emission)
        else:
            pack = known.get(emission.root)
        if pack:
            known[pack.root] = pack
        yield pack


def _by_root(emissions: Iterable[PackEmission]) -> dict[str | None, PackEmission]:
    known: dict[str | None, PackEmission] = {}
    built_on: dict[str | None, list[PackEmission]] = defaultdict(list)
    for emission in sorted(emissions, key=_precedence):
        if emission.form == "full":
            known.setdefault(emission.root, emission)
        elif emission.form == "delta":
            built_on[emission.base_root].append(emission)
    reached = list(known.values())
    for base in reached:
        for delta in built_on.pop(base.root, ()):
            if delta.root not in known:
                known[delta.root] = rebuild(base, delta)
                reached.append(known[delta.root])
    return known


def _precedence(emission: PackEmission) -> tuple[bool, float, str, int]:
    moment = emission.ts.timestamp() if emission.ts else math.inf
    return emission.is_truncated, moment, emission.session, emission.position
