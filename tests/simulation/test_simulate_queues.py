"""What Kueue, Volcano and the coscheduling plugin hold back, and what placer does not follow in their objects."""

import copy
import json
from pathlib import Path

import pytest

from placer.cluster.redaction import redacted
from placer.integrations.snapshot import without_free_text
from placer.kube.field_tables import kueue, volcano
from tests.support.helpers import REQUIRED, custom, load_all, stream, write
from tests.support.queues import KUEUE, VOLCANO, cluster_queue, flavor, queued, reserved, volcano_job
from tests.support.simulating import (
    HOST,
    app,
    bare,
    brief,
    made,
    nodes,
    priority,
    reason,
    record,
    running,
    simulate,
)

MARK = "kueue.x-k8s.io"
ROOMY = nodes(1, cpu="64")


def as_yaml(*objects):
    """A cluster's JSON is located only by object, and its YAML by field."""
    return "".join(f"---\n{stream(each)}\n" for each in objects)


def team(cpus=4, status=None, name="team-a", **spec):
    return cluster_queue(name, {"default-flavor": {"nominalQuota": cpus}}, status, **spec)


def marked(obj, key="annotations", on_pods=False, **marks):
    metadata = obj["spec"]["template"]["metadata"] if on_pods else obj["metadata"]
    metadata[key] = {**metadata.get(key, {}), **marks}
    return obj


def in_queue(obj, name="team-a"):
    return marked(obj, "labels", **{f"{MARK}/queue-name": name})


def queue(name="q", status=None, **spec):
    return made(VOLCANO, "Queue", name, spec=spec, status={"state": "Open", **(status or {})})


def by_volcano(replicas=2, cpu="1", kind="Deployment", top=None, image="app:1", least=None, queue=None, group=None):
    web = app("web", replicas, cpu, kind, top, image, schedulerName="volcano")
    marks = {"scheduling.volcano.sh/queue-name": queue, "scheduling.k8s.io/group-name": group}
    marked(web, on_pods=True, **{key: value for key, value in marks.items() if value})
    return marked(web, **{"scheduling.volcano.sh/group-min-member": str(least)}) if least else web


@pytest.mark.parametrize(
    ("case", "verdict", "words", "twin_verdict"),
    [
        ("kueue-default-queue", "pending", "ClusterQueue q has 2 of its 2 cpu", "runs"),
        ("kueue-inactive-queue", "pending", "ResourceFlavor retired does not exist", "runs"),
        ("kueue-one-host", "unknown", "podset-required-topology", "runs"),
        ("kueue-partial-admission", "runs", "", "pending"),
        ("kueue-required-topology", "unknown", "podset-required-topology", "unknown"),
        ("kueue-sibling-cohort", "unknown", "Cohort left: placer does not model spec.parentName", "unknown"),
        ("volcano-closed-queue", "pending", "Queue research is Closed", "runs"),
        ("volcano-gang-rollout", "pending", "starts only with 2 pods, and has 1 until", "runs"),
        ("volcano-parent-queue", "unknown", "Queue research: placer does not model spec.parent", "unknown"),
        ("volcano-podgroup-queue", "pending", "Queue research has 4 of its 4 cpu", "runs"),
    ],
)
@pytest.mark.parametrize("is_snapshot", [False, True])
def test_a_fault_and_its_twin(case, verdict, words, twin_verdict, is_snapshot, fault, cli):
    def ask(cluster, release):
        if is_snapshot:
            saved = load_all(Path(cluster).read_text())
            kept = (each if each["kind"] == "Snapshot" else without_free_text(redacted(each)) for each in saved)
            cluster = write("snapshot.json", stream(*kept))
        return json.loads(cli("simulate", "-o", "json", "--cluster", cluster, release).raw)

    def first(*names):
        return next(name for name in names if Path(name).exists())

    fault(f"queues/{case}")
    answer = ask("cluster.yaml", "release.yaml")
    assert answer["verdict"] == verdict
    assert words in " ".join(each["message"] for each in answer["workloads"][0]["reasons"])
    twin = ask(
        first("control-cluster.yaml", "cluster.yaml"), first("control-release.yaml", "sound.yaml", "release.yaml")
    )
    assert twin["verdict"] == twin_verdict


