"""An operator's object with a value of the wrong shape gets a result or a located error, and never a traceback."""

import contextlib
import copy

import pytest
from msgspec.structs import replace

import placer
from placer.core.errors import PlacerError
from placer.kube import gangs
from placer.kube.pod_info import PodInfo
from placer.kube.requests import accelerators
from tests.support.helpers import container, custom, profile
from tests.support.operators import EXAMPLES, found

GPU = {"limits": {"nvidia.com/gpu": 1}}
TEMPLATE = {"template": {"spec": {"containers": [container("node", **GPU)], "tolerations": [{"operator": "Exists"}]}}}
SERVED = {"supportedModelFormats": [{"name": "a", "autoSelect": True, "priority": 1}], "containers": [container()]}
DOMAIN = {
    "cpu": {"cores": 2},
    "memory": {"guest": "1Gi"},
    "devices": {"gpus": [{"deviceName": "a/b"}]},
    "resources": GPU,
}
STEPS = [
    {"name": "a", "nodeSelector": {"a": "b"}, "dag": {"tasks": [{"template": "b"}, {"inline": {"script": {}}}]}},
    {"name": "b", "container": container()},
]
EXECUTOR = {"cores": 1, "memory": "1g", "gpu": {"name": "a/b", "quantity": 1}, **TEMPLATE}
RUNTIME = {
    "mlPolicy": {"numNodes": 2},
    "template": {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": TEMPLATE}}]}},
}
GROUPS = [
    *(
        [each]
        for each in EXAMPLES
        if each["kind"] in ("AppWrapper", "Elasticsearch", "NIMService", "NIMCache", "CephCluster")
    ),
    [custom("argoproj.io/v1alpha1", "Workflow", {"entrypoint": "a", "templates": STEPS})],
    [
        custom(
            "sparkoperator.k8s.io/v1beta2",
            "SparkApplication",
            {"type": "Python", "sparkConf": {"a": "b"}, "executor": EXECUTOR},
        )
    ],
    [
        custom(
            "flink.apache.org/v1beta1",
            "FlinkDeployment",
            {"flinkConfiguration": {"a": "b"}, "taskManager": {"resource": {"cpu": 1, "memory": "1g"}}},
        )
    ],
    [custom("ray.io/v1", "RayJob", {"rayClusterSpec": {"headGroupSpec": TEMPLATE}})],
    [
        custom(
            "tekton.dev/v1",
            "PipelineRun",
            {"pipelineSpec": {"tasks": [{"taskSpec": {"steps": [{"computeResources": GPU}]}}]}},
        )
    ],
    [
        custom(
            "kubevirt.io/v1",
            "VirtualMachine",
            {"instancetype": {"name": "app"}, "template": {"spec": {"domain": DOMAIN}}},
        ),
        custom("instancetype.kubevirt.io/v1beta1", "VirtualMachineClusterInstancetype", {"cpu": {"guest": 1}}),
    ],
    [
        custom(
            "serving.kserve.io/v1beta1", "InferenceService", {"predictor": {"model": {"modelFormat": {"name": "a"}}}}
        ),
        custom("serving.kserve.io/v1alpha1", "ServingRuntime", SERVED),
    ],
    [
        custom(
            "trainer.kubeflow.org/v1alpha1",
            "TrainJob",
            {"runtimeRef": {"name": "app"}, "runtimePatches": [{"manager": "a/b"}]},
        ),
        custom("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", RUNTIME),
    ],
]


def spoiled(value):
    """Yield copies of a value, each with one part replaced by one of another type."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for wrong in (None, "text", 7, [[]], {"a": {}}, *spoiled(value[key])):
            changed = copy.copy(value)
            changed[key] = wrong
            yield changed


def hashed(pod):
    """All but a pod's labels and claim templates, which are maps, may serve as a key."""
    return hash(replace(pod, labels=tuple(pod.labels.items()), claim_templates=()))


@pytest.mark.parametrize("objects", GROUPS, ids=lambda objects: objects[0]["kind"])
def test_no_shape_gives_a_traceback(objects):
    pools = profile("pools: {a: {labels: {pool: a}, taints: [a], resources: {requests: {cpu: 1}}}}")
    read = 0
    for index, obj in enumerate(objects):
        for spec in spoiled(obj["spec"]):
            changed = [*objects[:index], {**obj, "spec": spec}, *objects[index + 1 :]]
            with contextlib.suppress(PlacerError):
                workloads = found(*changed)
                gangs.minimum(workloads)
                read += len([(hashed(PodInfo.of(each)), accelerators(each), each.replicas) for each in workloads])
                placer.place({"apiVersion": "v1", "kind": "List", "items": changed}, pools)
    assert read
