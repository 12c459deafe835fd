"""Checks every byte of the log against its checksums."""

from dataclasses import dataclass, field

from ctxfold.events.log.catalog import Catalog, log_manifests
from ctxfold.events.log.frames import Frame
from ctxfold.events.log.revisions import missing_bases
from ctxfold.events.log.segments import frames_in, index_key, is_well_formed, segment_key
from ctxfold.events.log.storage import read_if_present


@dataclass
class Damage:
    """`segments` are harmed outside their frames. Of `lost_segments` no index is left.

    `baseless_sessions` are stored as differences from a frame that the log does not have.
    """

    frames: list[Frame] = field(default_factory=list)
    baseless_sessions: list[str] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)
    lost_segments: list[str] = field(default_factory=list)
    manifests: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def sessions(self) -> set[str]:
        """Those known to have lost events."""
        return {*self.baseless_sessions, *(frame.revision.session for frame in self.frames)}


def find_damage(catalog: Catalog, *, read_segments: bool = True) -> Damage:
    """Without `read_segments`, only what the indexes and the manifests reveal."""
    storage, damage = catalog.storage, Damage()
    for name, index in catalog.indexes.items():
        if index is None:
            damage.lost_segments.append(name)
        elif read_segments:
            data = read_if_present(storage, segment_key(name))
            broken = [frame for frame, own in frames_in(data, index) if not frame.matches(own)]
            is_sound = is_well_formed(name, index, data, read_if_present(storage, index_key(name)))
            # A segment that another process has just merged is gone, not damaged.
            if (broken or not is_sound) and name in Catalog(storage).manifest.segments:
                damage.frames += broken
                damage.segments += [] if is_sound else [name]
    for session, frames in catalog.sessions.items():
        if missing_bases([frame.revision for frame in frames]):
            damage.baseless_sessions.append(session)
    manifests = log_manifests(storage)
    damage.manifests = [number for number in manifests.numbers() if not manifests.is_intact(number)]
    return damage
