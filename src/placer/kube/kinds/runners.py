"""GitHub's Actions Runner Controller."""

from __future__ import annotations

from msgspec.structs import replace

from placer.kube.expressions import Number, lacks, most
from placer.kube.kinds.parts import ONE, OPERATED, POD, REPLICAS, Listing, out_of_reach
from placer.kube.pod_spec_paths import Contents, Fields, Pods, PodSpecPath, Role

_RUNNER = replace(OPERATED, containers=("containers[*]", "sidecarContainers[*]"))

KINDS: Listing = {
    "actions.github.com/AutoscalingRunnerSet": (
        # With no minimum, the first job still needs a runner.
        PodSpecPath(
            POD,
            component="runner",
            contents=Contents(main=("runner",)),
            pods=Pods(count=most(Number("/spec.minRunners", 0), 1)),
        ),
        PodSpecPath(
            "spec.listenerTemplate.spec",
            component="listener",
            role=Role.HELPER,
            contents=Contents(main=("listener",)),
            pods=ONE,
        ),
        out_of_reach(
            "spec",
            "listener",
            when=lacks("listenerTemplate.spec"),
            advice="the listener is a pod of its own; add a listenerTemplate with a container named listener",
            count=1,
        ),
    ),
    "actions.summerwind.dev/RunnerDeployment RunnerReplicaSet": (PodSpecPath(POD, contents=_RUNNER, pods=REPLICAS),),
    "actions.summerwind.dev/Runner": (PodSpecPath("spec", contents=_RUNNER, pods=ONE),),
    "actions.summerwind.dev/RunnerSet": (
        PodSpecPath(
            POD,
            requires="spec.template",
            fields=Fields(stub={"containers": []}),
            contents=Contents(main=("runner",), supplied=True),
            pods=REPLICAS,
        ),
    ),
}
