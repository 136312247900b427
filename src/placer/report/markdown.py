"""A review or a simulation as a comment on a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from placer.core.findings import Finding, alike, repeats
from placer.core.locations import Location
from placer.core.words import printable
from placer.report import simulation as words
from placer.simulation.results import Result

# GitHub refuses a comment of more than 65,536 characters.
_ROOM = 60_000


def markdown(result: Result, *, verbose: bool = False) -> str:
    """Return the report. Names and messages are code, so they cannot become markup, links or mentions."""
    conclusion = words.conclusion(result)
    head = [f"### placer simulate: {result.verdict.word}", conclusion[0].upper() + conclusion[1:]]
    return _comment(head, list(_blocks(result, verbose=verbose)))


def review_markdown(findings: Iterable[Finding], conclusion: str) -> str:
    """Return the report of `check`."""
    blocks = []
    for group in alike(findings):
        first = group[0]
        details = "\n".join(
            [_details(f"{first.id}: {first.message}", first.fix), *([repeats(group)] if group[1:] else [])]
        )
        blocks.append(_problem(f"**{first.severity.value}** {_named(first.where)}".rstrip(), details))
    return _comment(["### placer check", conclusion], blocks)


def _comment(head: list[str], blocks: list[str]) -> str:
    kept, room = [], _ROOM
    for block in blocks:
        if len(block) + 2 <= room:
            kept.append(block)
            room -= len(block) + 2
    if len(kept) < len(blocks):
        kept.append("The rest is too long for a comment. `-o text` and `-o json` give it all.")
    return "\n\n".join(head + kept) + "\n"


def _blocks(result: Result, *, verbose: bool) -> Iterator[str]:
    if result.scenarios:
        yield _table(("Without", "Verdict"), ((_code(each.without), each.verdict.word) for each in result.scenarios))
    for scenario in words.troubled(result):
        if scenario.without:
            yield f"#### Without {_code(scenario.without)}"
        yield from _problems(scenario)
    for skipped in result.unchecked:
        yield f"**Not simulated:** {_code(skipped.where.describe(skipped.message))}"
    if table := words.use_table(result, verbose=verbose):
        yield f"#### Pools without {_code(result.without)}" if result.without else "#### Pools"
        coded = ((_code(pool), nodes, _code(resource), *rest) for pool, nodes, resource, *rest in table[1:])
        yield _table(table[0], coded)
        yield from map(_code, words.added_zones(result.pools))


def _problems(result: Result) -> Iterator[str]:
    for outcome in words.shortfalls(result):
        where = words.place_of(outcome)
        details = (_details(f"{each.cause.value}: {each.message}", each.fix) for each in outcome.reasons)
        yield _problem(f"**{outcome.verdict.word}** {_named(where)}: {words.share(outcome)}", "\n".join(details))
    for remark in result.findings:
        details_text = _details(f"{remark.id}: {remark.message}", remark.fix)
        yield _problem(f"**{remark.severity.value}** {_named(remark.where)}".rstrip(), details_text)


def _named(where: Location) -> str:
    subject, place = replace(where, file="").describe(""), Location(where.file, where.line).describe("")
    return " at ".join(_code(each) for each in (subject, place) if each)


def _details(message: str, fix: str) -> str:
    return f"{message}\nfix: {fix}" if fix else message


def _problem(headline: str, details: str) -> str:
    if not details:
        return headline
    body = "\n".join(map(printable, details.split("\n")))
    fence = _fence(body, 3)
    return f"{headline}\n\n{fence}text\n{body}\n{fence}"


def _fence(text: str, least: int) -> str:
    """Return more backticks than any run in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    fence, padding = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}" if text else ""


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    # A bar ends a cell even inside code, unless it follows an odd number of backslashes.
    lines = [
        headers,
        ["---"] * len(headers),
        *([re.sub(r"(?<!\\)(\\*)\|", r"\1\1\\|", cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
