"""The commands of docs/pending.md that need a cluster, against the real API server and scheduler."""

import json
import re

from tests.e2e.control_plane import eventually
from tests.e2e.tools import placer, run
from tests.support.helpers import ROOT, SAMPLES, container, node, pod

LIVE, DESCRIBE, NODES = re.findall(
    r"^```sh\n(.*?)^```$", (ROOT / "docs" / "pending.md").read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
)


def typed(block, cluster):
    namespaced = f'kubectl() {{ command kubectl --namespace {cluster.namespace} "$@"; }}\n'
    return run("bash", "-euo", "pipefail", "-c", namespaced + block).stdout


def until_failed(cluster, *selection):
    eventually(lambda: "FailedScheduling" in cluster.kubectl("describe", "pod", *selection).stdout)


def test_describe_leads_with_anti_affinity(cluster):
    cluster.add_nodes(node("web-1"), node("gpu-1", taints=["nvidia.com/gpu=present:NoSchedule"]))
    rule = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "queue"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}
    for name in ("queue-1", "queue-2"):
        cluster.call("POST", "/api/v1/{ns}/pods", pod(name, {"labels": {"app": "queue"}}, affinity=apart))
        cluster.bound("queue")
    until_failed(cluster, "queue-2")
    assert "queue-2\nWhat decides:\n  1 of 2 nodes: the pod's anti-affinity" in typed(DESCRIBE, cluster)
    both = placer("diagnose", stdin=cluster.kubectl("describe", "pod").stdout).stdout
    assert ("queue-2" in both, "queue-1" in both) == (True, False)


def test_nodes_and_the_live_cluster_both_name_the_taint(cluster):
    pool = "example.com/pool"
    tainted = (node(f"{name}-1", {pool: name}, [f"example.com/{name}=true:NoSchedule"]) for name in ("storage", "gpu"))
    cluster.add_nodes(node("general-1", {pool: "general"}), *tainted)
    cluster.kubectl("create", "-f", SAMPLES / "pending" / "indexer.yaml")
    until_failed(cluster)
    name = cluster.kubectl("get", "pods", "-o", "jsonpath={.items[0].metadata.name}").stdout
    for block in (NODES, LIVE.replace("shop", cluster.namespace).replace("report", name)):
        deciding = typed(block, cluster).partition("Also reported")[0]
        assert ("{key: example.com/storage," in deciding, "example.com/gpu" in deciding) == (True, False)


def test_a_snapshot_gives_the_schedulers_own_causes_exactly(cluster):
    cluster.add_nodes(node("n1", cpu="4"))
    port = {**container(requests={"cpu": "3"}), "ports": [{"containerPort": 80, "hostPort": 80}]}
    wants = ([{**port, "resources": {}}], [container(requests={"cpu": "2"})])
    assert cluster.schedule(pod(containers=[port])) == ["n1"]
    assert cluster.schedule(*(pod(containers=each) for each in wants)) == [None, None]

    def deciding(*options, stdin):
        causes = json.loads(placer("diagnose", "-o", "json", *options, stdin=stdin).stdout)["causes"]
        return [each for each in causes if each["deciding"] and each["namespace"] == cluster.namespace]

    said = deciding(stdin=cluster.kubectl("get", "pods", "-o", "json").stdout)
    exact = deciding("--cluster", "-", stdin=placer("snapshot").stdout)
    assert [(each["pod"], each["id"]) for each in exact] == [(each["pod"], each["id"]) for each in said]
    by_id = {each["id"]: each["cause"] for each in exact}
    assert "is held by pod" in by_id["host-port"]
    assert "n1 has 1 free of 4" in by_id["capacity"]
