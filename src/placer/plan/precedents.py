"""Short cuts for choosing and scheduling: most pods say nothing about nodes, and so get what the last such pod got."""

from __future__ import annotations

import marshal
from contextlib import suppress

from placer.edits import Add
from placer.kube.workloads import Workload
from placer.plan.draft import Change, PodDraft
from placer.plan.scheduling import schedule
from placer.profile.choosing import Choice, Options, choose, speaks_for_itself
from placer.profile.model import Pool, Profile
from placer.records import NamedTuple


class _Precedent(NamedTuple):
    pools: tuple[Pool, ...]
    additions: bytes
    """Each new field with its value and its reason, marshalled so that every pod gets a copy of its own."""


class Precedents:
    """Remembers, for one planner, the usual choice and the fields that the first blank pod got for each choice."""

    def __init__(self) -> None:
        self._known: dict[tuple[tuple[str, ...], str], _Precedent] = {}
        self._usual: dict[bool, Choice] = {}

    def choose(self, workload: Workload, profile: Profile, options: Options) -> Choice:
        """Return just what `choosing.choose` does."""
        if profile.rules or speaks_for_itself(workload):
            return choose(workload, profile, options)
        # Nothing else about it can then make a difference.
        if (is_daemon := workload.is_daemon) not in self._usual:
            self._usual[is_daemon] = choose(workload, profile, options)
        return self._usual[is_daemon]

    def schedule(self, pod: PodDraft, choice: Choice, profile: Profile) -> list[Pool]:
        """Do just what `scheduling.schedule` does."""
        workload, key = pod.workload, (choice.names, choice.mode)
        if not workload.is_blank:
            return schedule(pod, choice, profile)
        # Hardware profiles in two namespaces can have one name.
        if (known := self._known.get(key)) and known.pools == choice.pools:
            route, additions = workload.route, marshal.loads(known.additions)
            pod.draft.make_all([Change(Add((*route, field), value), reason) for field, value, reason in additions])
            return list(choice.pools)
        mark = pod.draft.mark()
        pools, changes = schedule(pod, choice, profile), pod.draft.changes[mark.changes :]
        additions = [
            (edit.route[-1], edit.value, reason)
            for edit, reason in changes
            if isinstance(edit, Add) and edit.route[:-1] == workload.route
        ]
        if len(additions) == len(changes):
            with suppress(ValueError):  # A number that keeps its spelling cannot be marshalled.
                self._known[key] = _Precedent(choice.pools, marshal.dumps(additions))
        return pools
