"""Judge a workload, allowing for what its manifest does not show."""

from __future__ import annotations

from collections.abc import Mapping

from placer.kube.pods import Needs
from placer.kube.sites import FIELDS, TOLERATIONS
from placer.kube.taints import Fit
from placer.kube.validation import has_placeholder
from placer.kube.workloads import Workload
from placer.scheduler.filters import Filter, Reason, Verdict, judge
from placer.scheduler.targets import Target
from placer.scheduler.verdicts import Verdicts

_FROM_OPERATOR = Reason(Fit.UNKNOWN, Filter.OPERATOR, "its operator or runtime supplies part of the pod")
_FROM_PARAMETER = Reason(Fit.UNKNOWN, Filter.OPERATOR, "a parameter decides where it runs")


class Judge:
    """Judges each distinct pod once."""

    def __init__(self, targets: Mapping[str, Target]) -> None:
        self._targets = targets
        self._known: dict[Needs, Verdicts] = {}

    def verdicts(self, workload: Workload, *, is_templated: bool = False) -> Verdicts:
        """Return the verdict for each target."""
        if is_templated and has_placeholder([workload.field(field) for field in FIELDS]):
            return Verdicts(dict.fromkeys(self._targets, Verdict((_FROM_PARAMETER,))))
        if workload.obstacle:
            return Verdicts(dict.fromkeys(self._targets, Verdict((_FROM_OPERATOR,))))
        needs = Needs.of(workload)
        if needs not in self._known:
            self._known[needs] = Verdicts({name: judge(needs, target) for name, target in self._targets.items()})
        if not workload.is_partial:
            return self._known[needs]
        # A list of its own replaces the runtime's tolerations; with none, those may well apply.
        has_own = bool(workload.field(TOLERATIONS)) and workload.hides_outer_tolerations
        return Verdicts({name: _partly(each, has_own=has_own) for name, each in self._known[needs].items()})


def _partly(verdict: Verdict, *, has_own: bool) -> Verdict:
    reasons = (each._replace(fit=Fit.UNKNOWN) if each.taint and not has_own else each for each in verdict.reasons)
    return Verdict((*reasons, _FROM_OPERATOR))
