"""A fix must work: its edits clear the finding and add no error."""

import json
import random
from collections import Counter

import jsonpatch
import pytest

from tests.e2e.random_pods import odd_pod, random_node, random_pod
from tests.support.helpers import (
    ARCH,
    container,
    expression,
    listed,
    node,
    pod,
    required,
    stream,
    workload,
    write,
    write_lock,
)

NODES = [
    node("web", {"pool": "web", ARCH: "amd64"}, cpu="4"),
    node("arm", {"pool": "arm", ARCH: "arm64"}, ["arch=arm:NoSchedule"]),
    node("gpu", {"pool": "gpu", ARCH: "amd64"}, ["nvidia.com/gpu=yes:NoSchedule"], **{"nvidia.com/gpu": "2"}),
    node("win", {"pool": "win", ARCH: "amd64", "kubernetes.io/os": "windows"}, ["os=windows:NoSchedule"]),
    node(
        "fargate", {"eks.amazonaws.com/compute-type": "fargate"}, ["eks.amazonaws.com/compute-type=fargate:NoSchedule"]
    ),
]
PROFILE = """\
pools:
  web: {labels: {pool: web}}
  arm: {labels: {pool: arm}, taints: ["arch=arm:NoSchedule"], retired: true}
  gpu: {labels: {pool: gpu}, taints: ["nvidia.com/gpu=yes:NoSchedule"]}
rules: [{match: {name: "*[05]"}, pool: web}]
"""


def everyday_workload(rng, name):
    """The slips that people make, several to a pod."""
    value, key = rng.choice(["web", "gpu", "arm", "Gpu", "gone"]), rng.choice(["pool", "pool", "Pool", "disk"])
    taint = rng.choice(["nvidia.com/gpu", "nvidia.com/GPU", "arch", "os"])
    fields = {
        rng.choice(["nodeSelector"] * 5 + ["nodeselector"]): {key: value},
        "tolerations": [
            rng.choice([{"key": taint, "operator": "Exists"}, {"operator": "Exists"}, {"key": taint, "value": "Yes"}])
        ],
        "affinity": required([expression(key, value), expression("kubernetes.io/os", "linux")][: rng.randint(1, 2)]),
        "containers": [
            container(**{rng.choice(["limits", "requests"]): rng.choice([{"cpu": 99}, {"nvidia.com/gpu": 1}])})
        ],
    }
    chosen = {field: each for field, each in fields.items() if rng.random() < 0.45}
    return workload(rng.choice(["Deployment", "Deployment", "DaemonSet"]), name, **chosen)


def try_every_fix(cli, objects, options):
    """Apply each finding's edits to a copy of its object, check again, and count the findings that had edits."""

    def findings(given):
        by_name = {each["metadata"]["name"]: [] for each in given}
        for each in json.loads(cli("check", "-o", "json", *options, stdin=stream(*given)).out)["findings"]:
            by_name.get(each["name"], []).append(each)
        return by_name

    before, tried, mended = findings(objects), Counter(), {}
    for obj in objects:
        name = obj["metadata"]["name"]
        for number, finding in enumerate(before[name]):
            # No edit is right for a pod that is far too large.
            tried[finding["id"], finding["edits"] is not None] += "add larger nodes" not in finding["fix"]
            if finding["edits"]:
                copy = jsonpatch.apply_patch(obj, finding["edits"])
                copy["metadata"]["name"] = f"fix-{number}-{name}"
                mended[copy["metadata"]["name"]] = copy, finding, before[name]
    after = findings([copy for copy, _, _ in mended.values()])
    for name, (copy, finding, old) in mended.items():
        was, now = (Counter(each["id"] for each in found) for found in (old, after[name]))
        assert now[finding["id"]] < was[finding["id"]], (finding, copy)
        errors = [Counter(each["id"] for each in found if each["severity"] == "error") for found in (old, after[name])]
        assert not errors[1] - errors[0], (finding, copy)
    return tried


@pytest.mark.parametrize("seed", range(3))
def test_fixes_for_everyday_slips(seed, cli):
    rng = random.Random(seed)
    write("placer.yaml", PROFILE)
    write_lock({"registry.example/app:1": ["amd64"]})
    objects = [everyday_workload(rng, f"app-{number}") for number in range(200)]
    tried = try_every_fix(cli, objects, ("--nodes", write("nodes.json", listed(*NODES))))
    with_edits = {id for id, has_edits in tried if has_edits}
    assert with_edits >= {
        "unschedulable",
        "invalid-field",
        "misplaced-field",
        "arch-mismatch",
        "not-placed",
        "not-pinned",
        "unknown-label",
        "daemonset-gap",
        "daemonset-on-fargate",
        "near-miss",
        "wastes-accelerator",
    }
    assert tried["unschedulable", True] > tried["unschedulable", False]


@pytest.mark.parametrize("make", [random_pod, odd_pod])
def test_fixes_for_any_pod(make, cli):
    rng = random.Random(0)
    nodes = write("nodes.json", listed(*(random_node(rng, f"case-{number}") for number in range(6))))
    pods = [make(rng, f"case-{number % 6}") for number in range(150)]
    for number, each in enumerate(pods):
        each["metadata"]["name"] = f"pod-{number}"
    assert try_every_fix(cli, pods, ("--nodes", nodes))["unschedulable", True] > 10


def only_finding(cli, *args):
    (finding,) = json.loads(cli("check", "-o", "json", *args).out)["findings"]
    return finding


def test_the_fix_names_the_nearest_pool(cli, fault):
    fault("pods/fix-names-the-first-pool")
    finding = only_finding(cli, "pod.yaml")
    assert finding["fix"].startswith("to run on x86,")
    assert finding["edits"] == [{"op": "replace", "path": "/spec/nodeSelector/group", "value": "SparkCompute"}]


def test_a_wrong_os_is_mended_by_an_os_selector(cli, fault):
    fault("pods/linux-image-windows-node")
    finding = only_finding(cli, "--nodes", "nodes.yaml", "agent.yaml")
    assert (finding["severity"], finding["edits"][0]["value"]) == ("error", {"kubernetes.io/os": "linux"})


def test_a_renamed_label_is_renamed_and_not_dropped(cli, fault):
    fault("pods/renamed-label-advice")
    finding = only_finding(cli, "--nodes", "nodes.yaml", "app.yaml")
    assert "master was renamed node-role.kubernetes.io/control-plane" in finding["fix"]
    assert json.dumps(finding["edits"]).count("control-plane") == 2


def test_fargate_is_never_to_be_tolerated(cli, fault):
    fault("pods/fargate-taint")
    finding = only_finding(cli, "--nodes", "nodes.yaml", "agents.yaml")
    assert (finding["name"], "NotIn" in finding["fix"]) == ("logs", True)
    stranded = write("pod.json", pod())
    finding = only_finding(cli, "--nodes", write("only.json", listed(NODES[-1])), stranded)
    assert (finding["edits"], "do not tolerate" in finding["fix"]) == (None, True)


def test_a_daemon_set_that_selects_no_node_is_only_a_warning(cli, fault):
    fault("pods/daemonset-waits-for-its-nodes")
    result = cli("check", "--nodes", "nodes.yaml", "agent.yaml")
    assert (result.code, "it selects no node" in result.out, "remove" in result.out) == (0, True, False)