def test_a_native_gang(fault, cli):
    fault("queues/native-gang")
    result = cli("simulate", "--cluster", "cluster.yaml", "release.yaml")
    assert result.code == 1
    assert "release.yaml:22" in result.out
    assert "schedulingGroup" in result.out


def _kueue_objects():
    job = marked(queued(1), "labels", **{f"{MARK}/priority-class": "high"})
    return job, [
        flavor(topologyName="hosts"),
        *team(cohortName="all"),
        made(KUEUE, "Cohort", "all", spec={}),
        made(KUEUE, "Topology", "hosts", spec={"levels": [{"nodeLabel": HOST}]}),
        made(KUEUE, "WorkloadPriorityClass", "high", value=1),
    ]


def _volcano_objects():
    return by_volcano(group="g"), [queue(), made(VOLCANO, "PodGroup", "g", "default", spec={"queue": "q"})]


def _coscheduling_objects():
    web = marked(app(), "labels", on_pods=True, **{"scheduling.x-k8s.io/pod-group": "g"})
    return web, [made("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", "default", spec={"minMember": 1})]


@pytest.mark.parametrize("home", ["cluster.yaml", "release.yaml"])
@pytest.mark.parametrize(
    ("build", "index"),
    [
        *((_kueue_objects, index) for index in range(6)),
        (_volcano_objects, 0),
        (_volcano_objects, 1),
        (_coscheduling_objects, 0),
    ],
)
def test_an_invented_field_counts_only_for_the_workloads_that_use_its_object(build, index, home, cli):
    def ask():
        files = {
            "cluster.yaml": [record(), *nodes(1, cpu="64", labels={HOST: "n0"})],
            "release.yaml": [user, app("other")],
        }
        for name, own in files.items():
            write(name, as_yaml(*own, *(objects if name == home else ())))
        result = cli("simulate", "--strict", "-o", "json", "--cluster", "cluster.yaml", "release.yaml")
        return result.code, json.loads(result.raw)

    user, objects = build()
    assert ask()[0] == 0
    objects[index].get("spec", objects[index])["invented"] = 1
    code, answer = ask()
    line = next(n for n, text in enumerate(Path(home).read_text().splitlines(), 1) if "invented" in text)
    assert (code, [each["verdict"] for each in answer["workloads"]]) == (1, ["unknown", "runs"])
    message = reason(answer, user["metadata"]["name"])["message"]
    assert message.startswith(f"{home}:{line}: ")
    assert message.endswith("invented")


@pytest.mark.parametrize(("index", "is_named"), [(0, True), (1, False), (2, True), (3, True)])
def test_check_names_an_invented_field_in_a_jobs_queues_and_flavors(index, is_named, cli):
    """The objects are the flavor that the job gets, one that it cannot get, and its two queues."""
    objects = two_flavors(preemption={"withinClusterQueue": "LowerPriority"}, admissionChecks=["dws"])[2:]
    job = queued(1, nodeSelector={"pool": "a"})
    assert "not-modelled" not in cli("check", write("all.yaml", as_yaml(job, *objects))).out
    objects[index]["spec"]["invented"] = 1
    text = as_yaml(job, *objects)
    line = next(n for n, each in enumerate(text.splitlines(), 1) if "invented" in each)
    out = cli("check", write("all.yaml", text)).out
    assert ("not-modelled" in out, f"all.yaml:{line}" in out) == (is_named, is_named)
    assert "not-modelled" not in cli("check", write("all.yaml", as_yaml(app(), *objects))).out


