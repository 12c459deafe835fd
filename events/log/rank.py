"""How far a source is trusted with a session."""

import enum


class Rank(enum.IntEnum):
    """The highest rank that the log holds for a session gives its events."""

    LIVE = 1
    """Recorded as it happened, by a harness or a hook."""
    ECHO = 2
    """Repeated inside another session's transcript."""
    OWN = 3
    """The session's own transcript."""
