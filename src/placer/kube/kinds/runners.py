"""GitHub's Actions Runner Controller."""

from __future__ import annotations

from dataclasses import replace

from placer.kube.formulas import Number, lacks, most
from placer.kube.kinds.parts import ONE, OPERATED, POD, REPLICAS, Listing, out_of_reach
from placer.kube.sites import Contents, Fields, Pods, Role, Site

_RUNNER = replace(OPERATED, containers=("containers[*]", "sidecarContainers[*]"))

KINDS: Listing = {
    "actions.github.com/AutoscalingRunnerSet": (
        # With no minimum, the first job still needs a runner.
        Site(
            POD,
            component="runner",
            contents=Contents(main=("runner",)),
            pods=Pods(count=most(Number("/spec.minRunners", 0), 1)),
        ),
        Site(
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
    "actions.summerwind.dev/RunnerDeployment RunnerReplicaSet": (Site(POD, contents=_RUNNER, pods=REPLICAS),),
    "actions.summerwind.dev/Runner": (Site("spec", contents=_RUNNER, pods=ONE),),
    "actions.summerwind.dev/RunnerSet": (
        Site(
            POD,
            requires="spec.template",
            fields=Fields(stub={"containers": []}),
            contents=Contents(main=("runner",), supplied=True),
            pods=REPLICAS,
        ),
    ),
}
