"""The fields of Kubernetes' controllers, and of the objects that admit or protect their pods."""

from __future__ import annotations

from placer.kube.field_tables.pods import GANG, POD_SPEC, TEMPLATE
from placer.kube.field_tables.selectors import LABEL_SELECTOR, TAINT, TOLERATION
from placer.kube.field_tables.table import FieldTable, KindTable, NotModelled, other_than
from placer.kube.field_tables.volumes import CLAIM


def _kind(spec: FieldTable, *, outlives_deletion: bool = False) -> KindTable:
    return KindTable(FieldTable({"spec": spec}), outlives_deletion=outlives_deletion)


def _strategy(rolling: FieldTable) -> FieldTable:
    return FieldTable({"rollingUpdate": rolling}, modelled="type")


_CONTROLLER = FieldTable(
    {"template": TEMPLATE, "selector": LABEL_SELECTOR}, no_bearing="minReadySeconds revisionHistoryLimit"
)
_REPLICATED = _CONTROLLER | FieldTable(modelled="replicas")
_SURGING = _strategy(FieldTable(modelled="maxSurge maxUnavailable"))
_AT_ONCE = NotModelled("replaces several pods at once", other_than(1), may_block=False, may_help=True)
_STATEFUL_SET = _REPLICATED | FieldTable(
    {
        "ordinals": FieldTable(modelled="start"),
        "updateStrategy": _strategy(FieldTable({"maxUnavailable": _AT_ONCE}, modelled="partition")),
        "volumeClaimTemplates": CLAIM,
    },
    modelled="podManagementPolicy serviceName",
    no_bearing="persistentVolumeClaimRetentionPolicy",
)
_FAILURE_RULE = FieldTable(
    {
        "onExitCodes": FieldTable(modelled="operator values", no_bearing="containerName"),
        "onPodConditions": FieldTable(modelled="status type"),
    },
    modelled="action",
    no_bearing="name",
)
_JOB = FieldTable(
    {
        "template": TEMPLATE,
        "managedBy": NotModelled("leaves the Job to another controller", other_than("kubernetes.io/job-controller")),
        "scheduling": GANG,
        "podFailurePolicy": FieldTable({"rules": _FAILURE_RULE}),
    },
    modelled="backoffLimit backoffLimitPerIndex completions parallelism suspend",
    no_bearing="""activeDeadlineSeconds completionMode manualSelector maxFailedIndexes
    podReplacementPolicy selector successPolicy ttlSecondsAfterFinished""",
)
_CRON_JOB = FieldTable(
    {"jobTemplate": FieldTable({"spec": _JOB}, no_bearing="metadata")},
    modelled="suspend",
    no_bearing="""concurrencyPolicy failedJobsHistoryLimit schedule startingDeadlineSeconds successfulJobsHistoryLimit
    timeZone""",
)
_AUTOSCALER = FieldTable(
    {"scaleTargetRef": FieldTable(modelled="kind name", no_bearing="apiVersion")},
    modelled="minReplicas maxReplicas",
    no_bearing="behavior metrics targetCPUUtilizationPercentage",
)
_BUDGET = FieldTable({"selector": LABEL_SELECTOR}, modelled="maxUnavailable minAvailable unhealthyPodEvictionPolicy")
_SCOPES = FieldTable({"matchExpressions": FieldTable(modelled="operator scopeName values")})
_LIMIT = FieldTable(modelled="default defaultRequest max maxLimitRequestRatio min type")
_RUNTIME_CLASS = FieldTable(
    {
        "overhead": FieldTable(modelled="podFixed"),
        "scheduling": FieldTable({"tolerations": TOLERATION}, modelled="nodeSelector"),
    },
    no_bearing="handler",
)
_NODE = FieldTable(
    {"taints": TAINT},
    modelled="unschedulable",
    no_bearing="configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
)
_ALPHA, _SECURITY = "scheduler.alpha.kubernetes.io", "pod-security.kubernetes.io"
_NAMESPACE_MARKS = FieldTable(
    modelled=f"""{_ALPHA}/node-selector {_ALPHA}/defaultTolerations {_ALPHA}/tolerationsWhitelist {_SECURITY}/enforce
    {_SECURITY}/enforce-version""",
    no_bearing=f"{_SECURITY}/audit {_SECURITY}/audit-version {_SECURITY}/warn {_SECURITY}/warn-version",
    prefixes=(_ALPHA, _SECURITY),
)

TABLES = {
    ("", "Pod"): _kind(POD_SPEC),
    ("", "ReplicationController"): _kind(_REPLICATED | FieldTable(modelled="selector")),
    ("apps", "ReplicaSet"): _kind(_REPLICATED),
    ("apps", "Deployment"): _kind(
        _REPLICATED | FieldTable({"strategy": _SURGING}, modelled="paused", no_bearing="progressDeadlineSeconds")
    ),
    ("apps", "StatefulSet"): _kind(_STATEFUL_SET),
    ("apps", "DaemonSet"): _kind(_CONTROLLER | FieldTable({"updateStrategy": _SURGING})),
    ("batch", "Job"): _kind(_JOB),
    ("batch", "CronJob"): _kind(_CRON_JOB),
    # These work for as long as they exist. Admission refuses the pods of a Namespace that is being deleted.
    ("autoscaling", "HorizontalPodAutoscaler"): _kind(_AUTOSCALER, outlives_deletion=True),
    ("policy", "PodDisruptionBudget"): _kind(_BUDGET, outlives_deletion=True),
    ("", "Node"): _kind(_NODE, outlives_deletion=True),
    ("", "ResourceQuota"): _kind(
        FieldTable({"scopeSelector": _SCOPES}, modelled="hard scopes"), outlives_deletion=True
    ),
    ("", "LimitRange"): _kind(FieldTable({"limits": _LIMIT}), outlives_deletion=True),
    ("", "Namespace"): KindTable(
        FieldTable({"spec": FieldTable(no_bearing="finalizers")}), marks=_NAMESPACE_MARKS, outlives_deletion=True
    ),
    ("scheduling.k8s.io", "PriorityClass"): KindTable(
        FieldTable(modelled="globalDefault preemptionPolicy value", no_bearing="description")
    ),
    ("node.k8s.io", "RuntimeClass"): KindTable(_RUNTIME_CLASS),
}
