"""Rewinds, for formats that announce one before the event that follows it."""

from ctxfold.events.reading.draft import Draft


class Branches:
    """Tracks which event the next one follows. `finish` writes that into the events."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._parents: dict[int, int] = {}

    @property
    def tip(self) -> int:
        """The position that the next event will follow."""
        return self.before(len(self._draft.events))

    def before(self, position: int) -> int:
        """The position that the event at `position` follows."""
        return self._parents.get(position, position - 1)

    def rewind(self, position: int) -> None:
        self._parents[len(self._draft.events)] = position

    def finish(self) -> None:
        for position, parent in self._parents.items():
            if position < len(self._draft.events) and parent != position - 1:
                self._draft.amend(position, parent=parent)