@pytest.mark.parametrize("kind", ["Job", "CronJob"])
def test_an_invented_field_in_a_volcano_job(kind, cli):
    spec = volcano_job(1, (1, "1"), invented=1)["spec"]
    job = custom("batch.volcano.sh/v1alpha1", kind, spec if kind == "Job" else {"jobTemplate": {"spec": spec}}, "job")
    text = stream(job, app("other"))
    line = next(n for n, each in enumerate(text.splitlines(), 1) if "invented" in each)
    write("cluster.yaml", stream(record(), *ROOMY))
    answer = json.loads(cli("simulate", "-o", "json", "--cluster", "cluster.yaml", write("job.yaml", text)).raw)
    assert [each["verdict"] for each in answer["workloads"]] == ["unknown", "runs"]
    checked = cli("check", "--strict", "job.yaml")
    assert (checked.code, f"job.yaml:{line}" in checked.out, "not-modelled" in checked.out) == (1, True, True)


def test_what_the_programs_write_themselves_gives_no_doubt():
    written = {
        **dict.fromkeys((f"{MARK}/{each}" for each in ("managed", "podset", "tas", "workload", "role-hash")), "x"),
        **dict.fromkeys(
            (f"volcano.sh/{each}" for each in ("job-name", "queue-name", "task-spec", "template-uid")), "x"
        ),
    }
    assert not list((kueue.POD_MARKS | volcano.POD_MARKS).unmodelled(written, ("metadata", "labels")))
    defaults = {
        "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"},
        "preemption": {"borrowWithinCohort": {"policy": "Never"}, "withinClusterQueue": "Never"},
        "queueingStrategy": "BestEffortFIFO",
        "stopPolicy": "None",
    }
    cluster = [*ROOMY, flavor(), *team(4, reserved(1), **defaults)]
    assert [simulate([queued(pods)], cluster)["verdict"] for pods in (3, 4)] == ["runs", "pending"]
    own = queue(weight=1, parent="root", reclaimable=True, dequeueStrategy="traverse", guarantee={})
    assert brief(simulate([volcano_job(1, (1, "1"), queue="q")], [*ROOMY, queue("root"), own])) == ("runs", 1)


# Kueue


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (app("web", 5, "1", "Job"), ("pending", 0, "queue")),
        (app("web", 4, "1", "Job", {"suspend": True}), ("runs", 4)),
        (app("web", 5, "1"), ("pending", 4, "queue")),
        (app("web", 5, "1", namespace="elsewhere"), ("runs", 5)),
        (app("web", 5, "1", namespace="kube-system"), ("runs", 5)),
        (app("web", kind="DaemonSet"), ("unknown", 1, "queue")),
    ],
)
def test_the_default_local_queue(workload, expected):
    cluster = [*ROOMY, flavor(), *team(name="default")]
    cluster.append(made(KUEUE, "LocalQueue", "default", "kube-system", spec={"clusterQueue": "default"}))
    assert brief(simulate([workload], cluster)) == expected


def test_a_cron_job_names_its_queue_in_its_jobs_template():
    job = queued(5)
    cron = custom(
        "batch/v1", "CronJob", {"schedule": "@daily", "jobTemplate": {key: job[key] for key in ("metadata", "spec")}}
    )
    assert brief(simulate([cron], [*ROOMY, flavor(), *team()])) == ("pending", 0, "queue")


@pytest.mark.parametrize("which", [0, 1])
def test_a_stopped_or_inactive_queue_admits_nothing(which):
    stopped, inactive = team(), team()
    stopped[which]["spec"]["stopPolicy"] = "Hold"
    inactive[which]["status"] = {"conditions": [{"type": "Active", "status": "False"}]}
    for queues in (stopped, inactive):
        assert brief(simulate([queued(1)], [*ROOMY, flavor(), *queues])) == ("pending", 0, "queue")
    assert simulate([queued(1), *team()], [*ROOMY, flavor(), *inactive])["verdict"] == "unknown"


