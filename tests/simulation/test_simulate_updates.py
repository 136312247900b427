"""Objects that the cluster has already are updated by their own strategies."""

import pytest

import placer
from placer.cluster.redaction import redacted
from tests.support.helpers import container
from tests.support.simulating import (
    apart,
    app,
    bare,
    bound,
    brief,
    claim_spec,
    nodes,
    on_port,
    quota,
    reason,
    running,
    simulate,
    spread,
    storage_class,
)


def rolling(surge, unavailable, field="strategy"):
    return {field: {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def update(homes, cluster, changes=(), **spec):
    """Simulate a new image, or other changes, for an app with a pod on each of some nodes."""
    spec = {"replicas": len(homes), **spec}
    return simulate([app(**{**spec, **dict(changes or {"image": "app:2"})})], [*cluster, *running(app(**spec), *homes)])


BOTH = ("n0", "n1")


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({}, ("pending", 0, "pod-anti-affinity")),
        (rolling(1, 0), ("pending", 0, "pod-anti-affinity")),
        (rolling("100%", "49%"), ("pending", 0, "pod-anti-affinity")),
        (rolling(0, 1), ("runs", 2)),
        (rolling(1, "50%"), ("runs", 2)),
        ({"strategy": {"type": "Recreate"}}, ("runs", 2)),
        ({"paused": True}, ("runs", 2)),
    ],
)
def test_a_surge_pod_against_its_own_anti_affinity(top, expected):
    assert brief(update(BOTH, nodes(2), top=top, **apart())) == expected


def test_a_stuck_rollout_says_how_to_unstick_it():
    stuck = reason(update(BOTH, nodes(2), **apart()))
    assert stuck["message"].startswith(
        "the rollout cannot finish: anti-affinity keeps it from n0, which has pod default/web-0"
    )
    assert stuck["fix"].endswith("rollingUpdate: {maxSurge: 0, maxUnavailable: 1}")


def test_one_spare_node_is_enough():
    assert brief(update(BOTH, nodes(3), **apart())) == ("runs", 2)


def test_anti_affinity_within_one_revision_lets_it_surge():
    assert brief(update(BOTH, nodes(2), **apart(matchLabelKeys=["pod-template-hash"]))) == ("runs", 2)


def test_a_surge_pod_needs_quota_and_room():
    assert brief(update(BOTH, [*nodes(2), quota({"pods": "2"})])) == ("pending", 0, "quota")
    assert brief(update(BOTH, nodes(2), cpu="3")) == ("pending", 0, "capacity")


def test_old_pods_count_in_a_spread():
    full = [*nodes(2, "ab"), bare("hog", "n1", "4")]
    (web,) = update(["n0"], full, **spread())["workloads"]
    assert (web["verdict"], [each["id"] for each in web["reasons"]]) == ("pending", ["capacity", "spread"])


SERVER_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "securityContext": {},
    "terminationGracePeriodSeconds": 30,
}


@pytest.mark.parametrize(("env", "verdict"), [("old", "runs"), ("new", "pending")])
def test_only_a_changed_template_moves_pods(env, verdict):
    """The snapshot holds no environment, and the API server has filled in defaults."""

    def main(value, cpu, **more):
        return [{**container(requests={"cpu": cpu}), "env": [{"name": "MODE", "value": value}], **more}]

    filled = main("old", "500m", imagePullPolicy="IfNotPresent", terminationMessagePath="/dev/termination-log")
    live = running(app(replicas=2, containers=filled, **SERVER_DEFAULTS, **apart()), *BOTH)
    answer = simulate([app(replicas=2, containers=main(env, 0.5), **apart())], [*nodes(2), *map(redacted, live)])
    assert answer["verdict"] == verdict


