"""How many pods a workload makes, with which labels, and how many must start together."""

import subprocess
import sys

import pytest

from placer.kube import gangs, kinds
from tests.support import operators
from tests.support.helpers import custom

T = {"template": {"spec": {}}}


def found(api_version, kind, spec):
    return operators.found(custom(api_version, kind, spec))


def ray(**group):
    return {"headGroupSpec": T, "workerGroupSpecs": [{**T, **group}]}


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "expected"),
    [
        ("v1", "Pod", {}, [1]),
        ("apps/v1", "Deployment", T, [1]),
        ("apps/v1", "Deployment", {**T, "replicas": 0}, [0]),
        ("apps/v1", "StatefulSet", {**T, "replicas": "${N}"}, [None]),
        ("apps/v1", "StatefulSet", {**T, "replicas": True}, [None]),
        ("apps/v1", "DaemonSet", T, [None]),
        ("batch/v1", "Job", {**T, "parallelism": 8, "completions": 3}, [3]),
        ("batch/v1", "Job", {**T, "completions": 3}, [1]),
        ("batch/v1", "CronJob", {"jobTemplate": {"spec": {**T, "parallelism": 4}}}, [4]),
        ("batch.volcano.sh/v1alpha1", "Job", {"tasks": [{**T, "replicas": 2}, {**T, "replicas": 5}]}, [2, 5]),
        (
            "kubeflow.org/v1",
            "PyTorchJob",
            {"pytorchReplicaSpecs": {"Master": T, "Worker": {**T, "replicas": 3}}},
            [1, 3],
        ),
        ("ray.io/v1", "RayCluster", ray(replicas=1, minReplicas=2, numOfHosts=4), [1, 8]),
        ("ray.io/v1", "RayCluster", ray(replicas=9, maxReplicas=5), [1, 5]),
        ("ray.io/v1", "RayCluster", ray(replicas=9, suspend=True), [1, 0]),
        (
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            {"replicatedJobs": [{"replicas": 2, "template": {"spec": {**T, "parallelism": 3}}}]},
            [6],
        ),
        (
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            {"replicas": 2, "leaderWorkerTemplate": {"size": 4, "workerTemplate": {"spec": {}}}},
            [8],
        ),
        (
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            {
                "replicas": 2,
                "leaderWorkerTemplate": {"size": 4, "leaderTemplate": {"spec": {}}, "workerTemplate": {"spec": {}}},
            },
            [2, 6],
        ),
        ("sparkoperator.k8s.io/v1beta2", "SparkApplication", {"driver": {}, "executor": {"instances": 4}}, [1, 4]),
        ("monitoring.coreos.com/v1", "Prometheus", {"replicas": 2, "shards": 3}, [6]),
        ("serving.kserve.io/v1alpha1", "ServingRuntime", {}, [0]),
        (
            "serving.knative.dev/v1",
            "Service",
            {"template": {"metadata": {"annotations": {"autoscaling.knative.dev/min-scale": "3"}}, "spec": {}}},
            [3],
        ),
        ("kubevirt.io/v1", "VirtualMachine", {**T, "runStrategy": "Halted"}, [0]),
    ],
)
def test_replicas(api_version, kind, spec, expected):
    assert [each.replicas for each in found(api_version, kind, spec)] == expected


def test_a_pod_has_its_templates_labels_and_its_controllers():
    template = {"template": {"metadata": {"labels": {"app": "a"}}, "spec": {}}}
    (job,) = found("batch/v1", "Job", template)
    job.obj["metadata"]["labels"] = {"team": "not inherited"}
    assert job.pod_labels == {
        "app": "a",
        "job-name": job.identity.name,
        "batch.kubernetes.io/job-name": job.identity.name,
    }
    (_, worker) = found("ray.io/v1", "RayCluster", ray(groupName="gpu"))
    assert worker.pod_labels == {"ray.io/node-type": "worker", "ray.io/group": "gpu"}


def test_gangs():
    def volcano(**spec):
        tasks = [{**T, "replicas": 1}, {**T, "replicas": 4, "minAvailable": 2}]
        return gangs.minimum(found("batch.volcano.sh/v1alpha1", "Job", {"tasks": tasks, **spec}))

    assert volcano() == gangs.Minimum(3, (1, 2))
    assert volcano(minAvailable=5) == gangs.Minimum(5, (1, 2))
    assert volcano(minAvailable=2) == gangs.Minimum(2, (0, 0))
    assert gangs.minimum(found("apps/v1", "Deployment", T)) is None


def test_each_file_is_found_by_the_groups_of_its_kinds():
    for file in kinds.FILES.values():
        for key, sites in kinds.listing(file).items():
            group, names = key.split("/")
            assert all(kinds.KNOWN[group, name] is sites for name in names.split())


def test_an_operators_file_is_loaded_only_for_its_group():
    script = (
        "import sys; from placer.kube.kinds import KNOWN; KNOWN['apps', 'Deployment']; KNOWN['ray.io', 'RayJob']; "
        "KNOWN.get(('', 'ConfigMap')); print(*(name for name in sys.modules if name.startswith('placer.kube.kinds.')))"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.rpartition(".")[2] for name in loaded} == {"parts", "kubernetes", "ray"}
