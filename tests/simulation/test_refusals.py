"""What the API server refuses, and what a cluster's files leave out."""

import pytest

import placer
from tests.support.helpers import container, listed, stream, write
from tests.support.simulating import app, bare, brief, claim_spec, nodes, quota, reason, running, simulate

ENFORCE = "pod-security.kubernetes.io/enforce"
SELECTING = {"annotations": {"scheduler.alpha.kubernetes.io/node-selector": "pool=a"}}
OPENSHIFT = {"node.openshift.io/os_id": "rhcos"}


def namespace(**metadata):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", **metadata}}


@pytest.mark.parametrize("release", [[], [namespace()]])
def test_a_terminating_namespace_takes_no_pod(release):
    cluster = [*nodes(1), namespace(deletionTimestamp="2026-01-01T00:00:00Z")]
    answer = simulate([*release, app(), app("other", namespace="other")], cluster)
    assert (brief(answer, "web"), brief(answer, "other")) == (("pending", 0, "other"), ("runs", 1))
    assert "Namespace default is being deleted" in reason(answer, "web")["message"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_selector_cannot_change(kind):
    cluster = [*nodes(1), *running(app(kind=kind), "n0")]
    changed = app(kind=kind, top={"selector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}})
    answer = simulate([changed], cluster)
    assert brief(answer) == ("pending", 0, "other")
    assert "spec.selector, which is immutable" in reason(answer)["message"]
    changed["metadata"]["annotations"] = {"kustomize.toolkit.fluxcd.io/force": "enabled"}
    assert brief(simulate([changed], cluster))[0] == "unknown"
    assert brief(simulate([app(kind=kind)], cluster)) == ("runs", 1)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"podManagementPolicy": "Parallel"}, "pending"),
        ({"podManagementPolicy": "OrderedReady"}, "runs"),
        ({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}, "unknown"),
    ],
)
def test_most_of_a_stateful_set_cannot_change(change, verdict):
    cluster = [*nodes(1), *running(app(kind="StatefulSet"), "n0")]
    assert brief(simulate([app(kind="StatefulSet", top=change)], cluster))[0] == verdict


def test_a_quota_on_replica_sets_is_a_doubt_once_it_is_full():
    def verdict(used):
        full = {**quota({"count/replicasets.apps": 2}), "status": {"used": {"count/replicasets.apps": used}}}
        return simulate([app()], [*nodes(1), full])["verdict"]

    assert (verdict(1), verdict(2)) == ("runs", "unknown")


COMPLIANT = {
    "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [
        {**container(), "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}
    ],
}


@pytest.mark.parametrize(
    ("level", "spec", "labels", "verdict"),
    [
        ("privileged", {"hostNetwork": True}, {}, "runs"),
        ("baseline", {"hostNetwork": True}, {}, "pending"),
        ("baseline", {}, {}, "runs"),
        ("restricted", COMPLIANT, {}, "runs"),
        ("restricted", {}, {}, "unknown"),
        ("restricted", {}, OPENSHIFT, "runs"),
        ("restricted", {"securityContext": {"runAsUser": 0}}, OPENSHIFT, "pending"),
    ],
)
def test_pod_security(level, spec, labels, verdict):
    cluster = [*nodes(1, labels=labels), namespace(labels={ENFORCE: level})]
    assert simulate([namespace(), app(**spec)], cluster)["verdict"] == verdict


@pytest.mark.parametrize(
    ("witness", "labels", "agent", "wide"),
    [
        ({"nodeSelector": {"pool": "a"}}, {}, ("pending", 1), "pending"),
        ({}, {}, ("runs", 2), "runs"),
        (None, {}, ("unknown", 1), "unknown"),
        (None, OPENSHIFT, ("runs", 1), "pending"),
    ],
)
def test_a_namespace_selector_counts_as_its_pods_show(witness, labels, agent, wide):
    cluster = [*nodes(1, labels={"pool": "a", **labels}), *nodes(1, prefix="m"), namespace(**SELECTING)]
    cluster += [] if witness is None else [bare("witness", "n0", **witness)]
    assert brief(simulate([app(kind="DaemonSet")], cluster))[:2] == agent
    assert simulate([app(replicas=2, cpu="3")], cluster)["verdict"] == wide
    assert simulate([app()], cluster)["verdict"] == "runs"


def test_nodes_without_their_pods_prove_only_what_cannot_fit():
    answer = placer.simulate([app(), app("large", cpu="9")], nodes(1))
    assert (brief(answer, "web")[0], brief(answer, "large")[0]) == ("unknown", "pending")
    assert "holds no Pods" in reason(answer, "web")["message"]


@pytest.mark.parametrize("what_if", [[], ["--without", "kubernetes.io/hostname=n1"]])
def test_only_runs_exits_0_by_default(what_if, cli):
    arguments = ("simulate", "--cluster", write("nodes.json", listed(*nodes(2))), *what_if, "-")
    assert cli(*arguments, stdin=stream(app())).code == 1
    assert cli(*arguments, "--no-strict", stdin=stream(app())).code == 0
