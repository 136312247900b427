"""Derive a `kinds:` entry from a CustomResourceDefinition's schema."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from placer.importers.model import Imported
from placer.kube import kinds, paths
from placer.kube.paths import as_map, get
from placer.kube.sites import AFFINITY, FIELDS, SELECTOR, TOLERATIONS
from placer.profile.fields import Field

_NOT_PODS = ("status", "metadata", "containers", "initContainers", "ephemeralContainers", "volumes", TOLERATIONS)
_WRAPPERS = ("pod", "template", "podTemplate", "affinity", "scheduling", "placement", "nodePlacement")
"""Keys that only hold settings, so that creating one starts no new component."""


def recognises(kind: str, _: Field) -> bool:
    """Whether an object is a CRD."""
    return kind == "apiextensions.k8s.io/CustomResourceDefinition"


def read(items: Sequence[Field], result: Imported) -> None:
    """Add an entry for each CRD that has scheduling fields. At least one must."""
    for item in items:
        spec = item["spec"]
        group, kind = spec["group"].word(), spec["names"]["kind"].word()
        versions = [each["schema"] for each in spec["versions"].items() if each["served"].flag() is not False]
        found: dict[str, Any] = {}
        for holder in (*versions, spec["validation"]):
            for entry in _sites(holder["openAPIV3Schema"].value, ()):
                found.setdefault(str(entry), entry)
        if found:
            result.kinds[f"{group}/{kind}"] = list(found.values())
            known = "placer knows this kind already, and in more detail; this entry would replace that."
            result.comments[f"{group}/{kind}"] = [known] if (group, kind) in kinds.KNOWN else []
    if not result.kinds:
        raise items[0].error(
            "its schema shows no tolerations or containers; if it holds a pod spec all the same, "
            'add it to a profile by hand: kinds: {GROUP/KIND: ["spec.template.spec"]}'
        )


def _spell(steps: Sequence[str]) -> str:
    return ".".join(steps).replace(f".{paths.EACH_ITEM}", paths.EACH_ITEM) or "."


def _sites(schema: Any, steps: tuple[str, ...]) -> Iterator[Any]:
    schema = as_map(schema)
    properties = as_map(schema.get("properties"))
    has_containers = get(properties, ("containers", "items", "properties", "image")) is not None
    is_site = steps and (
        get(properties, (TOLERATIONS, "type")) == "array" or (has_containers and SELECTOR in properties)
    )
    if is_site:
        yield _entry(steps, properties, has_containers)
    elif (
        steps[-1:] in (("template",), ("podTemplate",))
        and not properties
        and schema.get("x-kubernetes-preserve-unknown-fields")
    ):
        # A schemaless template is a pod's by convention, and is edited only where it has a `spec`.
        yield _spell((*steps, "spec"))
    for key, child in properties.items():
        if key not in _NOT_PODS and not (is_site and key == AFFINITY) and paths.steps(key) == (key,):
            yield from _sites(child, (*steps, key))
    for key, step in (("items", paths.EACH_ITEM), ("additionalProperties", paths.EACH_VALUE)):
        if isinstance(schema.get(key), dict):
            yield from _sites(schema[key], (*steps, step))


def _entry(steps: tuple[str, ...], properties: dict[str, Any], has_containers: bool) -> Any:
    def is_supported(field: str) -> bool:
        inner = as_map(get(properties, (field, "properties")))
        if field == AFFINITY:
            return field in properties and (not inner or "nodeAffinity" in inner)
        return field in properties and not inner

    supported = {field: (field,) if is_supported(field) else None for field in FIELDS}
    if has_containers and all(supported.values()):
        return _spell(steps)
    # The path must exist in a manifest, so wrappers that may be absent go into the relative paths.
    depth = len(steps)
    while not has_containers and depth > 1 and steps[depth - 1] in _WRAPPERS:
        depth -= 1
    relative: dict[str, tuple[str, ...] | None] = {**supported}
    if "nodeAffinity" in properties and depth < len(steps):
        relative[AFFINITY] = ()
    entry: dict[str, Any] = {"path": _spell(steps[:depth])}
    for field, own in relative.items():
        path = None if own is None else _spell(steps[depth:] + own)
        if path != field:
            entry[field] = path
    return entry if has_containers else {**entry, "containers": None}
