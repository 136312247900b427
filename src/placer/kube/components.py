"""What a part of an object is called, and the labels and annotations on the way to it."""

from __future__ import annotations

from typing import Any

from placer.diagnostics.locations import Route
from placer.kube.paths import EACH_VALUE, as_text, find, get, steps, text_map
from placer.kube.positions import Position
from placer.kube.sites import Site

_ITEM_NAMES = ("name", "groupName", "pipelineTaskName", "targetJobs[*].name")
# TorchX makes a task for each replica of a role, named like trainer-0.
_ROLE_LABEL = "torchx.pytorch.org/role-name"


def names(site: Site, at: Position) -> tuple[str, ...]:
    """Return the names of a site where it is found, most specific first."""
    found: list[str] = []
    items = site.items or [get(at.obj, route) for route in at.item_routes()]
    for item in reversed(items):
        if found := [as_text(name) for path in _ITEM_NAMES for _, name in find(item, steps(path))]:
            break
    route = at.route[len(at.root) :]
    found = found or [str(key) for key, step in zip(route, steps(site.path), strict=False) if step == EACH_VALUE][-1:]
    found = found or ([] if site.component else [str(route[-1]) if route else "."])
    return tuple(filter(None, (*found, own_labels(site, at).get(_ROLE_LABEL), site.component))) or ("",)


def own_labels(site: Site, at: Position) -> dict[str, str]:
    """Return the labels that the manifest gives a site's pods."""
    if site.pods.labels:
        return text_map(at.get(site.pods.labels))
    is_template = site.path.endswith(".spec")
    return text_map(get(at.obj, (*at.route[:-1], "metadata", "labels"))) if is_template else {}


def metadata(obj: dict[str, Any], route: Route, key: str) -> list[dict[str, str]]:
    """Return the `labels` or `annotations` of each level, from the object to the template."""
    holders = []
    data: Any = obj
    for step in route:
        if isinstance(data, dict) and "metadata" in data:
            holders.append(data["metadata"])
        data = data.get(step) if isinstance(data, dict) else get(data, (step,))
    if isinstance(data, dict):
        holders += (data.get("metadata"), data.get("podMetadata"), data)
    return [text_map(each[key]) for each in holders if isinstance(each, dict) and key in each]
