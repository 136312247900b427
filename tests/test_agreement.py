"""For one pod, `check`, `simulate` and `diagnose --cluster` name the same cause and the same fix."""

import json
import random
import re
from collections import Counter

import pytest

from tests.support.helpers import ARCH, container, expression, listed, node, pod, required, stream, write
from tests.support.simulating import record

GPU = "nvidia.com/gpu"
MASTER, CONTROL_PLANE = "node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"
ZONE, OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
# `check` gives no ID to a cause, so it is read from what the fix begins with.
CAUSES = {
    r"add to its tolerations|use other nodes": "taint",
    r"(set in|remove \S+ from|replace the expressions on \S+ in) its |\S+ was renamed|add nodes with the": "selector",
    r"lower its request|add larger nodes": "capacity",
    r"use nodes that have": "resource-not-offered",
    r"kubectl uncordon": "cordon",
    r"mend or replace": "node-not-ready",
}


def steps(fix):
    """Return a fix's steps for the nearest node, less the words that lead to them and the path to each field."""
    fix = re.sub(
        r"^(Fix: )?(to run on .+?, |.+ is nearest; as a first step, |if it is meant for these nodes, )?", "", fix
    )
    fix = re.split(r"\nor, to run on |, or add (?:\d|larger)|, and then check again", fix)[0]
    fix = fix.replace("add to spec:\n  tolerations:", "add to its tolerations:").replace("spec.", "its ")
    return re.sub(r"\n +", " ", fix).split("\nand ")


@pytest.fixture
def answers(cli):
    def ask(nodes, specs):
        """Return what each command says of each pod: its cause and its first step, or None if it can run."""
        cluster = write("cluster.json", listed(record(), *nodes))
        found = []
        for spec in specs:
            own = pod("app", {"namespace": "default"}, **spec)
            said = dict.fromkeys(["check", "simulate", "diagnose"])
            checked = json.loads(cli("check", "--cluster", cluster, "-o", "json", stdin=stream(own)).out)
            for finding in (each for each in checked["findings"] if each["id"] == "unschedulable"):
                first = steps(finding["fix"])[0]
                said["check"] = next(cause for words, cause in CAUSES.items() if re.match(words, first)), first
            simulated = json.loads(cli("simulate", "--cluster", cluster, "-o", "json", stdin=stream(own)).out)
            for reason in simulated["workloads"][0]["reasons"][:1]:
                said["simulate"] = reason["id"], steps(reason["fix"])[0]
            waiting = write("waiting.json", listed(record(), *nodes, {**own, "status": {"phase": "Pending"}}))
            causes = json.loads(cli("diagnose", "--cluster", waiting, "-o", "json").out)["causes"]
            for cause in [each for each in causes if each["deciding"] and each["id"] != "other"][:1]:
                said["diagnose"] = cause["id"], steps(cause["fix"])[0]
            assert said["check"] == said["simulate"] == said["diagnose"], (spec, nodes)
            found.append(said["check"])
        return found

    return ask


def asking(**requests):
    return {"containers": [container(requests=requests, limits={GPU: requests[GPU]} if GPU in requests else {})]}


def test_a_lower_request_comes_before_a_databases_taint(answers):
    nodes = [node("db", {"pool": "db"}, ["dedicated=db:NoSchedule"], cpu="16"), node("web", {"pool": "web"}, cpu="4")]
    assert answers(nodes, [asking(cpu="6")]) == [("capacity", "lower its request for cpu to 4")]


def test_a_cordon_comes_before_another_pools_taint(answers):
    cordoned = {**node("web", {"pool": "web"}), "spec": {"unschedulable": True}}
    nodes = [node("db", {"pool": "db"}, ["dedicated=db:NoSchedule"]), cordoned]
    assert answers(nodes, [{}]) == [("cordon", "kubectl uncordon web")]


def test_a_renamed_label_is_renamed_and_not_dropped(answers):
    nodes = [node("worker", {ZONE: "a"}), node("main", {CONTROL_PLANE: ""}, [f"{CONTROL_PLANE}=:NoSchedule"])]
    master = {"nodeSelector": {MASTER: "", "disk": "ssd"}, "tolerations": [{"key": MASTER, "operator": "Exists"}]}
    assert answers(nodes, [master, {"nodeSelector": {OLD_ZONE: "a"}}]) == [
        ("selector", f"{MASTER} was renamed {CONTROL_PLANE}; change it in its nodeSelector and its tolerations"),
        ("selector", f"{OLD_ZONE} was renamed {ZONE}; change it in its nodeSelector"),
    ]


def test_of_nodes_that_all_fail_alike_the_fix_is_for_the_nearest(answers):
    nodes = [node("small", {"pool": "a"}, cpu="2"), node("large", {"pool": "b"}, cpu="4")]
    spec = {"nodeSelector": {"pool": "gone"}, **asking(cpu="8")}
    assert answers(nodes, [spec]) == [("selector", "set in its nodeSelector: pool: b")]


def random_nodes(rng):
    nodes = []
    for pool in rng.sample(["web", "db", "batch", "gpu", "system"], rng.randint(1, 4)):
        taints = rng.choice(
            [[], [], [f"for={pool}:NoSchedule"], [f"for={pool}:NoExecute"], [f"{CONTROL_PLANE}=:NoSchedule"]]
        )
        labels = {"pool": pool, ARCH: rng.choice(["amd64", "amd64", "arm64"])}
        size = {"cpu": str(rng.choice([2, 4, 16])), "memory": rng.choice(["8Gi", "32Gi"])}
        size |= {GPU: "2"} if pool == "gpu" else {}
        for index in range(rng.randint(1, 2)):
            state = ["node.kubernetes.io/not-ready=:NoSchedule"] if rng.random() < 0.1 else []
            nodes.append(node(f"{pool}-{index}", {**labels, ZONE: rng.choice("ab")}, [*taints, *state], **size))
            nodes[-1]["spec"]["unschedulable"] = rng.random() < 0.1
    return rng.sample(nodes, len(nodes))


def random_spec(rng):
    labels = [("pool", each) for each in ("web", "db", "gpu", "Batch", "gone")]
    labels += [(ZONE, "a"), (ZONE, "c"), (OLD_ZONE, "a"), (ARCH, "arm64"), ("disk", "ssd")]
    requests = {
        "cpu": str(rng.choice([1, 3, 8, 20])),
        "memory": rng.choice(["1Gi", "16Gi", "64Gi"]),
        GPU: rng.choice("14"),
    }
    fields = {
        "nodeSelector": dict(rng.sample(labels, rng.randint(1, 2))),
        "affinity": required([expression(*rng.choice(labels))]),
        "tolerations": [{"key": "for", "value": rng.choice(["db", "gpu"])}],
    }
    spec = {field: value for field, value in fields.items() if rng.random() < 0.3}
    return spec | asking(**{name: amount for name, amount in requests.items() if rng.random() < 0.35})


@pytest.mark.parametrize("seed", range(4))
def test_random_pods_and_clusters(seed, answers):
    rng, causes = random.Random(seed), Counter()
    for _ in range(15):
        causes.update(each and each[0] for each in answers(random_nodes(rng), [random_spec(rng) for _ in range(4)]))
    assert {None, "taint", "selector", "capacity", "resource-not-offered"} <= set(causes)
