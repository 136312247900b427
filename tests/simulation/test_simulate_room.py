"""What holds room for a time: terminating pods, unused attachments and nominations. And budgets in preemption."""

import json

import pytest

import placer
from placer.cluster.redaction import redacted
from tests.support.simulating import (
    HOST,
    ZONE,
    apart,
    app,
    attachment,
    bare,
    bound,
    brief,
    csi_node,
    made,
    mounts,
    near,
    nodes,
    on_port,
    priority,
    quota,
    reason,
    record,
    running,
    spread,
)

NOW = "2026-12-01T12:00:00Z"
SOON, TOMORROW, YESTERDAY = "2026-12-01T12:00:20Z", "2026-12-02T11:00:00Z", "2026-11-30T12:00:00Z"


def simulate(release, cluster):
    """Ask of a cluster as a snapshot holds it."""
    return placer.simulate(release, [{**record(), "metadata": {"creationTimestamp": NOW}}, *map(redacted, cluster)])


def deleted(obj, end=TOMORROW, **metadata):
    return {**obj, "metadata": {**obj["metadata"], "deletionTimestamp": end, **metadata}}


def not_ready(node):
    return {**node, "status": {**node["status"], "conditions": [{"type": "Ready", "status": "Unknown"}]}}


@pytest.mark.parametrize(
    ("end", "metadata", "why"),
    [
        (TOMORROW, {"deletionGracePeriodSeconds": 86400}, f"may stay until {TOMORROW}"),
        (TOMORROW, {}, f"may stay until {TOMORROW}"),
        (YESTERDAY, {"deletionGracePeriodSeconds": 30}, f"should have been gone at {YESTERDAY}"),
        (SOON, {"finalizers": ["example.com/backup"]}, "has the finalizer example.com/backup"),
        (SOON, {"deletionGracePeriodSeconds": 30}, None),
        (SOON, {"deletionGracePeriodSeconds": 86400}, None),
        (SOON, {"finalizers": ["batch.kubernetes.io/job-tracking"]}, None),
        ("2026-12-01T11:59:00Z", {}, None),
    ],
)
def test_a_pod_that_may_stay_terminating_holds_its_room(end, metadata, why):
    answer = simulate([app(cpu="2")], [*nodes(1), deleted(bare("trainer", "n0", "3"), end, **metadata)])
    assert brief(answer) == (("unknown", 1, "other") if why else ("runs", 1))
    if why:
        expected = f"it may have to wait for pod default/trainer on n0, which is terminating and {why}"
        assert reason(answer)["message"] == expected


@pytest.mark.parametrize(
    ("cpu", "phase", "verdict"), [("1", "Running", "runs"), ("2", "Failed", "runs"), ("5", "Running", "pending")]
)
def test_a_terminating_pod_counts_only_where_it_decides(cpu, phase, verdict):
    assert simulate([app(cpu=cpu)], [*nodes(1), deleted(bare("trainer", "n0", "3", phase=phase))])["verdict"] == verdict


@pytest.mark.parametrize(
    ("end", "grace", "verdict"), [(SOON, 30, "runs"), (TOMORROW, 86400, "unknown"), (YESTERDAY, 30, "unknown")]
)
def test_without_a_snapshots_time_the_newest_pod_gives_it(end, grace, verdict):
    newest = bare("newest", "n0")
    newest["metadata"]["creationTimestamp"] = NOW
    cluster = [*nodes(1), newest, deleted(bare("trainer", "n0", "3"), end, deletionGracePeriodSeconds=grace)]
    assert placer.simulate([app(cpu="2")], cluster)["verdict"] == verdict


@pytest.mark.parametrize(
    ("own", "verdict"),
    [(apart(), "unknown"), (on_port(), "unknown"), (spread(key=HOST, minDomains=2), "runs"), ({}, "runs")],
)
def test_a_terminating_pod_repels_but_does_not_count_in_a_spread(own, verdict):
    old = deleted(bare("old", "n0", labels={"app": "web"}, **on_port()))
    assert simulate([app(**own)], [*nodes(1), old])["verdict"] == verdict


def test_a_terminating_pod_attracts_none_and_cannot_be_preempted():
    cluster = [*nodes(1), priority(), deleted(bare("old", "n0", "3", labels={"app": "db"}))]
    assert simulate([app(**near("db"))], cluster)["verdict"] == "pending"
    assert simulate([app(cpu="2", priorityClassName="high")], cluster)["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("kind", "top", "own", "verdict"),
    [
        ("StatefulSet", {}, {}, "unknown"),
        ("Deployment", {"strategy": {"type": "Recreate"}}, {}, "unknown"),
        ("Deployment", {}, mounts("data"), "unknown"),
        ("Deployment", {}, apart(key=ZONE), "unknown"),
        ("Deployment", {}, {}, "runs"),
    ],
)
def test_a_pod_on_a_lost_node_holds_up_its_successor(kind, top, own, verdict):
    release, (first, second) = app(kind=kind, top=top, **own), nodes(2, "a")
    live, old = running(release, "n0")
    rest = [second, live, deleted(old, SOON), *bound("data")]
    assert simulate([release], [not_ready(first), *rest])["verdict"] == verdict
    assert simulate([release], [first, *rest])["verdict"] == "runs"


