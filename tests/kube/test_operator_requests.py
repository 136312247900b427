"""Accelerators, CPU and memory that a pod asks for outside its containers."""

from pathlib import Path

import pytest

from placer.kube import quantities
from placer.kube.requests import accelerators, is_accelerator, is_claim, requests
from tests.support.helpers import ML, container, custom, load, load_all, pod, write
from tests.support.operators import enter_case, found

GPU = "nvidia.com/gpu"
ONE_GPU = {"limits": {GPU: 1}}
SPARK = ("sparkoperator.k8s.io/v1beta2", "SparkApplication")
SERVICE = ("serving.kserve.io/v1beta1", "InferenceService")


def asked(obj, *others):
    return [{name: quantities.spell(amount) for name, amount in requests(each).items()} for each in found(obj, *others)]


@pytest.mark.parametrize(
    "name",
    [
        *(
            GPU,
            "nvidia.com/mig-1g.10gb",
            "nvidia.com/GA102GL_A10",
            "amd.com/gpu",
            "gpu.intel.com/i915",
            "google.com/tpu",
        ),
        *("aws.amazon.com/neuron", "aws.amazon.com/neuroncore", "habana.ai/gaudi", "huawei.com/Ascend910"),
        *(
            "volcano.sh/vgpu-number",
            "aliyun.com/gpu-mem",
            "new-vendor.example/npu",
            "deviceclass.resource.kubernetes.io/a",
        ),
    ],
)
def test_accelerators(name):
    assert is_accelerator(name)


@pytest.mark.parametrize(
    "name",
    [
        *("cpu", "hugepages-2Mi", "kubernetes.io/batch-cpu", "vpc.amazonaws.com/efa", "vpc.amazonaws.com/pod-eni"),
        *("rdma/hca", "intel.com/sriov_netdevice", "nvidia.com/mlnxnics", "devices.kubevirt.io/kvm", "github.com/fuse"),
        *("sgx.intel.com/epc", "management.workload.openshift.io/cores", "networking.gke.io.networks/a.IP"),
    ],
)
def test_other_resources(name):
    assert not is_accelerator(name)


def test_a_claim_is_an_accelerator_and_a_count_of_none_is_not():
    claiming = pod(resourceClaims=[{"name": "a", "resourceClaimTemplateName": "one-gpu"}])
    (name,) = accelerators(*found(claiming))
    assert (name, is_claim(name), is_claim(GPU)) == ("claim one-gpu", True, False)
    assert accelerators(*found(pod(containers=[container(limits={GPU: 0})]))) == ()


def test_a_gpu_in_an_operators_field(cli):
    enter_case("gpu-in-an-operators-field")
    spark, machine = (each["spec"] for each in load_all(cli("apply", "spark-gpu.yaml", "vm.yaml").out))
    assert [spark[role]["nodeSelector"]["pool"] for role in ("driver", "executor")] == ["cpu", "gpu"]
    assert machine["template"]["spec"]["nodeSelector"] == {"pool": "gpu"}
    assert asked(load(Path("vm.yaml").read_text())) == [{"memory": "512Gi", GPU: "1"}]


def test_a_gpu_from_a_runtime(cli):
    enter_case("gpu-from-a-runtime-or-claim")
    runtime, service = load_all(cli("apply", "--strict", "isvc-runtime.yaml").out)
    assert (
        service["spec"]["predictor"]["nodeSelector"] == runtime["spec"]["nodeSelector"] == {"example.com/pool": "gpu"}
    )
    names = [accelerators(*found(load(Path(name).read_text()))) for name in ("dra.yaml", "mig.yaml")]
    assert names == [("claim one-gpu",), ("nvidia.com/mig-1g.10gb",)]


def test_spark_adds_its_overhead_to_the_heap():
    roles = {"driver": {"memory": "512m"}, "executor": {"cores": 4, "coreRequest": "3500m", "memory": "10g"}}
    assert asked(custom(*SPARK, {"type": "Scala", **roles})) == [
        {"cpu": "1", "memory": "896Mi"},
        {"cpu": "3500m", "memory": "11Gi"},
    ]
    assert asked(custom(*SPARK, {"type": "Python", **roles}))[1]["memory"] == "14Gi"
    assert asked(custom(*SPARK, {"executor": {"memory": "2g", "memoryOverhead": "1024"}}))[0]["memory"] == "3Gi"
    assert asked(custom(*SPARK, {"executor": {"memory": "${HEAP}"}})) == [{"cpu": "1"}]


def test_spark_takes_gpus_from_its_settings_and_its_template():
    conf = {"spark.executor.resource.gpu.vendor": "amd.com", "spark.executor.resource.gpu.amount": "2"}
    driver = {"template": {"spec": {"containers": [container(**ONE_GPU)]}}}
    workloads = found(custom(*SPARK, {"sparkConf": conf, "driver": driver, "executor": {}}))
    assert [accelerators(each) for each in workloads] == [(GPU,), ("amd.com/gpu",)]


def test_flink():
    settings = {"external-resource.gpu.kubernetes.config-key": GPU, "external-resource.gpu.amount": "1"}
    spec = {"flinkConfiguration": settings, "taskManager": {"resource": {"cpu": 0.5, "memory": "2048m"}}}
    assert asked(custom("flink.apache.org/v1beta1", "FlinkDeployment", spec))[1:] == [
        {},
        {"cpu": "500m", "memory": "2Gi", GPU: "1"},
    ]


