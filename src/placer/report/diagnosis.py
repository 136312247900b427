"""A diagnosis as text, as JSON and as a profile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from placer.diagnose.advice import Advice
from placer.diagnostics.words import count, printable
from placer.profile import writing
from placer.profile.model import Pool

_HEADINGS = {True: "Placement can mend:", False: "Placement cannot or should not mend:"}


def _lines(advice: Sequence[Advice]) -> Iterator[str]:
    for is_placement, heading in _HEADINGS.items():
        if section := [each for each in advice if each.is_placement is is_placement]:
            yield heading
        for each in section:
            nodes, total = each.extent
            extent = f"{nodes:,} of {count(total, 'node')}: " if total else f"{count(nodes, 'node')}: " * bool(nodes)
            yield f"  {extent}{each.cause.text}"
            yield from (f"    {line}" for line in each.fix.split("\n"))
            yield ""
    if any(each.pools for each in advice):
        yield "To apply the fix, run this again with `-o profile > fix.yaml`, and then"
        yield "`placer apply -p fix.yaml` on the manifest."


def text(advice: Sequence[Advice]) -> str:
    """Return the causes and fixes for a person to read."""
    return "\n".join(map(printable, _lines(advice))).rstrip("\n") + "\n"


def document(advice: Sequence[Advice]) -> dict[str, Any]:
    """Return the causes and fixes as JSON data."""
    causes = [
        {
            "type": each.cause.kind,
            "cause": each.cause.text,
            "nodes": each.extent.nodes or None,
            "of": each.extent.total or None,
            "placement": each.is_placement,
            "fix": each.fix,
        }
        for each in advice
    ]
    return {"version": 1, "causes": causes}


def profile(pools: Sequence[Pool], advice: Sequence[Advice]) -> str:
    """Return a profile that `apply` can use as it is."""
    ending = []
    if len(pools) > 1:
        ending += writing.comment("This opens all of them. To pin workloads to one, pass --pool NAME.")
        ending += ("rules:", '  - {pool: "*", mode: tolerate}')
    for each in advice:
        if not each.is_placement:
            ending += writing.comment(f"Not mended: {each.cause.text}. {each.fix}")
    bare = [Pool(pool.name, pool.labels, pool.taints, pool.any_value) for pool in pools]
    return writing.write("The nodes that the scheduler's message says the pod was kept off.", bare, {}, {}, ending)
