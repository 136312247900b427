"""Edits that create a template, or that would erase a default or strand a helper pod."""

from pathlib import Path

import pytest

from tests.support.helpers import (
    ML,
    ML_TOLERATION,
    PREFERRED,
    container,
    custom,
    expression,
    load,
    load_all,
    node,
    pod,
    required,
    stream,
    write,
)
from tests.support.operators import EXAMPLES, enter_case, found, placed

PLACED = {"nodeSelector": {"pool": "ml"}, "tolerations": [ML_TOLERATION]}
OTHER = {"key": "other", "operator": "Exists"}
TRAIN_JOB = ("trainer.kubeflow.org/v1alpha1", "TrainJob")
BY_GPU = """\
pools: {ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"]}, web: {labels: {pool: web}}}
rules: [{match: {requests: nvidia.com/gpu}, pool: ml}, {pool: web}]
"""
EITHER = "pools: {a: {labels: {pool: a}}, b: {labels: {pool: b}}}\nrules: [{pool: [a, b]}]"


@pytest.mark.parametrize("obj", EXAMPLES, ids=lambda obj: obj["kind"])
def test_each_example_is_placed_where_check_then_finds_it(obj, cli):
    (spec,) = placed(cli, obj)
    assert all(ML_TOLERATION in each.field("tolerations") for each in found({**obj, "spec": spec}))
    assert cli("check", "--strict", "-p", "ml.yaml", stdin=stream({**obj, "spec": spec})).code == 0


def test_kinds_are_not_passed_in_silence(cli):
    enter_case("kinds-passed-in-silence")
    before = load_all(Path("objects.yaml").read_text())
    result = cli("apply", "--label", "pool=a", "objects.yaml")
    assert [old == new for old, new in zip(before, load_all(result.out), strict=True)] == [False] * 15
    named = ("SeldonRuntime seldon: component was not placed", "SeldonRuntime plain")
    cli("apply", "--strict", "--label", "pool=a", "seldon.yaml").refused(1, *named)


def test_a_seldon_runtime_gets_an_override_for_each_component_of_its_config(cli):
    components = [{"name": name, "podSpec": {"containers": [container()]}} for name in ("scheduler", "envoy", "meter")]
    config = custom("mlops.seldon.io/v1alpha1", "SeldonConfig", {"components": components}, "default")
    off = {"name": "meter", "disable": True}
    runtime = custom("mlops.seldon.io/v1alpha1", "SeldonRuntime", {"seldonConfig": "default", "overrides": [off]})
    (spec,) = placed(cli, runtime, options=(*ML, "--cluster", write("cluster.json", stream(config))))
    assert spec["overrides"] == [off, {"name": "scheduler", "podSpec": PLACED}, {"name": "envoy", "podSpec": PLACED}]


def test_an_issuers_solver_is_placed_and_an_issuer_with_none_is_not_mentioned(cli):
    enter_case("pod-holder-unnoticed")
    (solver,) = load(cli("apply", *ML, "--strict", "issuer.yaml").out)["spec"]["acme"]["solvers"]
    assert solver["http01"]["ingress"]["podTemplate"]["spec"] == {
        **PLACED,
        "nodeSelector": {"kubernetes.io/os": "linux", "pool": "ml"},
    }
    plain = custom("cert-manager.io/v1", "Issuer", {"selfSigned": {}})
    assert cli("apply", *ML, stdin=stream(plain, pod())).err == "Placed 1 of 1 workload.\n"


def test_operators_defaults_are_carried_over(cli):
    enter_case("operator-default-erased")
    affinity = load(cli("apply", "--strict", "-p", "pools.yaml", "es.yaml").out)["spec"]["nodeSets"][0]["podTemplate"][
        "spec"
    ]["affinity"]
    (apart,) = affinity["podAntiAffinity"][PREFERRED]
    assert apart["podAffinityTerm"]["labelSelector"] == {
        "matchLabels": {"elasticsearch.k8s.elastic.co/cluster-name": "es"}
    }
    search, queue = load_all(cli("apply", "--strict", "-p", "sized.yaml", "es-gpu.yaml", "rabbit.yaml").out)
    (main,) = search["spec"]["nodeSets"][0]["podTemplate"]["spec"]["containers"]
    assert main["resources"] == {"requests": {"cpu": "2", "memory": "2Gi"}, "limits": {"memory": "2Gi"}}
    assert queue["spec"]["resources"] == {
        "requests": {"cpu": "2", "memory": "2Gi"},
        "limits": {"cpu": "2000m", "memory": "2Gi"},
    }


