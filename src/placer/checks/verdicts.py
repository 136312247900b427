"""Judge a workload, allowing for what its manifest does not show."""

from __future__ import annotations

from collections.abc import Mapping

from placer.kube.admission import Admission, Admitted
from placer.kube.needs import Needs
from placer.kube.parameters import has_parameters
from placer.kube.sites import TOLERATIONS
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.scheduler.filters import Filter, Reason, Verdict, judge
from placer.scheduler.targets import Target
from placer.scheduler.verdicts import Verdicts

_FROM_OPERATOR = Reason(Fit.UNKNOWN, Filter.OPERATOR, "its operator or runtime supplies part of the pod")
_FROM_PARAMETER = Reason(Fit.UNKNOWN, Filter.OPERATOR, "a parameter decides where it runs")


def possible_needs(admitted: Admitted) -> tuple[Needs, ...]:
    """Return what the scheduler may be asked for: one set of needs for each flavor of a queue."""
    return tuple(each.needs for each in admitted.flavors) or (admitted.needs,)


class Judge:
    """Judges each distinct pod once."""

    def __init__(self, targets: Mapping[str, Target], admission: Admission) -> None:
        self._targets = targets
        self._admission = admission
        self._known: dict[tuple[Needs, ...], Verdicts] = {}

    def verdicts(self, workload: Workload) -> Verdicts:
        """Return the verdict for each target, on the pod as admission leaves it."""
        if has_parameters(workload):
            return Verdicts(dict.fromkeys(self._targets, Verdict((_FROM_PARAMETER,))))
        if workload.obstacle:
            return Verdicts(dict.fromkeys(self._targets, Verdict((_FROM_OPERATOR,))))
        admitted = self._admission.admit(workload)
        verdicts = self._best(possible_needs(admitted))
        doubts = [Reason(Fit.UNKNOWN, Filter.OPERATOR, text) for text in admitted.doubts]
        may_gain_tolerations = bool(doubts)
        if workload.is_partial:
            doubts.append(_FROM_OPERATOR)
            # A list of its own replaces the runtime's tolerations; with none, those may well apply.
            may_gain_tolerations |= not (workload.field(TOLERATIONS) and workload.hides_outer_tolerations)
        if not doubts:
            return verdicts
        return Verdicts({name: _doubted(each, doubts, may_gain_tolerations) for name, each in verdicts.items()})

    def _best(self, possible: tuple[Needs, ...]) -> Verdicts:
        if possible not in self._known:
            self._known[possible] = Verdicts(
                (name, max((judge(needs, target) for needs in possible), key=lambda verdict: verdict.fit))
                for name, target in self._targets.items()
            )
        return self._known[possible]


def _doubted(verdict: Verdict, doubts: list[Reason], may_gain_tolerations: bool) -> Verdict:
    reasons = [
        each._replace(fit=Fit.UNKNOWN) if each.taint and may_gain_tolerations else each for each in verdict.reasons
    ]
    return Verdict((*reasons, *doubts))