def test_scaling_adds_and_frees_only_the_difference():
    assert brief(update(BOTH, nodes(2), {"replicas": 5}, cpu="2")) == ("pending", 4, "capacity")
    cluster = [*nodes(2), *running(app(replicas=2, cpu="3"), *BOTH)]
    assert simulate([app("new", cpu="3"), app(replicas=1, cpu="3")], cluster)["verdict"] == "runs"


def test_a_manifest_without_replicas_keeps_the_live_count():
    new = app()
    del new["spec"]["replicas"]
    assert brief(simulate([new], [*nodes(2), *running(app(replicas=2), *BOTH)])) == ("runs", 2)


def test_a_pod_that_is_pending_now_stays_so():
    assert brief(update(["n0", None], nodes(1), {"replicas": 2}, **apart())) == ("pending", 1, "pod-anti-affinity")


def test_a_manifest_without_a_namespace_may_mean_another_object():
    new = app()
    del new["metadata"]["namespace"]
    answer = simulate([new], [*nodes(1), *running(app(namespace="shop"), "n0")])
    assert (answer["verdict"], reason(answer)["fix"]) == ("unknown", "pass -n shop to update that one, or -n default")


def test_pods_without_their_object_cannot_prove_a_deadlock():
    _, *pods = running(app(replicas=2, **apart()), *BOTH)
    assert brief(simulate([app(replicas=2, **apart())], [*nodes(2), *pods]))[0] == "unknown"


def test_a_stateful_set_deletes_before_it_creates():
    assert brief(update(BOTH, nodes(2), kind="StatefulSet", **apart())) == ("runs", 2)


DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({}, ("pending", 1, "volume-zone")),
        ({"updateStrategy": {"rollingUpdate": {"partition": 1}}}, ("runs", 2)),
        ({"updateStrategy": {"type": "OnDelete"}}, ("runs", 2)),
    ],
)
def test_a_stateful_pod_cannot_leave_its_disk(top, expected):
    cluster = [*nodes(2, "ab"), storage_class(), *bound("data-web-0", "a"), *bound("data-web-1", "b")]
    to_b = {"nodeSelector": {"topology.kubernetes.io/zone": "b"}}
    assert brief(update(BOTH, cluster, to_b, kind="StatefulSet", top={**DISKS, **top})) == expected


def test_a_stateful_pod_whose_claim_is_not_at_hand_is_unknown():
    old, new = (app(kind="StatefulSet", top=DISKS, image=image) for image in ("app:1", "app:2"))
    answer = placer.simulate([new], [*nodes(1), storage_class(), *running(old, "n0")])
    assert (answer["verdict"], reason(answer)["message"]) == (
        "unknown",
        "PersistentVolumeClaim data-web-0 is not in the input",
    )


def test_a_stateful_sets_pending_pod_is_not_replaced():
    answer = update([None], nodes(1), {"cpu": "1"}, kind="StatefulSet", cpu="9")
    assert answer["verdict"] == "pending"
    assert reason(answer)["fix"].startswith("delete the Pending pod")


@pytest.mark.parametrize(
    ("top", "expected"), [({}, ("runs", 2)), (rolling(1, 0, "updateStrategy"), ("pending", 0, "host-port"))]
)
def test_a_daemon_set_that_surges_against_its_own_port(top, expected):
    assert brief(update(BOTH, nodes(2), {"hostname": "new"}, kind="DaemonSet", top=top, **on_port())) == expected


def test_a_job_that_has_ended_makes_no_pods():
    job = app(kind="Job", cpu="9")
    done = {**job, "status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    assert brief(simulate([job], [*nodes(1), done])) == ("runs", 0)


@pytest.mark.parametrize(
    ("hook", "verdict"), [("test", "runs"), ("pre-delete", "runs"), ("pre-install,pre-upgrade", "pending")]
)
def test_only_the_hooks_of_a_deploy_count(hook, verdict):
    job = app(kind="Job", cpu="9")
    job["metadata"]["annotations"] = {"helm.sh/hook": hook}
    assert simulate([job], nodes(1))["verdict"] == verdict
