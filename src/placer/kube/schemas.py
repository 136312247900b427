"""Find a kind's scheduling fields in the schema of its CustomResourceDefinition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from placer.kube import paths
from placer.kube.paths import as_list, as_map, get
from placer.kube.pod_spec_paths import AFFINITY, FIELDS, SELECTOR, TOLERATIONS, PodSpecPath, described

_NOT_PODS = ("status", "metadata", "containers", "initContainers", "ephemeralContainers", "volumes", TOLERATIONS)
_WRAPPERS = ("pod", "template", "podTemplate", "affinity", "scheduling", "placement", "nodePlacement")
"""Keys that only hold settings, so that creating one starts no new component."""


class Outline(Struct, frozen=True):
    """One pod of a kind, in as much detail as a profile's `kinds:` can give."""

    path: str
    fields: tuple[str | None, ...] = FIELDS
    """Where each of `FIELDS` is; None for one that the kind lacks."""
    has_containers: bool = True

    def site(self) -> PodSpecPath:
        """Return the site that a profile with its `entry` would describe."""
        fields = dict(zip(FIELDS, self.fields, strict=True))
        return described(self.path, fields=fields, containers=None if self.has_containers else ())

    def entry(self) -> Any:
        """Return it as a profile spells it."""
        unusual = {field: path for field, path in zip(FIELDS, self.fields, strict=True) if path != field}
        if self.has_containers:
            return {"path": self.path, **unusual} if unusual else self.path
        return {"path": self.path, **unusual, "containers": None}


def outlines(crd: dict[str, Any]) -> list[Outline]:
    """Return the pods in all the versions that a CRD serves."""
    spec = as_map(crd.get("spec"))
    served = [
        each.get("schema") for each in map(as_map, as_list(spec.get("versions"))) if each.get("served") is not False
    ]
    schemas = (get(holder, ("openAPIV3Schema",)) for holder in (*served, spec.get("validation")))
    return list(dict.fromkeys(each for schema in schemas for each in _outlines(schema, (), 0)))


def _spell(steps: Sequence[str]) -> str:
    return ".".join(steps).replace(f".{paths.EACH_ITEM}", paths.EACH_ITEM) or "."


def _outlines(schema: Any, steps: tuple[str, ...], needed: int) -> Iterator[Outline]:
    """`needed` is how many of the steps a manifest must have, since creating them would not be safe."""
    schema = as_map(schema)
    properties = as_map(schema.get("properties"))
    if len(steps) == 1 or (steps and (steps[-1] not in _WRAPPERS or schema.get("required"))):
        needed = len(steps)
    has_containers = get(properties, ("containers", "items", "properties", "image")) is not None
    is_site = steps and (
        get(properties, (TOLERATIONS, "type")) == "array" or (has_containers and SELECTOR in properties)
    )
    is_schemaless = not properties and schema.get("x-kubernetes-preserve-unknown-fields")
    if is_site:
        yield _outline(steps, len(steps) if has_containers else needed, properties, has_containers)
    elif is_schemaless and steps[-1:] in (("template",), ("podTemplate",)):
        # A schemaless template is a pod's by convention, and is edited only where it has a `spec`.
        yield Outline(_spell((*steps, "spec")))
    for key, child in properties.items():
        if key not in _NOT_PODS and not (is_site and key == AFFINITY) and paths.steps(key) == (key,):
            yield from _outlines(child, (*steps, key), needed)
    for key, step in (("items", paths.EACH_ITEM), ("additionalProperties", paths.EACH_VALUE)):
        if isinstance(schema.get(key), dict):
            yield from _outlines(schema[key], (*steps, step), needed)


def _outline(steps: tuple[str, ...], needed: int, properties: dict[str, Any], has_containers: bool) -> Outline:
    def path(field: str) -> str | None:
        inner = as_map(get(properties, (field, "properties")))
        if field == AFFINITY and "nodeAffinity" in properties:
            return _spell(steps[needed:])
        has_type = get(properties, (field, "type")) in (None, "array" if field == TOLERATIONS else "object")
        is_usual = not inner or (field == AFFINITY and "nodeAffinity" in inner)
        return _spell((*steps[needed:], field)) if field in properties and has_type and is_usual else None

    return Outline(_spell(steps[:needed]), tuple(map(path, FIELDS)), has_containers)
