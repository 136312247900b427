"""Read the keys that say what a pool can supply."""

from __future__ import annotations

import re

from placer.diagnostics.spelling import suggest
from placer.kube import quantities
from placer.kube.affinity import Requirement, Term, is_satisfiable
from placer.kube.resource_validation import amount_fault, name_fault
from placer.profile.fields import Field
from placer.scheduler.supply import COMPARISONS, REQUIREMENT_OPERATORS, Amounts, Supply

SUPPLY_KEYS = ("instanceTypes", "capacity", "requirements", "minNodes", "maxNodes", "limits")
REQUIREMENT_KEYS = ("key", "operator", "values", "minValues")

_COUNTS = ("pods", "nodes")
_GLOB_MARKS = re.compile(r"[*?\[]")


def read_supply(pool: Field) -> Supply:
    """Read them from a pool."""
    supply = Supply(
        instance_types=tuple(map(_instance_type, pool["instanceTypes"].items())),
        capacities=tuple(map(read_amounts, pool["capacity"].items())),
        requirements=read_requirements(pool["requirements"]) if pool["requirements"].value is not None else None,
        min_nodes=read_count(pool["minNodes"]),
        max_nodes=read_count(pool["maxNodes"]),
        limits=read_amounts(pool["limits"]),
    )
    names, shapes = supply.instance_types, len(supply.capacities)
    if names and shapes > 1 and (len(names) != shapes or any(map(_GLOB_MARKS.search, names))):
        raise pool["capacity"].error(
            "as a list, it goes with `instanceTypes` entry by entry; "
            "list as many names there, without globs, or give one map for all"
        )
    if supply.max_nodes is not None and (supply.min_nodes or 0) > supply.max_nodes:
        raise pool["minNodes"].error(f"is above maxNodes, {supply.max_nodes}; lower it, or raise maxNodes")
    return supply


def _instance_type(field: Field) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.*?!\[\]-]{1,63}", name := field.word()):
        raise field.error(f"{name!r} is not an instance type; write a list such as [m5.large, 'c6i.*']")
    return name


def read_amount(name: str, field: Field) -> int:
    """Read a valid quantity of a valid resource."""
    text = field.word()
    amount = quantities.parse(text) if re.match(r"\+?\.?[0-9]", text) else None
    if amount is None:
        raise field.error(f"{text!r} is not a quantity; {quantities.ADVICE}")
    if name not in _COUNTS:
        field.refuse(name_fault(name, ()))
    field.refuse(amount_fault(name, text, ()))
    return amount


def read_amounts(field: Field) -> Amounts:
    """Read a map of quantities."""
    return {name: read_amount(name, value) for name, value in field.entries()}


def read_count(field: Field) -> int | None:
    """Read a whole number that is not negative, or None if it is absent."""
    text = field.text()
    if text and not re.fullmatch(r"[0-9]{1,9}(?:\.0)?", text):
        raise field.error(f"{text!r} is not a count; write a whole number, 0 or more")
    return int(float(text)) if text else None


def read_requirements(field: Field) -> Term:
    """Read node selector requirements as Karpenter takes them. `minValues` does not bear on one node."""
    requirements = tuple(dict.fromkeys(map(_requirement, field.items())))
    for key, conditions in Supply(requirements=requirements).conditions().items():
        if not is_satisfiable(conditions):
            raise field.error(f"no node can meet all the requirements on {key}; remove or widen one")
    return requirements


def _requirement(field: Field) -> Requirement:
    field.only(REQUIREMENT_KEYS)
    key, written = field["key"].label_key(field["key"].word()), field["operator"].word()
    operator = next((each for each in REQUIREMENT_OPERATORS if each.lower() == written.lower()), None)
    if operator is None:
        raise field["operator"].error(f"unknown operator {written!r}; {suggest(written, REQUIREMENT_OPERATORS)}")
    values = tuple(dict.fromkeys(item.label_value() for item in field["values"].items()))
    if operator in COMPARISONS and not (len(values) == 1 and re.fullmatch(r"[0-9]{1,18}", values[0])):
        raise field.error(f"{operator} takes one whole number in `values`")
    if operator == "In" and not values:
        raise field.error("In needs at least one entry in `values`")
    # Karpenter lets Exists and DoesNotExist carry values, and reads none of them.
    return Requirement(key, operator, () if operator in ("Exists", "DoesNotExist") else values)