def test_a_default_neither_lowers_a_limit_nor_returns_once_turned_off(cli):
    sized = write("p.yaml", "pools: {a: {labels: {p: a}, resources: {requests: {cpu: 4}, limits: {memory: 8Gi}}}}")
    (queue,) = placed(cli, custom("rabbitmq.com/v1beta1", "RabbitmqCluster", {}), options=("-p", sized))
    assert queue["resources"] == {"requests": {"cpu": "4"}, "limits": {"memory": "8Gi", "cpu": "4"}}
    search = custom(
        "elasticsearch.k8s.elastic.co/v1", "Elasticsearch", {"nodeSets": [{"podTemplate": {"spec": {"affinity": {}}}}]}
    )
    (spec,) = placed(cli, search, options=("-p", write("p.yaml", EITHER)))
    assert list(spec["nodeSets"][0]["podTemplate"]["spec"]["affinity"]) == ["nodeAffinity"]


def test_a_default_that_cannot_be_copied_is_a_warning(cli):
    mysql = custom("pxc.percona.com/v1", "PerconaXtraDBCluster", {"pxc": {"size": 3}})
    cli("apply", "--strict", "-p", write("p.yaml", EITHER), stdin=stream(mysql)).refused(1, "anti-affinity")
    assert placed(cli, mysql) == [{"pxc": {"size": 3, **PLACED}}]
    kibana = custom(
        "kibana.k8s.elastic.co/v1", "Kibana", {"podTemplate": {"spec": {"containers": [{"name": "kibana"}]}}}
    )
    sized = write("p.yaml", "pools: {a: {labels: {p: a}, resources: {requests: {cpu: 1}}}}")
    cli("apply", "--strict", "-p", sized, stdin=stream(kibana)).refused(1, "ECK sets its default")


def test_a_step_inherits_from_its_dag(cli):
    enter_case("step-inherits-from-its-dag")
    assert cli("check", "--strict", "--nodes", "nodes.yaml", "argo-check.yaml").code == 0
    _, prep, train = load(cli("apply", "--strict", "-p", "profile.yaml", "argo.yaml").out)["spec"]["templates"]
    assert (prep["nodeSelector"], "tolerations" in prep) == ({"disk": "ssd", "pool": "cpu"}, False)
    assert train["nodeSelector"] == {"disk": "ssd", "pool": "gpu"}
    assert [each["key"] for each in train["tolerations"]] == ["sandbox", "nvidia.com/gpu"]


def test_a_step_with_two_unlike_callers_is_not_given_the_fields_of_one(cli):
    def calling(disk):
        return {"name": disk, "nodeSelector": {"disk": disk}, "steps": [[{"template": "fetch"}]]}

    steps = [
        {"name": "fetch", "container": container()},
        {"name": "train", "container": container(limits={"nvidia.com/gpu": 1})},
    ]
    workflow = custom("argoproj.io/v1alpha1", "Workflow", {"templates": [calling("ssd"), calling("hdd"), *steps]})
    cli("apply", "-p", write("p.yaml", BY_GPU), stdin=stream(workflow)).refused(1, "the templates that call it")
    (spec,) = placed(cli, workflow)
    assert [each.get("nodeSelector") for each in spec["templates"]] == [
        {"disk": "ssd", "pool": "ml"},
        {"disk": "hdd", "pool": "ml"},
        None,
        None,
    ]


def test_a_stranded_hook_fails_strict_on_every_run(cli):
    enter_case("deployer-hook-stranded")
    cli("apply", "--strict", *ML, "dc.yaml").refused(1, "hook pods copy")
    cli("apply", "--strict", *ML, stdin=cli("apply", *ML, "dc.yaml").out).refused(1, "hook pods copy")
    assert cli("apply", "--strict", "--label", "pool=ml", "dc.yaml").code == 0


