"""What there is to tell the user, and the exit code that it adds up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum
from typing import Any

from msgspec import Struct

from placer.core.locations import NOWHERE, Location, ResourceId
from placer.core.words import count, printable

_MOST_PLACES = 5
_SEVERAL = 3


class Exit(IntEnum):
    """How a command ended."""

    OK = 0
    FOUND = 1
    """placer did its work, and the input falls short."""
    FAILED = 2
    """placer could not do its work."""
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class Severity(Enum):
    """How much a finding matters. The values are the words in every report."""

    DETAIL = "detail"
    """It is shown only to a user who asks for reasons, or if it fails `--strict`."""
    NOTE = "note"
    WARNING = "warning"
    ERROR = "error"


class Finding(Struct, frozen=True):
    """Something to tell the user. By default it is a note."""

    message: str
    where: Location = NOWHERE
    severity: Severity = Severity.NOTE
    fails_strict: bool = False
    id: str = ""
    """What reports and `placer/ignore` call it, if it has a name."""
    fix: str = ""
    identity: ResourceId | None = None
    path: str = ""
    """The field of that object which it is about."""
    patch: Sequence[dict[str, Any]] | None = None
    """The fix as a JSON Patch to the object, if it has one and that was asked for."""
    gist: str = ""
    """Its cause without the particulars. Findings with one gist are shown once, with a count."""
    fingerprint: str = ""
    """What identifies it from one run to the next, where a report needs that."""

    @classmethod
    def warning(cls, message: str, where: Location = NOWHERE, *, fix: str = "") -> Finding:
        """Return a warning that passes `--strict`."""
        return cls(message, where, Severity.WARNING, fix=fix)

    @classmethod
    def shortfall(
        cls, message: str, where: Location = NOWHERE, *, fix: str = "", id: str = "", gist: str = ""
    ) -> Finding:
        """Return a warning that something was left undone or guessed, which fails `--strict`."""
        return cls(message, where, Severity.WARNING, fails_strict=True, id=id, fix=fix, gist=gist)

    @property
    def is_warning(self) -> bool:
        """Whether even a quiet run shows it."""
        return self.severity in (Severity.WARNING, Severity.ERROR)

    @property
    def is_detail(self) -> bool:
        """Whether an ordinary run leaves it out."""
        return self.severity is Severity.DETAIL

    @property
    def text(self) -> str:
        """Its message and its fix, on one line."""
        return f"{self.message}; {self.fix}" if self.fix else self.message

    def __str__(self) -> str:
        return self.where.describe(f"{self.severity.value}: {self.text}")


def alike(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group the findings that share a gist, or of which several say the same. Each group is where its first is."""
    listed = list(findings)
    keys = [(each.id, each.gist) if each.gist else (each.id, each.severity, each.text) for each in listed]
    sizes = Counter(keys)
    groups: dict[object, list[Finding]] = {}
    for number, (each, key) in enumerate(zip(listed, keys, strict=True)):
        groups.setdefault(key if each.gist or sizes[key] >= _SEVERAL else number, []).append(each)
    return list(groups.values())


def the_same_in(places: Sequence[Location], gist: str = "", *, is_brief: bool = True) -> str:
    """Say where else something holds, with its `gist` if the particulars differ there."""
    shown = (Location(each.file, each.line) if is_brief and each.file else each for each in places)
    spelled = list(dict.fromkeys(each.describe("") for each in shown))
    named = spelled[:_MOST_PLACES] + ["..."] * (len(spelled) > _MOST_PLACES)
    return f"{gist or 'the same'} in {count(len(places), 'more place')}: {'; '.join(named)}"


def repeats(group: Sequence[Finding]) -> str:
    """Return the line that stands for all but the first of some findings that are alike."""
    first, *others = group
    is_same = all(each.message == first.message for each in others)
    return the_same_in(
        [each.where for each in others], "" if is_same else printable(first.gist), is_brief=bool(first.gist)
    )


def exit_code(findings: Iterable[Finding], *, strict: bool = False, is_incomplete: bool = False) -> Exit:
    """Return the code for some findings. `is_incomplete`: part of the input could not be read."""
    if is_incomplete:
        return Exit.FAILED
    fails = any(each.severity is Severity.ERROR or (strict and each.fails_strict) for each in findings)
    return Exit.FOUND if fails else Exit.OK
