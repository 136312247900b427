"""Label selectors as kubectl's `-l` takes them."""

from __future__ import annotations

import re

from placer.core.errors import PlacerError
from placer.kube import labels
from placer.kube.affinity import Requirement, Term

_REQUIREMENT = re.compile(
    r"""\s*(?:
        !\s*(?P<absent>[^\s,=!()]+)
      | (?P<key>[^\s,=!()]+) (?: \s*(?P<sign>==|=|!=)\s*(?P<value>[^\s,=!()]*)
                               | \s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\) )?
    )\s*(?:,(?=.)|$)""",
    re.VERBOSE,
)
_EXAMPLE = "write it like topology.kubernetes.io/zone=us-east-1a or 'pool in (spot,gpu)'"


def parse_selector(text: str) -> Term:
    """Read requirements that must all hold."""
    found: list[Requirement] = []
    position = 0
    while position < len(text) or not found:
        if not (match := _REQUIREMENT.match(text, position)):
            raise PlacerError(f"{text!r} is not a label selector; {_EXAMPLE}")
        found.append(requirement := _requirement(match))
        problems = (labels.key_problem(requirement.key), *map(labels.value_problem, requirement.values))
        if problem := next(filter(None, problems), None):
            raise PlacerError(f"in the selector {text!r}, {problem}")
        position = match.end()
    return tuple(found)


def _requirement(match: re.Match[str]) -> Requirement:
    if match["absent"]:
        return Requirement(match["absent"], "DoesNotExist")
    if match["sign"]:
        return Requirement(match["key"], "NotIn" if match["sign"] == "!=" else "In", (match["value"],))
    if match["set"]:
        values = tuple(each.strip() for each in match["values"].split(","))
        return Requirement(match["key"], "In" if match["set"] == "in" else "NotIn", values)
    return Requirement(match["key"], "Exists")
