"""What holds room, and the state of claims: `snapshot` and `simulate` against the real scheduler."""

import json

import pytest

from tests.e2e.tools import placer
from tests.support.helpers import listed, stream, write
from tests.support.simulating import (
    HOST,
    attachment,
    bare,
    bound,
    claim_spec,
    csi_node,
    made,
    mounts,
    nodes,
    priority,
    storage_class,
)
from tests.support.webhook import eventually

PODS = "/api/v1/{ns}/pods"


@pytest.fixture
def create(cluster):
    """Create objects in the test's namespace, and then nodes. What has no namespace is removed afterwards."""
    created = []

    def run(objects, homes):
        own = [{**each, "metadata": {**each["metadata"], "namespace": cluster.namespace}} for each in objects]
        cluster.kubectl("create", "-f", "-", stdin=stream(*own))
        created.extend(each for each in own if each["kind"] not in ("Pod", "PersistentVolumeClaim"))
        cluster.add_nodes(*homes)

    yield run
    for each in created:
        if each["kind"] == "PersistentVolume":
            cluster.kubectl("patch", "pv", each["metadata"]["name"], "-p", '{"metadata": {"finalizers": null}}')
    if created:
        cluster.kubectl("delete", "--wait=false", "-f", "-", stdin=stream(*created))


def ask(cluster, *pods):
    """Return placer's answer for each of some pods by itself."""
    write("cluster.json", placer("snapshot").stdout)
    own = ({**each, "metadata": {**each["metadata"], "namespace": cluster.namespace}} for each in pods)
    command = ("simulate", "--cluster", "cluster.json", "-o", "json", "-")
    return [json.loads(placer(*command, stdin=stream(listed(each)), check=False).stdout) for each in own]


def outcomes(cluster, *pods):
    """Return placer's verdict on each pod, and the node that the scheduler gives it."""
    verdicts = [each["verdict"] for each in ask(cluster, *pods)]
    return list(zip(verdicts, [node for each in pods for node in cluster.schedule(each)], strict=True))


def disk(name):
    claim, volume = bound(name)
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    volume["spec"]["csi"]["volumeHandle"] = name
    return claim, volume


def test_a_terminating_pod_holds_its_room(cluster, create):
    create([bare("trainer", "n0", "3")], nodes(1))
    cluster.call("DELETE", f"{PODS}/trainer?gracePeriodSeconds=86400")
    assert outcomes(cluster, bare("large", cpu="2"), bare("small", cpu="1")) == [("unknown", None), ("runs", "n0")]


def test_an_unused_attachment_takes_a_slot(cluster, create):
    create([*disk("own"), *disk("stale"), attachment("pv-stale"), csi_node("n0", 1), csi_node("n1", 1)], nodes(2, "a"))
    pods = [bare("user", nodeSelector={HOST: each}, **mounts("own")) for each in ("n0", "n1")]
    assert outcomes(cluster, *pods) == [("unknown", None), ("runs", "n1")]


def test_an_inline_disk_takes_a_slot(cluster, create):
    def inline(name):
        return [{"name": "disk", "awsElasticBlockStore": {"volumeID": f"vol-{name}"}}]

    limits = [csi_node(each, 1, "ebs.csi.aws.com") for each in ("n0", "n1")]
    create([*limits, bare("holder", "n0", volumes=inline("1"))], nodes(2))
    pods = [bare("user", nodeSelector={HOST: each}, volumes=inline("2")) for each in ("n0", "n1")]
    assert outcomes(cluster, *pods) == [("pending", None), ("runs", "n1")]


def test_a_claim_that_is_tied_to_a_node(cluster, create):
    claim = made("v1", "PersistentVolumeClaim", "data", spec=claim_spec())
    claim["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": "n1"}
    create([storage_class(), claim], nodes(2))
    assert outcomes(cluster, bare("user", nodeSelector={HOST: "n0"}, **mounts("data"))) == [("unknown", None)]
    assert "didn't find available persistent volumes" in cluster.pods()[0]["status"]["conditions"][0]["message"]


def test_a_claim_that_is_lost_or_being_deleted(cluster, create):
    create([disk("lost")[0], *disk("deleted"), *disk("sound")], nodes(1, "a"))
    cluster.kubectl("patch", "pvc", "lost", "--subresource=status", "-p", '{"status": {"phase": "Lost"}}')
    cluster.kubectl("delete", "pvc", "deleted", "--wait=false")
    pods = [bare("user", **mounts(each)) for each in ("lost", "deleted", "sound")]
    assert outcomes(cluster, *pods) == [("pending", None), ("pending", None), ("runs", "n0")]


def nomination(cluster, pod):
    path = f"{PODS}/{cluster.create_pod(pod)['metadata']['name']}"
    return eventually(lambda: cluster.call("GET", path)["status"].get("nominatedNodeName"))


def test_a_nominated_pod_keeps_its_room(cluster, create):
    create([priority("room"), bare("victim", "n0", "2", terminationGracePeriodSeconds=3600)], nodes(1))
    assert nomination(cluster, bare("first", cpu="3", priorityClassName="room")) == "n0"
    eventually(lambda: cluster.call("GET", f"{PODS}/victim")["metadata"].get("deletionTimestamp"))
    # It would fit beside either of the two.
    assert outcomes(cluster, bare("small", cpu="1")) == [("unknown", None)]


def test_preemption_spares_the_pods_of_a_budget(cluster, create):
    spec = {"selector": {"matchLabels": {"app": "guarded"}}, "maxUnavailable": 0}
    pods = [bare("guarded", "n0", "3", {"app": "guarded"}), bare("greater", "n1", "3", priorityClassName="middle")]
    budget = made("policy/v1", "PodDisruptionBudget", "guard", spec=spec)
    create([priority("room"), priority("middle", 10), budget, *pods], nodes(2))
    first = bare("first", cpu="3", priorityClassName="room")
    (answer,) = ask(cluster, first)
    assert "it preempts 1 pod of Pod greater" in answer["findings"][0]["message"]
    assert nomination(cluster, first) == "n1"
