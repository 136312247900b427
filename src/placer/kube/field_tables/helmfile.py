"""The fields of a helmfile. It is no Kubernetes object, and follows helmfile's Go types."""

from __future__ import annotations

import re

from placer.kube.field_tables.table import FieldTable, NotModelled

_DEPLOYING = """atomic cascade cleanupOnFail createNamespace deleteTimeout deleteWait devel
disableAutoDetectedKubeVersionForDiff disableOpenAPIValidation disableValidation enableDNS force forceConflicts
helmStuckGrace historyMax insecureSkipTLSVerify keyring kubeContext plainHttp recreatePods rollbackOnFailure serverSide
skipCRDs skipDeps skipRefresh skipSchemaValidation suppressOutputLineRegex syncReleaseLabels takeOwnership timeout
trackMode verify wait waitForJobs waitRetries postRendererArgs"""
_REUSED = NotModelled("keeps the values of the release's last install")
_SETTING = FieldTable({"file": NotModelled("takes a value from a file")}, modelled="name value values")

RELEASE = FieldTable(
    {
        **dict.fromkeys(("jsonPatches", "strategicMergePatches", "transformers"), NotModelled("patches its objects")),
        **dict.fromkeys(("set", "setString"), _SETTING),
        "dependencies": NotModelled("adds charts"),
        "forceNamespace": NotModelled("moves its objects"),
        "reuseValues": _REUSED,
    },
    modelled="""name namespace chart directory version values secrets installed condition postRenderer apiVersions
    kubeVersion missingFileHandler valuesPathPrefix inherit valuesTemplate setTemplate installedTemplate
    conditionTemplate""",
    no_bearing=f"""{_DEPLOYING} adopt chartPath description disableValidationOnInstall env forceGoGetter hooks
    kubedogBurst kubedogQPS labels missingFileHandlerConfig needs skipKinds suppressDiff trackFailOnError
    trackFailedLogs trackKinds trackLogs trackResources trackTimeout
    unitTests updateStrategy verifyTemplate waitTemplate""",
)
DEFAULTS = FieldTable(
    {
        "reuseValues": _REUSED,
        **dict.fromkeys(
            ("args", "syncArgs", "templateArgs"),
            NotModelled(
                "may give Helm more values",
                lambda args: bool(re.search(r"--set|--values|-f\b|--post-r|--re", str(args))),
            ),
        ),
    },
    modelled="postRenderer",
    no_bearing=f"{_DEPLOYING} diffArgs",
)