def test_tektons_affinity_assistant_is_a_warning_only_with_affinity(cli):
    enter_case("affinity-assistant")
    result = cli("apply", "--strict", "tekton.yaml")
    assert (result.code, "warning: a workspace is a claim" in result.err) == (0, True)
    assert "workspace" not in cli("apply", "--pool", "a", "tekton.yaml").err


def test_a_torchx_role_is_a_component(cli):
    enter_case("torchx-role")
    tasks = load(cli("apply", "dryrun.txt").out)["spec"]["tasks"]
    assert [each["template"]["spec"]["nodeSelector"]["p"] for each in tasks] == ["cpu", "cpu", "gpu", "gpu"]


def test_sparks_template_tolerations_add_to_its_own(cli):
    template = {"template": {"spec": {"tolerations": [ML_TOLERATION]}}}
    app = custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", {"driver": {**template, "tolerations": [OTHER]}})
    nodes = write("nodes.json", stream(node("a", taints=["dedicated=ml:NoSchedule", "other:NoSchedule"])))
    assert cli("check", "--nodes", nodes, stdin=stream(app)).code == 0
    assert placed(cli, app)[0]["driver"]["tolerations"] == [OTHER]
    app["spec"]["driver"]["nodeSelector"] = {"pool": "ml"}
    (moved,) = placed(cli, app, options=("-p", write("p.yaml", BY_GPU), "--on-conflict", "replace"))
    assert moved["driver"] == {**template, "tolerations": [OTHER], "nodeSelector": {"pool": "web"}}


def jobs(spec):
    (patch,) = spec["runtimePatches"]
    listed = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    return {each["name"]: each["template"]["spec"]["template"]["spec"] for each in listed}


def test_a_plain_train_job_is_placed_and_its_assumptions_are_said(cli):
    job = custom(*TRAIN_JOB, {"runtimeRef": {"name": "torch"}})
    assert jobs(*placed(cli, job)) == {"node": PLACED}
    said = cli("apply", *ML, stdin=stream(job)).err
    assert ("Trainer 2.2" in said, "runtime is not in the input" in said) == (True, True)


def test_a_train_job_gets_an_entry_for_each_job_of_its_runtime(cli):
    def job(name, **fields):
        return {"name": name, "template": {"spec": {"template": {"spec": fields}}}}

    listed = [
        job("model-initializer"),
        job("node", tolerations=[OTHER], containers=[container("node", limits={"nvidia.com/gpu": 1})]),
    ]
    spec = {"mlPolicy": {"numNodes": 4}, "template": {"spec": {"replicatedJobs": listed}}}
    runtime = custom(TRAIN_JOB[0], "ClusterTrainingRuntime", spec, "torch")
    train = custom(*TRAIN_JOB, {"runtimeRef": {"name": "torch"}})
    options = ("-p", write("p.yaml", BY_GPU), "--cluster", write("cluster.json", stream(runtime)))
    assert jobs(*placed(cli, train, options=options)) == {
        "model-initializer": {"nodeSelector": {"pool": "web"}},
        "node": {**PLACED, "tolerations": [OTHER, ML_TOLERATION]},
    }
    assert [each.replicas for each in found(train, runtime)] == [1, 4]


def test_a_train_job_takes_the_layout_of_its_crd(cli):
    schema = {"openAPIV3Schema": {"properties": {"spec": {"properties": {"podTemplateOverrides": {}}}}}}
    crd = custom(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        {"versions": [{"schema": schema}]},
        "trainjobs.trainer.kubeflow.org",
    )
    _, spec = placed(cli, crd, custom(*TRAIN_JOB, {}))
    assert spec == {"podTemplateOverrides": [{"targetJobs": [{"name": "node"}], "spec": PLACED}]}


