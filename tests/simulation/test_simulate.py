"""The scheduler's filters, quotas and preemption in a simulation, and how sure its verdicts are."""

import pytest

import placer
from tests.support.helpers import container, required
from tests.support.simulating import (
    HOST,
    ZONE,
    apart,
    app,
    bare,
    bound,
    brief,
    claim_spec,
    finding_ids,
    made,
    mounts,
    near,
    nodes,
    on_port,
    priority,
    quota,
    reason,
    record,
    resized,
    running,
    simulate,
    spread,
    storage_class,
    volume,
)

TAINTED = nodes(1, "c", taints=["dedicated=ml:NoSchedule"], prefix="t")
DB = {"app": "db"}
LOCAL = [storage_class("kubernetes.io/no-provisioner"), volume("one", HOST, "n0"), volume("two", HOST, "n1")]
OWN_DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}
ONLY_B = [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]
IN_A = {"nodeSelector": {ZONE: "a"}}
NEW_CLAIM = made("v1", "PersistentVolumeClaim", "data", "default", spec=claim_spec())


def attaches(limit):
    return made(
        "storage.k8s.io/v1",
        "CSINode",
        "n0",
        spec={"drivers": [{"name": "disk.example", "allocatable": {"count": limit}}]},
    )


FILTERS = {
    "fits exactly": (app(replicas=8, cpu="1"), nodes(2), ("runs", 8)),
    "one too many": (app(replicas=9, cpu="1"), nodes(2), ("pending", 8, "capacity")),
    "a running pod takes room": (app(cpu="2"), [*nodes(1), bare("a", "n0", "3")], ("pending", 0, "capacity")),
    "a pod that shrinks keeps its room": (app(cpu="2"), [*nodes(1), resized("3", "1")], ("pending", 0, "capacity")),
    "a pod that waits to grow takes the new size": (
        app(cpu="2"),
        [*nodes(1), resized("1", "3", "Deferred")],
        ("pending", 0, "capacity"),
    ),
    "a pod that cannot grow takes the old size": (app(cpu="2"), [*nodes(1), resized("1", "9", "Infeasible")], ("runs", 1)),
    "a finished pod takes none": (app(cpu="2"), [*nodes(1), bare("a", "n0", "3", phase="Succeeded")], ("runs", 1)),
    "pod limit": (app(replicas=3), [*nodes(1, pods="3"), bare("a", "n0")], ("pending", 2, "too-many-pods")),
    "no such device": (app(containers=[container(limits={"x.example/gpu": 1})]), nodes(1), ("pending", 0, "resource-not-offered")),
    "taint": (app(), TAINTED, ("pending", 0, "taint")),
    "the selected pool's taint decides": (app(nodeSelector={ZONE: "c"}), [*nodes(3, "a"), *TAINTED], ("pending", 0, "taint")),
    "another pool's taint does not": (app(cpu="5"), [*nodes(1), *TAINTED], ("pending", 0, "capacity")),
    "selector": (app(nodeSelector={"pool": "x"}), nodes(1), ("pending", 0, "selector")),
    "cordon": (app(), [{**nodes(1)[0], "spec": {"unschedulable": True}}], ("pending", 0, "cordon")),
    "not ready": (app(), nodes(1, taints=["node.kubernetes.io/not-ready=:NoSchedule"]), ("pending", 0, "node-not-ready")),
    "nodeName skips a taint": (app(nodeName="t0"), TAINTED, ("runs", 1)),
    "nodeName on a full node": (app(nodeName="n0", cpu="5"), nodes(2), ("pending", 0, "kubelet-refused")),
    "host port": (app(replicas=3, **on_port()), nodes(2), ("pending", 2, "host-port")),
    "port of another protocol": (app(**on_port(protocol="UDP")), [*nodes(1), bare("a", "n0", **on_port())], ("runs", 1)),
    "port on another address": (app(**on_port(hostIP="192.0.2.1")), [*nodes(1), bare("a", "n0", **on_port(hostIP="192.0.2.2"))], ("runs", 1)),
    "port on any address": (app(**on_port(hostIP="192.0.2.1")), [*nodes(1), bare("a", "n0", **on_port())], ("pending", 0, "host-port")),
    "anti-affinity by zone": (app(replicas=3, **apart(key=ZONE)), nodes(4, "ab"), ("pending", 2, "pod-anti-affinity")),
    "anti-affinity without the label": (app(replicas=3, **apart(key=ZONE)), nodes(1), ("runs", 3)),
    "another pod's anti-affinity": (app(), [*nodes(1), bare("a", "n0", **apart())], ("pending", 0, "pod-anti-affinity")),
    "anti-affinity of another namespace": (app(), [*nodes(1), bare("a", "n0", namespace="x", **apart())], ("runs", 1)),
    "anti-affinity for all namespaces": (app(), [*nodes(1), bare("a", "n0", namespace="x", **apart(namespaceSelector={}))], ("pending", 0, "pod-anti-affinity")),
    "affinity": (app(**near("db")), [*nodes(2), bare("a", "n1", labels=DB)], ("runs", 1)),
    "affinity to nobody": (app(**near("db")), nodes(2), ("pending", 0, "pod-affinity")),
    "affinity to a full node": (app(cpu="2", **near("db")), [*nodes(2), bare("a", "n1", "3", DB)], ("pending", 0, "capacity")),
    "affinity to itself": (app(replicas=4, cpu="1", **near()), nodes(2), ("runs", 4)),
    "affinity to itself outgrows a node": (app(replicas=5, cpu="1", **near()), nodes(2), ("pending", 4, "capacity")),
    "spread": (app(replicas=6, cpu="1", **spread()), nodes(3, "abc"), ("runs", 6)),
    "spread counts a tainted zone": (app(replicas=4, **spread()), [*nodes(2, "ab"), *TAINTED], ("pending", 2, "spread")),
    "spread that honours taints": (app(replicas=4, **spread(nodeTaintsPolicy="Honor")), [*nodes(2, "ab"), *TAINTED], ("runs", 4)),
    "spread honours the selector": (app(replicas=4, **IN_A, **spread()), nodes(2, "ab"), ("runs", 4)),
    "spread that ignores it": (app(replicas=4, **IN_A, **spread(nodeAffinityPolicy="Ignore")), nodes(2, "ab"), ("pending", 1, "spread")),
    "spread with a wider skew": (app(replicas=4, **spread(maxSkew=2)), [*nodes(2, "ab"), *TAINTED], ("runs", 4)),
    "spread with too few domains": (app(replicas=3, **spread(minDomains=3)), nodes(2, "ab"), ("pending", 2, "spread")),
    "spread over a missing label": (app(**spread()), nodes(2), ("pending", 0, "spread")),
    "spread that is only preferred": (app(**spread(whenUnsatisfiable="ScheduleAnyway")), nodes(2), ("runs", 1)),
    "spread with an empty selector counts nothing": (app(replicas=4, **spread(labelSelector={})), [*nodes(1, "a"), *TAINTED], ("runs", 4)),
    "volume in its zone": (app(**mounts("data")), [*nodes(2, "ab"), *bound("data", "b")], ("runs", 1)),
    "volume in another zone": (app(**IN_A, **mounts("data")), [*nodes(2, "ab"), *bound("data", "b")], ("pending", 0, "volume-zone")),
    "claim that does not exist": (app(**mounts("data")), nodes(1), ("pending", 0, "volume-unbound")),
    "class that does not exist": (app(**mounts("data")), [*nodes(1), NEW_CLAIM], ("pending", 0, "volume-unbound")),
    "class for other zones": (app(**mounts("data")), [*nodes(1, "a"), NEW_CLAIM, storage_class(allowedTopologies=ONLY_B)], ("pending", 0, "volume-zone")),
    "claim for one pod only": (app(replicas=2, **mounts("data")), [*nodes(1, "a"), *bound("data", mode="ReadWriteOncePod")], ("pending", 1, "volume-limit")),
    "local disks": (app(kind="StatefulSet", replicas=2, top=OWN_DISKS), [*nodes(3), *LOCAL], ("runs", 2)),
    "a claim template hides a volume": (app(kind="StatefulSet", top=OWN_DISKS, **mounts("absent")), [*nodes(3), *LOCAL], ("runs", 1)),
    "too few local disks": (app(kind="StatefulSet", replicas=3, top=OWN_DISKS), [*nodes(3), *LOCAL], ("pending", 2, "volume-unbound")),
    "attach limit": (app(kind="StatefulSet", replicas=3, top=OWN_DISKS), [*nodes(1), storage_class(), attaches(2)], ("pending", 2, "volume-limit")),
    "a shared volume is attached once": (app(replicas=3, **mounts("data")), [*nodes(1, "a"), *bound("data"), attaches(1)], ("runs", 3)),
    "a disk in the pod's own volumes": (app(replicas=3, volumes=[{"name": "d", "iscsi": {"iqn": "a"}}]), nodes(2), ("pending", 2, "volume-limit")),
    "such a disk for reading": (app(replicas=3, volumes=[{"name": "d", "iscsi": {"iqn": "a", "readOnly": True}}]), nodes(2), ("runs", 3)),
    "a request that is no quantity": (app(cpu="two"), nodes(1), ("pending", 0, "other")),
    "a placeholder": (app(nodeSelector={"pool": "${POOL}"}), nodes(1), ("unknown", 0, "other")),
    "quota on Deployments": (app(), [*nodes(1), app("old", 0), quota({"count/deployments.apps": "1"})], ("pending", 0, "quota")),
    "quota": (app(replicas=3), [*nodes(1), quota({"requests.cpu": "300m"}), bare("a", "n0")], ("pending", 2, "quota")),
    "quota on limits that are not set": (app(), [*nodes(1), quota({"limits.memory": "9Gi"})], ("pending", 0, "quota")),
    "quota of another scope": (app(), [*nodes(1), quota({"pods": "0"}, scopes=["BestEffort"])], ("runs", 1)),
    "quota on claims": (app(kind="StatefulSet", replicas=3, top=OWN_DISKS), [*nodes(1), storage_class(), quota({"requests.storage": "2Gi"})], ("pending", 2, "quota")),
    "LimitRange default": (
        app(replicas=3, cpu=None),
        [*nodes(1), made("v1", "LimitRange", "l", "default", spec={"limits": [{"type": "Container", "default": {"cpu": "2"}}]})],
        ("pending", 2, "capacity"),
    ),
    "priority class that does not exist": (app(priorityClassName="x"), nodes(1), ("pending", 0, "other")),
    "preemption": (app(cpu="2", priorityClassName="high"), [*nodes(1), priority(), bare("a", "n0", "3")], ("runs", 1)),
    "class that never preempts": (app(cpu="2", priorityClassName="high"), [*nodes(1), priority(preemptionPolicy="Never"), bare("a", "n0", "3")], ("pending", 0, "capacity")),
    "equals are not preempted": (app(cpu="2", priorityClassName="high"), [*nodes(1), priority(), bare("a", "n0", "3", priority=1000)], ("pending", 0, "capacity")),
    "DaemonSet": (app(kind="DaemonSet"), [*nodes(3), *TAINTED], ("runs", 3)),
    "DaemonSet on a full node": (app(kind="DaemonSet"), [*nodes(3), bare("a", "n1", "4")], ("pending", 2, "capacity")),
    "Job": (app(kind="Job", replicas=9, cpu="1", top={"completions": 4}), nodes(1), ("runs", 4)),
    "suspended Job": (app(kind="Job", cpu="9", top={"suspend": True}), nodes(1), ("runs", 0)),
    "unknown scheduler": (app(cpu="9", schedulerName="mine"), nodes(1), ("unknown", 0, "other")),
    "device claims": (app(resourceClaims=[{"name": "gpu"}]), nodes(1), ("unknown", 1, "other")),
    "device claims on too small a node": (app(cpu="9", resourceClaims=[{"name": "gpu"}]), nodes(1), ("pending", 0, "capacity")),
    "scheduling gate": (app(schedulingGates=[{"name": "wait"}]), nodes(1), ("unknown", 1, "other")),
}  # fmt: skip