@pytest.mark.parametrize("used", [{}, {"requests.cpu": "3"}])
@pytest.mark.parametrize(
    ("end", "cpu", "verdict"),
    [
        (TOMORROW, "1", "runs"),
        (TOMORROW, "2", "unknown"),
        (TOMORROW, "5", "pending"),
        (SOON, "2", "runs"),
        (YESTERDAY, "2", "runs"),
    ],
)
def test_a_terminating_pod_holds_its_quota(used, end, cpu, verdict):
    old = deleted(bare("trainer", "n0", "3"), end, deletionGracePeriodSeconds=86400 if end == TOMORROW else 30)
    cluster = [*nodes(1, cpu="64"), old, {**quota({"requests.cpu": "4"}), "status": {"used": used}}]
    answer = simulate([app(cpu=cpu)], cluster)
    assert answer["verdict"] == verdict
    assert verdict != "unknown" or "wait for pod default/trainer" in reason(answer)["message"]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("claim-selected-node", "is being made for worker-2"),
        ("terminating-holds-room", "which is terminating"),
        ("volume-attachment-limit", "is still attached"),
    ],
)
def test_a_cluster_on_which_the_real_scheduler_finds_no_node(cli, fault, case, words):
    fault(f"room/{case}")
    assert cli("simulate", "--cluster", "control-cluster.yaml", "release.yaml").code == 0
    result = cli("simulate", "--cluster", "cluster.yaml", "-o", "json", "release.yaml")
    answer = json.loads(result.out)
    assert (result.code, answer["verdict"]) == (1, "unknown")
    assert words in reason(answer)["message"]


def test_a_daemon_set_waits_for_its_pod_on_that_node():
    release = app(kind="DaemonSet")
    live, old = running(release, "n0")
    assert simulate([release], [*nodes(1), live, deleted(old)])["verdict"] == "unknown"
    assert simulate([release], [*nodes(1), live, deleted(old, SOON)])["verdict"] == "runs"


@pytest.mark.parametrize(
    ("limit", "others", "verdict"),
    [
        (1, [attachment("pv-stale")], "unknown"),
        (1, [], "runs"),
        (2, [attachment("pv-stale")], "runs"),
        (1, [attachment("pv-stale", "elsewhere")], "runs"),
        (1, [attachment("no-such-volume")], "runs"),
        (1, [deleted(attachment("pv-stale"), SOON)], "runs"),
        (1, [deleted(attachment("pv-stale"), YESTERDAY)], "unknown"),
        (1, [deleted(attachment("pv-stale", status={"detachError": {}}), SOON)], "unknown"),
        (2, [attachment("pv-stale"), bare("user", "n0", **mounts("stale"))], "runs"),
        (1, [attachment("pv-stale"), bare("user", "n0", **mounts("stale"))], "pending"),
        (1, [attachment("pv-stale"), deleted(bare("user", "n0", **mounts("stale")), SOON)], "runs"),
    ],
)
def test_an_unused_attachment_takes_a_slot(limit, others, verdict):
    cluster = [*nodes(1, "a"), csi_node("n0", limit), *bound("own"), *bound("stale"), *others]
    answer = simulate([app(**mounts("own")), app("plain")], cluster)
    assert (brief(answer, "web")[0], brief(answer, "plain")) == (verdict, ("runs", 1))
    if verdict == "unknown":
        assert (
            reason(answer, "web")["message"] == "volume pv-stale is still attached to n0, though no pod there uses it"
        )


def nominated(name, node, cpu):
    return {**bare(name, cpu=cpu, priority=10), "status": {"phase": "Pending", "nominatedNodeName": node}}


@pytest.mark.parametrize(("node", "verdict"), [("n0", "unknown"), ("n1", "runs"), ("gone", "runs")])
def test_a_nominated_pod_keeps_its_node(node, verdict):
    # By its scores alone it would go to the large node.
    cluster = [*nodes(1), nodes(2, cpu="64")[1], nominated("first", node, "3")]
    cluster[-1]["spec"]["affinity"] = {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "preference": {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}}
            ]
        }
    }
    answer = simulate([app(cpu="2", nodeSelector={HOST: "n0"})], cluster)
    assert answer["verdict"] == verdict
    if verdict == "unknown":
        assert reason(answer)["message"] == "n0 keeps room for pod default/first, which is nominated for it"


def test_a_release_is_not_kept_out_by_its_own_nomination():
    release = app(cpu="3")
    live, waiting = running(release, None)
    waiting["status"]["nominatedNodeName"] = "n0"
    assert brief(simulate([release], [*nodes(1), live, waiting])) == ("runs", 1)


@pytest.mark.parametrize("homes", [("n0", "n0"), ("n0", "n1")])
@pytest.mark.parametrize(("allowed", "verdict"), [(1, "runs"), (0, "at-risk")])
def test_preemption_spares_the_pods_of_a_budget(homes, allowed, verdict):
    kept = app("kept", cpu="2")
    spec, status = {"selector": {"matchLabels": {"app": "guarded"}}}, {"disruptionsAllowed": allowed}
    cluster = [
        *nodes(len(set(homes)), cpu=str(4 // len(set(homes)))),
        priority(),
        *running(kept, homes[0], priority=10),
        bare("guarded", homes[1], "2", {"app": "guarded"}),
        made("policy/v1", "PodDisruptionBudget", "guard", "default", spec=spec, status=status),
    ]
    cluster[-3]["spec"]["preemptionPolicy"] = "Never"
    answer = simulate([kept, app(cpu="2", priorityClassName="high")], cluster)
    assert (brief(answer, "kept")[0], brief(answer, "web")) == (verdict, ("runs", 1))


def test_preemption_is_unknown_without_the_budgets():
    cluster = [record("PodDisruptionBudget"), *nodes(1), priority(), bare("lesser", "n0", "3")]
    verdicts = [placer.simulate([app(cpu=cpu, priorityClassName="high")], cluster)["verdict"] for cpu in "12"]
    assert verdicts == ["runs", "unknown"]
