"""Each program's wording, as its source has it, with invented names."""

import re

import pytest

from placer.diagnose import statements, transcript, wording
from tests.support.diagnosing import found

SCHEDULER = {
    "taint": [
        "node(s) had untolerated taint(s)",
        "node(s) had untolerated taint {a.io/k: v}",
        "node(s) had taint {k: }, that the pod didn't tolerate",
        "node(s) had taint {<hidden>: x}, that the pod didn't tolerate",
        "node(s) had taints that the pod didn't tolerate",
        "PodToleratesNodeTaints",
        "untolerated taint {k: v}",
        "taint {k}",
        "tainted",
    ],
    "selector": [
        "node(s) didn't match Pod's node affinity/selector",
        "node(s) didn't match Pod's node affinity",
        "node(s) didn't match node selector",
        "node(s) didn't satisfy plugin(s) [NodeAffinity]",
        "node(s) didn't match scheduler-enforced node affinity",
        "node(s) didn't match the requested node name",
        "node(s) didn't match the requested hostname",
        "node(s) didn't have the requested labels",
        "node is filtered out by the prefilter result",
        "MatchNodeSelector",
        "CheckNodeLabelPresence",
        "HostName",
        "didn't match selector",
    ],
    "device": ["cannot allocate all claims"],
    "capacity": [
        "Insufficient cpu",
        "Insufficient ephemeral-storage",
        "Insufficient hugepages-2Mi",
        "Insufficient vpc.amazonaws.com/pod-eni",
        "PodFitsResources",
        "node(s) insufficient CPU",
        "Insufficient gpu",
    ],
    "too-many-pods": ["Too many pods", "Insufficient pods", "too many pods"],
    "cordon": [
        "node(s) were unschedulable",
        "NodeUnschedulable",
        "node(s) had untolerated taint {node.kubernetes.io/unschedulable: }",
        "unschedulable",
    ],
    "node-not-ready": [
        "node(s) were not ready",
        "node(s) had disk pressure",
        "node(s) were out of disk space",
        "node(s) had unavailable network",
        "node(s) had unknown conditions",
        "node(s) had untolerated taint {node.cilium.io/agent-not-ready: true}",
        "NodeNotReady",
        "NodeUnderMemoryPressure",
        "NodeOutOfDisk",
    ],
    "volume-unbound": [
        "pod has unbound immediate PersistentVolumeClaims",
        'persistentvolumeclaim "data-0" not found',
        'persistentvolumeclaim "data-0" is being deleted',
        "node(s) didn't find available persistent volumes to bind",
        "node(s) did not have enough free storage",
        "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
        'waiting for ephemeral volume controller to create the persistentvolumeclaim "web-scratch"',
        "PVC shop/web-1-data was not created for pod shop/web-1 (pod is not owner)",
        "VolumeBindingNoMatch",
    ],
    "volume-zone": [
        "node(s) had volume node affinity conflict",
        "node(s) didn't match PersistentVolume's node affinity",
        "node(s) had no available volume zone",
        "node(s) didn't satisfy plugin(s) [VolumeBinding]",
        "NoVolumeZoneConflict",
        "VolumeNodeAffinityConflict",
    ],
    "volume-limit": [
        "node(s) exceed max volume count",
        "node(s) had no available disk",
        "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
        "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
        "MaxVolumeCount",
        "NoDiskConflict",
    ],
    "pod-affinity": ["node(s) didn't match pod affinity rules", "PodAffinityRulesNotMatch"],
    "pod-anti-affinity": [
        "node(s) didn't match pod anti-affinity rules",
        "node(s) didn't satisfy existing pods anti-affinity rules",
        "node(s) didn't match pod affinity/anti-affinity",
        "MatchInterPodAffinity",
        "PodAntiAffinityRulesNotMatch",
        "anti-affinity",
    ],
    "spread": [
        "node(s) didn't match pod topology spread constraints",
        "node(s) didn't match pod topology spread constraints (missing required label)",
        "EvenPodsSpreadNotMatch",
    ],
    "host-port": ["node(s) didn't have free ports for the requested pod ports", "PodFitsHostPorts", "no free ports"],
    "other": ["node(s) failed the moon-phase filter"],
}
POOL = 'Failed to schedule pod, incompatible with nodepool "kiln", daemonset overhead={"cpu":"1"}, '
SATISFIED = 'no instance type satisfied resources {"cpu":"9"} and requirements kubernetes.io/arch In [arm64]'
FLAVORS = "couldn't assign flavors to pod set main: "
OTHERS = {
    "karpenter": [
        ("taint", f"{POOL}did not tolerate k=:NoSchedule"),
        ("taint", f"{POOL}did not tolerate k:NoExecute"),
        ("taint", "Failed to schedule pod, did not tolerate taint (taint=a.io/k=v:NoSchedule)"),
        ("selector", f'{POOL}incompatible requirements, label "tier" does not have known values'),
        ("selector", f"{POOL}incompatible requirements, key tier, tier In [a] not in tier In [b c]"),
        ("capacity", f"{POOL}{SATISFIED}"),
        ("capacity", f"{POOL}{SATISFIED} (no instance type has enough resources)"),
        ("capacity", f"{POOL}{SATISFIED} (no instance type which met the scheduling requirements and the required offering had the required resources)"),
        ("capacity", f"{POOL}{SATISFIED} (no instance type which had enough resources and the required offering met the scheduling requirements)"),
        ("selector", f"{POOL}{SATISFIED} (no instance type met all requirements)"),
        ("selector", f"{POOL}{SATISFIED} (no instance type met the scheduling requirements or had a required offering)"),
        ("selector", "Failed to schedule pod, nodepool requirements filtered out all available instance types"),
        ("autoscaler-backoff", f"{POOL}{SATISFIED} (no instance type has the required offering)"),
        ("autoscaler-backoff", "NodeClaim kiln-x event: InsufficientCapacityError"),
        ("autoscaler-limit", 'Could not schedule pod, all available instance types exceed limits for nodepool: "kiln"'),
        ("autoscaler-limit", "Failed to schedule pod, node limits have been exhausted for nodepool (NodePool=kiln)"),
        ("spread", f"{POOL}unsatisfiable topology constraint for topology spread, key=topology.kubernetes.io/zone"),
        ("pod-anti-affinity", f"{POOL}unsatisfiable topology constraint for pod anti-affinity, key=zone (counts = a: 1)"),
        ("pod-affinity", f"{POOL}unsatisfiable topology constraint for pod affinity, key=zone"),
        ("no-nodes", "no nodepools found"),
        ("other", f"{POOL}the moon is in the wrong phase"),
    ],
    "cluster-autoscaler": [
        ("autoscaler-limit", "pod didn't trigger scale-up: 2 max node group size reached"),
        ("autoscaler-limit", "pod didn't trigger scale-up (it wouldn't fit if a new node is added): 1 max limit reached"),
        ("autoscaler-limit", "Pod didn't trigger scale-up: 1 max cluster cpu, memory limit reached"),
        ("autoscaler-backoff", "pod didn't trigger scale-up: 1 in backoff after failed scale-up"),
        ("autoscaler-backoff", "pod didn't trigger scale-up: 1 not ready for scale-up"),
        ("autoscaler-backoff", "Node scale up in zones a-1, a-2 associated with this pod failed: GCE quota exceeded."),
        ("volume-zone", "pod didn't trigger scale-up: 3 node(s) had volume node affinity conflict"),
        ("capacity", "Pod shop/web can't be scheduled on kiln, predicate checking error: Insufficient cpu; reasons: Insufficient cpu"),
        ("other", "pod didn't trigger scale-up:"),
    ],
    "volcano": [
        ("gang", "3/6 tasks in gang unschedulable: job is not ready, 6 Pending, 6 minAvailable."),
        ("gang", "Pod shop/web can possibly be assigned to n1, once minAvailable is satisfied"),
        ("queue", "queue resource quota insufficient: insufficient cpu"),
        ("gang", "failed to create pod <shop/web> as the podgroup phase is Pending"),
        ("queue", "resource in cluster is overused"),
        ("queue", "can only submit job to queue with state `Open`, queue `a` status is `Closed`"),
        ("capacity", "all nodes are unavailable: 3 node(s) resource fit failed."),
        ("too-many-pods", "0/3 nodes are unavailable: 3 node(s) pod number exceeded."),
        ("selector", "all nodes are unavailable: 2 plugin NodeAffinity predicates failed node(s) didn't match node selector."),
    ],
    "kueue": [
        ("queue", f"{FLAVORS}insufficient unused quota for cpu in flavor spot, 2 more needed"),
        ("queue", f"{FLAVORS}insufficient quota for cpu in flavor spot, request > maximum capacity (9 > 8)"),
        ("queue", f"{FLAVORS}resource memory unavailable in ClusterQueue"),
        ("taint", f"{FLAVORS}untolerated taint {{spot  NoSchedule <nil>}} in flavor spot"),
        ("gang", f'{FLAVORS}topology "racks" allows to fit only 2 out of 4 pod(s)'),
        ("queue", "LocalQueue team-a doesn't exist"),
        ("queue", "ClusterQueue main is inactive"),
        ("queue", "Workload namespace doesn't match ClusterQueue selector"),
    ],
    "kube-apiserver": [
        ("quota", 'pods "web-1" is forbidden: exceeded quota: team, requested: pods=1, used: pods=4, limited: pods=4'),
        ("quota", 'pods "web-1" is forbidden: failed quota: team: must specify limits.cpu for: app'),
        ("quota", 'pods "web-1" is forbidden: maximum cpu usage per Container is 2, but limit is 4'),
        ("quota", "insufficient quota to match these scopes: [{PriorityClass In [system-node-critical]}]"),
    ],
    "kubelet": [
        ("kubelet-refused", "Pod was rejected: Node didn't have enough resource: cpu, requested: 2, used: 3, capacity: 4"),
        ("kubelet-refused", "Pod was rejected: Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"),
        ("kubelet-refused", "Predicate NodePorts failed"),
        ("kubelet-refused", "Allocate failed due to no healthy devices present; cannot allocate unhealthy devices a.io/b"),
        ("kubelet-refused", "TopologyAffinityError Resources cannot be allocated with Topology locality"),
        ("kubelet-refused", "Pod was rejected: The node had condition: [DiskPressure]."),
        ("kubelet-refused", "Failed to admit pod as the OS field doesn't match node OS"),
        ("kubelet-refused", "web-1   0/1   OutOfmemory   0   4m"),
        ("image-platform", "no supported platform found in manifest list"),
        ("image-platform", "no matching manifest for linux/arm64/v8 in the manifest list entries"),
        ("image-platform", 'no image found in image index for architecture arm64, variant "v8", OS linux'),
    ],
    "kube-scheduler": [
        ("queue", "Scheduling is blocked due to non-empty scheduling gates"),
        ("volume-unbound", 'running PreBind plugin "VolumeBinding": binding volumes: context deadline exceeded'),
        ("taint", "pod (web) failed to fit in any node\nfit failure on node (n1): PodToleratesNodeTaints"),
        ("other", "Warning  FailedScheduling  2m  moon-scheduler  the moon is in the wrong phase"),
    ],
    "kube-controller-manager": [("volume-unbound", 'storageclass.storage.k8s.io "fast" not found'), ("volume-unbound", 'failed to provision volume with StorageClass "fast": no room')],
}  # fmt: skip


