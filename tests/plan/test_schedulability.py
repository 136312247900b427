"""With `--cluster`, an edit that leaves a pod no node is a conflict."""

import pytest

from tests.support.helpers import ARCH, listed, node, pod, stream, workload, write, write_lock

X86 = node("x86", {ARCH: "amd64", "pool": "old"})
ARM = node("arm", {ARCH: "arm64", "pool": "arm"}, ["arch=arm64:NoSchedule"])
MULTI_ARCH = ("-p", "multi-arch", "--cluster", "cluster.json")
APPLY = ("apply", "--strict", "--offline", *MULTI_ARCH)


@pytest.fixture(autouse=True)
def arm_only_image(isolated):
    write_lock({"registry.example/app:1": ["arm64"]})
    write("cluster.json", listed(X86, ARM))


def test_pinning_to_tainted_arm_nodes_is_a_conflict(cli):
    cli(*APPLY, stdin=stream(pod())).refused(1, "conflict", "arch=arm64:NoSchedule")
    assert cli(*APPLY, "--on-conflict", "keep", stdin=stream(pod())).out == stream(pod())


def test_a_pod_that_tolerates_them_is_pinned(cli):
    result = cli(*APPLY, stdin=stream(pod(tolerations=[{"key": "arch", "operator": "Exists"}])))
    assert ARCH in result.out
    assert cli("check", "--strict", *MULTI_ARCH, stdin=result.out).code == 0


def test_a_node_that_a_pool_can_add_counts(cli):
    pool = {"labels": {"pool": "more"}, "otherLabels": {ARCH: "arm64"}, "minNodes": 0, "maxNodes": 3}
    write("placer.yaml", {"pools": {"more": pool}, "rules": [{"pool": "more", "architectures": "any"}]})
    result = cli("apply", "-q", "--offline", "--cluster", "cluster.json", stdin=stream(pod()))
    assert (result.code, result.err, "more" in result.out) == (0, "", True)


def test_without_arm_nodes_only_a_daemon_set_is_pinned(cli):
    write("cluster.json", listed(X86))
    cli(*APPLY, stdin=stream(pod())).refused(1, "conflict", "but the nodes have amd64")
    assert ARCH in cli(*APPLY, stdin=stream(workload("DaemonSet"))).out


@pytest.mark.parametrize("command", [("apply", "--pool", "arm", "--on-conflict", "replace"), ("move", "old", "arm")])
def test_a_taint_that_the_profile_leaves_out_is_a_conflict(command, cli):
    write("placer.yaml", {"pools": {name: {"labels": {"pool": name}} for name in ("old", "arm")}})
    result = cli(*command, "--cluster", "cluster.json", stdin=stream(pod(nodeSelector={"pool": "old"})))
    result.refused(1, "no node of the cluster could run it", "arch=arm64:NoSchedule")


def test_check_says_that_apply_would_stop(cli):
    write("placer.yaml", {"pools": {"arm": {"labels": {"pool": "arm"}}}})
    assert "would stop at a conflict" in cli("check", "--cluster", "cluster.json", stdin=stream(pod())).out


def test_a_pool_that_is_not_there_yet_gets_a_warning(cli):
    result = cli("apply", "--label", "pool=later", "--cluster", "cluster.json", stdin=stream(pod()))
    assert (result.code, "later" in result.out) == (0, True)
    assert "stays Pending until the cluster has a node of pool" in result.err
