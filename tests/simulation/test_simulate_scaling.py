"""Pools that add nodes. No autoscaler can run here, so the cases follow their own documents."""

import pytest

import placer
from tests.support.helpers import expression, profile
from tests.support.simulating import (
    ZONE,
    apart,
    app,
    bound,
    brief,
    made,
    mounts,
    nodes,
    reason,
    record,
    running,
    simulate,
    spread,
)

MEMBER = nodes(1, "a", labels={"pool": "main"})


def main_pool(**more):
    pool = {"labels": {"pool": "main"}, "capacity": {"cpu": "4", "memory": "16Gi", "pods": 110}, **more}
    return profile({"pools": {"main": pool}})


def added(answer):
    return {each["name"]: each["added"] for each in answer["pools"] if each["added"]}


@pytest.mark.parametrize(
    ("release", "expected", "more"),
    [
        (app(replicas=4, cpu="1"), ("runs", 4), 0),
        (app(replicas=5, cpu="1"), ("runs", 5), 1),
        (app(replicas=12, cpu="1"), ("runs", 12), 2),
        (app(replicas=3, **apart()), ("runs", 3), 2),
        (app(replicas=13, cpu="1"), ("pending", 12, "autoscaler-limit"), 2),
        (app(cpu="100"), ("pending", 0, "capacity"), 0),
        (app(nodeSelector={"pool": "other"}), ("pending", 0, "selector"), 0),
    ],
)
def test_the_cluster_autoscalers_faq(release, expected, more):
    """It adds a node only if that makes a pod schedulable, and never beyond the group's maximum."""
    answer = simulate([release], MEMBER, main_pool(maxNodes=3))
    assert (brief(answer), added(answer).get("main", 0)) == (expected, more)


def test_a_volume_in_a_zone_whose_group_is_full():
    """The FAQ's last reason for no scale-up."""
    size = {"capacity": {"cpu": "4", "memory": "16Gi"}}
    pools = {
        zone: {"labels": {"pool": "main", ZONE: zone}, "maxNodes": most, **size} for zone, most in (("a", 1), ("b", 5))
    }
    answer = simulate(
        [app(replicas=2, cpu="3", **mounts("data"))], [*MEMBER, *bound("data", "a")], profile({"pools": pools})
    )
    assert (brief(answer), added(answer)) == (("pending", 1, "autoscaler-limit"), {})


@pytest.mark.parametrize("has_object", [True, False])
def test_a_new_node_has_its_daemon_sets_pods(has_object):
    agent, pod = running(app("agent", cpu="1", kind="DaemonSet"), "n0")
    cluster = [*MEMBER, pod, *([agent] if has_object else [])]
    assert added(simulate([app(replicas=12, cpu="1")], cluster, main_pool(maxNodes=9))) == {"main": 3}
    assert brief(simulate([app(cpu="3500m")], cluster, main_pool(maxNodes=9))) == ("pending", 0, "capacity")


def test_a_daemon_set_of_the_release_counts_the_new_nodes():
    answer = simulate([app("agent", kind="DaemonSet"), app(replicas=3, **apart())], MEMBER, main_pool(maxNodes=9))
    assert [(each["replicas"], each["scheduled"]) for each in answer["workloads"]] == [(3, 3), (3, 3)]


def test_a_new_node_unsticks_a_rollout():
    cluster = [*MEMBER, *running(app(**apart()), "n0")]
    assert brief(simulate([app(image="app:2", **apart())], cluster, main_pool(maxNodes=2))) == ("runs", 1)


def test_workloads_share_a_pools_bounds():
    answer = simulate([app("a", 5, "1"), app("b", 4, "1")], MEMBER, main_pool(maxNodes=2))
    assert (answer["verdict"], answer["findings"][0]["id"]) == ("pending", "cannot-run-together")


def node_pool(*more, cpus=1000):
    requirements = [
        expression("kubernetes.io/arch", "amd64"),
        expression("karpenter.sh/capacity-type", "on-demand"),
        expression("karpenter.k8s.aws/instance-category", "c", "m", "r"),
        expression("karpenter.k8s.aws/instance-generation", "2", operator="Gt"),
        *more,
    ]
    spec = {
        "requirements": requirements,
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
    }
    return made("karpenter.sh/v1", "NodePool", "default", spec={"template": {"spec": spec}, "limits": {"cpu": cpus}})


FULL = nodes(1, "a", cpu="500m")


def test_karpenters_first_example():
    """Its getting-started guide scales `inflate` to five pods of one CPU, for which it launches one node."""
    answer = simulate([app("inflate", 5, "1")], [*FULL, node_pool()])
    assert (brief(answer), added(answer)) == (("runs", 5), {"default": 1})
    assert next(each for each in answer["pools"] if each["added"])["after"]["cpu"]["allocatable"] < 8


def test_node_pools_that_could_not_be_listed_may_add_nodes():
    gap = {**record(), "unlisted": [{"group": "karpenter.sh", "kind": "NodePool", "reason": "forbidden"}]}
    assert [simulate([app(cpu=cpu)], [gap, *FULL])["verdict"] for cpu in ("100m", "1")] == ["runs", "unknown"]


def test_karpenter_stops_at_its_limits():
    assert brief(simulate([app("inflate", 50, "1")], [*FULL, node_pool(cpus=16)]))[::2] == (
        "pending",
        "autoscaler-limit",
    )


def test_karpenter_launches_in_the_zones_that_a_pod_needs():
    cluster = [*FULL, node_pool(expression(ZONE, "a", "b", "c"))]
    assert brief(simulate([app(replicas=3, cpu="1", **apart(key=ZONE))], cluster)) == ("runs", 3)
    assert brief(simulate([app(replicas=4, cpu="1", **apart(key=ZONE))], cluster)) == (
        "pending",
        3,
        "pod-anti-affinity",
    )
    assert brief(simulate([app(replicas=6, cpu="1", **spread(minDomains=3))], cluster)) == ("runs", 6)


@pytest.mark.parametrize(("bounds", "needed"), [({}, 3), ({"minNodes": 5}, 5)])
def test_without_a_cluster_it_says_how_many_nodes_each_pool_needs(bounds, needed):
    answer = placer.simulate([app(replicas=9, cpu="1")], None, main_pool(**bounds))
    assert (answer["verdict"], answer["pools"][0]["nodes"], added(answer)) == ("runs", 0, {"main": needed})


def test_without_a_cluster_a_taint_still_blocks():
    answer = placer.simulate([app()], None, main_pool(taints=["dedicated=ml:NoSchedule"]))
    assert brief(answer) == ("pending", 0, "taint")


def test_what_a_pool_does_not_declare_is_unknown():
    answer = placer.simulate([app()], None, profile({"pools": {"main": {"labels": {"pool": "main"}}}}))
    assert (answer["verdict"], reason(answer)["id"]) == ("unknown", "capacity")
    answer = placer.simulate([app(**spread())], None, main_pool())
    assert (answer["verdict"], reason(answer)["message"]) == (
        "unknown",
        f"pool main does not say which {ZONE} its nodes have",
    )


def test_a_billion_replicas_on_a_pool_without_bounds():
    answer = placer.simulate([app(replicas=10**9, cpu="1")], None, main_pool())
    assert (brief(answer), added(answer)) == (("unknown", 20_000, "other"), {"main": 5000})
