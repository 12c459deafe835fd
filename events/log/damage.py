"""Checks every byte of the log against its checksums."""

from dataclasses import dataclass, field

from ctxfold.events.log.catalog import Catalog, log_manifests
from ctxfold.events.log.frames import Frame
from ctxfold.events.log.segments import frames_in, index_key, is_well_formed, segment_key
from ctxfold.events.log.storage import read_if_present


@dataclass
class Damage:
    """`segments` are harmed outside their frames. Of `lost_segments` not even an index is left."""

    frames: list[Frame] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)
    lost_segments: list[str] = field(default_factory=list)
    manifests: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.frames or self.segments or self.lost_segments or self.manifests)


def find_damage(catalog: Catalog) -> Damage:
    storage, damage = catalog.storage, Damage()
    for name, index in catalog.indexes.items():
        if index is None:
            damage.lost_segments.append(name)
            continue
        data = read_if_present(storage, segment_key(name))
        broken = [frame for frame, stored in frames_in(data, index) if not frame.matches(stored)]
        is_sound = is_well_formed(name, index, data, read_if_present(storage, index_key(name)))
        # A segment that another process has just merged is gone, not damaged.
        if (broken or not is_sound) and name in Catalog(storage).manifest.segments:
            damage.frames += broken
            damage.segments += [] if is_sound else [name]
    manifests = log_manifests(storage)
    damage.manifests = [number for number in manifests.numbers() if not manifests.is_intact(number)]
    return damage
