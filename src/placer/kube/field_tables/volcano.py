"""The fields of Volcano's objects, and of the coscheduling plugin's."""

from __future__ import annotations

from placer.kube.field_tables.table import FieldTable, KindTable, NotModelled, other_than
from placer.kube.paths import as_text, get
from placer.kube.resources import COSCHEDULING, VOLCANO

_DOMAIN = "volcano.sh"


def _marks(names: str) -> str:
    return " ".join(f"{_DOMAIN}/{each}" for each in names.split())


_TIER = "keeps the pods within one tier of the network"
_NUMA = NotModelled("needs room within a node's NUMA cells", other_than("", "none", "best-effort"))
_GPUS = NotModelled("limits the GPUs that a pod may share")
_OLD_GANG = NotModelled("makes a gang for older versions of the coscheduling plugin")

POD_MARKS = FieldTable(
    {
        f"{_DOMAIN}/network-topology-mode": NotModelled(_TIER, lambda mode: as_text(mode).lower() != "soft"),
        f"{_DOMAIN}/network-topology-highest-tier": NotModelled(_TIER),
        f"{_DOMAIN}/numa-topology-policy": _NUMA,
        f"{_DOMAIN}/resource-group": NotModelled("lets a webhook add a selector and tolerations", may_help=True),
        f"{_DOMAIN}/job-forwarding": NotModelled("sends the pods to another cluster", may_help=True),
        **{f"{_DOMAIN}/vgpu-{each}": _GPUS for each in ("mode", "use-gpuuuid", "nouse-gpuuuid", "podgroup-policy")},
        "pod-group.scheduling.sigs.k8s.io": _OLD_GANG,
        "pod-group.scheduling.sigs.k8s.io/name": _OLD_GANG,
    },
    modelled=f"{VOLCANO}/queue-name {VOLCANO}/group-min-member {_DOMAIN}/queue-name {COSCHEDULING}/pod-group",
    # Volcano's scheduler reads neither of the first two, and the gate only hides a pod that waits from autoscalers.
    no_bearing=f"{VOLCANO}/group-name {VOLCANO}/group-min-resources {VOLCANO}/queue-allocation-gate "
    + _marks(
        # What Volcano writes on the jobs and the pods that it manages.
        """job-name job-namespace job-version job-retry-count job-type task-spec task-index template-uid partition-id
        createdByJobFlow createdByJobTemplate cronjob-scheduled-timestamp controller-out-of-sync topology-decision
        job-allocated-hypernode gpu-index predicate-time bind-time bind-phase devices-to-allocate vgpu-ids-new
        vgpu-node vgpu-time colocation-config colocation-config-name offline-job-evicting """
        # What only orders pods, scores nodes, or acts once a pod runs.
        """preemptable cooldown-time revocable-zone jdb-min-available jdb-max-unavailable sla-waiting-time
        task-priority task-topology task-topology-affinity task-topology-anti-affinity task-topology-task-order
        resource-strategy-scoring-type resource-strategy-weight qos-level enable-quota-burst quota-burst-time"""
    ),
    prefixes=(_DOMAIN, COSCHEDULING),
)
"""The labels and annotations that it reads on a workload and on its pods."""

_NETWORK = NotModelled(_TIER, lambda topology: get(topology, ("mode",)) != "soft")
_SUBGROUPS = NotModelled("splits the pods into gangs of their own", may_help=True)
_NODE_GROUPS = FieldTable(
    {"requiredDuringSchedulingIgnoredDuringExecution": NotModelled("keeps the queue's pods to some groups of nodes")},
    no_bearing="preferredDuringSchedulingIgnoredDuringExecution",
)

_QUEUE_MARKS = FieldTable(
    {
        f"{_DOMAIN}/hierarchy": NotModelled("puts the queue below another", lambda path: as_text(path).count("/") > 1),
        f"{_DOMAIN}/nodegroup-resource-limits": NotModelled("limits what the queue takes of each group of nodes"),
    },
    no_bearing=_marks("hierarchy-weights closed-by-parent"),
    prefixes=(_DOMAIN,),
)
_QUEUE = FieldTable(
    {
        "parent": NotModelled("holds the queue to the limits of those above it", other_than("", "root")),
        "guarantee": FieldTable(modelled="resource"),
        "affinity": FieldTable({"nodeGroupAffinity": _NODE_GROUPS, "nodeGroupAntiAffinity": _NODE_GROUPS}),
        "extendClusters": NotModelled("sends jobs to other clusters", may_help=True),
    },
    modelled="capability weight",
    # These order queues, or steer the action `reclaim`, which is off by default. Nothing reads the last two.
    no_bearing="priority deserved reclaimable type dequeueStrategy",
)
_POD_GROUP = FieldTable(
    {
        "minTaskMember": NotModelled("sets a minimum for each task"),
        "networkTopology": _NETWORK,
        "subGroupPolicy": _SUBGROUPS,
    },
    modelled="minMember minResources queue",
    # It orders the groups, and is not given to their pods.
    no_bearing="priorityClassName",
)

_CLAIM = NotModelled("gives every pod a claim")
_TASK = FieldTable(
    {
        "dependsOn": NotModelled("holds the task's pods back until those of another are ready"),
        "partitionPolicy": _SUBGROUPS,
        "topologyPolicy": _NUMA,
    },
    modelled="name replicas minAvailable",
    # The table of pod specs sorts the template.
    no_bearing="template policies maxRetry",
)
_JOB = FieldTable(
    {
        "tasks": _TASK,
        "schedulerName": NotModelled("names the scheduler of the pods", other_than("", "volcano"), may_help=True),
        "volumes": FieldTable({"volumeClaim": _CLAIM, "volumeClaimName": _CLAIM}, no_bearing="mountPath"),
        "networkTopology": _NETWORK,
    },
    modelled="minAvailable queue priorityClassName",
    no_bearing="plugins policies maxRetry minSuccess runningEstimate ttlSecondsAfterFinished",
)
_CRON_JOB = FieldTable(
    {"jobTemplate": FieldTable({"spec": _JOB}, no_bearing="metadata")},
    modelled="suspend",
    # A CronJob counts as one run.
    no_bearing="""schedule timeZone startingDeadlineSeconds concurrencyPolicy successfulJobsHistoryLimit
    failedJobsHistoryLimit""",
)
_PLUGINS_POD_GROUP = FieldTable(modelled="minMember minResources", no_bearing="scheduleTimeoutSeconds")

TABLES: dict[tuple[str, str], KindTable] = {
    (VOLCANO, "Queue"): KindTable(FieldTable({"spec": _QUEUE}), marks=_QUEUE_MARKS),
    (VOLCANO, "PodGroup"): KindTable(FieldTable({"spec": _POD_GROUP}), marks=POD_MARKS),
    ("batch.volcano.sh", "Job"): KindTable(FieldTable({"spec": _JOB})),
    ("batch.volcano.sh", "CronJob"): KindTable(FieldTable({"spec": _CRON_JOB})),
    (COSCHEDULING, "PodGroup"): KindTable(FieldTable({"spec": _PLUGINS_POD_GROUP}), marks=POD_MARKS),
}
