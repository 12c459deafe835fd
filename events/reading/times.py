"""Times as agents spell them."""

from datetime import UTC, datetime, tzinfo

# Epoch seconds stay below this until the year 5138; milliseconds passed it in 1973.
_LARGEST_SECONDS = 1e11


def parse_time(value: object, zone: tzinfo = UTC) -> datetime | None:
    """ISO 8601, or an epoch in seconds or any finer unit, as UTC. `zone` serves naive times."""
    try:
        if isinstance(value, str):
            if not value.replace(".", "", 1).isdigit():
                moment = datetime.fromisoformat(value.strip().removesuffix(" UTC").upper())
                return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
            value = float(value)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e20:
            return None
        while value > _LARGEST_SECONDS:
            value /= 1000
        return datetime.fromtimestamp(value, UTC)
    except (ValueError, OverflowError, OSError):
        return None
