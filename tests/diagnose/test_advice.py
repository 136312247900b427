"""Advice names the true cause, and a fix that a person would take."""

import json
import re
from pathlib import Path

import pytest

from tests.support.diagnosing import SELECTOR, deciding, failed, found, taint
from tests.support.helpers import container, listed, node, pod, stream, write
from tests.support.simulating import app, bare, nodes, reason, record, running, simulate

GPU = "nvidia.com/gpu"
KARPENTER = 'Failed to schedule pod, incompatible with nodepool "main", '
KUEUE = "couldn't assign flavors to pod set main: topology \"racks\" doesn't allow to fit any of 2 pod(s)"


def gpu_pods(cpu="2", gpus=1):
    return {"containers": [container(requests={"cpu": cpu}, limits={GPU: gpus})]}


def diagnosed(cli, *objects, flags=()):
    return cli("diagnose", "--cluster", write("cluster.json", listed(record(), *objects)), *flags).out


def test_a_limit_is_blamed_only_if_it_is_reached(cli, fault):
    fault("advice/limit-that-does-not-exist")
    free, full = (
        json.loads(cli("diagnose", "--cluster", each, "-o", "json").out) for each in ("cluster.yaml", "full.yaml")
    )
    assert [each["cause"] for each in free["causes"]] == ["no node can take it now, and pool main can add one"]
    assert full["causes"][0]["id"] == "autoscaler-limit"
    write("roomy.yaml", Path("full.yaml").read_text().replace('limits:\n    cpu: "2"', 'limits:\n    cpu: "200"'))
    assert "pool main can add one" in cli("diagnose", "--cluster", "roomy.yaml").out


def test_nodes_are_counted_for_all_the_pods_that_wait(cli):
    waiting = [each for name in "abc" for each in running(app(name, 10, "6"), *[None] * 10)]
    text = diagnosed(cli, *nodes(1, cpu="8"), bare("held", "n0", "7"), *waiting)
    assert text.count("Fix") == text.count("Fix: add 30 nodes like n0") == 1


def test_a_count_that_is_for_some_of_the_pods_says_so(cli):
    sizes = [{"containers": [container(requests={"cpu": "6", "memory": each})]} for each in ("1Gi", "2Gi")]
    waiting = [each for name, size in zip("ab", sizes, strict=True) for each in running(app(name, **size), None, None)]
    text = diagnosed(cli, *nodes(1, cpu="8"), bare("held", "n0", "7"), *waiting)
    assert "Fix, for each 2 pods: add 2 nodes like n0" in text


def test_a_missing_offering_is_no_matter_of_size(fault):
    fault("advice/karpenter-no-offering-called-too-big")
    assert deciding(Path("message.txt").read_text()) == ["selector"]
    assert deciding(f"{KARPENTER}no instance type had enough resources or had a required offering") == [
        "autoscaler-backoff"
    ]
    assert deciding(f"{KARPENTER}no instance type has enough resources") == ["capacity"]


def test_a_pods_own_clash_is_not_blamed_on_the_pool(fault):
    fault("advice/karpenter-empty-requirement")
    ((cause, fix),) = found(Path("message.txt").read_text(), "cause", "fix")
    assert cause == "the pod's own requirements leave no value for topology.kubernetes.io/zone"
    assert "contradict each other" in fix
    assert "volumes" in fix


def test_what_kueue_excluded_decides(fault):
    fault("advice/kueue-excluded-nodes")
    assert found(Path("message.txt").read_text(), "cause", "nodes", "deciding") == [(f"Insufficient {GPU}", 6, True)]
    text = f'{KUEUE}. Total nodes: 9; excluded: nodeSelector: 2, resource "cpu": 4, taint "team=a:NoSchedule": 3'
    assert sorted(found(text, "id", "nodes")) == [("capacity", 4), ("selector", 2), ("taint", 3)]
    assert deciding(KUEUE) == deciding(f"{KUEUE}. Total nodes: 9; excluded: topologyDomain: 9") == ["gang"]


@pytest.mark.parametrize(
    "words",
    [
        "resource claim ml/gpu is in the process of being allocated",
        "request gpu: device class gpu.example.com does not exist",
        'resourceclaim.resource.k8s.io "gpu" not found',
        'could not find ResourceClaim "ml/gpu"',
    ],
)
def test_a_claim_that_is_not_ready_is_a_matter_of_devices(words):
    assert deciding(f"0/3 nodes are available: {words}. no new claims to deallocate") == ["device"]