@pytest.mark.parametrize(("release", "cluster", "expected"), FILTERS.values(), ids=FILTERS)
def test_one_workload(release, cluster, expected):
    answer = simulate([release], cluster)
    assert brief(answer) == expected
    assert answer["verdict"] == expected[0]


@pytest.mark.parametrize(
    ("replicas", "rules", "expected"),
    [
        (240, {}, ("runs", 240)),
        (241, {}, ("pending", 240, "capacity")),
        (60, apart(), ("runs", 60)),
        (61, apart(), ("pending", 60, "pod-anti-affinity")),
        (4, apart(key=ZONE), ("pending", 3, "pod-anti-affinity")),
        (240, spread(), ("runs", 240)),
        (180, spread(key=HOST), ("runs", 180)),
        (80, near(key=ZONE), ("runs", 80)),
        (81, near(key=ZONE), ("pending", 80, "capacity")),
        (10**9, {}, ("pending", 240, "capacity")),
        (10**9, spread(), ("pending", 240, "capacity")),
    ],
)
def test_many_nodes_give_the_same_answers(replicas, rules, expected):
    assert brief(simulate([app(replicas=replicas, cpu="1", **rules)], nodes(60, "abc"))) == expected


def test_an_autoscaler_sets_the_fewest_replicas():
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = made(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        spec={"scaleTargetRef": target, "minReplicas": 5, "maxReplicas": 9},
    )
    (web,) = simulate([app(cpu="1"), scaler], nodes(1))["workloads"]
    assert (web["replicas"], web["scheduled"]) == (5, 4)
    assert brief(simulate([scaler], [*nodes(1), *running(app(cpu="1"), "n0")])) == ("pending", 4, "capacity")


