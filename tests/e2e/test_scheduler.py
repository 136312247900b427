"""`check`, `diagnose` and `import` against the real scheduler and API server."""

import json
import random

import pytest

from tests.e2e.random_pods import odd_pod, random_node, random_pod
from tests.e2e.tools import placer
from tests.support.helpers import SAMPLES, load, node, pod, stream, workload, write
from tests.support.webhook import eventually

PAIRS = 300


@pytest.fixture
def cluster(cluster):
    heavy = {"metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": {"cpu": "1", "memory": "1Gi"}}}
    cluster.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", heavy, check=False)
    return cluster


def saved_nodes(cluster):
    return write("nodes.json", cluster.kubectl("get", "nodes", "-o", "json").stdout)


def report(*objects, options=()):
    return json.loads(placer("check", "-o", "json", *options, stdin=stream(*objects), check=False).stdout)


@pytest.mark.parametrize("seed", range(8))
def test_verdicts_agree_with_the_scheduler(seed, cluster):
    rng, names = random.Random(seed), [f"case-{seed}-{index}" for index in range(PAIRS)]
    pods, nodes = [random_pod(rng, name) for name in names], [random_node(rng, name) for name in names]
    cluster.add_nodes(*nodes)
    saved = write("cluster.json", cluster.kubectl("get", "nodes,runtimeclasses", "-o", "json").stdout)
    ours = report(*pods, options=("--cluster", saved))["workloads"]
    theirs = ["fits" if each else "blocked" for each in cluster.schedule(*pods)]
    assert [case for *case, mine, real in zip(pods, nodes, ours, theirs, strict=True) if mine["verdict"] != real] == []
    assert 0.25 < theirs.count("fits") / PAIRS < 0.75
    print(f"{theirs.count('fits')} of {PAIRS} fit")


@pytest.mark.parametrize("seed", range(4))
def test_invalid_field_agrees_with_the_api_server(seed, cluster):
    rng = random.Random(seed)
    pods = [odd_pod(rng, f"case-{index}") for index in range(PAIRS)]
    ours = {each["name"]: each["message"] for each in report(*pods)["findings"] if each["id"] == "invalid-field"}
    answers = {each["metadata"]["name"]: cluster.create_pod(each, dry_run=True, check=False) for each in pods}
    theirs = {name: answer["message"] for name, answer in answers.items() if answer["kind"] == "Status"}
    assert {name: {**ours, **theirs}[name] for name in ours.keys() ^ theirs.keys()} == {}
    assert 0.25 < len(theirs) / PAIRS < 0.75
    print(f"{len(theirs)} of {PAIRS} refused")


@pytest.mark.parametrize("host_network", [False, True])
def test_daemon_sets_go_where_the_controller_sends_them(host_network, cluster):
    states = [
        "not-ready:NoExecute",
        "not-ready:NoSchedule",
        "disk-pressure:NoSchedule",
        "network-unavailable:NoSchedule",
        "unschedulable:NoSchedule",
    ]
    nodes = [node(f"n{index}", taints=[f"node.kubernetes.io/{state}"]) for index, state in enumerate(states)]
    cluster.add_nodes(*nodes, node("own", taints=["own:NoSchedule"]))
    agent = workload("DaemonSet", hostNetwork=host_network)
    (ours,) = report(agent, options=("--nodes", saved_nodes(cluster)))["workloads"]
    cluster.call("POST", "/apis/apps/v1/{ns}/daemonsets", agent)
    wanted = eventually(
        lambda: cluster.call("GET", "/apis/apps/v1/{ns}/daemonsets/app")["status"]["desiredNumberScheduled"]
    )
    eventually(lambda: len(cluster.bound("app")) == wanted)
    assert cluster.bound("app") == set(ours["fits"])


def test_the_schedulers_own_message_leads_to_a_pod_that_binds(cluster):
    pool = "kubernetes.azure.com/agentpool"
    cluster.add_nodes(
        *(node(f"ml-{index}", {pool: "ml"}, ["Workload=MachineLearning:NoSchedule"]) for index in range(12)),
        *(node(f"system-{index}", {pool: "system"}) for index in range(3)),
    )
    manifest = SAMPLES / "azureml" / "deployment.yaml"
    cluster.kubectl("create", "-f", manifest)
    eventually(lambda: "FailedScheduling" in cluster.kubectl("describe", "pod").stdout)
    sources = [
        ("describe", "pod"),
        ("get", "events"),
        *(("get", kind, "-o", form) for kind in ("events", "pods") for form in ("json", "yaml")),
    ]
    for source in sources:
        message = cluster.kubectl(*source).stdout
        causes = json.loads(placer("diagnose", "-o", "json", stdin=message).stdout)["causes"]
        assert sorted((each["type"], each["nodes"]) for each in causes) == [("selector", 3), ("taint", 12)]
    write("fix.yaml", placer("diagnose", "--nodes", saved_nodes(cluster), "-o", "profile", stdin=message).stdout)
    cluster.kubectl("apply", "-f", "-", stdin=placer("apply", "-p", "fix.yaml", manifest).stdout)
    assert [each[:3] for each in cluster.bound("churn-model")] == ["ml-"]


def test_imported_nodes_give_a_pool_for_each_kind_of_node(cluster):
    cluster.add_nodes(
        node("web-1", {"karpenter.sh/nodepool": "web"}),
        node("web-2", {"karpenter.sh/nodepool": "web"}, ["node.kubernetes.io/memory-pressure:NoSchedule"]),
        node("gpu-1", {"role": "gpu", "card": "t4"}, ["nvidia.com/gpu:NoSchedule"], **{"nvidia.com/gpu": "1"}),
        node("db-1", {"role": "db"}, ["dedicated=db:NoExecute", "slow=true:PreferNoSchedule"]),
        node(
            "control-plane-1",
            {"node-role.kubernetes.io/control-plane": ""},
            ["node-role.kubernetes.io/control-plane:NoSchedule"],
        ),
    )
    nodes = saved_nodes(cluster)
    pools = load(write("placer.yaml", placer("import", stdin=nodes.read_text()).stdout).read_text())["pools"]
    placed = [json.loads(placer("apply", "--pool", name, stdin=stream(pod())).stdout) for name in pools]
    assert sorted(pools) == ["control-plane", "db", "gpu", "web"]
    assert cluster.schedule(*placed) == [f"{name}-1" for name in pools]
    assert report(*placed, options=("--nodes", nodes))["findings"] == []
