"""What a pool can supply: shapes, requirements, bounds, and scaling up."""

import random

import pytest

import placer
from placer.cluster import Cluster
from placer.kube.affinity import ANY_OTHER, OPERATORS, Requirement, is_satisfiable, passing
from placer.kube.nodes import read_node
from placer.kube.pod_info import Constraints, NodeRequirements
from placer.kube.quantities import UNIT
from placer.kube.taints import Fit
from placer.scheduler.filters import judge
from placer.scheduler.plugins.node_affinity import labels_fit
from placer.scheduler.scalable_pools import scalable_pools
from tests.support.helpers import (
    ARCH,
    POD_TEXT,
    expression,
    listed,
    node,
    pod,
    profile,
    required,
    spec_of,
    workload,
    write,
)
from tests.support.pooling import FAMILY, GPU, NODE_POOL, TYPE, ZONE, asking, node_pool, report, verdicts

CPUS, SIZE = "karpenter.k8s.aws/instance-cpu", "karpenter.k8s.aws/instance-size"


def selecting(**labels):
    return asking(nodeSelector=labels)


def test_a_pod_must_fit_one_shape_whole(cli):
    pool = {"capacity": [{"cpu": 64, "memory": "16Gi"}, {"cpu": 4, "memory": "256Gi"}]}
    asks = [{"cpu": 64}, {"memory": "256Gi"}, {"cpu": 5, "memory": "17Gi"}]
    assert verdicts(cli, pool, *map(asking, asks)) == ["fits", "fits", "blocked"]


def test_labels_and_size_must_hold_on_the_same_type(cli):
    pods = [
        asking({"cpu": 8}, nodeSelector={ARCH: "amd64"}),
        asking({"cpu": 8}, nodeSelector={ARCH: "arm64"}),
        asking(nodeSelector={ARCH: "arm64", TYPE: "m5.4xlarge"}),
        asking(nodeSelector={ARCH: "arm64"}, affinity=required([expression(TYPE, "m5.4xlarge")])),
    ]
    assert verdicts(cli, {"instanceTypes": ["m5.4xlarge", "m7g.large"]}, *pods) == [
        "fits",
        "blocked",
        "blocked",
        "blocked",
    ]


def test_capacity_overrides_the_table(cli):
    shared = {"instanceTypes": ["g5.xlarge"], "capacity": {GPU: 4}}
    assert verdicts(cli, shared, asking({GPU: 4, "cpu": 3}), asking({"cpu": 5})) == ["fits", "blocked"]
    paired = {"instanceTypes": ["small", "large"], "capacity": [{"cpu": 1}, {"cpu": 9}]}
    pods = [asking({"cpu": 2}, nodeSelector={TYPE: name}) for name in ("small", "large")]
    assert verdicts(cli, paired, *pods) == ["blocked", "fits"]


@pytest.mark.parametrize(
    ("operator", "values", "expected"),
    [
        ("In", ["4", "5"], ["blocked", "fits", "fits"]),
        ("NotIn", ["4"], ["fits", "blocked", "fits"]),
        ("Exists", [], ["fits", "fits", "fits"]),
        ("DoesNotExist", [], ["blocked", "blocked", "blocked"]),
        ("Gt", ["4"], ["blocked", "blocked", "fits"]),
        ("Gte", ["4"], ["blocked", "fits", "fits"]),
        ("Lt", ["4"], ["fits", "blocked", "blocked"]),
        ("Lte", ["4"], ["fits", "fits", "blocked"]),
    ],
)
def test_every_operator_on_a_custom_label(operator, values, expected, cli):
    pool = {"requirements": [expression("tier", *values, operator=operator)]}
    assert verdicts(cli, pool, *(selecting(tier=value) for value in "345")) == expected


def test_only_a_pool_with_requirements_lacks_other_custom_labels(cli):
    pods = [selecting(team="a"), selecting(**{ZONE: "a"})]
    assert verdicts(cli, {"labels": {"a": "b"}}, *pods) == ["unknown", "unknown"]
    assert verdicts(cli, {"requirements": []}, *pods) == ["blocked", "unknown"]
    assert verdicts(cli, {"requirements": [expression(ZONE, "a", operator="NotIn")]}, *pods) == ["blocked", "blocked"]


