"""Gangs and queues. Their schedulers cannot run here, so the numbers are those of their own documents."""

import pytest

from tests.support.helpers import container, custom
from tests.support.queues import cluster_queue, flavor, queued, reserved, volcano_job
from tests.support.simulating import app, bare, brief, made, nodes, reason, simulate, sized


@pytest.mark.parametrize(
    ("cpus", "expected"), [("6", ("runs", 6)), ("3", ("pending", 3, "capacity")), ("2", ("pending", 0, "gang"))]
)
def test_volcanos_example_job(cpus, expected):
    """example/job.yaml: six pods of one CPU, with minAvailable 3."""
    assert brief(simulate([volcano_job(3, (6, "1"))], nodes(1, cpu=cpus))) == expected


def test_tasks_that_fit_alone_but_not_together_all_wait():
    answer = simulate([volcano_job(3, (1, "2"), (2, "2")), app(cpu="4")], nodes(1))
    assert [(each["verdict"], each["scheduled"]) for each in answer["workloads"]] == [
        ("pending", 0),
        ("pending", 0),
        ("runs", 1),
    ]


def test_a_gang_scheduler_is_not_known_to_preempt():
    cluster = [*nodes(1), bare("low", "n0", "4", priority=-1)]
    assert brief(simulate([volcano_job(2, (2, "1"))], cluster)) == ("unknown", 2, "gang")


def test_two_gangs_do_not_each_take_half():
    answer = simulate([volcano_job(3, (3, "1"), name=name) for name in "ab"], nodes(1))
    assert (answer["verdict"], [each["scheduled"] for each in answer["workloads"]]) == ("pending", [3, 0])


@pytest.mark.parametrize(("capability", "expected"), [("4", ("runs", 4)), ("3", ("pending", 0, "queue"))])
def test_a_volcano_queues_capability(capability, expected):
    queue = made("scheduling.volcano.sh/v1beta1", "Queue", "small", spec={"capability": {"cpu": capability}})
    assert brief(simulate([volcano_job(4, (4, "1"), queue="small")], [*nodes(2), queue])) == expected


