"""The cases in tests/faults on what pools can supply, each held to its `expected` file."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.helpers import ARCH, ROOT, load, write
from tests.support.pooling import GPU, ZONE, asking, report


@pytest.fixture
def case():
    return lambda name: shutil.copytree(ROOT / "tests" / "faults" / name, ".", dirs_exist_ok=True)


@pytest.fixture
def checked(cli):
    """Import some sources, and check a file against the result."""

    def run(sources, *arguments):
        write("pools.yaml", cli("import", *sources).out)
        return json.loads(cli("check", "-o", "json", "-p", "pools.yaml", *arguments).out)

    return run


def errors(result):
    return [each["id"] for each in result["findings"] if each["severity"] == "error"]


def test_cloud_labels(case, cli):
    case("pools/cloud-labels")
    text = cli("import", "aks.json").out
    pods = [
        asking({GPU: 1}),
        asking({GPU: 4}, nodeSelector={ARCH: "arm64"}),
        asking({GPU: 2}, nodeSelector={ARCH: "amd64"}),
    ]
    tolerant = [{**each, "spec": {**each["spec"], "tolerations": [{"operator": "Exists"}]}} for each in pods]
    assert [each["fits"] for each in report(cli, text, *tolerant)["workloads"]] == [["gpu", "gb200"], ["gb200"], []]
    pool = load(cli("import", "machineset.yaml").out)["pools"]["gpu"]
    assert (pool["labels"], pool["taints"]) == ({"a": "b"}, ["a=:NoSchedule"])


def test_foreign_pool_label(case, checked):
    case("pools/foreign-pool-label")
    assert errors(checked(["nodepool.yaml"], "app.yaml")) == ["unschedulable"]


def test_import_invents_a_node(case, checked):
    case("pools/import-invents-a-node")
    assert checked(["nodes.yaml"], "big.yaml")["workloads"][0]["verdict"] == "blocked"


def test_import_keeps_passing_taints(case, cli):
    case("pools/import-keeps-passing-taints")
    result = cli("import", "nodes.yaml")
    assert "taints" not in load(result.out)["pools"]["spot"]
    for key in (
        "aws-node-termination-handler/spot-itn",
        "cni.istio.io/not-ready",
        "node.cluster.x-k8s.io/uninitialized",
    ):
        assert f"the taint {key} is left out" in result.err


def test_instance_type_dropped(case, checked):
    case("pools/instance-type-dropped")
    result = checked(["cluster.yaml"], "pod.yaml")
    assert errors(result) == ["unschedulable"]
    assert all(name in result["findings"][0]["message"] for name in ("g4dn.8xlarge", "c5.2xlarge"))


def test_karpenter_requirements(case, checked):
    case("pools/karpenter-requirements")
    result = checked(["nodepools.yaml"], "exists.yaml")
    assert (result["workloads"][0]["fits"], errors(result)) == (["gpu"], [])
    assert "unknown-label" not in [each["id"] for each in result["findings"]]
    for name in ("notin", "p5", "undefined-label", "gpu-on-m5"):
        assert errors(checked(["nodepools.yaml"], f"{name}.yaml")) == ["unschedulable"], name


def test_scale_from_zero(case, checked, cli):
    case("pools/scale-from-zero")
    result = checked(["nodes.json", "nodepools.yaml"], "--nodes", "nodes.json", "pods.yaml")
    pools = load(Path("pools.yaml").read_text())["pools"]
    assert sorted(pools) == ["arm", "general", "gpu", "spot", "system"]
    assert {"key": ZONE, "operator": "In", "values": ["us-east-1a", "us-east-1b"]} in pools["spot"]["requirements"]
    assert ZONE not in pools["spot"].get("otherLabels", {})
    assert [each["verdict"] for each in result["workloads"]] == ["fits"] * 3
    assert [
        each["id"] for each in result["findings"] if each["severity"] == "error" or each["id"] == "pool-drift"
    ] == []
    assert "after scaling up" in cli("check", "-p", "pools.yaml", "--nodes", "nodes.json", "pods.yaml").err


def test_admission_adds_gpu_toleration(case, cli):
    case("pods/admission-adds-gpu-toleration")
    assert cli("check", "--strict", "--nodes", "nodes.yaml", "train.yaml").code == 0


def test_inference_stated_as_fact(case, cli):
    case("pods/inference-stated-as-fact")
    assert cli("check", "pod.yaml").code == 0
    write("placer.yaml", Path("placer.yaml").read_text().replace(", taints: [nvidia.com/gpu:NoSchedule]", ""))
    result = cli("check", "pod.yaml")
    assert result.code == 1
    assert "placer takes the pool to have none" in result.out + result.err
    assert "add it to the pool's `capacity`" in result.out + result.err
