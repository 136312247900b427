"""The fields of Argo CD's Application."""

from __future__ import annotations

import re
from typing import Any

from placer.kube.field_tables.flux import PATCH_TARGET
from placer.kube.field_tables.selectors import LABEL_SELECTOR
from placer.kube.field_tables.table import OTHERS, Bearing, FieldTable, KindTable, NotModelled, other_than
from placer.kube.paths import as_list, as_text

_NAMED_ELSEWHERE = Bearing.NONE
"""Where such a field counts, the Application is already unchecked or a guess, with advice of its own."""
_PLACEMENT = re.compile(r"tolerations|nodeSelector|[aA]ffinity|[/.]template([/.]spec)?$")
_OWN = "argocd.argoproj.io"
_HARMLESS_MARKS = (
    "application-set-refresh client-side-apply-migration-manager compare-options deletion-approved hook "
    "hook-delete-policy hydrate hydrate-timestamp ignore-default-links ignore-healthcheck ignore-resource-updates "
    "installation-id instance managed-by managed-by-url manifest-generate-paths refresh refresh-timestamp "
    "sync-options sync-wave tracking-id"
)


def _covers_placement(paths: Any) -> bool:
    return any(_PLACEMENT.search(as_text(each)) for each in as_list(paths))


_MARKS = FieldTable(
    {
        f"{_OWN}/skip-reconcile": NotModelled("keeps Argo CD from syncing it", other_than("false", False)),
        f"link.{_OWN}/{OTHERS}": Bearing.NONE,
        f"notifications.{_OWN}/{OTHERS}": Bearing.NONE,
    },
    no_bearing=" ".join(f"{_OWN}/{each}" for each in _HARMLESS_MARKS.split()),
    prefixes=(_OWN,),
)
_NAMESPACE_MARKS = FieldTable(
    {
        "pod-security.kubernetes.io/enforce": NotModelled("may have the pods refused", other_than("privileged")),
        f"pod-security.kubernetes.io/{OTHERS}": Bearing.NONE,
        f"scheduler.alpha.kubernetes.io/{OTHERS}": NotModelled("may change where the pods go", may_help=True),
    },
    prefixes=("pod-security.kubernetes.io", "scheduler.alpha.kubernetes.io"),
)
_HELM = FieldTable(
    {
        "parameters": FieldTable(modelled="name value forceString"),
        "fileParameters": _NAMED_ELSEWHERE,
        "version": NotModelled("chooses another Helm", other_than("", "v3", "v4", "3", "4")),
    },
    modelled="apiVersions ignoreMissingValueFiles kubeVersion namespace releaseName valueFiles values valuesObject",
    no_bearing="passCredentials skipCrds skipSchemaValidation skipTests",
)
_KUSTOMIZE = FieldTable(
    {
        "patches": FieldTable(
            {
                "target": PATCH_TARGET,
                "options": FieldTable({OTHERS: NotModelled()}, modelled="allowNameChange"),
            },
            modelled="patch path",
        ),
        "replicas": FieldTable(modelled="name count"),
        "labelWithoutSelector": NotModelled("may keep commonLabels off the pods", may_help=True),
        "commonAnnotationsEnvsubst": NotModelled("fills in variables in commonAnnotations", may_help=True),
        "version": NotModelled("chooses another kustomize", may_help=True),
        **dict.fromkeys(("apiVersions", "kubeVersion", "ignoreMissingComponents"), _NAMED_ELSEWHERE),
    },
    modelled="commonAnnotations commonLabels components images namePrefix nameSuffix namespace",
    no_bearing="forceCommonAnnotations forceCommonLabels labelIncludeTemplates",
)
_DIRECTORY = FieldTable(
    {"jsonnet": _NAMED_ELSEWHERE, "disableExtensionFilter": NotModelled("deploys files of any name")},
    modelled="exclude include recurse",
)
_SOURCE = FieldTable(
    {"helm": _HELM, "kustomize": _KUSTOMIZE, "directory": _DIRECTORY, "plugin": _NAMED_ELSEWHERE},
    modelled="chart path ref repoURL tagPrefix targetRevision",
    no_bearing="name",
)
_IGNORED = NotModelled("may keep Argo CD from syncing a pod's placement", _covers_placement)
_SPEC = FieldTable(
    {
        "source": _SOURCE,
        "sources": _SOURCE,
        "sourceHydrator": _NAMED_ELSEWHERE,
        "destination": FieldTable(modelled="namespace", no_bearing="name server"),
        "ignoreDifferences": FieldTable(
            {"jsonPointers": _IGNORED, "jqPathExpressions": _IGNORED},
            no_bearing="group kind name namespace managedFieldsManagers",
        ),
        "syncPolicy": FieldTable(
            {
                "managedNamespaceMetadata": FieldTable({"labels": _NAMESPACE_MARKS, "annotations": _NAMESPACE_MARKS}),
                "automated": FieldTable(modelled="enabled prune", no_bearing="allowEmpty selfHeal"),
            },
            modelled="syncOptions",
            no_bearing="retry",
        ),
    },
    modelled="project",
    no_bearing="info revisionHistoryLimit",
)
_SYNC = FieldTable(
    dict.fromkeys(("manifests", "source", "sources"), NotModelled("syncs something other than the spec")),
    no_bearing="autoHealAttemptsCount dryRun prune resources revision revisions syncOptions syncStrategy",
)
_OPERATION = FieldTable({"sync": _SYNC}, no_bearing="info initiatedBy retry")

