"""`placer snapshot` through the real kubectl, against the real API server."""

import json
import socket

import pytest

from placer.cluster import Cluster, kubectl
from placer.cluster.redaction import redacted
from tests.cluster.test_redact import NOTES, PRIVATE, SECRET
from tests.e2e.random_clusters import made
from tests.e2e.tools import placer, search_path
from tests.support.helpers import container, node, pod, workload, write
from tests.support.webhook import eventually

RBAC = "/apis/rbac.authorization.k8s.io/v1"


def take(kubeconfig, *options):
    done = placer("snapshot", "--kubeconfig", kubeconfig, *options)
    return Cluster.load([str(write("cluster.json", done.stdout))]), done


def changed_config(cluster, *, user=None, server=None):
    config = json.loads(cluster.kubeconfig.read_text())
    config["users"][0]["user"] |= user or {}
    config["clusters"][0]["cluster"]["server"] = server or cluster.url
    return write("kubeconfig", config)


def user_who_lists(cluster, name, *resources):
    rules = [{"apiGroups": ["*"], "resources": list(resources), "verbs": ["list"]}]
    cluster.call("POST", f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": name}]}
    cluster.call("POST", f"{RBAC}/clusterrolebindings", {"metadata": {"name": name}, **binding})
    eventually(
        lambda: cluster.kubectl("auth", "can-i", "list", resources[0], "--as", name, check=False).returncode == 0
    )
    return changed_config(cluster, user={"as": name})


def test_a_snapshot_holds_what_scheduling_needs_and_no_secret(cluster):
    cluster.add_nodes(node("a", cpu="1"))
    cluster.kubectl("create", "secret", "generic", "s", f"--from-literal=key={SECRET}")
    cluster.kubectl("create", "configmap", "c", f"--from-literal=key={SECRET}")
    reference = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    cores = {"name": "CORES", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}
    main = (
        container(requests={"cpu": "1"})
        | PRIVATE
        | {"env": [*PRIVATE["env"], reference, cores, {"name": "E", "value": ""}]}
    )
    main |= {"livenessProbe": {"grpc": {"port": 1}, "initialDelaySeconds": 0}}
    web = workload(name="web", metadata={"annotations": {"token": NOTES["annotations"]["token"]}}, containers=[main])
    web["spec"]["replicas"] = 2
    cluster.kubectl("apply", "-f", write("web.json", web))
    eventually(lambda: "FailedScheduling" in cluster.kubectl("get", "events").stdout)

    snapshot, done = take(cluster.kubeconfig, "--context", "test")
    assert SECRET not in done.stdout
    assert json.loads(done.stdout)["kind"] == "List"
    assert done.stderr.startswith("Saved 1 node, ")
    pods = [each for each in snapshot.all("", "Pod") if each["metadata"]["namespace"] == cluster.namespace]
    assert {each["spec"].get("nodeName") for each in pods} == {"a", None}
    assert any("Insufficient cpu" in each["message"] for each in snapshot.all("", "Event"))
    assert list(snapshot.gaps.values()) == []
    assert snapshot.listed("policy", "PodDisruptionBudget")
    assert snapshot.listed("scheduling.x-k8s.io", "PodGroup")
    live = snapshot.find("apps", "Deployment", cluster.namespace, "web")
    assert (
        live["spec"]["template"]["metadata"]["annotations"]
        == redacted(web)["spec"]["template"]["metadata"]["annotations"]
    )


def test_pages_and_add_ons_are_followed(cluster, cli, monkeypatch):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1alpha5", "served": True, "storage": True, "schema": schema}
    spec = {"group": "karpenter.sh", "scope": "Cluster", "names": {"plural": "provisioners", "kind": "Provisioner"}}
    name = "provisioners.karpenter.sh"
    definition = made("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec | {"versions": [version]})
    cluster.kubectl("create", "-f", write("crd.json", definition))
    try:
        provisioner = made("karpenter.sh/v1alpha5", "Provisioner", "spot", spec={"limits": {}})
        path = "/apis/karpenter.sh/v1alpha5/provisioners"
        eventually(lambda: cluster.call("POST", path, provisioner, check=False)["kind"] != "Status")
        cluster.add_nodes(*(node(f"n{index}") for index in range(45)))
        monkeypatch.setattr(kubectl, "PAGE", 20)
        monkeypatch.setenv("PATH", search_path())
        result = cli("snapshot", "-q", "--kubeconfig", cluster.kubeconfig)
    finally:
        cluster.kubectl("delete", "crd", name)
    snapshot = Cluster.load([str(write("cluster.json", result.out))])
    assert (result.code, result.err, len(snapshot.all("", "Node"))) == (0, "", 45)
    assert snapshot.find("karpenter.sh", "Provisioner", "", "spot")["spec"] == {"limits": {}}


def test_a_kind_that_may_not_be_listed_is_recorded_and_makes_the_verdict_unknown(cluster):
    cluster.add_nodes(node("a"))
    snapshot, done = take(user_who_lists(cluster, "node-reader", "nodes", "namespaces"))
    assert len(snapshot.all("", "Node")) == 1
    assert 'User "node-reader" cannot list resource "pods"' in snapshot.gap("", "Pod").reason
    assert "warning: Pod was not listed" in done.stderr
    release = write("app.json", pod(containers=[container(requests={"cpu": "1"})]))
    answer = placer("simulate", "--no-strict", "--cluster", "cluster.json", "-o", "json", release)
    assert json.loads(answer.stdout)["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("user", "options", "message"),
    [
        ({"as": "nobody"}, (), "nothing could be listed"),
        ({"token": "wrong"}, (), "You must be logged in"),
        ({}, ("--context", "absent"), "absent"),
        ({}, ("--context", ""), "--context is empty"),
    ],
)
def test_a_cluster_that_cannot_be_read_gives_no_output(user, options, message, cluster):
    done = placer("snapshot", "--kubeconfig", changed_config(cluster, user=user), *options, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_server_that_never_answers_times_out(cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        config = changed_config(cluster, server=f"https://127.0.0.1:{silent.getsockname()[1]}")
        done = placer("snapshot", "--kubeconfig", config, "--timeout", "1", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no answer in 1 seconds" in done.stderr


def test_without_kubectl(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    cli("snapshot").refused(2, "kubectl is not on the PATH")
