"""The fields of a pod, and the labels and annotations that schedulers and queues read on it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from placer.core.locations import Route
from placer.kube import kinds, pod_fields
from placer.kube.affinity import PREFERRED, REQUIRED
from placer.kube.field_tables import table_of
from placer.kube.field_tables.selectors import LABEL_SELECTOR, NODE_SELECTOR, NODE_SELECTOR_TERM, TOLERATION
from placer.kube.field_tables.table import NOT_MODELLED, FieldTable, NotModelled, Unmodelled
from placer.kube.field_tables.volumes import VOLUME
from placer.kube.objects import ignores
from placer.kube.paths import as_list, as_map, get
from placer.kube.pod_spec_paths import Contents
from placer.kube.workloads import Workload

_WITH_MARKS = ("karpenter", "kueue", "volcano")
"""The modules here that have `POD_MARKS`."""
_EXTENDED = ("serving.knative.dev", "actions.summerwind.dev")
"""These groups keep fields of their own among those of a pod spec."""


def _restarts_all(rules: Any) -> bool:
    """A snapshot keeps `true` for rules that do."""
    return rules is True or any(get(each, ("action",)) != "Restart" for each in as_list(rules))


RESOURCES = FieldTable({"claims": FieldTable(modelled="name request")}, modelled="requests limits")
# Pod Security reads `securityContext`, the probes and `hostUsers`, but no field in them can bear on scheduling.
CONTAINER = FieldTable(
    {
        "resources": RESOURCES,
        "ports": FieldTable(modelled=" ".join(pod_fields.PORT), no_bearing="name"),
        "restartPolicyRules": NotModelled("needs a node that declares the feature", _restarts_all),
    },
    modelled=" ".join(pod_fields.CONTAINER),
    no_bearing="""args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
    securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices
    volumeMounts workingDir""",
)
_POD_TERM = FieldTable(
    {"labelSelector": LABEL_SELECTOR, "namespaceSelector": LABEL_SELECTOR},
    modelled="matchLabelKeys mismatchLabelKeys namespaces topologyKey",
)
_POD_AFFINITY = FieldTable(
    {REQUIRED[1]: _POD_TERM, PREFERRED[1]: FieldTable({"podAffinityTerm": _POD_TERM}, modelled="weight")}
)
_NODE_AFFINITY = FieldTable(
    {REQUIRED[1]: NODE_SELECTOR, PREFERRED[1]: FieldTable({"preference": NODE_SELECTOR_TERM}, modelled="weight")}
)
GANG = NotModelled("has kube-scheduler start a group of pods together")
POD_SPEC = FieldTable(
    {
        "containers": CONTAINER,
        "initContainers": CONTAINER,
        "resources": RESOURCES,
        "tolerations": TOLERATION,
        "affinity": FieldTable(
            {"nodeAffinity": _NODE_AFFINITY, "podAffinity": _POD_AFFINITY, "podAntiAffinity": _POD_AFFINITY}
        ),
        "topologySpreadConstraints": FieldTable(
            {"labelSelector": LABEL_SELECTOR},
            modelled="""matchLabelKeys maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy topologyKey
            whenUnsatisfiable""",
        ),
        "volumes": VOLUME,
        "os": FieldTable(modelled="name"),
        "resourceClaims": FieldTable(modelled="name resourceClaimName resourceClaimTemplateName", no_bearing="source"),
        "schedulingGates": FieldTable(modelled="name"),
        "schedulingGroup": GANG,
        "workloadRef": GANG,
    },
    modelled=" ".join((*pod_fields.SPEC, "nodeName")),
    no_bearing="""automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
    evictionResponders hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets readinessGates
    securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
    terminationGracePeriodSeconds""",
)
TEMPLATE = FieldTable({"spec": POD_SPEC}, no_bearing="metadata")
"""Its labels and annotations are sorted by `POD_MARKS`, like those of the objects around it."""


def is_pod_spec(workload: Workload) -> bool:
    """Whether a workload is written as Kubernetes' own pod spec, and so holds no field of an operator's."""
    identity, site = workload.identity, workload.site
    if (identity.group, identity.kind) in kinds.BUILT_IN:
        return True
    has_containers = site.contents.containers == Contents().containers
    return has_containers and site.path.endswith("emplate.spec") and identity.group not in _EXTENDED


@cache
def _marks() -> FieldTable:
    # Kubernetes once read annotations under this prefix, and reads none now.
    table = FieldTable(no_bearing="scheduler.alpha.kubernetes.io/*", prefixes=("scheduler.alpha.kubernetes.io",))
    for each in _WITH_MARKS:
        table |= import_module(f"{__package__}.{each}").POD_MARKS
    return table


def _metadata(workload: Workload) -> Iterator[Route]:
    """Yield where the object and each template on the way to the pod have their metadata."""
    for depth in range(len(workload.route) + 1):
        if "metadata" in as_map(get(workload.obj, workload.route[:depth])):
            yield (*workload.route[:depth], "metadata")


def _is_vouched_for(workload: Workload) -> bool:
    return any(ignores(get(workload.obj, route[:-1]), NOT_MODELLED) for route in _metadata(workload))


def unmodelled_fields(workload: Workload) -> list[Unmodelled]:
    """Return what is set and not modelled in a workload's object and in its pod, unless an annotation ignores it."""
    identity = workload.identity
    table = table_of(identity.group, identity.kind) if workload.obj.get("kind") == identity.kind else None
    found = list(table.fields.unmodelled(workload.obj)) if table else []
    if not table or (identity.group, identity.kind) not in kinds.BUILT_IN:
        # An operator's own fields may share a name with a pod's, and hold something else.
        is_plain = is_pod_spec(workload)
        found += (each for each in POD_SPEC.unmodelled(workload.spec, workload.route) if is_plain or each.is_known)
    return [] if found and _is_vouched_for(workload) else found


def unmodelled_pod(workload: Workload) -> list[Unmodelled]:
    """Return that, and the labels and annotations that are not modelled."""
    routes = [(*route, key) for route in _metadata(workload) for key in ("labels", "annotations")]
    marks = [each for route in routes for each in _marks().unmodelled(get(workload.obj, route), route)]
    return [*unmodelled_fields(workload), *([] if marks and _is_vouched_for(workload) else marks)]
