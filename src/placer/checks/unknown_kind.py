"""A kind that placer does not know, and that seems to hold pods."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from placer.checks.model import Problem, Scene
from placer.diagnostics.spelling import nearest
from placer.inventory.entries import Entry
from placer.kube import kinds
from placer.kube.objects import Identity


def check(entry: Entry, _: Scene) -> Iterator[Problem]:
    """Give the line of a profile that would cover it."""
    if entry.unknown_paths:
        problem, advice, line = _describe(entry.found.identity, entry.unknown_paths)
        yield Problem((), problem, f"{advice}:\n  {line}", path=entry.unknown_paths[0])


def one_line(entry: Entry) -> str:
    """Say the same as `apply` does, on one line."""
    problem, advice, line = _describe(entry.found.identity, entry.unknown_paths)
    return f"{problem}; {advice}: {line}"


def _describe(identity: Identity, paths: Sequence[str]) -> tuple[str, str, str]:
    """Return what to say of a kind that is not in the table, what to do, and the line to paste."""
    key = f"{identity.group or 'core'}/{identity.kind}"
    problem = f"{key} seems to hold pods, but placer does not know the kind"
    # Kubernetes' own groups take no custom kinds, so there it can only be a slip.
    groups = {kind: group for group, kind in reversed(list(kinds.BUILT_IN))}
    if identity.group in groups.values() and (meant := nearest(identity.kind, groups)):
        return (
            problem,
            "you may mean",
            f"{{apiVersion: {groups[meant] + '/' if groups[meant] else ''}v1, kind: {meant}}}",
        )
    quoted = ", ".join(json.dumps(path) for path in paths)
    return problem, "add to the profile", f"kinds: {{{key}: [{quoted}]}}"
