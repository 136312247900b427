"""Which cause decides, and which tolerations are never advised."""

import json

import pytest

from tests.support.diagnosing import ANTI_AFFINITY, SELECTOR, deciding, described, failed, found, report, row, taint
from tests.support.helpers import listed, load, node, write

KILN, GPU = taint(4, "kiln", "hot"), taint(2, "nvidia.com/gpu", "present")
MASTER, DOWN = taint(3, "node-role.kubernetes.io/control-plane"), taint(1, "node.kubernetes.io/unreachable")
CPU, NO_GPU = "2 Insufficient cpu", "2 Insufficient nvidia.com/gpu"
FULL, BACKOFF = "1 max node group size reached", "1 in backoff after failed scale-up"


@pytest.mark.parametrize(
    ("reasons", "expected"),
    [
        ((KILN, f"3 {SELECTOR}", CPU), ["capacity"]),
        ((KILN, f"3 {SELECTOR}"), ["taint", "selector"]),
        ((MASTER, f"3 {SELECTOR}"), ["selector"]),
        ((MASTER,), ["taint"]),
        ((MASTER, DOWN), ["node-not-ready"]),
        ((taint(1, "kiln"), DOWN), ["node-not-ready"]),
        ((DOWN, KILN, f"30 {SELECTOR}"), ["taint", "node-not-ready", "selector"]),
        ((DOWN, CPU), ["capacity"]),
        ((DOWN, f"2 {ANTI_AFFINITY}", KILN), ["pod-anti-affinity", "node-not-ready"]),
        ((CPU, "1 node(s) had volume node affinity conflict"), ["volume-zone", "capacity"]),
        ((GPU, KILN, NO_GPU), ["taint", "capacity"]),
        (("1 Too many pods", "2 node(s) didn't match pod affinity rules"), ["too-many-pods", "pod-affinity"]),
        ((GPU, CPU), ["capacity"]),
        ((KILN, "1 node(s) failed the moon-phase filter"), ["other"]),
    ],
)
def test_among_the_schedulers_reasons(reasons, expected):
    assert deciding(failed(*reasons)) == expected


@pytest.mark.parametrize(
    ("reasons", "groups", "expected"),
    [
        ((CPU,), (FULL, KILN), ["autoscaler-limit", "capacity"]),
        ((CPU,), (GPU, "1 Insufficient cpu"), ["capacity"]),
        ((CPU, KILN), (KILN,), ["capacity"]),
        ((NO_GPU,), (GPU, FULL), ["taint", "capacity"]),
        ((f"3 {SELECTOR}", KILN), (BACKOFF,), ["autoscaler-backoff", "selector"]),
        ((f"3 {SELECTOR}",), (KILN, f"1 {SELECTOR}"), ["taint", "selector"]),
        ((f"3 {SELECTOR}", KILN), ("1 Insufficient memory", KILN), ["capacity"]),
        (("2 pod has unbound immediate PersistentVolumeClaims",), (FULL,), ["volume-unbound"]),
        ((CPU,), (), ["capacity"]),
    ],
)
def test_with_the_autoscalers_reasons(reasons, groups, expected):
    refusal = row(f"pod didn't trigger scale-up: {', '.join(groups)}", reason="NotTriggerScaleUp")
    assert deciding(row(failed(*reasons)) + refusal) == expected


def test_no_toleration_decides_while_a_node_is_on_its_way():
    text = row(failed(KILN, f"3 {SELECTOR}")) + row("pod triggered scale-up: [{web 0->1 (max: 4)}]")
    assert deciding(text) == ["selector"]
    assert "adding a node" in report(text)["pods"][0]["notes"][0]