IDLE_GPUS = [
    *nodes(1, cpu="8"),
    *nodes(2, cpu="4", labels={"pool": "gpu"}, prefix="g", **{GPU: "1"}),
    *running(app("cache", 2, "3", nodeSelector={"pool": "gpu"}), "g0", "g1"),
    *running(app("tiny", 1, "100m"), "g0"),
    *running(app("agent", kind="DaemonSet"), "g0", "g1"),
]


def test_what_holds_the_room_in_vain_comes_before_more_nodes(cli):
    moving = "move Deployment default/cache, which uses no accelerator, off g0, g1"
    answer = simulate([app("train", 2, **gpu_pods())], IDLE_GPUS)
    assert [each["fix"] for each in answer["workloads"][0]["reasons"]] == [f"{moving}, or add 2 nodes like g1"]
    assert f"Fix: {moving}, or add" in diagnosed(cli, *IDLE_GPUS, *running(app("train", **gpu_pods()), None, None))
    more = reason(simulate([app("train", 3, **gpu_pods())], IDLE_GPUS))["fix"]
    assert more.startswith(f"{moving} to make room for 2 of the 3 pods, or")
    freed = [each for each in IDLE_GPUS if not each["metadata"]["name"].startswith("cache")]
    assert simulate([app("train", 2, **gpu_pods())], freed)["verdict"] == "runs"


def test_nothing_is_moved_if_that_would_not_help():
    taken = [bare(f"job-{each}", each, **gpu_pods("100m")) for each in ("g0", "g1")]
    assert "move" not in reason(simulate([app("train", **gpu_pods())], [*IDLE_GPUS, *taken]))["fix"]


@pytest.mark.parametrize(("held", "fix"), [("3560m", ""), ("2500m", "lower its request for cpu to 1500m, or ")])
def test_only_a_modest_cut_is_offered(held, fix):
    answer = simulate([app(cpu="1900m")], [*nodes(1), bare("held", "n0", held)])
    assert reason(answer)["fix"] == f"{fix}add 1 node like n0"


@pytest.mark.parametrize("taints", [[], [f"{GPU}=yes:NoSchedule"]])
@pytest.mark.parametrize("spec", [{"cpu": "70"}, {"cpu": "5"}, {"nodeSelector": {"pool": "gone"}}])
def test_no_fix_leads_to_accelerators_that_the_pod_does_not_need(cli, taints, spec):
    cluster = [
        node("a-gpu", {"pool": "gpu"}, taints, **{GPU: "1"}),
        node("plain", {"pool": "web"}, cpu="4"),
        bare("held", "a-gpu", "60"),
    ]
    assert "gpu" not in json.dumps(simulate([app(**spec)], cluster)["workloads"][0]["reasons"])
    checked = cli("check", "--cluster", write("c.json", listed(record(), *cluster)), stdin=stream(app(**spec)))
    assert bool(checked.out) == (bool(taints) or spec != {"cpu": "5"})
    assert not re.search("pool: gpu|nvidia|run on a-gpu,|to 64", checked.out)


def test_a_pod_that_selects_accelerator_nodes_is_still_told_of_their_taint():
    cluster = [node("g", {"pool": "gpu"}, [f"{GPU}=yes:NoSchedule"], **{GPU: "1"}), node("plain")]
    assert reason(simulate([app(nodeSelector={"pool": "gpu"})], cluster))["id"] == "taint"


def test_a_message_offers_no_toleration_of_accelerator_nodes_without_cause(cli):
    full = failed("2 Insufficient cpu", taint(1, GPU), f"1 {SELECTOR}")
    brief, whole = (cli("diagnose", *flags, stdin=full).out for flags in ((), ("-v",)))
    assert (GPU in brief, "selector" in brief, GPU in whole, "tolerations" in whole) == (False, False, True, False)
    condition = {"type": "PodScheduled", "status": "False", "message": failed(taint(1, GPU), taint(1, "team"))}
    waiting = {**pod(), "status": {"phase": "Pending", "conditions": [condition]}}
    assert "key: team" in (text := cli("diagnose", stdin=stream(waiting)).out)
    assert GPU not in text


def test_causes_with_one_fix_get_it_once(cli):
    text = cli("diagnose", stdin=failed("1 Insufficient memory", "5 Insufficient cpu")).out
    assert (text.count("Insufficient"), text.count("Lower the pod's request")) == (2, 1)
