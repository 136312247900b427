"""`placer diagnose --cluster`."""

import json

import pytest

from tests.support.diagnosing import described, failed, row
from tests.support.helpers import POD_TEXT, container, listed, load, node, pod, workload, write

ZONE = "topology.kubernetes.io/zone"
GPU = [container(limits={"nvidia.com/gpu": "1"})]


def existing(name, on=None, said=None, owner=None, **spec):
    metadata = {"namespace": "shop", "uid": name}
    if owner:
        metadata["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": owner, "name": "set", "controller": True}]
    conditions = [{"type": "PodScheduled", "status": "False", "message": said}] if said else []
    status = {"phase": "Running" if on else "Pending", "conditions": conditions}
    return {**pod(name, metadata, **spec, **({"nodeName": on} if on else {})), "status": status}


def asking(cpu):
    return [container(requests={"cpu": cpu})]


def event(name, message, uid=None):
    about = {"kind": "Pod", "namespace": "shop", "name": name, "uid": uid or name}
    metadata = {"name": f"{name}.{uid}", "namespace": "shop"}
    return {"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about, "message": message}


@pytest.fixture
def run(cli):
    return lambda *objects, options=(), **more: cli(
        "diagnose", "--cluster", write("cluster.json", listed(*objects)), *options, **more
    )


@pytest.fixture
def decided(run):
    def causes(*objects, keys=("pod", "id")):
        result = run(*objects, options=("-o", "json"))
        assert (result.code, result.err) == (0, "")
        return [tuple(each[key] for key in keys) for each in json.loads(result.out)["causes"] if each["deciding"]]

    return causes


def test_it_names_the_taint_that_the_message_does_not_and_the_profile_mends_it(run, decided, cli):
    nodes = [
        node("w", {"pool": "web"}),
        *(node(name, {"pool": name}, [f"for={name}:NoSchedule"]) for name in ("db", "ml")),
    ]
    waiting = existing("a", said=failed("3 node(s) had untolerated taint(s)"), nodeSelector={"pool": "ml"})
    ((cause, source, is_placement),) = decided(*nodes, waiting, keys=("cause", "source", "placement"))
    assert ("for=ml:NoSchedule" in cause, source, is_placement) == (True, "placer", True)
    fix = write("fix.yaml", run(*nodes, waiting, options=("-o", "profile")).raw)
    assert [each["value"] for each in load(cli("apply", "-p", fix, stdin=POD_TEXT).out)["spec"]["tolerations"]] == [
        "ml"
    ]


def test_it_names_the_holder_of_a_port_and_the_room_on_the_nearest_node(run):
    port = [{**container(), "ports": [{"containerPort": 80, "hostPort": 80}]}]
    text = run(
        node("n1", cpu="4"),
        existing("holder", "n1", containers=port),
        existing("busy", "n1", containers=asking("3500m")),
        existing("ported", containers=port),
        *(existing(f"big-{each}", containers=asking("1")) for each in "ab"),
    ).out
    assert "held by pod shop/holder" in text
    assert "n1 has 500m free of 4" in text
    assert "shop/big-a, shop/big-b\n" in text


def test_it_names_the_zone_of_a_volume(decided):
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["west-2"]}]}]
    volume = {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
    bound = {"name": "data", "namespace": "shop", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    ((name, cause),) = decided(
        node("n1", {ZONE: "west-1"}),
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "pv"}, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": bound, "spec": {"volumeName": "pv"}},
        existing("a", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]),
        keys=("id", "cause"),
    )
    assert (name, "west-2" in cause) == ("volume-zone", True)


def test_a_device_that_no_node_offers(decided):
    waiting = existing("a", said=failed("1 Insufficient nvidia.com/gpu"), containers=GPU)
    assert decided(node("n1"), waiting) == [("a", "resource-not-offered")]


def test_only_the_events_of_the_pod_that_waits_now_count(decided):
    objects = (node("n1", cpu="1"), existing("a", containers=asking("2")), existing("fine", "n1"))
    full = "pod didn't trigger scale-up: 1 max node group size reached"
    assert decided(*objects, event("a", full)) == [("a", "autoscaler-limit"), ("a", "capacity")]
    assert decided(*objects, event("a", full, "older"), event("fine", full), event("gone", full)) == [("a", "capacity")]


def test_pods_that_were_refused_or_never_made(decided):
    refused = {**existing("a", "n1"), "status": {"phase": "Failed", "reason": "OutOfcpu"}}
    crashed = {**existing("b", "n1"), "status": {"phase": "Failed"}}
    condition = {"type": "ReplicaFailure", "message": 'pods "web-x" is forbidden: exceeded quota: team'}
    blocked = {**workload("ReplicaSet", "web"), "status": {"conditions": [condition]}}
    assert decided(node("n1"), refused, crashed, blocked) == [("a", "kubelet-refused"), ("replicaset/web", "quota")]


def test_a_pod_that_would_fit_is_still_reported(run, decided):
    assert "By this snapshot, the pod fits" in run(node("n1"), existing("a", said=failed("1 Insufficient cpu"))).out
    assert decided(node("n1"), pod("mute")) == [("mute", "other")]


def test_where_the_snapshot_cannot_tell_the_pods_own_scheduler_leads(decided):
    waiting = existing("a", said="pod group is not ready, 1 Pending", schedulerName="moon")
    assert decided(node("n1"), waiting) == [("a", "gang")]
    gated = existing("b", said="Scheduling is blocked due to non-empty scheduling gates", containers=asking("99"))
    assert decided(node("n1"), gated) == [("b", "queue"), ("b", "capacity")]


def test_a_stateful_sets_pod_is_to_be_deleted(run):
    assert "delete the pod" in run(node("n1", cpu="1"), existing("a", owner="StatefulSet", containers=asking("2"))).out


def test_a_pasted_text_chooses_the_pods(run):
    objects = (node("n1", cpu="1"), *(existing(name, containers=asking("2")) for name in "ab"), existing("c", "n1"))
    text = "".join(described(name, row(failed("1 Insufficient cpu"))) for name in "ac")
    out = run(*objects, options=("-",), stdin=text).out
    assert ("n1 has 1 free" in out, "shop/c has since been scheduled to n1" in out, "shop/b" in out) == (
        True,
        True,
        False,
    )


def test_what_a_snapshot_lacks_is_said(run):
    assert run(node("n1"), existing("fine", "n1")).out == "No pod is Pending.\n"
    run(node("n1")).refused(2, "holds no Pods")
    result = run(existing("a", said=failed("1 Insufficient cpu")))
    assert ("Insufficient cpu" in result.out, "holds no Nodes" in result.err) == (True, True)
    run(node("n1"), options=("--nodes", "cluster.json")).refused(2, "holds no Pods")
