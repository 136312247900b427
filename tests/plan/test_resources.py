"""Requests and limits."""

import json

import pytest

import placer
from tests.support.helpers import SAMPLES, container, custom, load, pod, profile, stream, write

GPU = "nvidia.com/gpu"
ONE = {"limits": {GPU: "1"}}


def placed(obj, resources=ONE, **rule):
    loaded = profile(
        {"pools": {"gpu": {"labels": {"pool": "gpu"}}}, "rules": [{"pool": "gpu", "resources": resources, **rule}]}
    )
    result = placer.place(obj, loaded)
    assert placer.place(result, loaded) == result
    return result


def sized(obj, route=()):
    """Return the paths, less their last step, at which an object has resources."""
    if not isinstance(obj, dict | list):
        return []
    children = obj.items() if isinstance(obj, dict) else enumerate(obj)
    own = [".".join(map(str, route))] * ("resources" in obj or "resourcesPerNode" in obj)
    return own + [path for key, child in children for path in sized(child, (*route, key))]


@pytest.mark.parametrize(
    ("present", "wanted", "expected"),
    [
        ({}, {"requests": {GPU: "2"}}, {"requests": {GPU: "2"}, "limits": {GPU: "2"}}),
        (
            {"limits": {GPU: 4}},
            {"requests": {GPU: "1"}, "limits": {GPU: "1"}},
            {"limits": {GPU: 4}, "requests": {GPU: "4"}},
        ),
        ({"requests": {GPU: 2}}, ONE, {"requests": {GPU: 2}, "limits": {GPU: "2"}}),
        (
            {"limits": {"cpu": "500m"}},
            {"requests": {"cpu": "2"}},
            {"limits": {"cpu": "500m"}, "requests": {"cpu": "500m"}},
        ),
        (
            {"requests": {"memory": "9G"}},
            {"limits": {"memory": "8Gi"}},
            {"requests": {"memory": "9G"}, "limits": {"memory": "9G"}},
        ),
        (
            {"requests": {"memory": "8G"}},
            {"limits": {"memory": "8Gi"}},
            {"requests": {"memory": "8G"}, "limits": {"memory": "8Gi"}},
        ),
        (
            {"requests": {"cpu": 1}, "limits": None},
            {"requests": {"cpu": "2"}},
            {"requests": {"cpu": 1}, "limits": None},
        ),
    ],
)
def test_existing_values_stay_and_added_ones_are_clamped(present, wanted, expected):
    assert placed(pod(containers=[container(**present)]), wanted)["spec"]["containers"][0]["resources"] == expected


def test_the_main_container():
    three = [container("proxy"), container("model"), container("app")]
    default = {"annotations": {"kubectl.kubernetes.io/default-container": "model"}}
    assert sized(placed(pod(metadata=default, containers=three), container="proxy")) == ["spec.containers.0"]
    assert sized(placed(pod(metadata=default, containers=three))) == ["spec.containers.1"]
    assert sized(placed(pod(containers=three))) == ["spec.containers.2"]
    with pytest.raises(placer.PlacerError, match=r"several containers \(proxy, model\).*`container:`"):
        placed(pod(containers=three[:2]))
    with pytest.raises(placer.PlacerError, match="no container 'modle'; did you mean 'model'"):
        placed(pod(containers=three), container="modle")


def test_resources_need_require_mode():
    assert (
        sized(placer.place(pod(), profile({"pools": {"p": {"resources": ONE}}, "rules": [{"mode": "tolerate"}]}))) == []
    )


def test_a_result_that_the_api_server_would_refuse_is_an_error():
    with pytest.raises(placer.PlacerError, match="above the pod's limit"):
        placed(pod(resources={"limits": {"cpu": "1"}}), {"requests": {"cpu": "1"}, "limits": {"cpu": "2"}})