# A template is sorted as the Applications that it gives, and a generator that placer cannot run is reported as that.
_TEMPLATE = FieldTable({"template": _NAMED_ELSEWHERE})
_PATHS = FieldTable(modelled="path exclude")
_GENERATOR = FieldTable(
    {
        "list": _TEMPLATE | FieldTable(modelled="elements elementsYaml"),
        "git": _TEMPLATE
        | FieldTable(
            {"directories": _PATHS, "files": _PATHS},
            modelled="repoURL revision pathParamPrefix values",
            no_bearing="requeueAfterSeconds",
        ),
        "clusters": _TEMPLATE | FieldTable({"selector": LABEL_SELECTOR}, modelled="values flatList"),
        "selector": LABEL_SELECTOR,
        **dict.fromkeys(("clusterDecisionResource", "plugin", "pullRequest", "scmProvider"), _NAMED_ELSEWHERE),
    }
)


def _combining(inner: FieldTable) -> FieldTable:
    matrix = _TEMPLATE | FieldTable({"generators": inner})
    return _GENERATOR | FieldTable({"matrix": matrix, "merge": matrix | FieldTable(modelled="mergeKeys")})


_KEPT = NotModelled(
    "may keep an edit from its Applications",
    lambda paths: bool(re.search("helm|sources?$", " ".join(map(as_text, as_list(paths))))),
)
_SET = _TEMPLATE | FieldTable(
    {
        "generators": _combining(_combining(_GENERATOR)),
        "ignoreApplicationDifferences": FieldTable(
            {"jsonPointers": _KEPT, "jqPathExpressions": _KEPT}, no_bearing="name"
        ),
        "syncPolicy": FieldTable(
            {
                "applicationsSync": NotModelled(
                    "keeps an edit from its Applications", other_than("sync", "create-update")
                )
            },
            no_bearing="preserveResourcesOnDeletion",
        ),
    },
    modelled="goTemplate goTemplateOptions templatePatch",
    no_bearing="applyNestedSelectors preservedFields strategy",
)

TABLES: dict[tuple[str, str], KindTable] = {
    ("argoproj.io", "Application"): KindTable(FieldTable({"spec": _SPEC, "operation": _OPERATION}), marks=_MARKS),
    ("argoproj.io", "ApplicationSet"): KindTable(FieldTable({"spec": _SET}), marks=_MARKS),
}
