"""A simulation's result for a person at a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.core.locations import Location
from placer.core.words import printable
from placer.report import simulation_words as words
from placer.scheduler.results import Outcome, Remark, Result

_RED, _YELLOW, _GREEN = "1;31", "1;33", "1;32"
_COLOURS = {"pending": _RED, "error": _RED, "runs": _GREEN, "note": "1"}


def text(result: Result, *, colour: bool) -> str:
    """Return what falls short and why, then each pool's use, and last the verdict."""
    blocks = [list(_scenario(each, colour)) for each in words.troubled(result)]
    blocks.append([where.describe(f"not simulated, as {why}") for where, why in result.unchecked])
    if rows := list(words.use_rows(result.pools)):
        title = [f"Pools without {printable(result.without)}:"] if result.scenarios else []
        blocks.append([*title, *_columns([words.USE_HEADERS, *rows])])
    if result.scenarios:
        blocks.append(
            _columns([("Without", "Verdict"), *((each.without, each.verdict.word) for each in result.scenarios)])
        )
    blocks.append([f"{_painted(result.verdict.word, colour)}: {words.conclusion(result)}"])
    return "\n".join("".join(f"{line}\n" for line in block) for block in blocks if block)


def summary(result: Result) -> Iterator[str]:
    """Yield the verdict for stderr, to go with a format that is meant for a program."""
    yield from (where.describe(f"not simulated, as {why}") for where, why in result.unchecked)
    yield f"{result.verdict.word}: {words.conclusion(result)}"


def _scenario(result: Result, colour: bool) -> Iterator[str]:
    shortfalls = words.shortfalls(result)
    if result.without and (shortfalls or result.findings):
        yield f"Without {printable(result.without)}:"
    for outcome in shortfalls:
        yield from _outcome(outcome, colour)
    for remark in result.findings:
        yield from _remark(remark, colour)


def _outcome(outcome: Outcome, colour: bool) -> Iterator[str]:
    cause = f"[{outcome.reasons[0].cause.value}]" if outcome.reasons else ""
    where = outcome.where._replace(subject=outcome.where.subject or str(outcome.identity))
    yield _headline(where, _painted(outcome.verdict.word, colour) + cause, words.share(outcome))
    for index, reason in enumerate(outcome.reasons):
        yield from _indented(f"also: {reason.message}" if index else reason.message)
        yield from _indented(reason.fix and f"fix: {reason.fix}")


def _remark(remark: Remark, colour: bool) -> Iterator[str]:
    first, _, rest = remark.message.partition("\n")
    yield _headline(remark.where, f"{_painted(remark.severity.value, colour)}[{remark.id}]", first)
    yield from _indented(rest)
    yield from _indented(remark.fix and f"fix: {remark.fix}")


def _headline(where: Location, label: str, message: str) -> str:
    place = Location(where.file, where.line).describe("")
    return ": ".join(filter(None, (place, label, where._replace(file="").describe(message))))


def _indented(text: str) -> list[str]:
    return [f"    {printable(line)}" for line in text.split("\n")] if text else []


def _painted(word: str, colour: bool) -> str:
    return f"\x1b[{_COLOURS.get(word, _YELLOW)}m{word}\x1b[0m" if colour else word


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align cells without folding any, since a folded bar would mislead."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]
