"""The fields of Kueue's objects."""

from __future__ import annotations

from placer.kube.field_tables.selectors import LABEL_SELECTOR, TAINT, TOLERATION
from placer.kube.field_tables.table import OTHERS, Bearing, FieldTable, KindTable, NotModelled, other_than
from placer.kube.resources import KUEUE


def _marks(names: str) -> str:
    return " ".join(f"{KUEUE}/{each}" for each in names.split())


_ONE_DOMAIN = NotModelled("lets the pods start only within one domain of a topology")

POD_MARKS = FieldTable(
    {
        f"{KUEUE}/podset-required-topology": _ONE_DOMAIN,
        f"{KUEUE}/podset-slice-required-topology": _ONE_DOMAIN,
        f"{KUEUE}/podset-slice-required-topology-constraints": _ONE_DOMAIN,
        f"{KUEUE}/podset-group-name": NotModelled("gives several templates one flavor and one domain of a topology"),
        f"{KUEUE}/admission-gated-by": NotModelled("holds the job until a controller removes it"),
        f"{KUEUE}/workload-allowed-resource-flavors": NotModelled("limits the flavors that the job may get"),
        # These are handed to an admission check, which is a doubt in its ClusterQueue.
        f"provreq.{KUEUE}/{OTHERS}": Bearing.NONE,
    },
    modelled=_marks(
        """queue-name priority-class job-min-parallelism pod-group-name pod-group-total-count prebuilt-workload-name
        podset-preferred-topology podset-unconstrained-topology"""
    ),
    no_bearing=_marks(
        # What Kueue writes on the jobs and the pods that it manages.
        """managed podset tas workload workload-slice-name workload-slice-replacement-for cluster-queue-name
        local-queue-name role-hash pod-suspending-parent pod-group-fast-admission pod-group-serving
        pod-group-pod-index pod-group-pod-index-label pod-index-offset is-group-workload job-uid job-owner-gvk
        job-owner-name component-workload-index stopping multikueue-origin multikueue-origin-uid
        multikueue-worker-workload-pod raycluster-podset-replica-sizes raycluster-generation """
        # What only orders jobs, goes with a mark above, or acts once a job has started.
        """priority-boost podset-slice-size elastic-job job-completions-equal-parallelism max-exec-time-seconds
        retriable-in-group safe-to-forcefully-delete"""
    ),
    prefixes=(KUEUE,),
)
"""The labels and annotations that it reads on a workload and on its pods."""

_NO_MARKS = FieldTable(prefixes=(KUEUE,))
_QUOTA = FieldTable(modelled="name nominalQuota borrowingLimit lendingLimit")
_GROUP = FieldTable({"flavors": FieldTable({"resources": _QUOTA}, modelled="name")}, modelled="coveredResources")
_CHECKS = NotModelled("lets another controller hold a job back, or find it nodes", may_help=True)
_PREEMPTS = NotModelled("lets a job preempt others", other_than("Never"), may_block=False, may_help=True)
_CHOOSES = "changes which flavor a job gets"

# Fair sharing only orders jobs, or picks those that a preemption policy evicts.
_CLUSTER_QUEUE = FieldTable(
    {
        "resourceGroups": _GROUP,
        "namespaceSelector": LABEL_SELECTOR,
        "admissionChecks": _CHECKS,
        "admissionChecksStrategy": FieldTable({"admissionChecks": FieldTable({"name": _CHECKS}, modelled="onFlavors")}),
        "preemption": FieldTable(
            {
                "withinClusterQueue": _PREEMPTS,
                "reclaimWithinCohort": _PREEMPTS,
                "borrowWithinCohort": FieldTable({"policy": _PREEMPTS}, no_bearing="maxPriorityThreshold"),
            }
        ),
        "flavorFungibility": FieldTable(
            {
                "whenCanBorrow": NotModelled(_CHOOSES, other_than("MayStopSearch", "Borrow")),
                "whenCanPreempt": NotModelled(_CHOOSES, other_than("TryNextFlavor")),
                "preference": NotModelled(_CHOOSES),
            }
        ),
        "concurrentAdmissionPolicy": NotModelled("tries several flavors at once"),
    },
    modelled="cohort cohortName stopPolicy queueingStrategy",
    no_bearing="fairSharing admissionScope",
)
_LOCAL_QUEUE = FieldTable(modelled="clusterQueue stopPolicy", no_bearing="fairSharing")
_COHORT = FieldTable(
    {"resourceGroups": _GROUP, "parentName": NotModelled("shares quota with other cohorts", may_help=True)},
    no_bearing="fairSharing",
)
_FLAVOR = FieldTable(
    {
        "nodeTaints": TAINT,
        "tolerations": TOLERATION,
        "topologyName": NotModelled("has Kueue choose the nodes, by a topology"),
    },
    modelled="nodeLabels",
)
_TOPOLOGY = FieldTable({"levels": FieldTable(modelled="nodeLabel")})

TABLES: dict[tuple[str, str], KindTable] = {
    (KUEUE, "ClusterQueue"): KindTable(FieldTable({"spec": _CLUSTER_QUEUE}), marks=_NO_MARKS, conditions=("Active",)),
    (KUEUE, "LocalQueue"): KindTable(FieldTable({"spec": _LOCAL_QUEUE}), marks=_NO_MARKS, conditions=("Active",)),
    (KUEUE, "Cohort"): KindTable(FieldTable({"spec": _COHORT}), marks=_NO_MARKS),
    # A finalizer keeps each of these two at work for as long as it is in use.
    (KUEUE, "ResourceFlavor"): KindTable(FieldTable({"spec": _FLAVOR}), marks=_NO_MARKS, outlives_deletion=True),
    (KUEUE, "Topology"): KindTable(FieldTable({"spec": _TOPOLOGY}), marks=_NO_MARKS, outlives_deletion=True),
    # Its value only orders jobs, or picks those that a preemption policy evicts.
    (KUEUE, "WorkloadPriorityClass"): KindTable(FieldTable(no_bearing="value description"), marks=_NO_MARKS),
}