def test_requirements_choose_among_a_clouds_types(cli):
    aws = {"requirements": [expression(FAMILY, "c5", "m5"), expression(CPUS, "8", operator="Lte")]}
    pods = [asking({"cpu": 7}), asking({"cpu": 9}), selecting(**{TYPE: "c5.large"}), selecting(**{TYPE: "r5.large"})]
    assert verdicts(cli, aws, *pods) == ["fits", "blocked", "fits", "blocked"]
    azure = {"requirements": [expression("karpenter.azure.com/sku-family", "N")]}
    assert verdicts(cli, azure, asking({GPU: 8}), selecting(**{TYPE: "Standard_D2s_v3"})) == ["fits", "blocked"]


def test_a_type_newer_than_the_table_is_unknown_and_not_blocked(cli):
    pods = [selecting(**{TYPE: "m99.large"}), selecting(**{FAMILY: "m99"}), selecting(**{TYPE: "c99.large"})]
    any_m = {"requirements": [expression("karpenter.k8s.aws/instance-category", "m")]}
    assert verdicts(cli, any_m, *pods) == ["unknown", "unknown", "blocked"]
    assert verdicts(cli, {"instanceTypes": ["m*.large"]}, pods[0], pods[2]) == ["unknown", "blocked"]
    named = {"requirements": [expression(FAMILY, "m5", "m99")]}
    assert verdicts(cli, named, asking({"cpu": 999}), selecting(**{TYPE: "r5.large"})) == ["unknown", "blocked"]


def test_a_requirement_that_the_table_cannot_test_leaves_sizes_in_doubt(cli):
    pool = {"requirements": [expression("karpenter.k8s.aws/instance-nitro-enclaves-supported", "true")]}
    assert verdicts(cli, pool, asking(), asking({"cpu": 1}), asking({"cpu": 9999})) == ["fits", "unknown", "blocked"]


def test_limits_and_max_nodes_rule_shapes_out(cli):
    pool = {"instanceTypes": ["g5.*"], "limits": {GPU: 4}}
    assert verdicts(cli, pool, asking({GPU: 4}), asking({GPU: 8})) == ["fits", "blocked"]
    assert "limits leave nvidia.com/gpu 4" in str(report(cli, {"pools": {"a": pool}}, asking({GPU: 8})))
    assert verdicts(cli, {"limits": {"cpu": 0}}, asking()) == verdicts(cli, {"maxNodes": 0}, asking()) == ["blocked"]


EKS, GKE, CLASS = "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "cloud.google.com/compute-class"
EKSCTL, AKS = "alpha.eksctl.io/nodegroup-name", "kubernetes.azure.com/agentpool"


@pytest.mark.parametrize(("one", "other"), [(EKS, NODE_POOL), (EKSCTL, NODE_POOL), (AKS, NODE_POOL), (GKE, CLASS)])
def test_no_node_has_two_makers(one, other, cli):
    for own, foreign in ((one, other), (other, one)):
        assert verdicts(cli, {"labels": {own: "a"}}, selecting(**{foreign: "b"})) == ["blocked"]
        assert verdicts(cli, {"labels": {own: "a"}, "otherLabels": {foreign: "b"}}, selecting(**{foreign: "b"})) == [
            "fits"
        ]


def test_labels_that_can_share_a_node_still_can(cli):
    assert verdicts(cli, {"labels": {EKS: "a"}}, selecting(**{EKSCTL: "a"})) == ["unknown"]
    in_any_pool = asking(affinity=required([expression(GKE, operator="Exists")]))
    assert verdicts(cli, {"labels": {CLASS: "a"}}, in_any_pool) == ["fits"]


@pytest.mark.parametrize(
    ("key", "setting", "expected"),
    [
        (EKS, None, "fits"),
        (AKS, None, "fits"),
        (GKE, None, "fits"),
        ("pool", None, "blocked"),
        ("pool", True, "fits"),
        (EKS, False, "blocked"),
    ],
)
def test_admission_tolerates_requested_resources(key, setting, expected, cli):
    taint = f"{GPU}=yes:NoSchedule"
    pools = {
        "pools": {"a": {"labels": {key: "a"}, "taints": [taint], "capacity": {GPU: 1}}},
        "extendedResourceToleration": setting,
    }
    nodes = write("nodes.json", node("n", {key: "a"}, [taint], **{GPU: "1"}))
    for options in ((), ("--nodes", nodes)):
        result = report(cli, pools, asking({GPU: 1}), asking(), options=options)
        assert [each["verdict"] for each in result["workloads"]] == [expected, "blocked"]