def test_workers_get_gpus_and_the_launcher_does_not():
    role = {"template": {"spec": pod()["spec"]}}
    job = custom("kubeflow.org/v2beta1", "MPIJob", {"mpiReplicaSpecs": {"Launcher": role, "Worker": role}})
    for match, expected in (
        ({"kind": "MPIJob"}, "Worker"),
        ({"component": "worker"}, "Worker"),
        ({"component": "Launcher"}, "Launcher"),
    ):
        assert sized(placed(job, match=match)) == [f"spec.mpiReplicaSpecs.{expected}.template.spec.containers.0"]


def test_each_kinds_own_place_for_resources():
    sidecar = {"containers": [container("sidecar")]}
    service = custom(
        "serving.kserve.io/v1beta1",
        "InferenceService",
        {"predictor": {"sklearn": {}, **sidecar}, "transformer": sidecar},
    )
    assert sized(placed(service)) == ["spec.predictor.sklearn"]
    assert sized(placed(custom("monitoring.coreos.com/v1", "Prometheus", sidecar))) == ["spec"]
    assert sized(placed(custom("kibana.k8s.elastic.co/v1", "Kibana", {"podTemplate": {"spec": sidecar}}))) == []
    overrides = [{"targetJobs": [{"name": name}]} for name in ("dataset-initializer", "node")]
    assert sized(placed(custom("trainer.kubeflow.org/v1alpha1", "TrainJob", {"podSpecOverrides": overrides}))) == [
        "spec.trainer"
    ]
    group = {"groupName": "big", "template": {"spec": {"containers": [container("ray"), container("app")]}}}
    cluster = custom("ray.io/v1", "RayCluster", {"headGroupSpec": group, "workerGroupSpecs": [group]})
    for name in ("big", "worker"):
        assert sized(placed(cluster, match={"component": name})) == [
            "spec.workerGroupSpecs.0.template.spec.containers.0"
        ]


def test_a_shared_runtime_must_be_named():
    runtime = custom("serving.kserve.io/v1alpha1", "ServingRuntime", pod()["spec"])
    assert sized(placed(runtime)) == []
    assert sized(placed(runtime, match={"kind": "ServingRuntime"})) == ["spec.containers.0"]


def test_a_kind_that_takes_no_resources_says_so(cli):
    spark = custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", {"driver": {}})
    assert (
        "none were written"
        in cli("apply", "-p", write("p.json", {"pools": {"p": {"resources": ONE}}}), stdin=stream(spark)).err
    )


def hardware(name, **scheduling):
    base = load((SAMPLES / "openshift-ai" / "hardwareprofile.yaml").read_text())
    return {**base, "metadata": {"name": name}, "spec": {**base["spec"], "scheduling": scheduling}}


def test_the_annotation_picks_among_hardware_profiles(cli):
    path = write(
        "all.json",
        stream(*(hardware(name, type="Node", node={"nodeSelector": {"card": name}}) for name in ("t4", "a100"))),
    )
    service = SAMPLES / "openshift-ai" / "isvc.yaml"
    predictor = load(cli("apply", "-p", path, service).out)["spec"]["predictor"]
    assert (predictor["nodeSelector"], predictor["tolerations"][0]["key"]) == (
        {"card": "a100"},
        "example.com/maintenance",
    )
    cli("apply", "-p", write("one.json", hardware("t4")), service).refused(2, "unknown pool 'a100'", "--pool overrides")


def test_two_hardware_profiles_with_one_name_are_refused(cli):
    cli("apply", "-p", write("two.json", stream(hardware("a"), hardware("a"))), stdin=stream(pod())).refused(
        2, "keep one"
    )


def test_a_queue_profile_sets_kueues_label(cli):
    path = write("queue.json", hardware("q", type="Queue", kueue={"localQueueName": "team-a", "priorityClass": "None"}))
    result = json.loads(cli("apply", "-p", path, stdin=stream(pod())).out)
    assert (result["metadata"]["labels"], set(result["spec"])) == (
        {"kueue.x-k8s.io/queue-name": "team-a"},
        {"containers"},
    )
    other = stream(pod(metadata={"labels": {"kueue.x-k8s.io/queue-name": "team-b"}}))
    cli("apply", "-p", path, stdin=other).refused(1, "but it has team-b")
    assert "team-b" not in cli("apply", "-p", path, "--on-conflict", "replace", stdin=other).out
