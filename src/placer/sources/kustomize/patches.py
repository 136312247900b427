"""Apply kustomize's two kinds of patch to data, as kustomize does."""

from __future__ import annotations

import re
from typing import Any

from placer.core.edits import Add, Edit, Insert, Remove, Replace, applied
from placer.core.errors import PlacerError
from placer.core.locations import Route
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map

_MERGE_KEYS = {
    **dict.fromkeys(["containers", "initContainers", "volumes", "env", "imagePullSecrets", "resourceClaims"], "name"),
    "schedulingGates": "name",
    "ports": "containerPort",
    "volumeMounts": "mountPath",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
}
_MOST_REPEATS = 4
_GROUPS_WITH_MERGE_KEYS = ("", "apps", "batch")
_REQUIREMENT = re.compile(r" ?(?:(!) ?)?([\w./-]+) ?(?:(==?|!=) ?([\w./-]*)| (in|notin) ?\(([^)]*)\))? ?(?:,|$)")


class PatchFails(PlacerError):
    """kustomize would refuse a patch."""


def selects(target: dict[str, Any], obj: dict[str, Any]) -> bool:
    """Whether a patch's `target` picks an object."""
    identity = identify(obj)
    actual = {
        "group": identity.group,
        "version": identity.version,
        "kind": identity.kind,
        "name": identity.name,
        "namespace": identity.namespace or "default",
    }
    if not all(_matches(as_text(target[key]), value) for key, value in actual.items() if target.get(key)):
        return False
    return all(
        _meets(as_text(target.get(f"{word}Selector")), text_map(get(obj, ("metadata", f"{word}s"))))
        for word in ("label", "annotation")
    )


def _matches(pattern: str, name: str) -> bool:
    # Go matches in linear time. Python's engine can take for ever on repeats within repeats, or on many in a row.
    if re.search(r"\)[*+{]", pattern) or any(
        len(re.findall("[*+{]", each)) > _MOST_REPEATS for each in pattern.split("|")
    ):
        raise PatchFails("its target's pattern is too intricate for placer to follow; simplify it")
    try:
        return re.fullmatch(pattern, name) is not None
    except (re.error, RecursionError, OverflowError):
        raise PatchFails("its target is not a regular expression") from None


def _meets(selector: str, labels: dict[str, str]) -> bool:
    selector, position = " ".join(selector.split()), 0
    while position < len(selector):
        found = _REQUIREMENT.match(selector, position)
        if found is None:
            raise PatchFails("its target's selector cannot be read")
        absent, key, equality, value, membership, listed = found.groups()
        if equality or membership:
            is_among = labels.get(key) in ([value] if equality else [each.strip() for each in listed.split(",")])
            holds = is_among != (equality == "!=" or membership == "notin")
        else:
            holds = (key in labels) != bool(absent)
        if not holds:
            return False
        position = found.end()
    return True


def merge_patched(obj: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any] | None:
    """Return an object after a strategic merge patch, which cannot rename it; None if it is deleted."""
    metadata = {key: value for key, value in as_map(patch.get("metadata")).items() if key not in ("name", "namespace")}
    body = {key: value for key, value in patch.items() if key not in ("apiVersion", "kind")}
    merge_keys = _MERGE_KEYS if identify(obj).group in _GROUPS_WITH_MERGE_KEYS else {}
    return as_map(_merged(obj, {**body, "metadata": metadata}, "", merge_keys)) or None


def _merged(base: Any, patch: Any, key: str, merge_keys: dict[str, str]) -> Any:
    if isinstance(patch, dict):
        directive = patch.get("$patch")
        if directive == "delete":
            return None
        result = {} if directive == "replace" else dict(as_map(base))
        for name, value in patch.items():
            if not name.startswith("$"):
                result[name] = _merged(result.get(name), value, name, merge_keys)
                if result[name] is None:
                    del result[name]
        return result
    if not isinstance(patch, list):
        return patch
    items = [each for each in patch if each != {"$patch": "replace"}]
    if key not in merge_keys or len(items) < len(patch):
        return items
    name = (merge_keys[key],)
    # kustomize puts the patch's items first.
    named = [get(each, name) for each in items]
    olds = [next((old for old in as_list(base) if get(old, name) == each), None) for each in named]
    merged = [_merged(old, new, "", merge_keys) for old, new in zip(olds, items, strict=True)]
    return [each for each in merged if each is not None] + [old for old in as_list(base) if get(old, name) not in named]


def json_patched(obj: Any, operations: list[Any]) -> Any:
    """Return data after a JSON Patch."""
    for operation in map(as_map, operations):
        verb, value = operation.get("op"), operation.get("value")
        if verb in ("move", "copy"):
            origin = _route(obj, operation.get("from"), must_exist=True)
            value = get(obj, origin)
            obj = applied(obj, [Remove(origin)]) if verb == "move" else obj
        route = _route(obj, operation.get("path"), must_exist=verb in ("remove", "test"))
        if verb == "test":
            if get(obj, route) != value:
                raise PatchFails(f"its test of {operation['path']} fails")
        else:
            obj = applied(obj, [_edit(obj, as_text(verb), route, value)])
    return obj


def _edit(obj: Any, verb: str, route: Route, value: Any) -> Edit:
    if verb == "remove":
        return Remove(route)
    if verb not in ("add", "replace", "move", "copy"):
        raise PatchFails("one of its operations has no valid `op`")
    if isinstance(route[-1], str):
        return Add(route, value)
    if verb != "replace":
        return Insert(route, value)
    if route[-1] == len(get(obj, route[:-1])):
        raise PatchFails("it replaces an item past the end of a list")
    return Replace(route, value)


def _route(data: Any, pointer: Any, *, must_exist: bool) -> Route:
    parts = [each.replace("~1", "/").replace("~0", "~") for each in as_text(pointer).split("/")[1:]]
    route: list[str | int] = []
    for depth, part in enumerate(parts, 1):
        may_be_new = depth == len(parts) and not must_exist
        if isinstance(data, dict) and (part in data or may_be_new):
            route.append(part)
        elif isinstance(data, list) and re.fullmatch(r"-|[0-9]{1,9}", part):
            index = len(data) if part == "-" else int(part)
            if index < len(data) or (may_be_new and index == len(data)):
                route.append(index)
        if len(route) < depth:
            break
        data = get(data, (route[-1],))
    if not parts or len(route) < len(parts):
        raise PatchFails(f"its path {as_text(pointer)} does not exist")
    return tuple(route)


def with_images(value: Any, images: list[Any], key: str = "") -> Any:
    """Return data with its containers' images changed as a kustomization's `images` says."""
    if isinstance(value, list):
        return [with_images(each, images, key) for each in value]
    if not isinstance(value, dict):
        return value
    result = {name: with_images(each, images, name) for name, each in value.items()}
    if key in ("containers", "initContainers") and isinstance(result.get("image"), str):
        for change in map(text_map, images):
            result["image"] = _changed(result["image"], change)
    return result


def _changed(image: str, change: dict[str, str]) -> str:
    found = re.fullmatch(re.escape(change.get("name", "")) + r"((?::[\w.-]*)?(?:@sha256:\w*)?)", image)
    if found is None:
        return image
    tag, digest = change.get("newTag"), change.get("digest")
    ending = (f":{tag}" if tag else "") + (f"@{digest}" if digest else "")
    return (change.get("newName") or change.get("name", "")) + (ending or found[1])
