"""Findings as text, for a person at a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from placer.core.findings import Finding, alike, repeats
from placer.core.locations import Location
from placer.core.words import printable

_COLOURS = {"pending": "1;31", "error": "1;31", "runs": "1;32", "note": "1;36"}
_YELLOW = "1;33"


def findings(found: Iterable[Finding], *, colour: bool, verbose: bool = False) -> str:
    """Return each with its place, its reasons and its fix. Unless `verbose`, one stands for all with its gist."""
    printed: list[str] = []
    for group in ([each] for each in found) if verbose else alike(found):
        printed += lines(group[0], colour=colour)
        printed += [f"    {repeats(group)}"] if group[1:] else []
    return "".join(f"{line}\n" for line in printed)


def lines(finding: Finding, *, colour: bool, label: str = "") -> Iterator[str]:
    """Yield the lines of one finding, headed by its severity or another label."""
    where = finding.where
    label = painted(label or finding.severity.value, colour=colour) + (f"[{finding.id}]" if finding.id else "")
    headline, *reasons = finding.message.split("\n")
    place = Location(where.file, where.line).describe("")
    yield ": ".join(filter(None, (place, label, replace(where, file="").describe(headline))))
    fix = f"fix: {finding.fix}".split("\n") if finding.fix else []
    yield from (f"    {printable(line)}" for line in (*reasons, *fix))


def painted(word: str, *, colour: bool) -> str:
    """Return a severity or a verdict in its colour."""
    return f"\x1b[{_COLOURS.get(word, _YELLOW)}m{word}\x1b[0m" if colour else word


def full_message(finding: Finding) -> str:
    """Return all that a finding says, for formats that carry its file and line apart."""
    subject = replace(finding.where, file="").describe("")
    message = f"{subject}: {finding.message}" if subject else finding.message
    lines = (f"{message}\nFix: {finding.fix}" if finding.fix else message).split("\n")
    return "\n".join(map(printable, lines))
