"""Chart versions, and the ranges that releases ask for, as Helm reads them."""

from __future__ import annotations

import re
from typing import NamedTuple

_VERSION = re.compile(
    r"v?(\d{1,18}|[xX*])(?:\.(\d{1,18}|[xX*]))?(?:\.(\d{1,18}|[xX*]))?(?:-([\w.-]+))?(?:[+_][\w.-]+)?"
)
_TERM = re.compile(r"(!=|>=|=>|<=|=<|~>|[=><~^]?)\s*([^\s,<>=!~^]+)")
_SPAN = re.compile(r"(?<!\S)(\S+)\s+-\s+(\S+)")


class Version(NamedTuple):
    """A version that sorts as semantic versioning says."""

    numbers: tuple[int, ...]
    """Fewer than three in a range such as `1.2.x`."""
    is_final: bool
    suffix: tuple[tuple[int, int, str], ...]


def parse_version(text: str) -> Version | None:
    """Read a version, which may leave its last parts open."""
    found = _VERSION.fullmatch(text.strip())
    if found is None:
        return None
    numbers = []
    for part in found.groups()[:3]:
        if not (part and part.isdigit()):
            break
        numbers.append(int(part))
    words = found[4].split(".") if found[4] else []
    suffix = tuple((0, int(word), "") if re.fullmatch(r"[0-9]{1,18}", word) else (1, 0, word) for word in words)
    return Version(tuple(numbers), not suffix, suffix)


def is_exact_version(wanted: str) -> bool:
    """Whether text names one version, and is no range."""
    version = parse_version(wanted)
    return version is not None and len(version.numbers) == 3


def satisfies(text: str, wanted: str) -> bool:
    """Whether a version is one that a release asks for. Asking for nothing takes any final one."""
    version = parse_version(text)
    if text == wanted or version is None:
        return text == wanted
    version, wanted = _filled(version), " ".join(wanted.split())
    for alternative in (wanted or "*").split("||"):
        terms = [
            (operator, parse_version(bound)) for operator, bound in _TERM.findall(_SPAN.sub(r">=\1 <=\2", alternative))
        ]
        # A range takes pre-releases only if it names one.
        is_eligible = version.is_final or any(bound and not bound.is_final for _, bound in terms)
        if terms and is_eligible and all(bound and _holds(version, operator, bound) for operator, bound in terms):
            return True
    return False


def _filled(version: Version) -> Version:
    return version._replace(numbers=(*version.numbers, 0, 0, 0)[:3])


def _holds(version: Version, operator: str, bound: Version) -> bool:
    given, lowest = len(bound.numbers), _filled(bound)

    def shares(count: int) -> bool:
        return version.numbers[:count] == bound.numbers[:count]

    is_within = version == lowest if given == 3 else shares(given)
    if operator in ("~", "~>"):
        return version >= lowest and shares(min(given, 2))
    if operator == "^":
        first_non_zero = next((index for index, number in enumerate(bound.numbers) if number), given - 1)
        return version >= lowest and shares(first_non_zero + 1)
    if operator in (">", "<=", "=<"):
        return (version > lowest and not is_within) == (operator == ">")
    if operator in ("<", ">=", "=>"):
        return (version < lowest) == (operator == "<")
    return is_within != (operator == "!=")
