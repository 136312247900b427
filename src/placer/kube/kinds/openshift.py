"""OpenShift's own kinds."""

from __future__ import annotations

from placer.kube.expressions import Number, both, has
from placer.kube.kinds.parts import ONE, POD, REPLICAS, Listing, no_containers, out_of_reach
from placer.kube.pod_spec_paths import SELECTOR, TOLERATIONS, Fields, Hazard, Pods, PodSpecPath

_HOOKS = has(
    *(
        f"/spec.strategy.{params}.{hook}.execNewPod"
        for params, hooks in (("rollingParams", ("pre", "post")), ("recreateParams", ("pre", "mid", "post")))
        for hook in hooks
    )
)
_STRANDS_HOOKS = both(_HOOKS, has(f"/{POD}.{SELECTOR}"), has(f"/{POD}.{TOLERATIONS}"))
_HOOK_ADVICE = (
    "hook pods copy the template's nodeSelector but not its tolerations, so they stay Pending on tainted nodes; "
    "give the project default tolerations, or run the hook as a Job"
)
_DEPLOYMENT = (
    PodSpecPath(POD, pods=REPLICAS, hazards=(Hazard((SELECTOR, TOLERATIONS), _HOOK_ADVICE, when=_STRANDS_HOOKS),)),
    out_of_reach("spec.strategy", "hook", when=_STRANDS_HOOKS, advice=_HOOK_ADVICE, count=0),
)
_BUILD = PodSpecPath(
    "spec", fields=Fields(tolerations=None, affinity=None), contents=no_containers(resources="resources"), pods=ONE
)
_ROUTER = PodSpecPath(
    "spec",
    requires=".",
    component="router",
    fields=Fields(
        "nodePlacement.nodeSelector.matchLabels",
        "nodePlacement.tolerations",
        None,
        defaults={SELECTOR: {"kubernetes.io/os": "linux"}},
    ),
    contents=no_containers(sized=False),
    pods=Pods(count=Number("replicas")),
    caution="a nodeSelector takes the place of OpenShift's default, which is the workers or the control plane",
)

KINDS: Listing = {
    "apps.openshift.io/DeploymentConfig": _DEPLOYMENT,
    "/DeploymentConfig": _DEPLOYMENT,
    "build.openshift.io/BuildConfig Build": (_BUILD,),
    "/BuildConfig": (_BUILD,),
    "operator.openshift.io/IngressController": (_ROUTER,),
}