@pytest.mark.parametrize(
    "guard",
    [
        "karpenter.sh/unregistered=",
        "ebs.csi.aws.com/agent-not-ready=",
        "node.cloudprovider.kubernetes.io/uninitialized=true",
        "ToBeDeletedByClusterAutoscaler=1700000000",
        "aws-node-termination-handler/spot-itn=x",
        "eks.amazonaws.com/compute-type=fargate",
    ],
)
def test_start_up_shutdown_and_fargate_taints_are_never_advised(guard, cli):
    named, unnamed = failed(taint(2, *guard.split("="))), failed("2 node(s) had untolerated taint(s)")
    profile = write("p.yaml", {"pools": {"a": {"taints": [f"{guard}:NoSchedule"]}}})
    for text, options in ((named, ()), (named, ("-p", profile)), (unnamed, ("-p", profile))):
        assert "tolerations:" not in cli("diagnose", *options, stdin=text).out
        cli("diagnose", "-o", "profile", *options, stdin=text).refused(2, "no profile")


@pytest.fixture
def nodes():
    gpu = node("g", {"pool": "gpu"}, ["dedicated=ml:NoSchedule"], **{"nvidia.com/gpu": "1"})
    return write(
        "nodes.json", listed(node("w", {"pool": "web"}), node("d", {"pool": "db"}, ["db=yes:NoSchedule"]), gpu)
    )


def test_the_pods_own_selector_and_requests_choose_among_tainted_pools(cli, nodes):
    def opened(text):
        return list(load(cli("diagnose", "--nodes", nodes, "-o", "profile", stdin=text).out)["pools"])

    unnamed = "2 node(s) had untolerated taint(s)"
    selecting = described("a", row(failed(unnamed, f"1 {SELECTOR}")), fields="Node-Selectors:  pool=db\n")
    assert opened(selecting) == ["db"]
    assert opened(failed(unnamed, "1 Insufficient nvidia.com/gpu")) == ["gpu"]
    causes = json.loads(cli("diagnose", "--nodes", nodes, "-o", "json", stdin=selecting.replace("=db", "=bd")).out)
    assert [each["id"] for each in causes["causes"] if each["deciding"]] == ["selector"]


def test_a_retired_pool_is_not_opened(cli):
    profile = write("p.yaml", {"pools": {"kiln": {"taints": ["kiln=hot:NoSchedule"], "retired": True}}})
    cli("diagnose", "-p", profile, "-o", "profile", stdin=failed(KILN)).refused(2, "that pool is retired")


def test_a_selector_that_rules_out_every_node_decides():
    assert deciding(f"0/3 nodes are available: 3 {SELECTOR}, 1 Insufficient cpu.") == ["selector", "capacity"]
    assert deciding(f"0/7 nodes are available: 3 {SELECTOR}, {KILN}, {CPU}.") == ["taint", "selector", "capacity"]


def test_no_node_pool_is_opened_on_a_guess(cli):
    first, second = (f'incompatible with nodepool "{name}", did not tolerate {name}=1:NoSchedule' for name in "ab")
    cli("diagnose", "-o", "profile", stdin=f"Failed to schedule pod, {first}; {second}").refused(
        2, "Only if the pod is meant for a", "Tolerate only that one"
    )
    assert deciding(f"Failed to schedule pod, {first}; incompatible with nodep") == ["other"]


def test_a_node_pool_with_two_taints_is_one_pool(cli):
    text = 'Failed to schedule pod, incompatible with nodepool "ml", did not tolerate a=1:NoSchedule; did not tolerate b:NoExecute'
    assert load(cli("diagnose", "-o", "profile", stdin=text).out)["pools"] == {
        "ml": {"taints": ["a=1:NoSchedule", "b=:NoExecute"]}
    }


def test_a_stateful_sets_pod_must_be_deleted():
    def notes(name, fields="", reason=CPU):
        return " ".join(report(described(name, row(failed(reason)), fields=fields))["pods"][0]["notes"])

    assert notes("db-0", "Controlled By:  StatefulSet/db\n").startswith("A StatefulSet does not replace")
    assert notes("db-0").startswith("If the pod belongs to a StatefulSet")
    assert notes("job-0", "Controlled By:  Job/job\n") == notes("db-0", reason=DOWN) == ""


def test_each_id_has_a_fix_of_its_own():
    reasons = (CPU, NO_GPU, "1 Too many pods", "1 Insufficient hugepages-1Gi", "1 cannot allocate all claims")
    fixes = found(failed(*reasons), "fix")
    assert len(set(fixes)) == len(reasons)
    assert ["Lower" in each for each in fixes] == [False, True, False, False, False]
