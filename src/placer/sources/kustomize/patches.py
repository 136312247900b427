"""Which objects a patch is for, and what it makes of them, as kustomize has it. Overlays and Flux both use this."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from placer.core.edits import pointer
from placer.core.errors import PlacerError
from placer.core.locations import ResourceId, Route
from placer.kube.affinity import Term
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.selectors import parse_selector

MergeKeys = Mapping[str, tuple[str, ...]]
"""The lists that are merged item by item, each with the fields that tell its items apart."""

_MERGE_KEYS: MergeKeys = {
    **dict.fromkeys(
        ["containers", "initContainers", "ephemeralContainers", "volumes", "env", "imagePullSecrets"], ("name",)
    ),
    "volumeMounts": ("mountPath",),
    "volumeDevices": ("devicePath",),
    "hostAliases": ("ip",),
    "ports": ("containerPort", "protocol"),
    "topologySpreadConstraints": ("topologyKey", "whenUnsatisfiable"),
}
_SERVICE_MERGE_KEYS: MergeKeys = {"ports": ("port", "protocol")}
_GROUPS_WITH_MERGE_KEYS = ("", "apps", "batch")
_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")
_PLAIN_NAME = re.compile(r"(?:[\w-]|\\?\.)*", re.ASCII)


class PatchFails(PlacerError):
    """kustomize would refuse a patch. The message never quotes a value, which could be a Secret's."""


class PatchTarget(Struct, frozen=True, kw_only=True, dict=True):
    """A `target`. The first five fields are regular expressions, and an empty field picks any object."""

    group: str = ""
    version: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""
    label_selector: str = ""
    annotation_selector: str = ""

    @classmethod
    def of(cls, data: Any) -> PatchTarget:
        """Read a target. As in kustomize, its keys may be in any case."""
        given = {str(key).lower(): value for key, value in text_map(data).items()}
        return cls(**{name: given.get(name.replace("_", ""), "") for name in cls.__struct_fields__})

    @classmethod
    def in_entry(cls, entry: Mapping[str, Any]) -> PatchTarget | None:
        """Read the target of an entry of `patches`, if it has one."""
        return None if entry.get("target") is None else cls.of(entry["target"])

    @classmethod
    def naming(cls, identity: ResourceId) -> PatchTarget:
        """Return a target that picks one object."""
        name = re.sub(r"[^\w-]", r"\\\g<0>", identity.name)
        return cls(group=identity.group, kind=identity.kind, name=name, namespace=identity.namespace)

    def data(self) -> dict[str, str]:
        """Return it as it is written in a kustomization."""
        keys = (name.replace("_s", "S") for name in self.__struct_fields__)
        return {key: value for key, value in zip(keys, astuple(self), strict=True) if value}

    @property
    def names_one(self) -> bool:
        """Whether it is for one object by name, and so for none that placer does not see."""
        return bool(self.kind and self.name and _PLAIN_NAME.fullmatch(self.name))

    def selects(self, obj: dict[str, Any], names: Sequence[ResourceId]) -> bool:
        """Whether it picks an object, by the first or the last of the names that the object has had."""
        first, last = _in_full(names[0]), _in_full(names[-1])
        for key, matches in self._patterns.items():
            spellings = (first, last) if key in ("name", "namespace") else (last,)
            if not any(matches(getattr(each, key).encode(errors="replace")) for each in spellings):
                return False
        return all(
            each.matches(text_map(get(obj, ("metadata", key))).get(each.key))
            for key, term in self._selectors.items()
            for each in term
        )

    # A target is parsed when it first meets an object, so a bad one stops only the builds that have it.

    @cached_property
    def _patterns(self) -> dict[str, Callable[[bytes], object]]:
        keys = ("kind", "name", "namespace", "group", "version")
        return {key: matcher(pattern) for key in keys if (pattern := getattr(self, key))}

    @cached_property
    def _selectors(self) -> dict[str, Term]:
        texts = {"labels": self.label_selector, "annotations": self.annotation_selector}
        try:
            return {key: parse_selector(text) for key, text in texts.items() if text.strip()}
        except PlacerError:
            raise PatchFails("its target's selector cannot be read") from None