def test_a_pod_may_wait_for_one_that_comes_later():
    assert simulate([app(**near("db")), app("db")], nodes(2))["verdict"] == "runs"


def test_packing_that_depends_on_order_is_at_risk():
    """The scheduler spreads the small pods, so the large one fits only if it comes first."""
    answer = simulate([app("large", cpu="4"), app("small", 2, "1")], nodes(2))
    assert (answer["verdict"], brief(answer, "large"), brief(answer, "small")) == (
        "at-risk",
        ("at-risk", 1, "capacity"),
        ("runs", 2),
    )


def test_a_volume_that_binds_before_its_pod_is_at_risk():
    cluster = [*nodes(2, "ab"), storage_class("ebs.csi.aws.com", "Immediate")]
    answer = simulate([NEW_CLAIM, app(**IN_A, **mounts("data"))], cluster)
    assert answer["verdict"] == "at-risk"
    assert "WaitForFirstConsumer" in reason(answer)["fix"]


@pytest.mark.parametrize(
    ("release", "cluster"),
    [
        ([app("a", cpu="3"), app("b", cpu="3")], nodes(1)),
        ([app("a", 2, "2100m"), app("b", cpu="2100m")], nodes(2)),
        ([app("a", 2, **on_port()), app("b", **on_port())], nodes(2)),
        ([app("a", 2), app("b", 2)], [*nodes(1), quota({"pods": "3"})]),
    ],
    ids=["sum", "packing", "ports", "quota"],
)
def test_of_two_that_cannot_both_run_neither_is_blamed(release, cluster):
    answer = simulate([*release, app("c", cpu=None, namespace="other")], cluster)
    assert (answer["verdict"], finding_ids(answer)) == ("pending", ["cannot-run-together"])
    assert [each["verdict"] for each in answer["workloads"]] == ["at-risk", "at-risk", "runs"]
    assert answer["findings"][0]["message"].startswith("Deployment a and Deployment b cannot")


