"""The fields of a kustomization, of the files that it lists, and of what has Flux or Argo CD build a folder."""

from __future__ import annotations

from placer.kube.field_tables.table import OTHERS, Bearing, FieldTable, KindTable, NotModelled

_OBJECT = FieldTable(modelled="group version kind name namespace")
_TARGET = _OBJECT | FieldTable(modelled="labelSelector annotationSelector")
_OPTIONS = FieldTable({"allowKindChange": NotModelled("may change an object's kind")}, modelled="allowNameChange")
_PATCH = FieldTable({"target": _TARGET, "options": _OPTIONS}, modelled="path patch")
_IMAGE = FieldTable({"tagSuffix": NotModelled("changes an image's tag")}, modelled="name newName newTag digest")
_FIELD_SPEC = FieldTable(modelled="group version kind path create")
_LABELS = FieldTable(
    {"fields": _FIELD_SPEC},
    modelled="pairs includeSelectors includeTemplates",
    no_bearing="includeVolumeClaimTemplates",
)
# A release whose values need a key that placer does not find in a generator is reported for that.
_GENERATOR = FieldTable(modelled="name behavior literals files env envs", no_bearing="namespace options type")
_VAR = FieldTable(
    {"objref": _OBJECT | FieldTable(no_bearing="apiVersion"), "fieldref": FieldTable(modelled="fieldPath")},
    modelled="name",
)
# What counts in a replacement is the field that it reads and those that it sets, whatever the value.
REPLACEMENT = FieldTable(
    {
        "source": _OBJECT | FieldTable(modelled="fieldPath", no_bearing="options"),
        "targets": FieldTable({"select": _TARGET, "reject": _TARGET}, modelled="fieldPaths", no_bearing="options"),
    },
    modelled="path",
    no_bearing="sourceValue",
)
GENERATES = NotModelled("makes its objects only in a build")

KUSTOMIZATION = KindTable(
    FieldTable(
        {
            "metadata": FieldTable(modelled="annotations", no_bearing="name namespace labels"),
            **dict.fromkeys(("patches", "patchesJson6902"), _PATCH),
            **dict.fromkeys(("images", "imageTags"), _IMAGE),
            **dict.fromkeys(("configMapGenerator", "secretGenerator"), _GENERATOR),
            **dict.fromkeys(("helmCharts", "helmChartInflationGenerator", "generators"), GENERATES),
            "labels": _LABELS,
            "replicas": FieldTable(modelled="name count"),
            "replacements": REPLACEMENT,
            "vars": _VAR,
            "openapi": FieldTable(
                {"path": NotModelled("changes how patches merge the lists of a custom kind"), OTHERS: Bearing.NONE}
            ),
            "crds": NotModelled("changes where labels and names go in a custom kind"),
            "buildMetadata": NotModelled("adds labels or annotations"),
        },
        modelled="resources bases components namespace namePrefix nameSuffix commonLabels commonAnnotations "
        "patchesStrategicMerge transformers configurations",
        no_bearing="generatorOptions helmGlobals sortOptions validators",
    )
)

CONFIGURED = {
    **{key: (key,) for key in ("namespace", "namePrefix", "nameSuffix", "commonAnnotations", "replicas")},
    **dict.fromkeys(("labels", "templateLabels"), ("labels",)),
    "commonLabels": ("commonLabels", "labels"),
    "images": ("images", "imageTags"),
}
"""The lists in a file of `configurations`, each with the keys of a kustomization that then write to its fields."""
CONFIGURATION = FieldTable(
    dict.fromkeys((*CONFIGURED, "varReference"), _FIELD_SPEC), no_bearing="nameReference volumeClaimTemplateLabels"
)

TRANSFORMERS = {
    kind: KindTable(fields).fields
    for kind, fields in {
        "PatchTransformer": _PATCH,
        "PatchJson6902Transformer": FieldTable({"target": _TARGET}, modelled="path jsonOp"),
        "PatchStrategicMergeTransformer": FieldTable(modelled="paths patches"),
        "NamespaceTransformer": FieldTable(modelled="unsetOnly", no_bearing="fieldSpecs setRoleBindingSubjects"),
        "ImageTagTransformer": FieldTable({"imageTag": _IMAGE, "fieldSpecs": _FIELD_SPEC}),
        "ReplacementTransformer": FieldTable({"replacements": REPLACEMENT}),
        "LabelTransformer": FieldTable({"fieldSpecs": _FIELD_SPEC}, modelled="labels"),
        "AnnotationsTransformer": FieldTable({"fieldSpecs": _FIELD_SPEC}, modelled="annotations"),
    }.items()
}
"""The built-in transformers that placer runs."""

_FLUX_SPEC = FieldTable(
    {
        "sourceRef": FieldTable(modelled="kind name", no_bearing="apiVersion namespace"),
        "patches": FieldTable({"target": _TARGET}, modelled="patch"),
        "images": FieldTable(modelled="name newName newTag digest"),
        "commonMetadata": FieldTable(modelled="labels annotations"),
        "postBuild": FieldTable(
            {"substituteFrom": FieldTable(modelled="kind name optional")},
            modelled="substitute",
            no_bearing="substituteStrategy",
        ),
        **dict.fromkeys(("patchesStrategicMerge", "patchesJson6902"), NotModelled("patches objects; use `patches`")),
        "buildMetadata": NotModelled("adds annotations"),
        "ignore": FieldTable({"paths": NotModelled("keeps Flux from changing some fields"), "target": _TARGET}),
    },
    modelled="path targetNamespace namePrefix nameSuffix components ignoreMissingComponents",
    no_bearing="decryption deletionPolicy dependsOn force healthCheckExprs healthChecks interval kubeConfig prune "
    "retryInterval serviceAccountName suspend timeout validation wait",
)
FLUX_KUSTOMIZATION = KindTable(FieldTable({"spec": _FLUX_SPEC}))

ARGO_OVERRIDES = FieldTable(
    {
        "kustomize": FieldTable(
            {"patches": _PATCH, "replicas": FieldTable(modelled="name count")},
            modelled="namespace namePrefix nameSuffix images commonLabels commonAnnotations components "
            "ignoreMissingComponents",
            no_bearing="version kubeVersion apiVersions forceCommonLabels forceCommonAnnotations",
        ),
        "directory": FieldTable(modelled="recurse include exclude", no_bearing="jsonnet"),
        **dict.fromkeys(("helm", "plugin"), NotModelled("has another tool build the folder")),
    },
    no_bearing="chart path repoURL targetRevision ref name",
)
"""An `.argocd-source.yaml` in a folder that is not a chart."""

TABLES: dict[tuple[str, str], KindTable] = {
    ("kustomize.config.k8s.io", "Kustomization"): KUSTOMIZATION,
    ("kustomize.config.k8s.io", "Component"): KUSTOMIZATION,
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): FLUX_KUSTOMIZATION,
}