def test_all_pools_extends_a_bundled_profile():
    site = {"extends": ["eks-arm"], "allPools": {"labels": {"site": "a"}, "taints": ["vendor=x:NoSchedule"]}}
    spec = placer.place(pod(), profile(site))["spec"]
    assert spec["nodeSelector"] == {ARCH: "arm64", "site": "a"}
    assert "vendor" in [each["key"] for each in spec["tolerations"]]
    own = {
        "extends": [str(write("base.json", {"allPools": site["allPools"]}))],
        "pools": {"a": {"labels": {"site": "b"}}},
    }
    spec = placer.place(pod(), profile(own))["spec"]
    assert (spec["nodeSelector"], [each["key"] for each in spec["tolerations"]]) == ({"site": "b"}, ["vendor"])


def test_retired_pools(cli):
    pools = {"old": {"taints": ["old"], "retired": "moving to Arm"}, "new": {"taints": ["new"], "retired": False}}
    placed = placer.place(
        workload("DaemonSet"), profile({"pools": pools, "rules": [{"pool": "*", "mode": "tolerate"}]})
    )
    assert [each["key"] for each in spec_of(placed)["tolerations"]] == ["new"]
    for naming in ({"rules": [{"pool": "old"}]}, {"values": [{"pool": "old", "at": "a"}]}):
        cli("apply", "-p", write("p.json", {"pools": pools, **naming}), stdin=POD_TEXT).refused(
            2, "p.json:", "retired (moving to Arm)"
        )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("minNodes: 3, maxNodes: 2", "is above maxNodes"),
        ("maxNodes: -1", "not a count"),
        ("maxNodes: 1.5", "not a count"),
        ("limits: {cpu: lots}", "not a quantity"),
        ("capacity: [4]", "make it a map"),
        ("instanceTypes: 'm5.large, c5.large'", "write a list"),
        ("instanceTypes: [m5.*, c5.large], capacity: [{cpu: 1}, {cpu: 2}]", "entry by entry"),
        ("requirements: [{key: a, operator: Inn, values: [b]}]", "did you mean 'In'"),
        ("requirements: [{key: a, operator: In}]", "at least one"),
        ("requirements: [{key: a, operator: Gte, values: [x]}]", "one whole number"),
        ("requirements: [{key: a, operator: Exists}, {key: a, operator: DoesNotExist}]", "no node can meet"),
    ],
)
def test_mistakes_are_located(text, expected, cli):
    cli("check", "-p", write("p.yaml", f"pools:\n  a: {{{text}}}\n"), stdin=POD_TEXT).refused(2, "p.yaml:2:", expected)


GROUP = {"labels": {EKS: "big"}, "instanceTypes": ["m5.4xlarge"], "minNodes": 0, "maxNodes": 1}


def test_a_pod_fits_a_node_that_a_pool_can_add(cli):
    def run(pool, *nodes, pod=None):
        options = ("--nodes", write("nodes.json", listed(node("small", cpu="2"), *nodes)))
        result = report(cli, {"pools": {"big": pool}}, pod or asking({"cpu": 8}), options=options)
        drift = [each for each in result["findings"] if each["id"] == "pool-drift"]
        return result["workloads"][0]["verdict"], len(drift)

    assert run(GROUP) == ("fits", 0)
    assert run({**GROUP, "minNodes": 1}) == ("blocked", 1)
    assert run(GROUP, node("b", {EKS: "big"}, cpu="4")) == ("blocked", 0)
    assert run(GROUP, pod=asking({"cpu": 8}, nodeName="small")) == ("blocked", 0)
    assert run(GROUP, pod=selecting(**{"kubernetes.io/hostname": "gone"})) == ("blocked", 0)
    assert run(GROUP, pod=selecting(team="a")) == ("blocked", 0)


