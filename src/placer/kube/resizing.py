"""What a running pod holds while it is resized in place, which may not be what its spec asks for."""

from __future__ import annotations

from typing import Any

from placer.kube import quantities
from placer.kube.paths import as_list, as_map, as_text, get

_STATUS_OF = {"containers": "containerStatuses", "initContainers": "initContainerStatuses"}


def as_held(pod: dict[str, Any]) -> dict[str, Any]:
    """Return a pod whose containers request what the scheduler counts for them."""
    spec = dict(pod["spec"])
    is_refused = any(
        get(each, ("type",)) == "PodResizePending" and each.get("reason") == "Infeasible"
        for each in as_list(get(pod, ("status", "conditions")))
    )
    for field, status_field in _STATUS_OF.items():
        listed = map(as_map, as_list(get(pod, ("status", status_field))))
        statuses = {as_text(each.get("name")): each for each in listed if isinstance(each.get("resources"), dict)}
        if statuses and isinstance(spec.get(field), list):
            spec[field] = [
                _held(each, statuses, is_refused=is_refused) if _can_resize(field, each) else each
                for each in spec[field]
            ]
    return {**pod, "spec": spec}


def _can_resize(field: str, container: Any) -> bool:
    return isinstance(container, dict) and (field == "containers" or container.get("restartPolicy") == "Always")


def _held(container: dict[str, Any], statuses: dict[str, Any], *, is_refused: bool) -> dict[str, Any]:
    """A container holds the larger of its old and new size, unless its node has refused the new one for good."""
    status = statuses.get(as_text(container.get("name")))
    if status is None:
        return container
    sizes = [status["resources"].get("requests"), status.get("allocatedResources")]
    if not is_refused:
        own = as_map(container.get("resources"))
        sizes.append({**as_map(own.get("limits")), **as_map(own.get("requests"))})
    entries = [entry for size in sizes for entry in as_map(size).items()]
    largest = dict(sorted(entries, key=lambda entry: quantities.parse(entry[1]) or 0))
    return {**container, "resources": {"requests": largest}}
