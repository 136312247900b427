"""Argo's rollouts and workflows."""

from __future__ import annotations

from dataclasses import replace

from placer.kube.formulas import (
    Mentions,
    Not,
    both,
    has,
    present,
)
from placer.kube.kinds.parts import (
    NONE,
    POD,
    REPLICAS,
    SETS_A_FIELD,
    Listing,
    Sites,
    no_containers,
    out_of_reach,
    under,
)
from placer.kube.sites import (
    FIELDS,
    Contents,
    Inheritance,
    Layer,
    Pods,
    Site,
)

_RUNS_A_POD = present("container", "script", "containerSet", "resource", "data")
_CALLS_OUT = has("workflowTemplateRef", "templates[*].steps[*][*].templateRef", "templates[*].dag.tasks[*].templateRef")
_CALLED = "a templateRef call does not use spec-level fields, so place the calling Workflow too"
_STEP = Contents(
    containers=("container", "script", "containerSet.containers[*]", "sidecars[*]"),
    main=("container", "script", "main"),
)


def _workflow(spec: str, caution: str = "") -> Sites:
    each, defaults = f"{spec}.templates[*]", f"{spec}.templateDefaults"
    templates = (each, f"{each}.steps[*][*].inline", f"{each}.dag.tasks[*].inline")
    step = Inheritance(sources=under(defaults, spec))

    def override(path: str, *above: str) -> Site:
        inheritance = Inheritance(layer=Layer.OVERRIDE, sources=under(*above))
        return Site(path, when=both(SETS_A_FIELD, Not(_RUNS_A_POD)), inheritance=inheritance, contents=no_containers())

    whole = Inheritance(layer=Layer.DEFAULTS, serves_unlisted=_CALLS_OUT, partial=True)
    advice = "its podSpecPatch sets scheduling fields, which win; move them out of the patch"
    return (
        Site(spec, inheritance=whole, contents=no_containers(), caution=caution),
        override(defaults, spec),
        override(each, defaults, spec),
        *(
            Site(path, when=_RUNS_A_POD, inheritance=step, contents=_STEP, pods=Pods(labels="metadata.labels"))
            for path in templates
        ),
        *(
            out_of_reach(path, "podSpecPatch", when=Mentions("podSpecPatch", FIELDS), advice=advice)
            for path in (spec, each)
        ),
    )


KINDS: Listing = {
    "argoproj.io/Rollout": (Site(POD, pods=REPLICAS),),
    "argoproj.io/Workflow": _workflow("spec"),
    "argoproj.io/WorkflowTemplate ClusterWorkflowTemplate": tuple(
        replace(site, pods=NONE) for site in _workflow("spec", _CALLED)
    ),
    "argoproj.io/CronWorkflow": _workflow("spec.workflowSpec"),
}
