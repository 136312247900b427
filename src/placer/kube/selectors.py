"""Label selectors as kubectl's `-l` takes them. Rules, `--without` and the targets of patches all use these."""

from __future__ import annotations

import re
from collections.abc import Iterator

from placer.core.errors import PlacerError
from placer.kube import labels
from placer.kube.affinity import Requirement, Term

_REQUIREMENT = re.compile(
    r"""\s?(?:
        !\s?(?P<absent>[^\s,=!()<>]+)
      | (?P<key>[^\s,=!()<>]+) (?: \s?(?P<sign>==|=|!=|<|>)\s?(?P<value>[^\s,=!()<>]*)
                                 | \s(?P<set>in|notin)\s?\((?P<values>[^()]*)\) )?
    )\s?(?:,(?=.)|$)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", "<": "Lt", ">": "Gt"}
_EXAMPLE = "write it like topology.kubernetes.io/zone=us-east-1a or 'pool in (spot,gpu)'"


def parse_selector(text: str, *, takes_any_value: bool = False) -> Term:
    """Read requirements that must all hold. Unless it `takes_any_value`, each value must suit a label."""
    found: list[Requirement] = []
    spaced, position = " ".join(text.split()), 0
    while position < len(spaced) or not found:
        if not (match := _REQUIREMENT.match(spaced, position)):
            raise PlacerError(f"{text!r} is not a label selector; {_EXAMPLE}")
        found.append(requirement := _requirement(match))
        problems = (labels.key_problem(requirement.key), *(() if takes_any_value else _value_problems(requirement)))
        if problem := next(filter(None, problems), None):
            raise PlacerError(f"in the selector {text!r}, {problem}")
        position = match.end()
    return tuple(found)


def _requirement(match: re.Match[str]) -> Requirement:
    if match["absent"]:
        return Requirement(match["absent"], "DoesNotExist")
    if match["sign"]:
        return Requirement(match["key"], _OPERATORS[match["sign"]], (match["value"],))
    if match["set"]:
        values = tuple(each.strip() for each in match["values"].split(","))
        return Requirement(match["key"], _OPERATORS[match["set"]], values)
    return Requirement(match["key"], "Exists")


def _value_problems(requirement: Requirement) -> Iterator[str | None]:
    yield from map(labels.value_problem, requirement.values)
    if requirement.operator in ("Lt", "Gt") and not requirement.values[0].isdecimal():
        yield "< and > compare with a whole number"