@cache
def matcher(pattern: str) -> Callable[[bytes], object]:
    """Compile a pattern with RE2, which has Go's syntax and never backtracks. A plain name is not worth loading it."""
    whole = f"^(?:{pattern})$".encode(errors="replace")
    if _PLAIN_NAME.fullmatch(pattern):
        return re.compile(whole).search
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        search: Callable[[bytes], object] = re2.compile(whole, options).search
    except re2.error:
        raise PatchFails("its target is not a regular expression") from None
    return search


def _in_full(identity: ResourceId) -> ResourceId:
    return identity if identity.namespace else replace(identity, namespace="default")


def meant_for(
    obj: dict[str, Any], names: Sequence[ResourceId], target: PatchTarget | None, documents: Callable[[], Sequence[Any]]
) -> Iterator[tuple[int, Any]]:
    """Yield the patches of one entry that are for an object, with their numbers. They are read only if need be.

    With no target, a patch is for the object that it names, by any of the `names` that this has had.
    """
    if target and not target.selects(obj, names):
        return
    for number, patch in enumerate(documents()):
        if not isinstance(patch, dict | list):
            raise PatchFails("it is neither a strategic merge patch nor a JSON patch")
        if not target and isinstance(patch, list):
            raise PatchFails("a JSON patch needs a target")
        if not target and not identify(as_map(patch)).name:
            raise PatchFails("it has no target, and names no one object")
        if target or _in_full(identify(as_map(patch))) in map(_in_full, names):
            yield number, patch
        if isinstance(patch, list):
            return  # kustomize reads only the first document of a JSON patch.


def patched(obj: dict[str, Any], patch: Any) -> dict[str, Any] | None:
    """Return an object after either kind of patch; None if it is deleted."""
    return as_map(json_patched(obj, patch)) if isinstance(patch, list) else _merge_patched(obj, patch)


# Strategic merge patches.


def merge_keys(obj: dict[str, Any]) -> MergeKeys:
    """Return the merge keys that kustomize knows for an object. It replaces every other list whole."""
    identity = identify(obj)
    if identity.group not in _GROUPS_WITH_MERGE_KEYS:
        return {}
    return _SERVICE_MERGE_KEYS if identity.kind == "Service" else _MERGE_KEYS


def repeats_an_item(value: Any, keys: MergeKeys, key: str = "") -> bool:
    """Whether any strategic merge patch would drop an item, as kustomize merges even the lists that it leaves out."""
    items = as_list(value)
    for at, item in enumerate(items if key in keys else ()):
        first, *second = keys[key]
        alike = (each for each in items[:at] if get(each, (first,)) == get(item, (first,)))
        if any(all(get(item, (name,)) in (None, get(each, (name,))) for name in second) for each in alike):
            return True
    inner = [*as_map(value).items(), *(("", each) for each in items)]
    return any(repeats_an_item(each, keys, name) for name, each in inner)


def _merge_patched(obj: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any] | None:
    """Such a patch cannot rename its object."""
    metadata = {key: value for key, value in as_map(patch.get("metadata")).items() if key not in ("name", "namespace")}
    body = {key: value for key, value in patch.items() if key not in ("apiVersion", "kind")}
    return as_map(_merged(obj, {**body, "metadata": metadata}, "", merge_keys(obj))) or None


def _merged(base: Any, patch: Any, key: str, keys: MergeKeys) -> Any:
    if isinstance(patch, dict):
        directive = patch.get("$patch")
        if directive == "delete":
            return None
        result = {} if directive == "replace" else dict(as_map(base))
        for name, value in patch.items():
            if not name.startswith("$"):
                result[name] = _merged(result.get(name), value, name, keys)
                if result[name] is None:
                    del result[name]
        return result
    if not isinstance(patch, list):
        return patch
    items = [each for each in patch if each != {"$patch": "replace"}]
    if key not in keys or len(items) < len(patch):
        return items
    uses_both = any(get(each, (name,)) for name in keys[key][1:] for each in (*as_list(base), *items))
    return (_merged_by_two if uses_both else _merged_by_one)(as_list(base), items, key, keys)


def _merged_by_one(olds: list[Any], news: list[Any], key: str, keys: MergeKeys) -> list[Any]:
    """Merge a list whose items are told apart by one field. The patch's items come first."""
    name = keys[key][:1]
    named = [get(each, name) for each in news]
    matches = [next((old for old in olds if get(old, name) == each), None) for each in named]
    merged = [_merged(old, new, "", keys) for old, new in zip(matches, news, strict=True)]
    return [each for each in merged if each is not None] + [old for old in olds if get(old, name) not in named]


