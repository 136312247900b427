"""A real node."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from placer.core.errors import FieldError
from placer.core.locations import Route, dotted
from placer.kube import quantities
from placer.kube.affinity import Term
from placer.kube.objects import Object, identify
from placer.kube.paths import EACH_ITEM, as_list, as_map, as_text, find, get, wrong_type
from placer.kube.taints import CORDON, Taint, parse_effect


class Node(Struct, frozen=True):
    """What the scheduler reads of a Node object."""

    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    capacity: Mapping[str, int]
    """Its allocatable resources; empty if it was saved without its status."""
    backed: frozenset[str] = frozenset()
    """Those of its extended resources that are devices of a DeviceClass, and not a device plugin's."""


def meets(node: Node, term: Term) -> bool:
    """Whether a node meets a term of a node selector. An empty term matches no node."""
    return bool(term) and all(each.matches(node.name if each.is_field else node.labels.get(each.key)) for each in term)


def is_node(group: str, kind: str, data: Any) -> bool:
    """Whether an object is a Node. One with a slip in its kind counts, or it would go missing."""
    return not group and (kind.strip().lower() == "node" or get(data, ("status", "allocatable")) is not None)


def is_quoted(data: Object) -> bool:
    """Whether no label or taint of a Node was read as a number or a boolean, which loses how it is spelled."""
    parts = (get(data, ("metadata", "labels")), *as_list(get(data, ("spec", "taints"))))
    return not any(isinstance(value, int | float) for part in parts for value in as_map(part).values())


def read_node(data: Object) -> Node:
    """Read a Node object."""
    name = identify(data).name.strip()
    if not name:
        raise FieldError("this node has no metadata.name; use the output of `kubectl get nodes -o json`")
    labels = {route[-1]: _text(route, value) for route, value in _entries(data, "metadata", "labels")}
    taints = [_taint(route, each) for route, each in find(data, ("spec", "taints", EACH_ITEM), strict=True)]
    if as_text(get(data, ("spec", "unschedulable"))).lower() in ("true", "yes", "on") and CORDON not in taints:
        taints.append(CORDON)
    capacity = {}
    for route, value in _entries(data, "status", "allocatable") or _entries(data, "status", "capacity"):
        if (amount := _amount(as_text(value) or "0")) is None:
            raise FieldError(f"{dotted(route)} is not a quantity; {quantities.ADVICE}", route)
        capacity[route[-1]] = amount
    return Node(name, labels, tuple(taints), capacity)


_amount = lru_cache(1024)(quantities.parse)


def _entries(data: Object, section: str, name: str) -> list[tuple[tuple[str, ...], Any]]:
    value = get(data, (section, name))
    if value and not isinstance(value, dict):
        raise wrong_type((section, name), value, dict)
    return [((section, name, key), each) for key, each in as_map(value).items()]


def _text(route: Route, value: Any) -> str:
    if isinstance(value, float):
        raise FieldError(f"{dotted(route)} is a number, in which 1.10 and 1.1 are the same; put it in quotes", route)
    return as_text(value).strip()


def _taint(route: Route, data: Any) -> Taint:
    if not isinstance(data, dict):
        raise wrong_type(route, data, dict)
    key, value, effect = (_text((*route, part), data.get(part)) for part in ("key", "value", "effect"))
    try:
        if not (key and effect):
            raise FieldError("a node's taint needs a key and an effect")
        return Taint(key, value, parse_effect(effect))
    except FieldError as error:
        raise FieldError(f"{dotted(route)}: {error.message}", route) from None
