"""Change a patch as little as will make it give a wanted object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from placer.core.edits import Remove, Replace, applied, pointer
from placer.core.locations import Route
from placer.kube.paths import as_list, as_map, as_text, get
from placer.kube.taints import Toleration
from placer.sources.helm.differences import differing, minus, settled
from placer.sources.kustomize.patches import PatchFails, json_patched, merge_keys
from placer.sources.kustomize.transformers import Data

_MERGED_BY_NAME = ("containers", "initContainers")
_PLACEMENT = ("tolerations", "affinity", "nodeAffinity")
"""The lists in these may be written out whole. A copy of any other would hide the base's later changes."""


class Inexpressible(Exception):
    """This form of patch cannot make the change."""


def gaps(actual: Any, wanted: Any) -> list[Route]:
    """Return the routes at which two objects differ. A toleration that another covers makes no difference."""
    return [route for route in differing(actual, wanted) if not _only_repeats(route, actual, wanted)]


def _only_repeats(route: Route, actual: Any, wanted: Any) -> bool:
    if route[-1:] != ("tolerations",) or minus(get(wanted, route), get(actual, route)):
        return False
    kept = [Toleration.of(each) for each in as_list(get(wanted, route))]
    return all(any(each.covers(Toleration.of(extra)) for each in kept) for extra in as_list(get(actual, route)))


def taking(data: Any, wanted: Any, routes: Sequence[Route]) -> Any:
    """Return data with the values that `wanted` has at some routes."""
    for route in routes:
        data = _with(data, route, get(wanted, route))
    return data


def _with(data: Any, route: Route, value: Any) -> Any:
    if not route:
        return value
    step, inner = route[0], _with(get(data, route[:1]), route[1:], value)
    if isinstance(step, int):
        if step >= len(as_list(data)):
            raise Inexpressible
        return applied(data, [Replace((step,), inner)])
    if inner is None:
        return {key: each for key, each in as_map(data).items() if key != step} or None
    return {**as_map(data), step: inner}


def amended(patch: Any, before: Data, after: Data, wanted: Data) -> Iterator[Any]:
    """Yield versions of a patch that may turn `before` into `wanted`, where it now gives `after`. The best is first."""
    if isinstance(patch, list):
        yield from _operations(patch, after, wanted)
        return
    with suppress(Inexpressible):
        yield _Merge(bool(merge_keys(before))).value(patch, (before, after, wanted), ())


class _Merge:
    """Amends a strategic merge patch. Each method takes what the patch is given, gives and should give."""

    def __init__(self, merges_lists: bool) -> None:
        self._merges_lists = merges_lists

    def value(self, patch: Any, states: tuple[Any, Any, Any], route: Route) -> Any:
        _, after, wanted = states
        if settled(after) == settled(wanted):
            return patch
        if isinstance(wanted, dict):
            return self._map(as_map(patch), states, route)
        if isinstance(wanted, list) and self._merges_lists and route[-1] in _MERGED_BY_NAME:
            return self._containers(as_list(patch), states, route)
        if isinstance(wanted, list) and after and patch is None and not any(step in _PLACEMENT for step in route):
            raise Inexpressible
        return wanted

    def _map(self, patch: Data, states: tuple[Any, Any, Any], route: Route) -> Data:
        before, after, wanted = map(as_map, states)
        if patch.get("$patch") in ("replace", "delete"):
            return {"$patch": "replace", **wanted} if wanted else {"$patch": "delete"}
        result = dict(patch)
        for key in {**after, **wanted}:
            if settled(after.get(key), key) == settled(wanted.get(key), key):
                continue
            given, value = before.get(key), wanted.get(key)
            if given and isinstance(value, dict) and key in patch and patch[key] is None:
                # The null dropped whatever the base has, and so must what takes its place.
                inner = {"$patch": "replace", **value}
            else:
                inner = self.value(patch.get(key), (given, after.get(key), value), (*route, key))
            if inner == {} or (inner is None and given is None):
                result.pop(key, None)
            else:
                result[key] = inner
        return result

    def _containers(self, patch: list[Any], states: tuple[Any, Any, Any], route: Route) -> list[Any]:
        before, after, wanted = ({get(each, ("name",)): each for each in as_list(state)} for state in states)
        listed = {get(each, ("name",)): each for each in patch}
        changed = [name for name in wanted if settled(wanted[name]) != settled(after.get(name))]
        # kustomize puts the containers that a patch names first, so those ahead of one must be named too.
        ahead = list(wanted)[: list(wanted).index(changed[-1]) + 1] if changed else []
        result = list(patch)
        for name in ahead:
            item = self.value(
                listed.get(name, {"name": name}), (before.get(name), after.get(name), wanted[name]), (*route, 0)
            )
            if name in listed:
                result[result.index(listed[name])] = item
            else:
                result.append(item)
        return result