def test_node_pools_in_the_cluster_count_without_an_import(cli):
    def verdict(limit):
        member = node("n", {NODE_POOL: "k", TYPE: "m5.xlarge"}, cpu="3920m")
        objects = listed(member, node_pool("k", expression(FAMILY, "m5"), spec={"limits": {"cpu": limit}}))
        options = ("--cluster", write("cluster.json", objects))
        result = report(cli, {"pools": {"mine": {"labels": {NODE_POOL: "k"}}}}, asking({"cpu": 7}), options=options)
        return result["workloads"][0]["verdict"]

    assert (verdict(12), verdict(11)) == ("fits", "blocked")


def test_growth_offers_the_smallest_node_in_each_zone_until_the_limits_are_used():
    requirements = [expression(FAMILY, "m5"), expression(ZONE, "a", "b"), expression("team", operator="Exists")]
    objects = [node_pool("k", *requirements, spec={"limits": {"cpu": 20}})]
    member = node("n", {NODE_POOL: "k", TYPE: "m5.xlarge"})
    (growth,) = scalable_pools(profile({"pools": {}}), Cluster.of([member, *objects]))
    needs = NodeRequirements(Constraints((Requirement("team", "In", ("x",)),)), requests=(("cpu", 4 * UNIT),))
    first, second, *_ = growth.candidates(needs)
    assert [(each.instance_type, each.labels[ZONE], each.labels["team"]) for each in (first, second)] == [
        ("m5.2xlarge", zone, "x") for zone in "ab"
    ]
    trial = growth.copy()
    trial.add(first)
    trial.add(second)
    assert (trial.candidates(needs), growth.candidates(needs)[0]) == ([], first)
    trial.release(read_node(member))
    assert (trial.candidates(needs), trial.candidates(NodeRequirements(Constraints()))[0].instance_type) == (
        [],
        "m5.large",
    )


def random_requirement(rng, values):
    key, operator = rng.choice(list(values)), rng.choice(OPERATORS)
    number = {"Gt": 1, "Lt": 1, "Exists": 0, "DoesNotExist": 0}.get(operator, rng.randint(1, 2))
    return Requirement(key, operator, tuple(rng.sample(values[key], number)))


def test_gathered_requirements_agree_with_testing_each():
    rng = random.Random(1)
    everything = [None, ANY_OTHER, "x", *map(str, range(-1, 6)), *(f"0{each}" for each in range(6))]
    for _ in range(3000):
        requirements = [random_requirement(rng, {"k": ["x", "0", "1", "2", "4"]}) for _ in range(rng.randint(1, 4))]
        expected = [value for value in everything if all(each.matches(value) for each in requirements)]
        assert (passing(requirements, everything), is_satisfiable(requirements)) == (expected, bool(expected))


def test_a_pool_of_many_types_is_as_good_as_the_best_of_them():
    rng = random.Random(2)
    names = ["m5.large", "m5.8xlarge", "c7g.xlarge", "r6i.2xlarge", "g5.xlarge", "g5.12xlarge"]
    values = {
        TYPE: names,
        ARCH: ["amd64", "arm64"],
        FAMILY: ["m5", "g5", "c7g"],
        CPUS: ["2", "4", "32"],
        SIZE: ["large", "xlarge"],
    }
    pools = {name: {"labels": {NODE_POOL: "k"}, "instanceTypes": [name]} for name in names}
    targets = profile({"pools": {**pools, "all": {"labels": {NODE_POOL: "k"}, "instanceTypes": names}}}).nodes
    seen = set()
    for _ in range(1000):
        terms = [
            tuple(random_requirement(rng, values) for _ in range(rng.randint(1, 2))) for _ in range(rng.randint(2, 3))
        ]
        constraints = Constraints(terms[0][: rng.randint(0, 1)], tuple(terms[1:]))
        asks = {"cpu": rng.choice([1, 3, 30]), "memory": rng.choice([1, 7, 60]) << 30, GPU: rng.choice([0, 0, 1])}
        needs = NodeRequirements(
            constraints, requests=tuple((name, amount * UNIT) for name, amount in asks.items() if amount)
        )
        best = max(judge(needs, targets[name]).fit for name in names)
        assert judge(needs, targets["all"]).fit is best, needs
        assert labels_fit(constraints, targets["all"]) is max(labels_fit(constraints, targets[name]) for name in names)
        seen.add(best)
    assert seen == set(Fit)