def _merged_by_two(olds: list[Any], news: list[Any], key: str, keys: MergeKeys) -> list[Any]:
    """Merge ports or spread constraints. New items come first, and the others keep their order.

    kustomize does not fill in a missing second field, such as `protocol`. Where two items differ only in that one
    lacks it, the base's item stays as it is and the patch's is lost. Nor can an item that lacks it be deleted.
    """

    def fields(item: Any) -> tuple[str, ...]:
        return tuple(as_text(get(item, (name,))) for name in keys[key])

    deleted = {fields(new)[0] for new in news if fields(new)[1] and get(new, ("$patch",)) == "delete"}
    if any((first, "") in map(fields, news) for first in deleted):
        # kustomize then meets the item twice, and may add what it was told to delete.
        raise PatchFails(f"it deletes an item of {key}, and lists it again without its {keys[key][1]}")
    # An item that lacks the second field stands for the first item like it that has one.
    complete = {both[0]: both for both in map(fields, reversed((*news, *olds))) if both[1]}
    order = dict.fromkeys(both if both[1] else complete.get(both[0], both) for both in map(fields, news))
    patches, present = {fields(new): new for new in news if fields(new) in order}, set(map(fields, olds))
    result = [_merged(None, patches[both], "", keys) for both in order if both not in present]
    for old in olds:
        first, second = both = fields(old)
        merged = _merged(old, patches.get(both, {}), "", keys)
        if not second:
            result = [each for each in result if fields(each)[0] != first]
        result.append(merged if second else merged or old)
    return [each for each in result if each is not None]


# JSON patches.


def json_patched(obj: Any, operations: list[Any]) -> Any:
    """Return data after a JSON Patch."""
    import jsonpatch

    obj = _copy(obj)
    for operation in map(as_map, _copy(operations)):
        verb, path = operation.get("op"), as_text(operation.get("path"))
        if verb not in _OPERATIONS:
            raise PatchFails("one of its operations has no valid `op`")
        try:
            obj = jsonpatch.apply_patch(obj, _as_standard(obj, operation), in_place=True)
        # The library's own messages quote the object.
        except jsonpatch.JsonPatchTestFailed:
            raise PatchFails(f"its test of {path} fails") from None
        except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError):
            origin = f" or {as_text(operation.get('from'))}" if verb in ("move", "copy") else ""
            raise PatchFails(f"its path {path}{origin} does not exist") from None
    return obj


def _copy(value: Any) -> Any:
    """Unlike `deepcopy`, this parts the values that an alias shares."""
    if isinstance(value, dict):
        return {key: _copy(each) for key, each in value.items()}
    return [_copy(each) for each in value] if isinstance(value, list) else value


def _as_standard(obj: Any, operation: dict[str, Any]) -> list[dict[str, Any]]:
    """Return operations that do by RFC 6902 what kustomize does with one. It takes a missing key or value for null."""
    verb = operation["op"]
    route = _route(obj, operation.get("path"), inserts=verb in ("add", "move", "copy"))
    standard = {"op": verb, "path": pointer(route), "value": operation.get("value")}
    if verb in ("move", "copy"):
        standard["from"] = pointer(_route(obj, operation.get("from"), inserts=False))
    elif route and isinstance(parent := get(obj, route[:-1]), dict) and route[-1] not in parent:
        if verb == "replace":
            standard["op"] = "add"
        elif verb == "test" and standard["value"] is None:
            return []
    return [standard]


def _route(data: Any, path: Any, *, inserts: bool) -> Route:
    """Read a pointer. kustomize ignores what comes before the first slash, and counts a negative index from the end."""
    parts = [each.replace("~1", "/").replace("~0", "~") for each in as_text(path).split("/")[1:]]
    if not parts and (path != "" or inserts):
        raise PatchFails(f"its path {as_text(path)} does not exist")
    route: list[str | int] = []
    for depth, part in enumerate(parts, 1):
        step: str | int = part
        if isinstance(data, list) and re.fullmatch(r"[+-]?[0-9]{1,9}", part):
            places = len(data) + (inserts and depth == len(parts))
            step = int(part) + places if -places <= int(part) < 0 else int(part)
        route.append(step)
        data = get(data, (step,))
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