def _operations(patch: list[Any], after: Data, wanted: Data) -> Iterator[list[Any]]:
    """Yield a JSON patch with the values that it writes changed, and then one that only has more operations."""
    routes = list(differing(after, wanted))
    edited, rest = patch, []
    for route in routes:
        if (attempt := _edited(edited, route, after, wanted)) is None:
            rest.append(route)
        else:
            edited = attempt
    if edited is not patch:
        yield edited + list(operations_between(after, wanted, rest))
    yield patch + list(operations_between(after, wanted, routes))


def _edited(patch: list[Any], route: Route, after: Data, wanted: Data) -> list[Any] | None:
    """Return a JSON patch in which the operation that writes a route writes the wanted value; None if none does."""
    above = {pointer(route[:depth]): depth for depth in range(1, len(route) + 1)}
    for index, operation in reversed(list(enumerate(map(as_map, patch)))):
        path, verb = as_text(operation.get("path")), operation.get("op")
        if verb in ("add", "replace") and path in above:
            depth = above[path]
            # Later operations may add to the value, and those items must not be written twice.
            value = _carried(get(operation.get("value"), route[depth:]), get(after, route), get(wanted, route))
            whole = _with(operation.get("value"), route[depth:], value)
            return as_list(applied(patch, [Remove((index,)) if whole is None else Replace((index, "value"), whole)]))
        gone = as_list(minus(get(after, route), get(wanted, route)))
        if verb == "add" and path.rpartition("/")[0] == pointer(route) and operation.get("value") in gone:
            return (
                None if len(gone) > 1 else _swapped(patch, index, as_list(minus(get(wanted, route), get(after, route))))
            )
    return None


def _carried(written: Any, after: Any, wanted: Any) -> Any:
    if written == after or not isinstance(written, list):
        return wanted
    return as_list(minus(written, minus(after, wanted))) + as_list(minus(wanted, after))


def _swapped(patch: list[Any], index: int, items: list[Any]) -> list[Any]:
    """Return a JSON patch in which an operation that adds one item to a list adds others."""
    return [*patch[:index], *({**patch[index], "value": item} for item in items), *patch[index + 1 :]]


def operations_between(old: Data, new: Data, routes: Sequence[Route]) -> Iterator[Data]:
    """Yield a JSON patch that gives `old` the values that `new` has at some routes."""
    tops = []
    for route in routes:
        ends = (n for n in range(1, len(route)) if get(old, route[:n]) is None or get(new, route[:n]) is None)
        tops.append(route[: next(ends, len(route))])
    for route in dict.fromkeys(tops):
        present, value, path = get(old, route), get(new, route), pointer(route)
        if value is None:
            yield {"op": "remove", "path": path}
        elif present and isinstance(value, list) and not minus(present, value):
            yield from ({"op": "add", "path": f"{path}/-", "value": item} for item in as_list(minus(value, present)))
        else:
            yield {"op": "replace" if isinstance(route[-1], int) else "add", "path": path, "value": value}


def repaired(patch: list[Any], obj: Data) -> list[Any]:
    """Return a JSON patch that no longer counts on what an edit has taken out of its object."""
    result = []
    for operation in patch:
        for attempt in _repairs(as_map(operation)):
            with suppress(PatchFails):
                obj = json_patched(obj, attempt)
                result += attempt
                break
        else:
            raise Inexpressible
    return result


def _repairs(operation: Data) -> Iterator[list[Any]]:
    yield [operation]
    if operation.get("op") == "remove":
        yield []
    if operation.get("op") in ("add", "replace"):
        path, value = as_text(operation.get("path")), operation.get("value")
        while path.count("/") > 1:
            path, _, last = path.rpartition("/")
            value = [value] if last == "-" or last.isdigit() else {last.replace("~1", "/").replace("~0", "~"): value}
            yield [{**operation, "op": "add", "path": path, "value": value}]
