"""Resource quantities, held exactly as whole billionths."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

UNIT = 10**9
MILLI = 10**6

_QUANTITY = re.compile(r"([+-]?)([0-9]{0,40})(?:\.([0-9]{0,40}))?(?:[eE]([+-]?[0-9]{1,3})|([KMGTPE]i|[numkMGTPE]))?")
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_LONGEST = 100
"""The pattern takes nothing longer, and the cache should keep nothing longer."""
ADVICE = "write it like 2, 500m, 1.5, 512Mi or 4G"


def parse(value: Any) -> int | None:
    """Return a quantity in billionths, rounded up as Kubernetes does; None if it is not one."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    text = str(value).strip()
    return _parse(text) if len(text) <= _LONGEST else None


@lru_cache(1024)
def _parse(text: str) -> int | None:
    match = _QUANTITY.fullmatch(text) if text else None
    if match is None:
        return None
    sign, whole, fraction, exponent, suffix = match.groups("")
    amount: int = int(whole + fraction or "0") << _POWERS_OF_TWO.get(suffix, 0)
    power = 9 - len(fraction) + int(exponent or _POWERS_OF_TEN.get(suffix, 0))
    scale: int = 10 ** abs(power)
    amount = amount * scale if power >= 0 else -(-amount // scale)
    return -amount if sign == "-" else amount


def round_up(amount: int, unit: int) -> int:
    """Round away from zero to a whole number of `unit`."""
    return -(-amount // unit) * unit if amount >= 0 else amount // unit * unit


def as_scheduled(resource: str, amount: int) -> int:
    """Round as the scheduler counts: CPU in thousandths, and all else in whole units."""
    return round_up(amount, MILLI if resource == "cpu" else UNIT)


def spell(amount: int) -> str:
    """Return the shortest exact spelling of an amount, to a thousandth."""
    if amount % UNIT:
        return f"{round_up(amount, MILLI) // MILLI}m"
    whole = amount // UNIT
    binary = [(1 << power, suffix) for suffix, power in _POWERS_OF_TWO.items()]
    decimal = [(10**power, suffix) for suffix, power in _POWERS_OF_TEN.items() if power > 3]
    fitting = [(size, suffix) for size, suffix in binary + decimal if whole and not whole % size]
    size, suffix = max(fitting, default=(1, ""))
    return f"{whole // size}{suffix}"


def is_extended(resource: str) -> bool:
    """Whether a resource comes from a device plugin or an operator, as `nvidia.com/gpu` does."""
    return "/" in resource and "kubernetes.io/" not in resource


def is_exclusive(resource: str) -> bool:
    """Whether a resource cannot be overcommitted, so that its request must equal its limit."""
    return is_extended(resource) or resource.startswith("hugepages-")