@pytest.mark.parametrize(("name", "reason"), [(name, each) for name, all_ in SCHEDULER.items() for each in all_])
def test_the_schedulers_reasons(name, reason):
    expected = sorted([(name, 4), ("capacity", 5)])
    assert sorted(found(f"0/9 nodes are available: 5 Insufficient memory, 4 {reason}.", "id", "nodes")) == expected
    old = f"No nodes are available that match all of the predicates: {reason} (4), Insufficient memory (5)."
    assert sorted(found(old, "id", "nodes")) == expected


@pytest.mark.parametrize(("source", "name", "text"), [(who, *each) for who, all_ in OTHERS.items() for each in all_])
def test_the_other_speakers(source, name, text):
    assert found(text, "id", "source") == [(name, source)]


def test_the_vague_affinity_reason_yields_to_the_exact_one():
    text = "0/2 nodes are available: 2 node(s) didn't match pod affinity rules, 2 node(s) didn't match pod affinity/anti-affinity."
    assert found(text, "id") == ["pod-affinity"]


@pytest.mark.parametrize(
    "text",
    [
        "Insufficient permissions to list pods",
        "Taints:   dedicated=ml:NoSchedule\nUnschedulable:   false",
        "2m  Normal  NodeNotReady  node/a  Node a status is now: NodeNotReady",
        "we have too many pods, and 3 tainted nodes",
        "10/12 nodes are available: all is well",
    ],
)
def test_prose_is_no_cause(text):
    assert found(text, "id") == []


def test_every_repeat_in_a_pattern_is_bounded():
    rows = [*wording.SHORTENED, *statements.OPENINGS, *(each for table in wording.TABLES.values() for each in table)]
    for pattern in (*transcript.SUBJECTS, *(each.pattern for each in rows)):
        assert not re.search(r"[*+]|,\}", re.sub(r"\[(?:\\.|[^\]\\])+\]|\\.", "x", pattern)), pattern