def test_a_large_full_cluster_does_not_vouch_for_the_lucky():
    release = [app(f"w{index}", 1001 - index, "1") for index in range(8)]
    answer = simulate(release, nodes(1900))
    assert answer["verdict"] == "pending"
    assert {each["verdict"] for each in answer["workloads"]} == {"at-risk"}


def test_preemption_names_its_victims():
    cluster = [*nodes(1), priority(), *running(app("batch", 2, "2"), "n0", "n0")]
    (finding,) = simulate([app(cpu="2", priorityClassName="high")], cluster)["findings"]
    assert (
        finding["message"] == "to run, it preempts 1 pod of Deployment batch; Deployment batch would not get all back"
    )


def test_a_preempted_workload_of_the_release_falls_short():
    batch = app("batch", 2, "2")
    answer = simulate(
        [batch, app(cpu="2", priorityClassName="high")], [*nodes(1), priority(), *running(batch, "n0", "n0")]
    )
    assert brief(answer, "batch")[1:] == (1, "capacity")
    assert reason(answer, "batch")["message"].startswith("Deployment web has a higher priority and preempts it")


def test_a_pod_that_waits_already_may_take_the_room():
    assert brief(simulate([app(cpu="3")], [*nodes(1), bare("early", cpu="3")])) == ("at-risk", 0, "capacity")