def test_a_ray_jobs_default_submitter_is_spelled_out(cli):
    cluster = {"headGroupSpec": {"template": {"spec": {"containers": [container(image="ray:2")]}}}}
    (spec,) = placed(cli, custom("ray.io/v1", "RayJob", {"rayClusterSpec": cluster}))
    resources = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
    submitter = {"name": "ray-job-submitter", "image": "ray:2", "resources": resources}
    assert spec["submitterPodTemplate"] == {"spec": {"restartPolicy": "Never", "containers": [submitter], **PLACED}}
    (spec,) = placed(cli, custom("ray.io/v1", "RayJob", {"rayClusterSpec": cluster, "submissionMode": "HTTPMode"}))
    assert "submitterPodTemplate" not in spec


def test_an_llm_services_router_is_placed_if_it_runs(cli):
    def router(scheduler):
        service = custom("serving.kserve.io/v1alpha1", "LLMInferenceService", {"router": {"scheduler": scheduler}})
        return placed(cli, service)[0]["router"]["scheduler"]

    assert router({}) == {"template": PLACED}
    assert router({"pool": {"ref": {"name": "a"}}}) == {"pool": {"ref": {"name": "a"}}}


def test_what_a_runtime_selects_is_overridden_or_reported(cli):
    def options(**fields):
        runtime = custom("serving.kserve.io/v1alpha1", "ServingRuntime", fields, "shared")
        return ("-p", write("p.yaml", BY_GPU), "--pool", "ml", "--cluster", write("cluster.json", stream(runtime)))

    service = custom("serving.kserve.io/v1beta1", "InferenceService", {"predictor": {"model": {"runtime": "shared"}}})
    (spec,) = placed(cli, service, options=options(nodeSelector={"pool": "web"}, tolerations=[OTHER]))
    assert (spec["predictor"]["nodeSelector"], spec["predictor"]["tolerations"]) == (
        {"pool": "ml"},
        [OTHER, ML_TOLERATION],
    )
    elsewhere = options(affinity=required([expression("pool", "web")]))
    cli("apply", "--strict", *elsewhere, stdin=stream(service)).refused(1, "ServingRuntime shared, which rule out ml")


def test_an_app_wrapper_is_placed_through_the_objects_in_it(cli):
    template = {"template": {"spec": {"containers": [container()]}}}
    torch = custom("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": {"Worker": {**template, "replicas": 3}}})
    declared = {"template": custom("a.io/v1", "Own", template), "podSets": [{"path": "template.spec.template"}]}
    components = [{"template": torch}, declared, {"template": custom("v1", "Service", {})}]
    wrapper = custom("workload.codeflare.dev/v1beta2", "AppWrapper", {"components": components})
    workloads = found({**wrapper, "spec": placed(cli, wrapper)[0]})
    assert [(each.components[0], each.replicas, each.field("nodeSelector")) for each in workloads] == [
        ("Worker", 3, {"pool": "ml"}),
        ("spec", None, {"pool": "ml"}),
    ]
    del declared["podSets"]
    cli("apply", "--strict", *ML, stdin=stream(wrapper)).refused(1, "does not know the kind Own")


def test_rooks_daemons_with_an_affinity_of_their_own_are_placed_too(cli):
    placement = {"mon": required([expression("disk", "ssd")]), "mgr": {"tolerations": [OTHER]}}
    (spec,) = placed(cli, custom("ceph.rook.io/v1", "CephCluster", {"placement": placement}))
    assert spec["placement"] == {
        "all": {**required([expression("pool", "ml")]), "tolerations": [ML_TOLERATION]},
        "mon": required([expression("disk", "ssd"), expression("pool", "ml")]),
        "mgr": {"tolerations": [OTHER]},
    }


@pytest.mark.parametrize(("resource", "code"), [("nvidia.com/gpu", 1), ("memory", 0)])
def test_an_accelerator_in_argos_patch_is_not_passed_in_silence(resource, code, cli):
    patch = f"containers: [{{name: main, resources: {{limits: {{{resource}: 1}}}}}}]"
    spec = {"templates": [{"name": "train", "container": {"image": "train"}, "podSpecPatch": patch}]}
    text = stream(custom("argoproj.io/v1alpha1", "Workflow", spec))
    result = cli("apply", "--strict", *ML, stdin=text)
    assert (result.code, "asks for an accelerator" in result.err) == (code, bool(code))
    assert cli("check", "--strict", *ML, stdin=cli("apply", *ML, stdin=text).out).code == code
