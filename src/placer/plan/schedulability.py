"""Refuse an edit after which no node of the real cluster could run a pod."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from placer.cluster import Cluster
from placer.core.errors import Conflict
from placer.core.findings import Finding
from placer.kube.admission import Admission
from placer.kube.affinity import equalities
from placer.kube.objects import Context
from placer.kube.pod_info import Constraints, NodeRequirements
from placer.kube.pod_spec_paths import FieldScope
from placer.kube.taints import Fit
from placer.kube.validation import has_parameters
from placer.kube.workloads import Workload
from placer.plan.conflicts import KEEP_ADVICE
from placer.plan.draft import PodDraft
from placer.pools.targets import Target, target_name
from placer.profile.choice import Choice
from placer.profile.model import REQUIRE, Profile
from placer.scheduler import scalable_pools
from placer.scheduler.filters import judge
from placer.scheduler.plugins.node_affinity import labels_fit

_MOST_GROUPS = 4


class Schedulability:
    """Compares where a pod can run before an edit and after it: on real nodes, or on those that pools can add."""

    def __init__(self, profile: Profile, cluster: Cluster, context: Context) -> None:
        self._profile = profile
        self._cluster = cluster
        self._admission = Admission(context)
        self._known: dict[NodeRequirements, bool] = {}

    @cached_property
    def _singly(self) -> list[Target]:
        """A target for each node, since a node that some pod names is grouped with no other."""
        return self._targets([NodeRequirements(Constraints(), node_name=node.name) for node in self._cluster.nodes])

    def _targets(self, pods: Sequence[NodeRequirements]) -> list[Target]:
        return scalable_pools.targets(self._profile, self._cluster, pods)

    def require(self, before: Workload, pod: PodDraft, choice: Choice) -> None:
        """Raise a conflict if the edit took the last node away."""
        after = pod.workload
        is_edited_pod = after.obj is not before.obj and after.layer is FieldScope.POD
        if not is_edited_pod or self._may_run(after) or not self._may_run(before):
            return
        needs = self._admission.admit(after).needs
        if after.is_daemon and not self._has_nodes(needs.constraints):
            return  # It makes no pods, so none is Pending.
        pools = [Constraints(equalities(pool.labels)) for pool in choice.pools if choice.mode == REQUIRE]
        if pools and not any(map(self._has_nodes, pools)):
            text = f"it stays Pending until the cluster has a node of pool {' or '.join(choice.names)}"
            pod.remarks.append(Finding.warning(text))
            return
        # The nodes that it selects come first.
        targets = sorted(self._targets([needs]), key=lambda each: -labels_fit(needs.constraints, each))
        why = ". ".join(
            f"{target_name(each)}: {'; '.join(reason.message for reason in judge(needs, each).deciding)}"
            for each in targets[:_MOST_GROUPS]
        )
        other = "use an image with more architectures" if choice.architectures else "change the pod"
        advice = f"Give it a pool that describes the nodes it needs, with their taints, {other}, {KEEP_ADVICE}"
        raise Conflict(f"conflict: once placed, no node of the cluster could run it. {why}", advice, after.route)

    def _has_nodes(self, constraints: Constraints) -> bool:
        return any(labels_fit(constraints, each) is not Fit.BLOCKED for each in self._singly)

    def _may_run(self, workload: Workload) -> bool:
        if workload.is_partial or has_parameters(workload):
            return True
        admitted = self._admission.admit(workload)
        return bool(admitted.doubts or admitted.hope) or any(map(self._fits, admitted.possible_needs))

    def _fits(self, needs: NodeRequirements) -> bool:
        if needs not in self._known:
            targets = self._singly
            found = next((at for at, each in enumerate(targets) if judge(needs, each).fit is not Fit.BLOCKED), None)
            if found:
                # A node that suits one pod is likely to suit the next.
                targets.insert(0, targets.pop(found))
            self._known[needs] = found is not None
        return self._known[needs]