def test_the_smaller_request_that_it_advises_is_the_largest_that_works():
    cluster = [*nodes(2), bare("a", "n0", "1")]
    assert (
        reason(simulate([app(replicas=5, cpu="1900m")], cluster))["fix"]
        == "lower its request for cpu to 1333m, or add 1 node like n0"
    )
    assert [simulate([app(replicas=5, cpu=cpu)], cluster)["verdict"] for cpu in ("1333m", "1334m")] == [
        "runs",
        "pending",
    ]


def test_the_quota_that_it_advises_is_enough():
    assert (
        reason(simulate([app(replicas=5)], [*nodes(1), quota({"cpu": "250m"})]))["fix"]
        == "raise cpu in ResourceQuota q to 500m"
    )


def test_a_guarded_taint_is_not_to_be_tolerated():
    answer = simulate([app()], nodes(1, taints=["node-role.kubernetes.io/control-plane=:NoSchedule"]))
    assert reason(answer)["fix"].startswith("use other nodes")


def test_a_shared_disk_gets_a_warning():
    answer = simulate([app(replicas=2, **mounts("data"))], [*nodes(2, "a"), *bound("data")])
    assert (answer["verdict"], finding_ids(answer)) == ("runs", ["shared-volume"])


def test_preferences_steer_pods():
    prefers = {
        "weight": 1,
        "preference": required([{"key": "pool", "operator": "Exists"}])["nodeAffinity"].popitem()[1][
            "nodeSelectorTerms"
        ][0],
    }
    web = app(affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [prefers]}})
    cluster = [*nodes(1, cpu="64"), *nodes(1, labels={"pool": "liked"}, prefix="p")]
    pools = {each["name"]: each["after"]["pods"]["requested"] for each in simulate([web], cluster)["pools"]}
    assert pools == {"default": 0, "liked": 1}


@pytest.mark.parametrize("kind", ["Pod", "ResourceQuota", "LimitRange", "Deployment", "HorizontalPodAutoscaler"])
def test_a_kind_that_could_not_be_listed_leaves_it_unknown(kind):
    answer = placer.simulate([app()], [record(kind), *nodes(1)])
    assert answer["verdict"] == "unknown"
    assert reason(answer)["message"] == f"the cluster's {kind}s could not be listed: forbidden"


@pytest.mark.parametrize(
    ("release", "unlisted", "verdict"),
    [(app(), "PersistentVolume", "runs"), (app(cpu="9"), "Pod", "pending"), (app(**near("db")), "Pod", "unknown")],
)
def test_a_gap_counts_only_where_it_could_decide(release, unlisted, verdict):
    assert placer.simulate([release], [record(unlisted), *nodes(1)])["verdict"] == verdict


@pytest.mark.parametrize("release", [app(**mounts("data")), app(priorityClassName="x"), app(runtimeClassName="x")])
def test_what_a_list_of_nodes_cannot_show_is_unknown(release):
    answer = placer.simulate([release], nodes(1))
    assert (answer["verdict"], finding_ids(answer)) == ("unknown", ["partial-cluster"])
