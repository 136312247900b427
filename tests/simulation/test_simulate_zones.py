"""Which zones and other domains a NodePool's new nodes can be in, and the failures that no new node mends."""

import pytest

from tests.support.helpers import expression
from tests.support.simulating import (
    HOST,
    ZONE,
    apart,
    app,
    bare,
    bound,
    brief,
    made,
    mounts,
    near,
    nodes,
    reason,
    simulate,
    spread,
)

CAPACITY, ARCH, EBS = "karpenter.sh/capacity-type", "kubernetes.io/arch", "topology.ebs.csi.aws.com/zone"
OF_POOL = {"karpenter.sh/nodepool": "main", CAPACITY: "on-demand", ARCH: "amd64"}


def cluster(zones="ab", *requirements, there="a"):
    own = [expression("karpenter.k8s.aws/instance-family", "m6i"), *requirements]
    own += [expression(ZONE, *zones)] if zones else []
    pool = made("karpenter.sh/v1", "NodePool", "main", spec={"template": {"spec": {"requirements": own}}})
    return [pool, *nodes(len(there), there, cpu="1", labels=OF_POOL)]


ON_DEMAND = expression(CAPACITY, "on-demand")
SURE = {
    "affinity to no pod": (app(**near("absent")), cluster()),
    "affinity to no pod in a zone": (app(**near("absent", ZONE)), cluster("")),
    "affinity to a pod on a full node": (
        app(cpu="1", **near("db")),
        [*cluster(), bare("db", "n0", labels={"app": "db"})],
    ),
    "affinity to a zone that the pool lacks": (
        app(cpu="1", **near("db", ZONE)),
        [*cluster("bc"), bare("db", "n0", labels={"app": "db"})],
    ),
    "affinity in another namespace": (
        app(**near("db")),
        [*cluster(), bare("db", "n0", labels={"app": "db"}, namespace="other")],
    ),
    "more pods than zones": (app(replicas=3, **apart(key=ZONE)), cluster()),
    "more pods than architectures": (app(replicas=2, **apart(key=ARCH)), cluster()),
    "more pods than capacity types": (app(replicas=2, **apart(key=CAPACITY)), cluster("ab", ON_DEMAND)),
    "a zone that cannot grow": (app(replicas=6, cpu="1", **spread()), cluster("bc")),
    "too few domains": (app(replicas=3, **spread(minDomains=3)), cluster()),
    "a key that no node has": (app(**spread(key="example.com/rack")), cluster()),
}


@pytest.mark.parametrize(("release", "objects"), SURE.values(), ids=SURE)
def test_a_failure_that_no_new_node_mends_is_pending(release, objects):
    assert simulate([release], objects)["verdict"] == "pending"


@pytest.mark.parametrize(
    "release",
    [app(replicas=5, cpu="1", **spread()), app(replicas=3, **apart(key=HOST)), app(replicas=2, **spread(minDomains=2))],
)
def test_new_nodes_mend_the_others(release):
    assert simulate([release], cluster())["verdict"] == "runs"


def test_a_pool_of_both_capacity_types_is_not_taken_to_have_one():
    assert simulate([app(replicas=2, **apart(key=CAPACITY))], cluster())["verdict"] != "pending"


def test_a_pool_that_lists_no_zones_may_reach_others():
    answer = simulate([app(**mounts("data"))], [*cluster(""), *bound("data", "c")])
    assert (brief(answer), reason(answer)["message"]) == (
        ("unknown", 1, "other"),
        "on pool main, it is not known whether a node can be added in c",
    )
    assert simulate([app(replicas=4, **apart(key=ZONE))], cluster("", there="ab"))["verdict"] == "unknown"
    assert simulate([app(replicas=6, cpu="1", **spread())], cluster("", there="ab"))["verdict"] == "runs"


def test_a_clouds_own_key_is_the_zone_and_the_answer_says_where_nodes_are_added():
    answer = simulate([app(replicas=2, nodeSelector={EBS: "b"}, **apart())], cluster())
    assert (answer["verdict"], answer["pools"][0]["zones"]) == ("runs", {"b": 2})
    assert simulate([app(nodeSelector={EBS: "c"})], cluster())["verdict"] == "pending"