@pytest.mark.parametrize(("minimum", "expected"), [(3, ("pending", 3, "capacity")), (4, ("pending", 0, "gang"))])
def test_the_coscheduling_demo(minimum, expected):
    """scheduler-plugins, pkg/coscheduling/README.md: six replicas on a cluster that can afford three."""
    nginx = app("nginx", 6, "3000m", "ReplicaSet")
    nginx["spec"]["template"]["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "nginx"
    group = made("scheduling.x-k8s.io/v1alpha1", "PodGroup", "nginx", spec={"minMember": minimum})
    assert brief(simulate([group, nginx], nodes(3))) == expected


@pytest.mark.parametrize(
    ("groups", "expected"), [([2], ("runs", 2)), ([3], ("pending", 0, "gang")), ([], ("unknown", 2, "gang"))]
)
def test_a_volcano_pod_group(groups, expected):
    web = app(replicas=2, schedulerName="volcano")
    web["spec"]["template"]["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "g"}
    own = [made("scheduling.volcano.sh/v1beta1", "PodGroup", "g", spec={"minMember": each}) for each in groups]
    assert brief(simulate([web, *own], nodes(1))) == expected


@pytest.mark.parametrize(
    ("a", "b", "b_uses", "queue", "most"),
    [
        ({}, {}, 0, "team-a", 21),
        ({}, {}, 5, "team-a", 16),
        ({"borrowingLimit": 1}, {}, 0, "team-a", 10),
        ({"borrowingLimit": 1}, {}, 0, "team-b", 21),
        ({}, {"lendingLimit": 1}, 0, "team-a", 10),
        ({}, {"lendingLimit": 1}, 11, "team-a", 10),
        ({}, {"lendingLimit": 1}, 0, "team-b", 21),
    ],
)
def test_kueues_borrowing_examples(a, b, b_uses, queue, most):
    """Kueue's "Cluster Queue" page: two queues of 9 and 12 CPUs in one cohort."""
    cluster = [
        *nodes(1, cpu="64"),
        flavor(),
        *cluster_queue("team-a", {"default-flavor": {"nominalQuota": 9, **a}}, cohortName="team-ab"),
        *cluster_queue("team-b", {"default-flavor": {"nominalQuota": 12, **b}}, reserved(b_uses), cohortName="team-ab"),
    ]
    assert brief(simulate([queued(most, queue)], cluster)) == ("runs", most)
    assert brief(simulate([queued(most + 1, queue)], cluster)) == ("pending", 0, "queue")


@pytest.mark.parametrize(("pods", "pool"), [(2, "spot"), (3, "steady")])
def test_kueue_takes_the_first_flavor_with_quota(pods, pool):
    cluster = [
        *nodes(1, labels={"pool": "spot"}, taints=["spot=true:NoSchedule"]),
        *nodes(1, labels={"pool": "steady"}, prefix="s"),
        flavor("spot", nodeLabels={"pool": "spot"}, tolerations=[{"key": "spot", "operator": "Exists"}]),
        flavor("steady", nodeLabels={"pool": "steady"}),
        *cluster_queue("team-a", {"spot": {"nominalQuota": 2}, "steady": {"nominalQuota": 4}}),
    ]
    answer = simulate([queued(pods)], cluster)
    assert answer["verdict"] == "runs"
    assert {each["name"]: each["after"]["pods"]["requested"] for each in answer["pools"]} == {
        "spot": 0,
        "steady": 0,
        pool: pods,
    }


NINE = [*nodes(1, cpu="64"), flavor(), *cluster_queue("team-a", {"default-flavor": {"nominalQuota": 9}})]


def test_jobs_share_their_queue():
    answer = simulate([queued(5, name="a"), queued(5, name="b")], NINE)
    assert (answer["verdict"], brief(answer, "b")) == ("pending", ("at-risk", 0, "queue"))
    assert reason(answer, "b")["fix"] == "raise cpu of flavor default-flavor in ClusterQueue team-a to 10"


def test_kueue_admits_no_resource_that_it_does_not_cover():
    job = queued(1, containers=[container(requests={"cpu": "1", "memory": "1Gi"})])
    assert brief(simulate([job], NINE)) == ("pending", 0, "queue")


def test_a_queue_takes_only_the_namespaces_that_it_selects():
    queue = cluster_queue("team-a", {"default-flavor": {"nominalQuota": 9}}, namespaceSelector=None)
    assert brief(simulate([queued(1)], [*nodes(1), flavor(), *queue])) == ("pending", 0, "queue")


def test_a_queue_that_may_preempt_or_is_not_at_hand_is_unknown():
    queue = cluster_queue(
        "team-a",
        {"default-flavor": {"nominalQuota": 9}},
        reserved(9),
        preemption={"withinClusterQueue": "LowerPriority"},
    )
    assert simulate([queued(1)], [*nodes(1), flavor(), *queue])["verdict"] == "unknown"
    assert simulate([queued(1)], nodes(1))["verdict"] == "unknown"


def ray_cluster(workers, cpu="1"):
    template = {"spec": {"containers": sized(cpu)}}
    groups = [{"groupName": "small", "replicas": workers, "template": template}]
    result = custom("ray.io/v1", "RayCluster", {"headGroupSpec": {"template": template}, "workerGroupSpecs": groups})
    result["metadata"]["namespace"] = "default"
    return result


@pytest.mark.parametrize(("workers", "cpu", "verdict"), [(3, "1", "runs"), (4, "1", "pending"), (3, "500m", "unknown")])
def test_an_operators_pods_are_kept_where_they_still_match(workers, cpu, verdict):
    owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "app", "controller": True}
    labels = {"ray.io/cluster": "app"}
    pods = [made("v1", "Pod", f"p{i}", "default", spec={"nodeName": "n0", "containers": sized("1")}) for i in range(3)]
    for each, kind in zip(pods, ("head", "worker", "worker"), strict=True):
        group = "headgroup" if kind == "head" else "small"
        each["metadata"] |= {
            "ownerReferences": [owner],
            "labels": {**labels, "ray.io/node-type": kind, "ray.io/group": group},
        }
    assert simulate([ray_cluster(workers, cpu)], [*nodes(1), *pods])["verdict"] == verdict
