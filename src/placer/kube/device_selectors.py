"""Evaluate the CEL by which classes and claims select devices. This needs the extra `dra`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import cache, lru_cache
from typing import Any

from placer.kube import quantities
from placer.kube.paths import as_map, as_text

INSTALL = "install placer with its extra `dra`, as with `pipx install '.[dra]'` in a clone"
_INDEXED = re.compile(r"""\[\??\s*["']([^"']*)["']""")
_TESTS_DOMAIN = re.compile(r"\bin\s+device\.(attributes|capacity)\b(?!\s*[\[.])")
_SEMVER = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?")
_LONGEST = 10 << 10
"""The API server's limit on an expression."""

Boxed = dict[str, str]
"""A quantity or a version, as CEL holds it here. Equal values are equal maps."""


class Answer(Enum):
    """What a selector says of a device."""

    YES = auto()
    NO = auto()
    FAILS = auto()
    """It reads something that the device lacks, which stops the scheduler from placing the pod."""
    UNKNOWN = auto()


@cache
def is_installed() -> bool:
    """Whether there is a library to evaluate selectors with."""
    try:
        _environment()
    except ImportError:
        return False
    return True


def _quantity(text: str) -> Boxed:
    if (amount := quantities.parse(text)) is None:
        raise ValueError("not a quantity")
    return {"quantity": str(amount)}


def _semver(text: str) -> Boxed:
    if not _SEMVER.fullmatch(text):
        raise ValueError("not a version")
    return {"semver": text.partition("+")[0]}


def _order(value: Boxed) -> tuple[Any, ...]:
    if "quantity" in value:
        return (int(value["quantity"]),)
    found = _SEMVER.fullmatch(value["semver"])
    assert found
    parts = [(0, int(each), "") if each.isdecimal() else (1, 0, each) for each in (found[4] or "").split(".")]
    return int(found[1]), int(found[2]), int(found[3]), not found[4], parts


def _compared(left: Boxed, right: Boxed) -> int:
    if left.keys() != right.keys():
        raise ValueError("not of one type")
    return (_order(left) > _order(right)) - (_order(left) < _order(right))


@cache
def _environment() -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

    kind = cel.Type
    boxed, text = kind.Map(kind.STRING, kind.STRING), kind.STRING
    functions: dict[str, tuple[Any, list[Any], Callable[..., Any]]] = {
        "quantity": (boxed, [text], _quantity),
        "semver": (boxed, [text], _semver),
        "isQuantity": (kind.BOOL, [text], lambda each: quantities.parse(each) is not None),
        "isSemver": (kind.BOOL, [text], lambda each: bool(_SEMVER.fullmatch(each))),
        "compareTo": (kind.INT, [boxed, boxed], _compared),
        "isGreaterThan": (kind.BOOL, [boxed, boxed], lambda *both: _compared(*both) > 0),
        "isLessThan": (kind.BOOL, [boxed, boxed], lambda *both: _compared(*both) < 0),
        "asInteger": (kind.INT, [boxed], lambda each: int(each["quantity"]) // quantities.UNIT),
        "asApproximateFloat": (kind.DOUBLE, [boxed], lambda each: int(each["quantity"]) / quantities.UNIT),
        "major": (kind.INT, [boxed], lambda each: _order(each)[0]),
        "minor": (kind.INT, [boxed], lambda each: _order(each)[1]),
        "patch": (kind.INT, [boxed], lambda each: _order(each)[2]),
    }
    declared = [
        cel.FunctionDecl(name, [cel.Overload(name, result, takes, is_member=takes[0] is boxed, impl=function)])
        for name, (result, takes, function) in functions.items()
    ]
    extensions = [
        ext_bindings.ExtBindings(),
        ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
        ext_lists.ExtLists(),
    ]
    return cel.NewEnv(variables={"device": kind.Map(text, kind.DYN)}, functions=declared, extensions=extensions)


class DeviceSelector:
    """One expression. It is evaluated once for all the devices that it cannot tell apart."""

    def __init__(self, expression: str) -> None:
        self._words = set(re.findall(r"\w+", expression))
        self._sees_all = not self._words.isdisjoint(("size", "exists", "all", "exists_one", "filter", "map"))
        self._domains = _INDEXED.findall(expression)
        self._answers: dict[str, Answer] = {}
        self._program = None
        if is_installed() and len(expression) <= _LONGEST:
            try:
                self._program = _environment().compile(_TESTS_DOMAIN.sub(r"in device.\1Domains", expression))
            except RuntimeError:
                self._program = None

    def answer(self, driver: str, device: Mapping[str, Any]) -> Answer:
        """Judge an entry of a ResourceSlice's devices."""
        if self._program is None:
            return Answer.UNKNOWN
        parts = {
            part: {
                name: value
                for name, value in as_map(device.get(part)).items()
                if self._sees_all or "/" in name or name in self._words
            }
            for part in ("attributes", "capacity")
        }
        is_shared = device.get("allowMultipleAllocations") is True
        key = repr((driver, parts, is_shared, [bool(device.get(each)) for each in parts]))
        if key not in self._answers:
            self._answers[key] = self._evaluated(driver, device, is_shared)
        return self._answers[key]

    def _evaluated(self, driver: str, device: Mapping[str, Any], is_shared: bool) -> Answer:
        seen: dict[str, Any] = {"driver": driver, "allowMultipleAllocations": is_shared}
        try:
            for part in ("attributes", "capacity"):
                domains: dict[str, dict[str, Any]] = {}
                for qualified, value in as_map(device.get(part)).items():
                    domain, _, name = str(qualified).rpartition("/")
                    domains.setdefault(domain or driver, {})[name] = _value(as_map(value))
                # A domain that a device lacks reads as an empty map.
                seen[part], seen[f"{part}Domains"] = {**{each: {} for each in self._domains}, **domains}, list(domains)
            assert self._program
            result = self._program.eval(data={"device": seen}).value()
        except (ValueError, RuntimeError, TypeError, OverflowError):
            return Answer.UNKNOWN
        if isinstance(result, bool):
            return Answer.YES if result else Answer.NO
        missing = re.search(r'Key not found in map : "?(\w+)"?$', str(result))
        return Answer.FAILS if missing else Answer.UNKNOWN


def _value(written: dict[str, Any]) -> Any:
    if "value" in written:
        return _quantity(as_text(written["value"]))
    if "version" in written:
        return _semver(as_text(written["version"]))
    if len(written) != 1 or not written.keys() <= {"int", "bool", "string"}:
        raise ValueError("not a known type")
    return next(iter(written.values()))


selector = lru_cache(1024)(DeviceSelector)
