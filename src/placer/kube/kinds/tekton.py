"""Tekton's runs."""

from __future__ import annotations

from dataclasses import replace

from placer.kube.kinds.parts import (
    PARTIAL,
    SETS_A_FIELD,
    Listing,
    Sites,
    no_containers,
    under,
)
from placer.kube.sites import (
    Inheritance,
    Layer,
    Pods,
    Site,
)


def _pipeline_run(version: str, run: str, task: str) -> Sites:
    site = Site("", versions=(version,), contents=no_containers(sized=False))
    override = Inheritance(layer=Layer.OVERRIDE, sources=under(run), partial=True)
    return (
        replace(site, path=run, requires="spec", inheritance=Inheritance(layer=Layer.DEFAULTS, partial=True)),
        replace(site, path=task, when=SETS_A_FIELD, inheritance=override),
    )


KINDS: Listing = {
    "tekton.dev/TaskRun": (
        Site(
            "spec.podTemplate",
            requires="spec",
            inheritance=PARTIAL,
            contents=no_containers(resources="/spec.computeResources"),
            pods=Pods(count=1, labels="/metadata.labels"),
        ),
    ),
    "tekton.dev/PipelineRun": (
        *_pipeline_run("v1", "spec.taskRunTemplate.podTemplate", "spec.taskRunSpecs[*].podTemplate"),
        *_pipeline_run("v1beta1", "spec.podTemplate", "spec.taskRunSpecs[*].taskPodTemplate"),
    ),
}
