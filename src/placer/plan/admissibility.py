"""Refuse an edit that the objects beside a workload would make the cluster refuse."""

from __future__ import annotations

from typing import TYPE_CHECKING

from placer.diagnostics.errors import Conflict
from placer.kube.context import Context
from placer.kube.policies import has_namespace_policies, names_a_policy
from placer.kube.workloads import Workload
from placer.plan.conflicts import KEEP_ADVICE
from placer.profile.choosing import Choice
from placer.records import cached_property

if TYPE_CHECKING:
    from placer.kube.admission import Admission


class Admissibility:
    """Compares what admission refuses before an edit and after it."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @cached_property
    def _has_policies(self) -> bool:
        return has_namespace_policies(self._context)

    @cached_property
    def _admission(self) -> Admission:
        from placer.kube.admission import Admission

        return Admission(self._context)

    def require(self, before: Workload, after: Workload, choice: Choice) -> None:
        """Raise a conflict for the first refusal that is new."""
        if after.obj is before.obj or not (names_a_policy(after) or self._has_policies):
            return
        refusals = self._admission.admit(after).refusals if self._admission.affects(after) else ()
        known = {each.problem for each in self._admission.admit(before).refusals} if refusals else set()
        for refusal in refusals:
            if refusal.problem not in known:
                chosen = f" with pool {' or '.join(choice.names)}, chosen by {choice.source}" if choice.pools else ""
                advice = f"Choose another pool, change the profile or that object, {KEEP_ADVICE}"
                raise Conflict(f"conflict{chosen}: once placed, {refusal.problem}", advice, refusal.route)
