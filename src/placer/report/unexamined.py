"""Name the custom kinds that placer passed by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from placer.core.words import printable

_MOST_NAMED = 8


def unexamined(kinds: Counter[str], *, verbose: bool = False) -> Iterator[str]:
    """Yield one sentence, if any kind was passed by."""
    names = sorted(kinds)
    shown = names if verbose else names[:_MOST_NAMED]
    if names:
        rest = f" and {len(names) - len(shown):,} more (`placer check -v` lists them)" if shown != names else ""
        yield f"Not examined, as they show no sign of pods: {printable(', '.join(shown))}{rest}."
