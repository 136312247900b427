"""cert-manager's issuers, which run a pod for each HTTP challenge."""

from __future__ import annotations

from placer.kube.kinds.parts import Listing, no_containers
from placer.kube.pod_spec_paths import Pods, PodSpecPath, Role


def _solver(key: str) -> PodSpecPath:
    solver = f"spec.acme.solvers[*].http01.{key}"
    return PodSpecPath(
        f"{solver}.podTemplate.spec",
        requires=solver,
        component="solver",
        role=Role.HELPER,
        contents=no_containers(resources="resources"),
        pods=Pods(count=0, is_incidental=True),
    )


KINDS: Listing = {"cert-manager.io/Issuer ClusterIssuer": (_solver("ingress"), _solver("gatewayHTTPRoute"))}
