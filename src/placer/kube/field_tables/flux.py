"""The fields of Flux's HelmRelease, and of the sources that its chart comes from."""

from __future__ import annotations

from placer.kube.field_tables.table import Bearing, FieldTable, KindTable, NotModelled, other_than

_HELM, _SOURCE, _KUSTOMIZE = (f"{each}.toolkit.fluxcd.io" for each in ("helm", "source", "kustomize"))
_STOPS = "keeps Flux from applying a change to it"
_MARKS = FieldTable(
    {
        f"{_KUSTOMIZE}/reconcile": NotModelled(_STOPS, lambda value: str(value).lower() == "disabled"),
        f"{_KUSTOMIZE}/ssa": NotModelled(_STOPS, lambda value: str(value).lower() not in ("override", "merge")),
        "reconcile.fluxcd.io/*": Bearing.NONE,
    },
    modelled=f"{_KUSTOMIZE}/substitute",
    no_bearing=f"{_KUSTOMIZE}/name {_KUSTOMIZE}/namespace {_KUSTOMIZE}/prune {_KUSTOMIZE}/force {_KUSTOMIZE}/checksum "
    f"{_HELM}/name {_HELM}/namespace {_HELM}/driftDetection",
    prefixes=(_HELM, _SOURCE, _KUSTOMIZE, "reconcile.fluxcd.io"),
)

PATCH_TARGET = FieldTable(modelled="group version kind name namespace labelSelector annotationSelector")
_REFERENCE = FieldTable(modelled="kind name namespace", no_bearing="apiVersion")
_PATCH = FieldTable({"target": PATCH_TARGET}, modelled="patch")
_POST_RENDERER = FieldTable(
    {"patches": _PATCH, "patchesJson6902": _PATCH, "images": FieldTable(modelled="name newName newTag digest")},
    modelled="patchesStrategicMerge",
)
_CHART = FieldTable(
    {"sourceRef": _REFERENCE},
    modelled="chart version valuesFile valuesFiles ignoreMissingValuesFiles",
    no_bearing="interval reconcileStrategy verify",
)
_ACTION = FieldTable(modelled="disableHooks disableWait", no_bearing="timeout")
_APPLYING = _ACTION | FieldTable(no_bearing="disableWaitForJobs serverSideApply")
_RENDERING = _APPLYING | FieldTable(
    no_bearing="crds disableOpenAPIValidation disableSchemaValidation disableTakeOwnership remediation strategy"
)
_RELEASE = FieldTable(
    {
        "chart": FieldTable({"spec": _CHART}, no_bearing="metadata"),
        "chartRef": _REFERENCE,
        "commonMetadata": FieldTable(modelled="labels annotations"),
        "install": _RENDERING | FieldTable(no_bearing="createNamespace replace skipCRDs"),
        "upgrade": _RENDERING
        | FieldTable(
            {"preserveValues": NotModelled("keeps values that only the cluster has", may_help=True)},
            no_bearing="chartNameChangeStrategy cleanupOnFail force",
        ),
        "rollback": _APPLYING | FieldTable(no_bearing="cleanupOnFail force recreate"),
        "uninstall": _ACTION | FieldTable(no_bearing="deletionPropagation keepHistory"),
        "test": FieldTable(
            {"filters": NotModelled("leaves some test pods out", may_block=False, may_help=True)},
            modelled="enable",
            no_bearing="ignoreFailures timeout",
        ),
        "postRenderers": FieldTable({"kustomize": _POST_RENDERER}),
        "postRenderStrategy": NotModelled(counts=other_than("", "nohooks", "combined", "separate")),
        "suspend": NotModelled("keeps Flux from installing or upgrading the release"),
        "valuesFrom": FieldTable(modelled="kind name valuesKey targetPath optional literal"),
    },
    modelled="releaseName targetNamespace values",
    no_bearing="dependsOn driftDetection healthCheckExprs interval kubeConfig maxHistory persistentClient "
    "serviceAccountName storageNamespace timeout waitStrategy",
)

_FETCHING = FieldTable(
    {"suspend": NotModelled("keeps Flux on what it fetched last")},
    no_bearing="accessFrom certSecretRef interval provider proxySecretRef secretRef serviceAccountName timeout verify",
)
_LEAVES_OUT = NotModelled("may leave out files of the chart or its values")
_CHART_LAYERS = ("", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_SOURCES = {
    "HelmChart": _CHART,
    "HelmRepository": FieldTable(modelled="url insecure", no_bearing="passCredentials type"),
    "OCIRepository": FieldTable(
        {
            "ref": FieldTable(
                {"semverFilter": NotModelled("narrows the versions to choose from")}, modelled="digest semver tag"
            ),
            "layerSelector": FieldTable(
                {"mediaType": NotModelled("takes another layer than the chart", other_than(*_CHART_LAYERS))},
                no_bearing="operation",
            ),
            "ignore": _LEAVES_OUT,
        },
        modelled="url insecure",
    ),
    "GitRepository": FieldTable(
        {
            "ref": FieldTable(modelled="branch tag semver name commit"),
            "ignore": _LEAVES_OUT,
            "sparseCheckout": _LEAVES_OUT,
            "include": NotModelled("puts another repository's files where the chart or its values are"),
        },
        modelled="url",
        no_bearing="gitImplementation recurseSubmodules",
    ),
    "Bucket": FieldTable(
        {"ignore": _LEAVES_OUT, "prefix": _LEAVES_OUT}, no_bearing="bucketName endpoint insecure region sts"
    ),
}

TABLES: dict[tuple[str, str], KindTable] = {
    # A release that is not Ready is tried again once it changes, and Pending pods are a common cause.
    (_HELM, "HelmRelease"): KindTable(FieldTable({"spec": _RELEASE}), marks=_MARKS),
    **{
        (_SOURCE, kind): KindTable(FieldTable({"spec": _FETCHING | spec}), marks=_MARKS, conditions=("Ready",))
        for kind, spec in _SOURCES.items()
    },
}
