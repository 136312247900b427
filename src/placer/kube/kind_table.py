"""The kinds that placer knows, by group and kind."""

from __future__ import annotations

from typing import Any

from placer.kube.paths import as_list, as_map, as_text, find, get, steps
from placer.kube.sites import (
    AFFINITY,
    AUXILIARY,
    DEFAULTS,
    FIELDS,
    FIRST,
    OVERRIDE,
    SELECTOR,
    SHARED,
    TOLERATIONS,
    Site,
    Test,
)

Sites = tuple[Site, ...]

POD = "spec.template.spec"
JOB = "template.spec.template.spec"
NO_CONTAINERS: dict[str, Any] = {"containers": (), "init_containers": (), "supplied": True}
OPERATED: dict[str, Any] = {"resources": "resources", "images": ("image",), "supplied": True}


def _at(data: Any, path: str) -> Any:
    return get(data, steps(path))


def _has(*paths: str) -> Test:
    return lambda obj, _: any(value for path in paths for _, value in find(obj, steps(path)))


def _not(test: Test) -> Test:
    return lambda obj, own: not test(obj, own)


def _lacks(*paths: str) -> Test:
    return _not(_has(*paths))


def _mode(mode: str) -> Test:
    return lambda obj, _: as_text(_at(obj, "spec.mode")).lower() == mode


def _sets_a_field(_: Any, own: dict[str, Any]) -> bool:
    return any(own.get(field) for field in FIELDS)


def _under(*paths: str) -> dict[str, tuple[str, ...]]:
    return {field: tuple(f"{path}.{field}" for path in paths) for field in FIELDS}


def _unsafe(path: str, component: str, when: Test, advice: str) -> Site:
    site = Site(path, when=when, component=component, unsafe=advice, partial=True, **NO_CONTAINERS)
    return site._replace(selector=None, tolerations=None, affinity=None)


def _inference_service() -> Sites:
    servers = "model huggingface lightgbm onnx paddle pmml pytorch sklearn tensorflow triton xgboost"
    own = (*servers.split(), "kserve-container", FIRST)
    predictor = Site("", containers=(*servers.split(), "containers[*]"), main=own, partial=True)
    predictor = predictor._replace(component="predictor")
    worker = Site("", main=("worker-container",), component="worker", supplied=True, partial=True)
    helper = Site("", containers=("art", "containers[*]"), main=("art", *own), role=AUXILIARY)
    return (
        predictor._replace(path="spec.predictor"),
        worker._replace(path="spec.predictor.workerSpec"),
        helper._replace(path="spec.transformer"),
        helper._replace(path="spec.explainer"),
        predictor._replace(path="spec.canary[*].predictor"),
        worker._replace(path="spec.canary[*].predictor.workerSpec"),
    )


def _serving_runtime() -> Sites:
    site = Site("spec", main=("kserve-container",), role=SHARED, partial=True, component="runtime")
    worker = site._replace(path="spec.workerSpec", main=("worker-container",), component="worker")
    return site, worker


def _llm(role: str) -> Sites:
    model = Site("", main=("main",), supplied=True, partial=True, role=role)
    router = model._replace(role=AUXILIARY)
    scheduler = "spec.router.scheduler"
    return (
        model._replace(path="spec.template", requires="spec", component="decode"),
        model._replace(path="spec.worker"),
        model._replace(path="spec.prefill.template", requires="spec.prefill", component="prefill"),
        model._replace(path="spec.prefill.worker", component="prefill-worker"),
        router._replace(path=f"{scheduler}.template", component="router"),
        router._replace(path=f"{scheduler}.tokenizer.template", component="tokenizer"),
        _unsafe(
            scheduler,
            "router",
            lambda _, own: not role and own.get("template") is None,
            f"its pod comes from a preset; add {scheduler}.template, or place the preset",
        ),
    )


def _replicas(key: str, *main: str) -> Sites:
    return (Site(f"spec.{key}ReplicaSpecs.*.template.spec", main=main),)