@pytest.mark.parametrize(("policy", "verdict"), [("Hold", "runs"), ("HoldAndDrain", "unknown")])
def test_a_stopped_queue_and_a_job_that_runs(policy, verdict):
    job = queued(1)
    assert simulate([job, *team(stopPolicy=policy)], [*ROOMY, flavor(), *running(job, "n0")])["verdict"] == verdict


def test_a_stopped_queue_lends_nothing():
    cluster = [*ROOMY, flavor(), *team(cohortName="all"), *team(name="b", cohortName="all", stopPolicy="Hold")]
    assert brief(simulate([queued(5)], cluster)) == ("pending", 0, "queue")


def test_a_cohort_with_another_below_it_is_unknown():
    cluster = [*ROOMY, flavor(), *team(cohortName="all"), made(KUEUE, "Cohort", "below", spec={"parentName": "all"})]
    assert [simulate([queued(pods)], cluster)["verdict"] for pods in (1, 5)] == ["unknown"] * 2


@pytest.mark.parametrize(
    ("least", "cpus", "expected"),
    [
        ("2", "64", ("runs", 4)),
        ("5", "64", ("pending", 0, "queue")),
        ("2", "3", ("pending", 3, "capacity")),
        ("8", "64", ("pending", 0, "queue")),
        ("few", "64", ("pending", 0, "queue")),
    ],
)
def test_partial_admission(least, cpus, expected):
    job = marked(queued(8), **{f"{MARK}/job-min-parallelism": least})
    assert brief(simulate([job], [*nodes(1, cpu=cpus), flavor(), *team()])) == expected


def test_a_job_that_could_shrink_for_another_is_not_pending():
    job = marked(queued(8), **{f"{MARK}/job-min-parallelism": "2"})
    answer = simulate([queued(1, name="first"), job], [*ROOMY, flavor(), *team()])
    assert (answer["verdict"], brief(answer, "job")[0]) == ("unknown", "unknown")


def two_flavors(second=None, **spec):
    return [
        *nodes(1, labels={"pool": "a"}),
        *nodes(1, labels={"pool": "b"}, prefix="b"),
        flavor("a", nodeLabels={"pool": "a"}),
        flavor("b", nodeLabels={"pool": "b"}, **(second or {})),
        *cluster_queue("team-a", {"a": {"nominalQuota": 2}, "b": {"nominalQuota": 2}}, **spec),
    ]


def test_a_deployments_pods_get_their_flavors_one_by_one():
    assert brief(simulate([in_queue(app("web", 4, "1"))], two_flavors())) == ("runs", 4)
    assert brief(simulate([in_queue(app("web", 5, "1"))], two_flavors())) == ("pending", 4, "queue")
    assert brief(simulate([queued(4)], two_flavors())) == ("pending", 0, "queue")


@pytest.mark.parametrize(
    "cluster",
    [
        two_flavors({"invented": 1}),
        two_flavors({"topologyName": "racks"}),
        two_flavors(admissionChecksStrategy={"admissionChecks": [{"name": "dws", "onFlavors": ["b"]}]}),
        two_flavors(cohortName="all", flavorFungibility={"whenCanBorrow": "TryNextFlavor"}),
    ],
)
def test_a_doubt_about_a_flavor_counts_only_for_a_job_that_could_get_it(cluster):
    not_b = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "NotIn", "values": ["b"]}]}]}
    assert brief(simulate([queued(1)], cluster)) == ("unknown", 1, "queue")
    assert brief(simulate([queued(1, nodeSelector={"pool": "a"})], cluster)) == ("runs", 1)
    assert brief(simulate([queued(1, affinity={"nodeAffinity": {REQUIRED: not_b}})], cluster)) == ("runs", 1)


