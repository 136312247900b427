"""Where each kind keeps its pods, and layouts in which one field hides another."""

import pytest

import placer
from placer.kube import kinds, pod_spec_paths
from placer.kube.paths import steps
from tests.support.helpers import (
    ML,
    ML_PROFILE,
    ML_TOLERATION,
    ROOT,
    container,
    custom,
    expression,
    pod,
    profile,
    required,
    stream,
    write,
)

PLACED = {"nodeSelector": {"pool": "ml"}, "tolerations": [ML_TOLERATION]}
BY_AFFINITY = {"affinity": required([expression("pool", "ml")]), "tolerations": [ML_TOLERATION]}
OTHER = {"key": "other", "operator": "Exists"}
TWO_POOLS = """\
pools: {ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"]}, web: {labels: {pool: web}}}
rules: [{match: {component: [train, executor]}, pool: ml}, {pool: web}]
"""
PLAIN_SITES = [
    (group, kind, site)
    for (group, kind), own in kinds.KNOWN.items()
    for site in own
    if site.when is True and not site.inheritance.sources and not site.link and site.fields.tolerations
]


def placed(api_version, kind, spec, text=ML_PROFILE):
    loaded = profile(text)
    result = placer.place(custom(api_version, kind, spec), loaded)
    assert placer.place(result, loaded) == result
    return result["spec"]


def nest(path, value):
    for step in reversed(steps(path)):
        value = [value] if step == "[*]" else {"Worker" if step == "*" else step: value}
    return value


def dig(value, path):
    for step in steps(path):
        value = value[0 if step == "[*]" else "Worker" if step == "*" else step]
    return value


@pytest.mark.parametrize(("group", "kind", "site"), PLAIN_SITES, ids=[f"{k}:{s.path}" for _, k, s in PLAIN_SITES])
def test_every_site_is_placed(group, kind, site):
    api_version = f"{group}/{site.versions[0] if site.versions else 'v1'}".lstrip("/")
    obj = {"apiVersion": api_version, "kind": kind, **nest(site.path, {})}
    spec = dig(placer.place(obj, profile(ML_PROFILE + "rules: [{pool: ml, mode: require}]")), site.path)
    assert dig(spec, site.fields.tolerations) == [ML_TOLERATION]
    if site.fields.selector:
        assert dig(spec, site.fields.selector) == {
            **(site.fields.defaults or {}).get(pod_spec_paths.SELECTOR, {}),
            "pool": "ml",
        }
    else:
        assert dig(spec, site.fields.affinity)["nodeAffinity"] == BY_AFFINITY["affinity"]["nodeAffinity"]


def test_a_kind_is_known_by_its_group_too():
    template = {"template": {"spec": {}}}
    assert placed("v1", "Service", template) == template
    assert placed("batch.volcano.sh/v1alpha1", "Job", {"tasks": [template]}) == {
        "tasks": [{"template": {"spec": PLACED}}]
    }
    assert (
        placed("batch/v1", "CronJob", {"jobTemplate": {"spec": template}})["jobTemplate"]["spec"]["template"]["spec"]
        == PLACED
    )


def test_optional_components_are_never_created():
    assert placed("serving.kserve.io/v1beta1", "InferenceService", {"predictor": {}}) == {"predictor": PLACED}
    assert placed("kafka.strimzi.io/v1", "Kafka", {"kafka": {}}) == {"kafka": {"template": {"pod": BY_AFFINITY}}}
    assert placed("opentelemetry.io/v1beta1", "OpenTelemetryCollector", {"mode": "sidecar"}) == {"mode": "sidecar"}
    assert placed("argoproj.io/v1alpha1", "Rollout", {"workloadRef": {}}) == {"workloadRef": {}}


def test_paths_that_may_be_created_are():
    assert placed("postgresql.cnpg.io/v1", "Pooler", {}) == {"template": {"spec": {"containers": [], **PLACED}}}
    assert placed("opentelemetry.io/v1beta1", "OpenTelemetryCollector", {}) == {"mode": "deployment", **PLACED}
    assert placed("postgresql.cnpg.io/v1", "Cluster", {}) == {"affinity": PLACED}
    assert placed("rabbitmq.com/v1beta1", "RabbitmqCluster", None) == BY_AFFINITY
    assert placed("tekton.dev/v1", "PipelineRun", {}) == {"taskRunTemplate": {"podTemplate": PLACED}}
    assert placed("tekton.dev/v1beta1", "PipelineRun", {}) == {"podTemplate": PLACED}


def test_a_daemon_mode_is_not_pinned():
    assert "nodeSelector" not in placed("opentelemetry.io/v1beta1", "OpenTelemetryCollector", {"mode": "daemonset"})


def step(name, **fields):
    return {"name": name, "container": container(), **fields}


def test_an_inner_field_that_hides_the_outer_one_is_merged_into():
    inline = {
        "name": "dag",
        "dag": {"tasks": [{"inline": step("in", nodeSelector={"a": "b"})}]},
        "tolerations": [OTHER],
    }
    spec = placed(
        "argoproj.io/v1alpha1", "Workflow", {"templates": [step("plain"), step("own", tolerations=[OTHER]), inline]}
    )
    assert {key: spec[key] for key in PLACED} == PLACED
    assert spec["templates"][:2] == [step("plain"), step("own", tolerations=[OTHER, ML_TOLERATION])]
    assert spec["templates"][2]["tolerations"] == [OTHER, ML_TOLERATION]
    assert spec["templates"][2]["dag"]["tasks"][0]["inline"] == step("in", nodeSelector={"a": "b", "pool": "ml"})