def _train_job() -> Sites:
    patch = "spec.runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*]"
    template, spec = "spec.podTemplateOverrides[*]", "spec.podSpecOverrides[*]"
    site = Site("", resources="/spec.trainer.resourcesPerNode", partial=True, **NO_CONTAINERS)
    site = site._replace(images=("/spec.trainer.image",))
    return (
        site._replace(path=f"{patch}.{JOB}", requires=patch),
        site._replace(path=f"{template}.spec", requires=template),
        site._replace(path=spec, affinity=None),
        _unsafe(
            "spec",
            "node",
            _lacks(patch, template, spec),
            "its pods come from a runtime, and the field that overrides them differs by Trainer "
            "release; add an entry for the job to runtimePatches (2.2), podTemplateOverrides (2.1) "
            "or podSpecOverrides (2.0), or place the runtime",
        )._replace(resources=site.resources, images=site.images),
    )


def _ray(cluster: str) -> Sites:
    return (
        Site(f"{cluster}.headGroupSpec.template.spec", main=(FIRST,), component="head"),
        Site(f"{cluster}.workerGroupSpecs[*].template.spec", main=(FIRST,), component="worker"),
    )


def _ray_job(job: str) -> Sites:
    return (
        *_ray(f"{job}.rayClusterSpec"),
        Site(f"{job}.submitterPodTemplate.spec", main=(FIRST,), component="submitter", role=AUXILIARY),
        _unsafe(
            job,
            "submitter",
            lambda _, own: (
                not own.get("submitterPodTemplate") and own.get("submissionMode") in (None, "", "K8sJobMode")
            ),
            "the default submitter pod takes no tolerations or selector from the head; add a "
            "whole submitterPodTemplate",
        ),
    )


def _spark(app: str) -> Sites:
    # The operator refuses a selector on a role together with one on the application.
    shared = _has(f"{app}.{SELECTOR}")
    sites = [Site(app, when=shared, tolerations=None, affinity=None, layer=DEFAULTS, **NO_CONTAINERS)]
    for name in ("driver", "executor"):
        template = f"{app}.{name}.template.spec"
        inherits = {
            SELECTOR: (f"{app}.{SELECTOR}", f"{template}.{SELECTOR}"),
            AFFINITY: (f"{template}.{AFFINITY}",),
        }
        role = Site(
            f"{app}.{name}",
            containers=("sidecars[*]",),
            images=("image", f"/{app}.image"),
            sized=False,
            supplied=True,
            inherits=inherits,
            merges_selector=True,
            caution="tolerations and affinity reach Spark's pods only if the operator's webhook is on",
        )
        sites += (
            role._replace(when=shared, selector=None),
            role._replace(when=_lacks(f"{app}.{SELECTOR}")),
        )
    return tuple(sites)


def _runs_a_pod(_: Any, own: dict[str, Any]) -> bool:
    return any(key in own for key in ("container", "script", "containerSet", "resource", "data"))


def _patches_placement(_: Any, own: dict[str, Any]) -> bool:
    return any(field in as_text(own.get("podSpecPatch")) for field in FIELDS)


def _workflow(spec: str, caution: str = "") -> Sites:
    each, defaults = f"{spec}.templates[*]", f"{spec}.templateDefaults"
    templates = (each, f"{each}.steps[*][*].inline", f"{each}.dag.tasks[*].inline")
    containers = ("container", "script", "containerSet.containers[*]", "sidecars[*]")
    pod = Site("", when=_runs_a_pod, containers=containers, main=("container", "script", "main"))
    pod = pod._replace(inherits=_under(defaults, spec))
    group = Site(
        each,
        when=lambda obj, own: _sets_a_field(obj, own) and not _runs_a_pod(obj, own),
        layer=OVERRIDE,
        inherits=pod.inherits,
        **NO_CONTAINERS,
    )
    advice = "its podSpecPatch sets scheduling fields, which win; move them out of the patch"
    return (
        Site(spec, layer=DEFAULTS, partial=True, caution=caution, **NO_CONTAINERS),
        group._replace(path=defaults, inherits=_under(spec)),
        group,
        *(pod._replace(path=path) for path in templates),
        *(_unsafe(path, "podSpecPatch", _patches_placement, advice) for path in (spec, each)),
    )


