"""Leave out of an object's status the free text that `diagnose` does not read, as it may quote anything."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from placer.diagnose import events, reasons
from placer.kube.paths import as_text
from placer.scheduler.causes import Cause


def without_free_text(item: dict[str, Any]) -> dict[str, Any]:
    """Return an object whose status has only the messages that say why a pod waits."""
    return {**item, "status": _cleared(item["status"], "status")} if "status" in item else item


def _cleared(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return [_cleared(each, name) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {key: _cleared(each, key) for key, each in value.items() if key != "message"}
    if message := as_text(value.get("message")):
        if name == "waiting":
            message = _platform_phrase(message)
        elif value.get("type") != "PodScheduled" and not (name in ("status", "conditions") and _is_read(message)):
            message = ""
    return {**kept, "message": message} if message else kept


@lru_cache(1024)
def _platform_phrase(message: str) -> str:
    """A runtime quotes the command that it could not start, so only its own few words are kept."""
    found = (each for each in reasons.known(message, None) if each.obstacle.cause is Cause.IMAGE_PLATFORM)
    return next((message[each.start : each.end] for each in found), "")


@lru_cache(1024)
def _is_read(message: str) -> bool:
    return bool(events.of_objects([{"kind": "Event", "message": message}]))
