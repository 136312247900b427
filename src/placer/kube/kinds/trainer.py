"""Kubeflow Trainer's jobs and runtimes."""

from __future__ import annotations

from dataclasses import replace

from placer.kube.formulas import (
    Number,
    lacks,
)
from placer.kube.kinds.parts import (
    JOB,
    NONE,
    PARTIAL,
    POD,
    Listing,
    Sites,
    no_containers,
    out_of_reach,
)
from placer.kube.sites import (
    Contents,
    Fields,
    Pods,
    Role,
    Site,
)

_CONTENTS = no_containers(resources="/spec.trainer.resourcesPerNode", images=("/spec.trainer.image",))


def _train_job() -> Sites:
    """Three layouts share one API version."""
    patch = "spec.runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*]"
    template, spec = "spec.podTemplateOverrides[*]", "spec.podSpecOverrides[*]"
    nodes = Number("/spec.trainer.numNodes")
    site = Site("", inheritance=PARTIAL, contents=_CONTENTS, pods=Pods(count=nodes))
    advice = (
        "its pods come from a runtime, and the field that overrides them differs by Trainer "
        "release; add an entry for the job to runtimePatches (2.2), podTemplateOverrides (2.1) "
        "or podSpecOverrides (2.0), or place the runtime"
    )
    plain = out_of_reach(
        "spec", "node", when=lacks(f"/{patch}", f"/{template}", f"/{spec}"), advice=advice, count=nodes
    )
    return (
        replace(site, path=f"{patch}.{JOB}", requires=patch),
        replace(site, path=f"{template}.spec", requires=template),
        replace(site, path=spec, fields=Fields(affinity=None)),
        replace(plain, contents=_CONTENTS),
    )


KINDS: Listing = {
    "trainer.kubeflow.org/TrainJob": _train_job(),
    "trainer.kubeflow.org/TrainingRuntime ClusterTrainingRuntime": (
        Site(
            f"{POD}.replicatedJobs[*].{JOB}",
            role=Role.SHARED,
            inheritance=PARTIAL,
            contents=Contents(main=("node",)),
            pods=NONE,
        ),
    ),
}