def _pipeline_run(version: str, run: str, task: str) -> Sites:
    site = Site("", versions=(version,), partial=True, sized=False, **NO_CONTAINERS)
    return (
        site._replace(path=run, requires="spec", layer=DEFAULTS),
        site._replace(path=task, when=_sets_a_field, layer=OVERRIDE, inherits=_under(run)),
    )


def _strimzi(path: str, pod: str = "pod", **changes: Any) -> Site:
    fields = {"tolerations": f"template.{pod}.tolerations", "affinity": f"template.{pod}.affinity"}
    return Site(path, **{**NO_CONTAINERS, **OPERATED, "selector": None, **fields, **changes})


def _elastic(path: str, main: str, **changes: Any) -> Site:
    site = Site(f"{path}.podTemplate.spec", requires=path, main=(main,), supplied=True)
    return site._replace(images=("/spec.image",), **changes)


def _flink() -> Sites:
    # A role's template is laid over the common one with lists blended by position, so an entry
    # appended to one list could be mixed into an entry of the other.
    base, roles = "spec.podTemplate.spec", ("jobManager", "taskManager")

    def blends(role: str) -> Test:
        def test(obj: dict[str, Any], _: Any) -> bool:
            common, own = as_map(_at(obj, base)), as_map(_at(obj, f"spec.{role}.podTemplate.spec"))
            tolerations, mine = as_list(common.get(TOLERATIONS)), as_list(own.get(TOLERATIONS))
            return bool(mine and mine[: len(tolerations)] != tolerations) or bool(
                get(common, (AFFINITY, "nodeAffinity")) and own.get(AFFINITY)
            )

        return test

    lists = [f"spec.{role}.podTemplate.spec.{key}" for role in roles for key in FIELDS[1:]]
    sites = [Site(base, requires="spec", when=_lacks(*lists), layer=DEFAULTS, supplied=True)]
    for role in roles:
        site = Site(
            f"spec.{role}.podTemplate.spec",
            requires="spec",
            when=_not(blends(role)),
            resources=f"/spec.{role}.resources",
            sized=_lacks(f"spec.{role}.resource"),
            images=("/spec.image",),
            supplied=True,
            component=role,
            inherits=_under(base),
            merges_selector=True,
        )
        advice = (
            "the operator blends its lists with those of spec.podTemplate by position; keep "
            "tolerations and affinity in only one of the two"
        )
        sites += (site, _unsafe("spec", role, blends(role), advice))
    return tuple(sites)


_TEMPLATE = (Site(POD),)
_DAEMON = (Site(POD, daemon=True),)
_KNATIVE = Site(
    POD,
    main=("user-container",),
    caution="Knative refuses these fields unless config-features enables "
    "kubernetes.podspec-nodeselector, -tolerations and -affinity; a named revision needs a new name",
)
_CALLED = "a templateRef call does not use spec-level fields, so place the calling Workflow too"
_RABBIT_OVERRIDE = "spec.override.statefulSet.spec.template.spec"
_VM = Site(POD, sized=False, **NO_CONTAINERS)

BUILT_IN: dict[str, Sites] = {
    "/Pod": (Site("spec"),),
    "/PodTemplate": (Site("template.spec"),),
    "/ReplicationController": _TEMPLATE,
    "apps/Deployment ReplicaSet StatefulSet": _TEMPLATE,
    "apps/DaemonSet": _DAEMON,
    "extensions/Deployment ReplicaSet": _TEMPLATE,
    "extensions/DaemonSet": _DAEMON,
    "batch/Job": _TEMPLATE,
    "batch/CronJob": (Site("spec.jobTemplate.spec.template.spec"),),
}

