"""Compare rendered objects as a cluster would, and carry a difference over to other data."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from placer.core.edits import Add, Edit, Insert, Remove, Replace
from placer.core.locations import Route
from placer.kube.paths import as_list, as_map, get

_UNORDERED = ("tolerations", "nodeSelectorTerms", "preferredDuringSchedulingIgnoredDuringExecution")
_HASH = re.compile(r"[0-9a-f]{32,}")
_HASH_NAME = re.compile(r"(?i)checksum|hash|sha\d")


def settled(value: Any, key: str | int = "") -> Any:
    """Return a value without what makes no difference: empty entries, and the order of a set."""
    if isinstance(value, dict):
        entries = ((name, settled(each, name)) for name, each in value.items())
        return {name: each for name, each in entries if each is not None} or None
    if isinstance(value, list):
        items = [settled(each) for each in value]
        if key in _UNORDERED:
            items.sort(key=lambda item: json.dumps(item, sort_keys=True))
        return items or None
    # kustomize trims a patch, and with it the line break of a block at its end.
    return value.rstrip("\n") if isinstance(value, str) else value


def differing(left: Any, right: Any, route: Route = ()) -> Iterator[Route]:
    """Yield the deepest routes at which two values differ. A list that changes length counts as one."""
    if left is right or left == right:
        return
    last = route[-1] if route else ""
    if isinstance(left, dict | None) and isinstance(right, dict | None):
        for key in {**as_map(left), **as_map(right)}:
            yield from differing(as_map(left).get(key), as_map(right).get(key), (*route, key))
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right) and last not in _UNORDERED:
        for index, pair in enumerate(zip(left, right, strict=True)):
            yield from differing(pair[0], pair[1], (*route, index))
    elif settled(left, last) != settled(right, last):
        yield route


def is_checksum(route: Route, left: Any, right: Any) -> bool:
    """Whether two objects differ at a route only as charts make them, to restart pods on a change."""
    if route[-2:-1] not in (("annotations",), ("data",)):
        return False
    values = get(left, route), get(right, route)
    if not all(isinstance(each, str) for each in values):
        return False
    signs = _HASH_NAME.search(str(route[-1])), all(map(_HASH.fullmatch, values))
    return all(signs) if route[-2] == "data" else any(signs)


def minus(whole: Any, part: Any) -> Any:
    """Return the entries and items of `whole` that `part` lacks; None if there are none."""
    if isinstance(whole, dict):
        entries = ((key, minus(value, as_map(part).get(key))) for key, value in whole.items())
        return {key: value for key, value in entries if value is not None} or None
    if isinstance(whole, list):
        present = [settled(each) for each in as_list(part)]
        return [each for each in whole if settled(each) not in present] or None
    return None if whole == part else whole


def plus(first: Any, second: Any) -> Any:
    """Return `first` with the entries and items of `second`, which wins where they disagree."""
    if isinstance(first, dict) and isinstance(second, dict):
        return {**first, **{key: plus(first.get(key), value) for key, value in second.items()}}
    if isinstance(first, list) and isinstance(second, list):
        return first + as_list(minus(second, first))
    return first if second is None else second


class NotThere(Exception):
    """What has to be taken out comes from somewhere else."""


def carried(base: Any, before: Any, after: Any) -> Any:
    """Return `base` changed as `before` was to give `after`; None if that leaves nothing."""
    if settled(before) == settled(after):
        return base
    if isinstance(before, dict | None) and isinstance(after, dict | None):
        result = dict(as_map(base))
        for key in {**as_map(before), **as_map(after)}:
            old, new = as_map(before).get(key), as_map(after).get(key)
            if settled(old) != settled(new):
                result[key] = carried(result.get(key), old, new)
                if result[key] is None:
                    del result[key]
        return result or None
    if isinstance(before, list | None) and isinstance(after, list | None):
        if settled(base) == settled(before):
            return after or None
        gone = minus(before, after)
        if minus(gone, base):
            raise NotThere
        return plus(minus(base, gone), minus(after, before))
    if after is None and base is None:
        raise NotThere
    return after


def rebased(written: Any, old: Any, new: Any, escaped: Callable[[str], str]) -> Any:
    """Return `written` changed as `old`, which was filled in from it, has to change to give `new`."""
    if old == new:
        return written
    if isinstance(new, dict) and isinstance(old, dict | None) and isinstance(written, dict | None):
        result, before = dict(as_map(written)), as_map(old)
        for key in (each for each in before if each not in new):
            if result.pop(key, before[key]) != before[key]:
                raise NotThere
        changed = (key for key in new if key not in before or before[key] != new[key])
        return result | {key: rebased(result.get(key), before.get(key), new[key], escaped) for key in changed}
    if isinstance(new, list) and isinstance(old, list) and isinstance(written, list) and len(written) == len(old):
        gone = [index for index, each in enumerate(old) if each not in new and written[index] != each]
        items = []
        for each in new:
            index = old.index(each) if each in old else gone.pop(0) if gone else None
            items.append(
                rebased(None, None, each, escaped)
                if index is None
                else rebased(written[index], old[index], each, escaped)
            )
        if gone:
            raise NotThere
        return items
    if written not in (None, old):
        raise NotThere
    if isinstance(new, list):
        return [rebased(None, None, each, escaped) for each in new]
    return escaped(new) if isinstance(new, str) else new


def edits_between(old: Any, new: Any, route: Route = ()) -> Iterator[Edit]:
    """Yield small edits that turn one value into another, so that the rest keeps its text."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict) and old and new:
        for key, value in new.items():
            if key in old:
                yield from edits_between(old[key], value, (*route, key))
            else:
                yield Add((*route, key), value)
        yield from (Remove((*route, key)) for key in old if key not in new)
    elif isinstance(old, list) and isinstance(new, list) and old and new:
        yield from _list_edits(old, new, route)
    else:
        yield Replace(route, new)


def _list_edits(old: list[Any], new: list[Any], route: Route) -> Iterator[Edit]:
    items = list(old)
    for index, item in enumerate(new):
        if item in items[index:]:
            while items[index] != item:
                del items[index]
                yield Remove((*route, index))
        elif index < len(items) and items[index] not in new[index:]:
            yield from edits_between(items[index], item, (*route, index))
            items[index] = item
        else:
            items.insert(index, item)
            yield Insert((*route, index), item)
    yield from (Remove((*route, index)) for index in reversed(range(len(new), len(items))))
