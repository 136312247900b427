"""What keeps Karpenter from adding nodes, and autoscalers whose groups placer cannot see."""

import json
from pathlib import Path

import pytest

from tests.support.helpers import listed, load, load_all, write
from tests.support.simulating import app, bare, made, nodes, reason, record, simulate


@pytest.fixture
def ask(cli):
    def answer(cluster, release="release.yaml"):
        return json.loads(cli("simulate", "-o", "json", "--cluster", cluster, release).out)

    return answer


def objects_in(path):
    return [each for data in load_all(Path(path).read_text()) for each in data.get("items", [data])]


@pytest.mark.parametrize(
    ("case", "twin", "words"),
    [
        ("karpenter-class-max-pods", "control-cluster", "limits"),
        ("karpenter-min-values", "control-cluster", "minValues"),
        ("karpenter-pool-not-ready", "control-cluster", "Ready is False"),
        ("node-class-pod-limit", "sound", "limits"),
        ("nodepool-not-ready", "sound", "Ready is False"),
    ],
)
def test_a_pool_that_cannot_supply_the_nodes(case, twin, words, fault, ask):
    fault(f"autoscalers/{case}")
    assert ask(f"{twin}.yaml")["verdict"] == "runs"
    answer = ask("cluster.yaml")
    # Whether Karpenter insists on minValues is a setting of its own.
    assert answer["verdict"] == ("unknown" if words == "minValues" else "pending")
    assert words in json.dumps(answer["workloads"])


@pytest.mark.parametrize("kind", ["NodePool", "EC2NodeClass"])
def test_an_invented_field_counts_only_for_pods_that_need_the_pool(kind, fault, ask):
    fault("autoscalers/karpenter-class-max-pods")
    cluster = objects_in("control-cluster.yaml")
    next(each for each in cluster if each["kind"] == kind)["spec"]["invented"] = 1
    write("odd.json", listed(*cluster, *nodes(1, labels={"own": "yes"}, pods="2", prefix="own")))
    answer = ask("odd.json")
    assert (answer["verdict"], "spec.invented" in json.dumps(answer["workloads"])) == ("unknown", True)
    assert ask("odd.json", write("small.json", app(nodeSelector={"own": "yes"})))["verdict"] == "runs"


def test_import_takes_the_pod_limit_and_min_values(fault, cli):
    fault("autoscalers/karpenter-class-max-pods")
    definitions = [each for each in objects_in("cluster.yaml") if each["kind"] in ("NodePool", "EC2NodeClass")]
    write("placer.yaml", cli("import", write("pools.json", listed(*definitions))).out)
    (pool,) = load(Path("placer.yaml").read_text())["pools"].values()
    assert pool["kubelet"] == {"maxPods": 12}
    assert json.loads(cli("simulate", "-o", "json", "release.yaml").out)["verdict"] == "pending"
    fault("autoscalers/karpenter-min-values")
    assert "minValues: 5" in cli("import", "cluster.yaml").out


def test_an_autoscaler_whose_groups_are_not_described(fault, ask):
    fault("autoscalers/autoscaler-unseen")
    assert ask("control-cluster.yaml")["verdict"] == "pending"
    answer = ask("cluster.yaml")
    assert answer["verdict"] == "unknown"
    assert "describe the node groups in a profile" in json.dumps(answer["workloads"])


@pytest.mark.parametrize(
    ("sign", "words"),
    [
        (bare("cluster-autoscaler-1", "n0"), "it runs as pod cluster-autoscaler-1"),
        (made("v1", "Event", "a", "default", reason="TriggeredScaleUp"), "has its events"),
        (nodes(1, prefix="gk3-", cpu="1")[0], "GKE Autopilot"),
        (nodes(1, labels={"cloud.google.com/compute-class": "fast"}, prefix="c", cpu="1")[0], "compute class"),
    ],
    ids=["pod", "event", "autopilot", "class"],
)
def test_each_sign_of_an_autoscaler_leaves_a_lack_of_room_unknown(sign, words):
    release, cluster = [app(replicas=3, cpu="3")], [record(), *nodes(1)]
    assert simulate(release, cluster)["verdict"] == "pending"
    answer = simulate(release, [*cluster, sign])
    assert (answer["verdict"], words in reason(answer)["message"]) == ("unknown", True)
    assert simulate([app()], [*cluster, sign])["verdict"] == "runs"