CUSTOM: dict[str, Sites] = {
    "serving.kserve.io/InferenceService": _inference_service(),
    "serving.kserve.io/ServingRuntime ClusterServingRuntime": _serving_runtime(),
    "serving.kserve.io/LLMInferenceService": _llm(""),
    "serving.kserve.io/LLMInferenceServiceConfig": _llm(SHARED),
    "serving.kserve.io/InferenceGraph": (
        Site("spec", resources="resources", component="router", role=SHARED, **NO_CONTAINERS),
    ),
    "batch.volcano.sh/Job": (Site("spec.tasks[*].template.spec"),),
    "batch.volcano.sh/CronJob": (Site("spec.jobTemplate.spec.tasks[*].template.spec"),),
    "kubeflow.org/PyTorchJob": _replicas("pytorch", "pytorch"),
    "kubeflow.org/TFJob": _replicas("tf", "tensorflow"),
    "kubeflow.org/MPIJob": _replicas("mpi"),
    "kubeflow.org/XGBoostJob": _replicas("xgb", "xgboost"),
    "kubeflow.org/PaddleJob": _replicas("paddle", "paddle"),
    "kubeflow.org/JAXJob": _replicas("jax", "jax"),
    "kubeflow.org/Notebook": _TEMPLATE,
    "trainer.kubeflow.org/TrainJob": _train_job(),
    "trainer.kubeflow.org/TrainingRuntime ClusterTrainingRuntime": (
        Site(f"{POD}.replicatedJobs[*].{JOB}", main=("node",), role=SHARED, partial=True),
    ),
    "ray.io/RayCluster": _ray("spec"),
    "ray.io/RayJob": _ray_job("spec"),
    "ray.io/RayCronJob": _ray_job("spec.jobTemplate"),
    "ray.io/RayService": _ray("spec.rayClusterConfig"),
    "jobset.x-k8s.io/JobSet": (Site(f"spec.replicatedJobs[*].{JOB}"),),
    "leaderworkerset.x-k8s.io/LeaderWorkerSet": (
        Site("spec.leaderWorkerTemplate.leaderTemplate.spec", component="leader"),
        Site("spec.leaderWorkerTemplate.workerTemplate.spec", component="worker"),
    ),
    "sparkoperator.k8s.io/SparkApplication": _spark("spec"),
    "sparkoperator.k8s.io/ScheduledSparkApplication": _spark("spec.template"),
    "argoproj.io/Rollout": _TEMPLATE,
    "argoproj.io/Workflow": _workflow("spec"),
    "argoproj.io/WorkflowTemplate ClusterWorkflowTemplate": _workflow("spec", _CALLED),
    "argoproj.io/CronWorkflow": _workflow("spec.workflowSpec"),
    "serving.knative.dev/Service Configuration": (_KNATIVE,),
    "keda.sh/ScaledJob": (Site("spec.jobTargetRef.template.spec"),),
    "tekton.dev/TaskRun": (
        Site("spec.podTemplate", "spec", resources="/spec.computeResources", partial=True, **NO_CONTAINERS),
    ),
    "tekton.dev/PipelineRun": (
        *_pipeline_run("v1", "spec.taskRunTemplate.podTemplate", "spec.taskRunSpecs[*].podTemplate"),
        *_pipeline_run("v1beta1", "spec.podTemplate", "spec.taskRunSpecs[*].taskPodTemplate"),
    ),
    "apps.openshift.io/DeploymentConfig": _TEMPLATE,
    "/DeploymentConfig": _TEMPLATE,
    "apps.kruise.io/CloneSet StatefulSet": _TEMPLATE,
    "apps.kruise.io/DaemonSet": _DAEMON,
    "monitoring.coreos.com/Prometheus Alertmanager ThanosRuler": (Site("spec", **OPERATED),),
    "monitoring.coreos.com/PrometheusAgent": (Site("spec", daemon=_mode("daemonset"), **OPERATED),),
    "postgresql.cnpg.io/Cluster": (
        Site(
            "spec",
            selector="affinity.nodeSelector",
            tolerations="affinity.tolerations",
            resources="resources",
            images=("imageName",),
            stateful=True,
            **NO_CONTAINERS,
        ),
    ),
    "postgresql.cnpg.io/Pooler": (Site(POD, "spec", stub={"containers": []}, main=("pgbouncer",), supplied=True),),
    "kafka.strimzi.io/Kafka": (
        _strimzi("spec.kafka", sized=lambda obj, _: obj.get("apiVersion") != "kafka.strimzi.io/v1"),
        _strimzi("spec.zookeeper"),
        _strimzi("spec.entityOperator", role=AUXILIARY, resources=None, images=()),
        *(_strimzi(f"spec.{part}", role=AUXILIARY) for part in ("cruiseControl", "kafkaExporter", "jmxTrans")),
    ),
    "kafka.strimzi.io/KafkaNodePool": (
        _strimzi("spec", when=lambda obj, _: _at(obj, "spec.template.pod") is not None, images=()),
        _unsafe(
            "spec",
            "kafka",
            lambda obj, _: _at(obj, "spec.template.pod") is None,
            "it uses its Kafka's spec.kafka.template.pod, all of which a template here would hide; "
            "place the Kafka, or give this pool a template.pod",
        ),
    ),
    "kafka.strimzi.io/KafkaConnect": (
        _strimzi("spec", component="connect"),
        _strimzi("spec", "buildPod", when=_has("spec.build"), component="build", role=AUXILIARY)._replace(
            resources="build.resources", images=()
        ),
    ),
    "kafka.strimzi.io/KafkaBridge KafkaMirrorMaker2": (_strimzi("spec"),),
    "elasticsearch.k8s.elastic.co/Elasticsearch": (_elastic("spec.nodeSets[*]", "elasticsearch", stateful=True),),
    "kibana.k8s.elastic.co/Kibana": (_elastic("spec", "kibana"),),
    "apm.k8s.elastic.co/ApmServer": (_elastic("spec", "apm-server"),),
    "logstash.k8s.elastic.co/Logstash": (_elastic("spec", "logstash"),),
    "enterprisesearch.k8s.elastic.co/EnterpriseSearch": (_elastic("spec", "enterprise-search"),),
    "maps.k8s.elastic.co/ElasticMapsServer": (_elastic("spec", "maps"),),
    "agent.k8s.elastic.co/Agent": (
        _elastic("spec.daemonSet", "agent", daemon=True),
        _elastic("spec.deployment", "agent"),
        _elastic("spec.statefulSet", "agent"),
    ),
    "beat.k8s.elastic.co/Beat": (
        _elastic("spec.daemonSet", FIRST, daemon=True),
        _elastic("spec.deployment", FIRST),
    ),
    "rabbitmq.com/RabbitmqCluster": (
        Site("spec", ".", selector=None, layer=DEFAULTS, stateful=True, **{**NO_CONTAINERS, **OPERATED}),
        Site(_RABBIT_OVERRIDE, when=_sets_a_field, layer=OVERRIDE, inherits=_under("spec"), supplied=True),
    ),
    "opentelemetry.io/OpenTelemetryCollector": (
        Site(
            "spec",
            when=_not(_mode("sidecar")),
            # Its CRD refuses tolerations unless the default mode is spelled out.
            stub={"mode": "deployment"},
            containers=("additionalContainers[*]",),
            component="collector",
            daemon=_mode("daemonset"),
            **OPERATED,
        ),
        Site("spec.targetAllocator", when=_has("spec.targetAllocator.enabled"), role=AUXILIARY, **OPERATED),
    ),
    "flink.apache.org/FlinkDeployment": _flink(),
    "mlops.seldon.io/Server": (Site("spec.podSpec", "spec", supplied=True, partial=True),),
    "mlops.seldon.io/ServerConfig": (Site("spec.podSpec", role=SHARED, partial=True),),
    "mlops.seldon.io/SeldonRuntime": (
        Site("spec.overrides[*].podSpec", "spec.overrides[*]", role=SHARED, supplied=True, partial=True),
    ),
    "mlops.seldon.io/SeldonConfig": (Site("spec.components[*].podSpec", role=SHARED, partial=True),),
    "machinelearning.seldon.io/SeldonDeployment": (
        Site("spec.predictors[*].componentSpecs[*].spec"),
        _unsafe(
            "spec.predictors[*]",
            "predictor",
            lambda _, own: not own.get("componentSpecs"),
            "a prepackaged server has no pod spec to edit; add componentSpecs",
        ),
    ),
    "kubevirt.io/VirtualMachine": (_VM,),
    "kubevirt.io/VirtualMachineInstance": (_VM._replace(path="spec"),),
    "actions.github.com/AutoscalingRunnerSet": (
        Site(POD, main=("runner",), component="runner"),
        Site("spec.listenerTemplate.spec", main=("listener",), component="listener", role=AUXILIARY),
        _unsafe(
            "spec",
            "listener",
            _lacks("spec.listenerTemplate.spec"),
            "the listener is a pod of its own; add a listenerTemplate with a container named listener",
        ),
    ),
}
