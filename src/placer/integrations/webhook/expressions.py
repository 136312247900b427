"""Tell which `expr` rules a timer cannot stop.

A timer interrupts Python, but not one long call into C, such as comparing two values or writing one as a string.
Such a call is short while values are about the size of the pod, and few JMESPath forms can make them much larger.
"""

from __future__ import annotations

import math
from typing import Any

from placer.profile.model import Profile

_MOST_COPIES = 16


def can_outgrow_the_pod(profile: Profile) -> bool:
    """Whether an `expr` can build a value that is many times larger than the pod it reads."""
    matches = [match for rule in profile.rules for match in (rule.match, rule.exclude) if match]
    texts = [text for match in matches for condition in match.conditions("expr") for text in condition.values]
    if not texts:
        return False
    import jmespath

    try:
        return any(_copies(jmespath.compile(text).parsed) > _MOST_COPIES for text in texts)
    except RecursionError:
        return True


def _copies(node: Any) -> float:
    """Return an upper bound on how many copies of its input a part of an expression makes."""
    # A slice's children are numbers.
    children = [each for each in node["children"] if isinstance(each, dict)]
    copies = [_copies(each) for each in children]
    if node["type"] in ("multi_select_list", "multi_select_dict"):
        return max(1, sum(made for each, made in zip(children, copies, strict=True) if each["type"] != "literal"))
    if node["type"] in ("or_expression", "and_expression", "comparator"):
        return max(copies)
    if node["type"] == "function_expression" and node["value"] == "join" and children:
        # The separator is repeated for each item.
        return math.prod(copies) if children[0]["type"] == "literal" else math.inf
    return math.prod(copies)