@pytest.mark.parametrize(
    ("topology", "level", "preferred", "verdict"),
    [
        ("t", HOST, HOST, "runs"),
        ("t", HOST, "rack", "unknown"),
        ("t", "rack", "rack", "unknown"),
        (None, HOST, HOST, "unknown"),
    ],
)
def test_a_preferred_topology(topology, level, preferred, verdict):
    job = marked(queued(1), on_pods=True, **{f"{MARK}/podset-preferred-topology": preferred})
    levels = made(KUEUE, "Topology", "t", spec={"levels": [{"nodeLabel": level}]})
    assert (
        simulate([job], [*nodes(1, labels={HOST: "n0"}), flavor(topologyName=topology), levels, *team()])["verdict"]
        == verdict
    )


def test_a_topology_counts_only_free_room():
    levels = made(KUEUE, "Topology", "t", spec={"levels": [{"nodeLabel": HOST}]})
    cluster = [*nodes(1, labels={HOST: "n0"}), bare("low", "n0", "4", priority=-1), levels, *team()]
    assert simulate([queued(1)], [*cluster, flavor()])["verdict"] == "runs"
    assert simulate([queued(1)], [*cluster, flavor(topologyName="t")])["verdict"] == "unknown"


@pytest.mark.parametrize(("strategy", "verdict"), [("BestEffortFIFO", "runs"), ("StrictFIFO", "unknown")])
def test_a_job_behind_one_that_is_too_large(strategy, verdict):
    answer = simulate([queued(5, name="large"), queued(1)], [*ROOMY, flavor(), *team(queueingStrategy=strategy)])
    assert [each["verdict"] for each in answer["workloads"]] == ["pending", verdict]


@pytest.mark.parametrize(("classes", "verdict"), [(["high"], "runs"), (["low"], "pending"), ([], "unknown")])
def test_a_workload_priority_class_must_exist(classes, verdict):
    job = marked(queued(1), "labels", **{f"{MARK}/priority-class": "high"})
    own = [made(KUEUE, "WorkloadPriorityClass", name, value=1) for name in classes]
    assert simulate([job], [*ROOMY, flavor(), *team(), *own])["verdict"] == verdict


@pytest.mark.parametrize(
    ("total", "cpu", "verdict"), [("2", "2", "runs"), ("2", "3", "pending"), ("3", "1", "unknown")]
)
def test_a_group_of_plain_pods(total, cpu, verdict):
    pods = [bare(name, None, cpu, {f"{MARK}/queue-name": "team-a", f"{MARK}/pod-group-name": "g"}) for name in "ab"]
    release = [marked(each, **{f"{MARK}/pod-group-total-count": total}) for each in pods]
    assert [each["verdict"] for each in simulate(release, [*ROOMY, flavor(), *team()])["workloads"]] == [verdict] * 2


# Volcano


def test_the_queue_annotation():
    cluster = [*ROOMY, queue(capability={"cpu": "3"}), queue("shut", {"state": "Closing"})]
    assert brief(simulate([by_volcano(3, queue="q")], cluster)) == ("runs", 3)
    assert brief(simulate([by_volcano(4)], cluster)) == ("runs", 4)
    assert brief(simulate([by_volcano(4, queue="q", least=4)], cluster)) == ("pending", 0, "queue")
    assert brief(simulate([by_volcano(1, queue="shut")], cluster)) == ("pending", 0, "queue")
    answer = simulate([by_volcano(5, queue="q")], cluster)
    assert (brief(answer), reason(answer)["fix"]) == (("pending", 3, "queue"), "raise cpu in Queue q to 5")


def test_a_volcano_cron_job_names_its_queue_in_its_jobs_template():
    spec = volcano_job(2, (2, "1"), queue="q")["spec"]
    cron = custom("batch.volcano.sh/v1alpha1", "CronJob", {"jobTemplate": {"spec": spec}})
    assert brief(simulate([cron], [*ROOMY, queue(capability={"cpu": "1"})])) == ("pending", 0, "queue")


