"""Print pools and kinds as a commented profile."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from placer.diagnostics.words import printable
from placer.kube import quantities
from placer.profile.model import Pool
from placer.profile.reading import VERSION
from placer.yamltext.render import inline


def comment(text: str, indent: str = "") -> list[str]:
    """Return text as comment lines."""
    return [f"{indent}# {line}" for line in textwrap.wrap(printable(text), 96 - len(indent), break_on_hyphens=False)]


def _pool(pool: Pool) -> Iterator[str]:
    sections: dict[str, Any] = {
        "labels": pool.labels,
        "taints": [str(taint) for taint in pool.taints],
        "tolerate": "exists" if pool.any_value else "",
        "tolerations": [each.data() for each in pool.tolerations],
        "workloadLabels": pool.workload_labels,
        "resources": pool.resources,
        "capacity": {name: quantities.spell(amount) for name, amount in pool.capacity.items()},
        "otherLabels": {
            key: values[0] if values[0] is not None and len(values) == 1 else list(values)
            for key, values in pool.other_labels.items()
        },
    }
    yield f"  {inline(pool.name)}:" + (" {}" if not any(sections.values()) else "")
    for name, value in sections.items():
        if value and isinstance(value, str):
            yield f"    {name}: {value}"
        elif value:
            yield f"    {name}:"
            if isinstance(value, list):
                yield from (f"      - {inline(item)}" for item in value)
            else:
                yield from (f"      {inline(key)}: {inline(item)}" for key, item in value.items())


def write(
    title: str,
    pools: Sequence[Pool],
    kinds: Mapping[str, Sequence[Any]],
    comments: Mapping[str, Sequence[str]],
    ending: Iterable[str] = (),
) -> str:
    """Return a profile's text. `comments` go above the pool or kind of the same name."""

    def about(name: str) -> list[str]:
        return [line for text in comments.get(name, ()) for line in comment(text, "  ")]

    lines = [*comment(title), f"version: {VERSION}"]
    if pools:
        lines.append("pools:")
    for pool in pools:
        lines += (*about(pool.name), *_pool(pool))
    if kinds:
        lines.append("kinds:")
    for name, sites in kinds.items():
        lines += (*about(name), f"  {inline(name)}:", *(f"    - {inline(site)}" for site in sites))
    return "".join(f"{line}\n" for line in (*lines, *ending))
