"""A release that placer cannot turn into its workloads."""

from __future__ import annotations

from collections.abc import Iterator

from placer.checks.model import Problem, Scene
from placer.inventory.entries import Entry
from placer.inventory.omissions import Why


def check(entry: Entry, _: Scene) -> Iterator[Problem]:
    """Say what is in the way."""
    if entry.omission and entry.omission.why is Why.CHART_MISSING:
        yield Problem((), f"its pods are not checked, as {entry.omission.detail}", entry.omission.advice)
    elif entry.omission and entry.omission.why is Why.GUESSED:
        yield Problem((), f"its pods are a guess, as {entry.omission.detail}", entry.omission.advice)
