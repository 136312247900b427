"""The times that the API server writes."""

from __future__ import annotations

from datetime import datetime, timezone


def epoch_seconds(timestamp: object) -> float | None:
    """Read a time to the second, or return None if it is not one. The API server's are all in UTC."""
    try:
        return datetime.fromisoformat(str(timestamp)[:19]).replace(tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None