@pytest.mark.parametrize(
    ("own", "verdict"),
    [
        (queue(status={"allocated": {"cpu": "2"}}, capability={"cpu": "4"}), "runs"),
        (queue(status={"allocated": {"cpu": "2"}}, capability={"cpu": "2"}), "unknown"),
        (queue(status={"state": "Closing"}), "pending"),
    ],
)
def test_an_update_in_a_volcano_queue(own, verdict):
    cluster = [*ROOMY, own, *running(by_volcano(queue="q"), "n0", "n0")]
    assert simulate([by_volcano(queue="q", image="app:2")], cluster)["verdict"] == verdict
    assert simulate([by_volcano(queue="q")], cluster)["verdict"] == "runs"


@pytest.mark.parametrize(
    ("surge", "unavailable", "cpus", "verdict"),
    [(1, 0, "64", "pending"), (2, 0, "64", "runs"), (1, 1, "3", "runs"), (2, 0, "4", "runs"), (2, 0, "3", "at-risk")],
)
def test_a_gang_in_a_rolling_update(surge, unavailable, cpus, verdict):
    """With three CPUs there is room for one new pod beside both old ones, and it does not start alone."""
    top = {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}
    cluster = [*nodes(1, cpu=cpus), *running(by_volcano(top=top, least=2), "n0", "n0")]
    assert simulate([by_volcano(top=top, least=2, image="app:2")], cluster)["verdict"] == verdict


@pytest.mark.parametrize(("policy", "expected"), [("Parallel", ("runs", 2)), ("OrderedReady", ("pending", 0, "gang"))])
def test_a_gang_whose_pods_are_made_one_after_another(policy, expected):
    web = by_volcano(kind="StatefulSet", top={"podManagementPolicy": policy}, least=2)
    assert brief(simulate([web], ROOMY)) == expected


def test_a_minimum_above_the_replicas():
    assert brief(simulate([by_volcano(least=3)], ROOMY)) == ("pending", 0, "gang")


@pytest.mark.parametrize(
    ("queues", "verdict"),
    [
        ([queue(), queue("other", guarantee={"resource": {"cpu": "1"}})], "runs"),
        ([queue(), queue("other", guarantee={"resource": {"cpu": "2"}})], "unknown"),
        ([queue(weight=3), queue("other", {"inqueue": 1})], "runs"),
        ([queue(), queue("other", {"inqueue": 1})], "unknown"),
        ([queue(status={"pending": 1})], "unknown"),
        ([queue(), queue("below", parent="q")], "unknown"),
    ],
)
def test_what_other_queues_and_jobs_may_take(queues, verdict):
    assert simulate([volcano_job(3, (3, "1"), queue="q")], [*nodes(1), *queues])["verdict"] == verdict


@pytest.mark.parametrize(("cpus", "verdict"), [("2", "runs"), ("4", "runs"), ("5", "unknown")])
def test_a_pod_groups_min_resources(cpus, verdict):
    group = made(VOLCANO, "PodGroup", "g", spec={"minMember": 2, "minResources": {"cpu": cpus, "limits.cpu": "99"}})
    assert simulate([by_volcano(group="g"), group], nodes(1))["verdict"] == verdict


def test_a_pod_group_of_two_objects_shares_its_queue():
    group = made(VOLCANO, "PodGroup", "g", spec={"minMember": 4, "queue": "q"})
    second = copy.deepcopy(first := by_volcano(group="g"))
    second["metadata"]["name"] = "second"
    for cpus, verdict in (("4", "runs"), ("3", "pending")):
        answer = simulate([first, second, group], [*ROOMY, queue(capability={"cpu": cpus})])
        assert [each["verdict"] for each in answer["workloads"]] == [verdict] * 2


def test_a_volcano_jobs_priority_class_is_its_pods():
    job = volcano_job(2, (2, "1"), priorityClassName="high")
    assert brief(simulate([job], nodes(1))) == ("pending", 0, "gang")
    assert brief(simulate([job], [*nodes(1), priority()])) == ("runs", 2)
    assert brief(simulate([job], [*nodes(1), priority(), bare("low", "n0", "4")])) == ("unknown", 2, "gang")