def test_templates_with_different_pools_copy_what_they_would_hide():
    before = {"tolerations": [OTHER], "templates": [step("fetch"), step("train")]}
    assert placed("argoproj.io/v1alpha1", "Workflow", before, TWO_POOLS) == {
        "tolerations": [OTHER],
        "templates": [
            step("fetch", nodeSelector={"pool": "web"}),
            step("train", nodeSelector={"pool": "ml"}, tolerations=[OTHER, ML_TOLERATION]),
        ],
    }


def test_steps_that_lose_their_defaults_are_reported(cli):
    calling = {"name": "main", "steps": [[{"templateRef": {"name": "shared"}}]]}
    workflow = custom("argoproj.io/v1alpha1", "Workflow", {"templates": [step("fetch"), step("train"), calling]})
    cli("apply", "-p", write("p.yaml", TWO_POOLS), "--strict", stdin=stream(workflow)).refused(
        1, "no default can serve"
    )
    assert cli("apply", *ML, "--strict", stdin=stream(workflow)).err == "Placed 2 of 2 workloads.\n"


def test_a_kept_template_is_not_changed_through_the_defaults():
    before = {"templates": [step("a"), step("b", nodeSelector={"pool": "web"})]}
    spec = placed("argoproj.io/v1alpha1", "Workflow", before, ML_PROFILE + "onConflict: keep")
    assert spec == {"templates": [step("a", **PLACED), before["templates"][1]]}


def test_overrides_in_tekton_and_rabbitmq():
    spec = placed("tekton.dev/v1", "PipelineRun", {"taskRunSpecs": [{"podTemplate": {"nodeSelector": {"a": "b"}}}, {}]})
    assert spec["taskRunSpecs"] == [{"podTemplate": {"nodeSelector": {"a": "b", "pool": "ml"}}}, {}]
    path = "override.statefulSet.spec.template.spec"
    spec = placed("rabbitmq.com/v1beta1", "RabbitmqCluster", nest(path, {"tolerations": [OTHER]}))
    assert spec == {**nest(path, {"tolerations": [OTHER, ML_TOLERATION]}), **BY_AFFINITY}


def test_spark_never_gets_a_selector_at_both_levels():
    spark, roles = ("sparkoperator.k8s.io/v1beta2", "SparkApplication"), {"driver": {}, "executor": {}}
    assert placed(*spark, roles) == {"driver": PLACED, "executor": PLACED}
    shared, tolerated = {**roles, "nodeSelector": {"a": "b"}}, {"tolerations": [ML_TOLERATION]}
    assert placed(*spark, shared) == {
        "nodeSelector": {"a": "b", "pool": "ml"},
        "driver": tolerated,
        "executor": tolerated,
    }
    apart = placed(*spark, shared, TWO_POOLS)
    assert (apart["nodeSelector"], apart["executor"]) == ({"a": "b"}, BY_AFFINITY)


def test_flink_lists_are_never_blended():
    flink = ("flink.apache.org/v1beta1", "FlinkDeployment")
    assert placed(*flink, {}) == {"podTemplate": {"spec": PLACED}}
    spec = placed(*flink, nest("taskManager.podTemplate.spec", {"tolerations": [OTHER]}))
    assert "podTemplate" not in spec
    assert dig(spec, "jobManager.podTemplate.spec") == PLACED
    assert dig(spec, "taskManager.podTemplate.spec.tolerations") == [OTHER, ML_TOLERATION]


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "advice"),
    [
        ("ray.io/v1", "RayJob", {"clusterSelector": {}}, "submitterPodTemplate"),
        ("kafka.strimzi.io/v1", "KafkaNodePool", {"replicas": 3}, "place the Kafka"),
        ("machinelearning.seldon.io/v1", "SeldonDeployment", {"predictors": [{}]}, "componentSpecs"),
    ],
)
def test_an_unsafe_layout_is_reported_and_not_guessed(api_version, kind, spec, advice, cli):
    text = stream(custom(api_version, kind, spec))
    result = cli("apply", *ML, stdin=text)
    assert result.out == text
    assert "warning" in result.err
    cli("apply", *ML, "--strict", stdin=text).refused(1, advice)


def test_all_three_train_job_layouts():
    job = ("trainer.kubeflow.org/v1alpha1", "TrainJob")
    assert placed(*job, {"podSpecOverrides": [{}]}) == {"podSpecOverrides": [PLACED]}
    assert placed(*job, {"podTemplateOverrides": [{}]}) == {"podTemplateOverrides": [{"spec": PLACED}]}
    path = "runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*]"
    assert placed(*job, nest(path, {})) == nest(f"{path}.template.spec.template.spec", PLACED)


def test_a_profile_can_describe_its_own_kind():
    own = "kinds: {a.io/T: [{path: 'spec.roles.*', nodeSelector: null, affinity: pod.affinity, tolerations: pod.tolerations}]}"
    spec = placed("a.io/v1", "T", {"roles": {"train": {}, "other": {}}}, TWO_POOLS + own)
    assert spec["roles"] == {
        "train": {"pod": BY_AFFINITY},
        "other": {"pod": {"affinity": required([expression("pool", "web")])}},
    }


def test_a_pod_that_could_not_tolerate_its_pool_is_not_pinned_to_it():
    spec = pod()["spec"]
    assert placed("a.io/v1", "T", spec, ML_PROFILE + "kinds: {a.io/T: [{path: spec, tolerations: null}]}") == spec


def test_a_kinds_name_says_nothing_of_its_scope(cli):
    case = ROOT / "tests" / "faults" / "structure" / "scope-guessed-from-name"
    result = cli("apply", "-p", case / "placer.yaml", case / "clusterjob.yaml")
    assert (result.code, result.out) == (0, (case / "clusterjob.yaml").read_text())