def test_a_virtual_machine():
    def machine(domain, **spec):
        return custom("kubevirt.io/v1", "VirtualMachine", {"template": {"spec": {"domain": domain}}, **spec})

    devices = {"gpus": [{"deviceName": GPU}] * 2, "hostDevices": [{"deviceName": "a.io/fpga"}]}
    domain = {"cpu": {"cores": 4, "sockets": 2}, "memory": {"guest": "8Gi"}, "devices": devices}
    assert asked(machine(domain)) == [{"cpu": "800m", "memory": "8Gi", GPU: "2", "a.io/fpga": "1"}]
    assert asked(machine({"cpu": {"cores": 4, "dedicatedCPUPlacement": True}})) == [{"cpu": "4"}]
    sized = {"cpu": {"guest": 2}, "memory": {"guest": "4Gi"}, "gpus": [{"deviceName": GPU}]}
    big = custom("instancetype.kubevirt.io/v1beta1", "VirtualMachineClusterInstancetype", sized, "big")
    assert asked(machine({}, instancetype={"name": "big"}), big) == [{"cpu": "200m", "memory": "4Gi", GPU: "1"}]
    assert found(machine({}, instancetype={"name": "absent"}))[0].is_partial


def runtime(name, resources, kind="ClusterServingRuntime", **offer):
    formats = [{"name": "onnx", "autoSelect": True, **offer}]
    spec = {"supportedModelFormats": formats, "containers": [container("kserve-container", **resources)]}
    return custom("serving.kserve.io/v1alpha1", kind, spec, name)


def test_kserve_picks_a_runtime_as_its_controller_does():
    service = custom(*SERVICE, {"predictor": {"model": {"modelFormat": {"name": "onnx"}}}})
    plain, first = runtime("plain", {}, priority=1), runtime("first", ONE_GPU, priority=2)
    assert asked(service, plain, first) == asked(custom(*SERVICE, {"predictor": {"onnx": {}}}), first) == [{GPU: "1"}]
    assert asked(service, first, runtime("own", {}, "ServingRuntime")) == [{}]
    assert asked(service, runtime("manual", ONE_GPU, autoSelect=False)) == [{}]


def test_a_services_own_count_wins_over_its_runtimes():
    shared = runtime("shared", {"limits": {GPU: 1, "memory": "64Gi"}})
    service = custom(*SERVICE, {"predictor": {"model": {"runtime": "shared", "resources": {"limits": {GPU: 4}}}}})
    assert asked(service, shared) == [{GPU: "4"}]


def test_an_llm_service_is_laid_over_its_presets_in_order():
    def preset(name, **limits):
        spec = {"template": {"containers": [container("main", limits=limits)]}}
        return custom("serving.kserve.io/v1alpha1", "LLMInferenceServiceConfig", spec, name)

    service = custom("serving.kserve.io/v1alpha1", "LLMInferenceService", {"baseRefs": [{"name": "a"}, {"name": "b"}]})
    assert asked(service, preset("a", **{GPU: 1, "cpu": 2}), preset("b", **{GPU: 8})) == [{GPU: "8", "cpu": "2"}]


def test_a_tekton_run_asks_for_what_its_tasks_do():
    task = custom("tekton.dev/v1", "Task", {"steps": [{"image": "a", "computeResources": ONE_GPU}]}, "train")
    pipeline = custom("tekton.dev/v1", "Pipeline", {"tasks": [{"taskRef": {"name": "train"}}]}, "all")
    assert asked(custom("tekton.dev/v1", "PipelineRun", {"pipelineRef": {"name": "all"}}), pipeline, task) == [
        {GPU: "1"}
    ]
    assert asked(custom("tekton.dev/v1", "TaskRun", {"taskSpec": task["spec"]})) == [{GPU: "1"}]


def test_a_nim_service_is_given_a_gpu_unless_it_claims_one():
    nim = ("apps.nvidia.com/v1alpha1", "NIMService")
    assert accelerators(*found(custom(*nim, {}))) == (GPU,)
    assert accelerators(*found(custom(*nim, {"draResources": [{"resourceClaimName": "a"}]}))) == ("claim a",)


def test_each_pod_of_a_model_that_spans_nodes_has_a_gpu():
    def service(**model):
        return custom(*SERVICE, {"predictor": {"model": {"runtime": "shared", **model}, "workerSpec": {}}})

    assert asked(service()) == [{GPU: "1"}, {GPU: "1"}]
    assert asked(service(resources={"limits": {"amd.com/gpu": 2}}))[0] == {"amd.com/gpu": "2"}
    assert asked(service(), runtime("shared", {"limits": {GPU: 4}}))[0] == {GPU: "4"}


@pytest.mark.parametrize(
    ("obj", "default"),
    [
        (custom("tekton.dev/v1", "TaskRun", {}), "`default-pod-template`"),
        (custom("tekton.dev/v1", "PipelineRun", {}), "`default-pod-template`"),
        (custom("acid.zalan.do/v1", "postgresql", {}), "`toleration` in the operator's configuration"),
    ],
)
def test_an_edit_that_may_replace_an_operators_own_default_says_so(obj, default, cli):
    path = write("object.json", obj)
    assert default in cli("apply", "--strict", "-i", *ML, path).err
    assert default not in cli("apply", "--strict", "-i", *ML, path).err
