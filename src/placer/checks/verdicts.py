"""Judge a workload, allowing for what its manifest does not show."""

from __future__ import annotations

from placer.checks.model import Cluster
from placer.kube.pods import Needs
from placer.kube.sites import FIELDS, TOLERATIONS
from placer.kube.taints import Fit
from placer.kube.validation import has_placeholder
from placer.kube.workloads import Workload
from placer.scheduler.filters import Filter, Reason, Verdict, judge

_FROM_OPERATOR = Reason(Fit.UNKNOWN, Filter.OPERATOR, "its operator or runtime supplies part of the pod")
_FROM_PARAMETER = Reason(Fit.UNKNOWN, Filter.OPERATOR, "a parameter decides where it runs")


class Judge:
    """Judges each distinct pod once."""

    def __init__(self, cluster: Cluster) -> None:
        self._places = cluster.places
        self._known: dict[Needs, dict[str, Verdict]] = {}

    def verdicts(self, workload: Workload, pod: Needs, *, is_templated: bool = False) -> dict[str, Verdict]:
        """Return the verdict for each pool."""
        if is_templated and has_placeholder([workload.field(field) for field in FIELDS]):
            return dict.fromkeys(self._places, Verdict((_FROM_PARAMETER,)))
        if workload.obstacle:
            return dict.fromkeys(self._places, Verdict((_FROM_OPERATOR,)))
        if pod not in self._known:
            self._known[pod] = {name: judge(pod, nodes) for name, nodes in self._places.items()}
        if not workload.is_partial:
            return self._known[pod]
        # A list of its own replaces the runtime's tolerations; with none, those may well apply.
        has_own = bool(workload.field(TOLERATIONS)) and workload.hides_outer_tolerations
        return {
            name: Verdict(
                (
                    *(
                        each if has_own or not each.taint else each._replace(fit=Fit.UNKNOWN)
                        for each in verdict.reasons
                    ),
                    _FROM_OPERATOR,
                )
            )
            for name, verdict in self._known[pod].items()
        }
