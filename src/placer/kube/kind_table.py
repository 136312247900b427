"""The kinds that placer knows, by group and kind."""

from __future__ import annotations

from placer.kube import layouts
from placer.kube.layouts import JOB, NO_CONTAINERS, OPERATED, POD, Sites
from placer.kube.sites import AUXILIARY, DEFAULTS, FIRST, OVERRIDE, SHARED, Role, Site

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
    "serving.kserve.io/InferenceService": layouts.inference_service(),
    "serving.kserve.io/ServingRuntime ClusterServingRuntime": layouts.serving_runtime(),
    "serving.kserve.io/LLMInferenceService": layouts.llm(Role.MAIN),
    "serving.kserve.io/LLMInferenceServiceConfig": layouts.llm(SHARED),
    "serving.kserve.io/InferenceGraph": (
        Site("spec", resources="resources", component="router", role=SHARED, **NO_CONTAINERS),
    ),
    "batch.volcano.sh/Job": (Site("spec.tasks[*].template.spec"),),
    "batch.volcano.sh/CronJob": (Site("spec.jobTemplate.spec.tasks[*].template.spec"),),
    "kubeflow.org/PyTorchJob": layouts.replicas("pytorch", "pytorch"),
    "kubeflow.org/TFJob": layouts.replicas("tf", "tensorflow"),
    "kubeflow.org/MPIJob": layouts.replicas("mpi"),
    "kubeflow.org/XGBoostJob": layouts.replicas("xgb", "xgboost"),
    "kubeflow.org/PaddleJob": layouts.replicas("paddle", "paddle"),
    "kubeflow.org/JAXJob": layouts.replicas("jax", "jax"),
    "kubeflow.org/Notebook": _TEMPLATE,
    "trainer.kubeflow.org/TrainJob": layouts.train_job(),
    "trainer.kubeflow.org/TrainingRuntime ClusterTrainingRuntime": (
        Site(f"{POD}.replicatedJobs[*].{JOB}", main=("node",), role=SHARED, partial=True),
    ),
    "ray.io/RayCluster": layouts.ray("spec"),
    "ray.io/RayJob": layouts.ray_job("spec"),
    "ray.io/RayCronJob": layouts.ray_job("spec.jobTemplate"),
    "ray.io/RayService": layouts.ray("spec.rayClusterConfig"),
    "jobset.x-k8s.io/JobSet": (Site(f"spec.replicatedJobs[*].{JOB}"),),
    "leaderworkerset.x-k8s.io/LeaderWorkerSet": (
        Site("spec.leaderWorkerTemplate.leaderTemplate.spec", component="leader"),
        Site("spec.leaderWorkerTemplate.workerTemplate.spec", component="worker"),
    ),
    "sparkoperator.k8s.io/SparkApplication": layouts.spark("spec"),
    "sparkoperator.k8s.io/ScheduledSparkApplication": layouts.spark("spec.template"),
    "argoproj.io/Rollout": _TEMPLATE,
    "argoproj.io/Workflow": layouts.workflow("spec"),
    "argoproj.io/WorkflowTemplate ClusterWorkflowTemplate": layouts.workflow("spec", _CALLED),
    "argoproj.io/CronWorkflow": layouts.workflow("spec.workflowSpec"),
    "serving.knative.dev/Service Configuration": (_KNATIVE,),
    "keda.sh/ScaledJob": (Site("spec.jobTargetRef.template.spec"),),
    "tekton.dev/TaskRun": (
        Site("spec.podTemplate", "spec", resources="/spec.computeResources", partial=True, **NO_CONTAINERS),
    ),
    "tekton.dev/PipelineRun": (
        *layouts.pipeline_run("v1", "spec.taskRunTemplate.podTemplate", "spec.taskRunSpecs[*].podTemplate"),
        *layouts.pipeline_run("v1beta1", "spec.podTemplate", "spec.taskRunSpecs[*].taskPodTemplate"),
    ),
    "apps.openshift.io/DeploymentConfig": _TEMPLATE,
    "/DeploymentConfig": _TEMPLATE,
    "apps.kruise.io/CloneSet StatefulSet": _TEMPLATE,
    "apps.kruise.io/DaemonSet": _DAEMON,
    "monitoring.coreos.com/Prometheus Alertmanager ThanosRuler": (Site("spec", **OPERATED),),
    "monitoring.coreos.com/PrometheusAgent": (Site("spec", daemon=layouts.mode("daemonset"), **OPERATED),),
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
        layouts.strimzi("spec.kafka", sized=lambda obj, _: obj.get("apiVersion") != "kafka.strimzi.io/v1"),
        layouts.strimzi("spec.zookeeper"),
        layouts.strimzi("spec.entityOperator", role=AUXILIARY, resources=None, images=()),
        *(layouts.strimzi(f"spec.{part}", role=AUXILIARY) for part in ("cruiseControl", "kafkaExporter", "jmxTrans")),
    ),
    "kafka.strimzi.io/KafkaNodePool": (
        layouts.strimzi("spec", when=lambda obj, _: layouts.at(obj, "spec.template.pod") is not None, images=()),
        layouts.unsafe(
            "spec",
            "kafka",
            lambda obj, _: layouts.at(obj, "spec.template.pod") is None,
            "it uses its Kafka's spec.kafka.template.pod, all of which a template here would hide; "
            "place the Kafka, or give this pool a template.pod",
        ),
    ),
    "kafka.strimzi.io/KafkaConnect": (
        layouts.strimzi("spec", component="connect"),
        layouts.strimzi("spec", "buildPod", when=layouts.has("spec.build"), component="build", role=AUXILIARY)._replace(
            resources="build.resources", images=()
        ),
    ),
    "kafka.strimzi.io/KafkaBridge KafkaMirrorMaker2": (layouts.strimzi("spec"),),
    "elasticsearch.k8s.elastic.co/Elasticsearch": (
        layouts.elastic("spec.nodeSets[*]", "elasticsearch", stateful=True),
    ),
    "kibana.k8s.elastic.co/Kibana": (layouts.elastic("spec", "kibana"),),
    "apm.k8s.elastic.co/ApmServer": (layouts.elastic("spec", "apm-server"),),
    "logstash.k8s.elastic.co/Logstash": (layouts.elastic("spec", "logstash"),),
    "enterprisesearch.k8s.elastic.co/EnterpriseSearch": (layouts.elastic("spec", "enterprise-search"),),
    "maps.k8s.elastic.co/ElasticMapsServer": (layouts.elastic("spec", "maps"),),
    "agent.k8s.elastic.co/Agent": (
        layouts.elastic("spec.daemonSet", "agent", daemon=True),
        layouts.elastic("spec.deployment", "agent"),
        layouts.elastic("spec.statefulSet", "agent"),
    ),
    "beat.k8s.elastic.co/Beat": (
        layouts.elastic("spec.daemonSet", FIRST, daemon=True),
        layouts.elastic("spec.deployment", FIRST),
    ),
    "rabbitmq.com/RabbitmqCluster": (
        Site("spec", ".", selector=None, layer=DEFAULTS, stateful=True, **{**NO_CONTAINERS, **OPERATED}),
        Site(
            _RABBIT_OVERRIDE, when=layouts.sets_a_field, layer=OVERRIDE, inherits=layouts.under("spec"), supplied=True
        ),
    ),
    "opentelemetry.io/OpenTelemetryCollector": (
        Site(
            "spec",
            when=layouts.unless(layouts.mode("sidecar")),
            # Its CRD refuses tolerations unless the default mode is spelled out.
            stub={"mode": "deployment"},
            containers=("additionalContainers[*]",),
            component="collector",
            daemon=layouts.mode("daemonset"),
            **OPERATED,
        ),
        Site("spec.targetAllocator", when=layouts.has("spec.targetAllocator.enabled"), role=AUXILIARY, **OPERATED),
    ),
    "flink.apache.org/FlinkDeployment": layouts.flink(),
    "mlops.seldon.io/Server": (Site("spec.podSpec", "spec", supplied=True, partial=True),),
    "mlops.seldon.io/ServerConfig": (Site("spec.podSpec", role=SHARED, partial=True),),
    "mlops.seldon.io/SeldonRuntime": (
        Site("spec.overrides[*].podSpec", "spec.overrides[*]", role=SHARED, supplied=True, partial=True),
    ),
    "mlops.seldon.io/SeldonConfig": (Site("spec.components[*].podSpec", role=SHARED, partial=True),),
    "machinelearning.seldon.io/SeldonDeployment": (
        Site("spec.predictors[*].componentSpecs[*].spec"),
        layouts.unsafe(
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
        layouts.unsafe(
            "spec",
            "listener",
            layouts.lacks("spec.listenerTemplate.spec"),
            "the listener is a pod of its own; add a listenerTemplate with a container named listener",
        ),
    ),
}
