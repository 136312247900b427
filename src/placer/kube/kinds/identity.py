"""The operators of certificates and sign-on."""

from __future__ import annotations

from placer.kube.expressions import Not, Number, has
from placer.kube.kinds.parts import Listing, no_containers, under
from placer.kube.pod_spec_paths import FIELDS, FIRST, Contents, Fields, Inheritance, Pods, PodSpecPath, Role


# cert-manager's issuers, which run a pod for each HTTP challenge.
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


# The Keycloak operator.
_UNSUPPORTED = "spec.unsupported.podTemplate.spec"
_OVERRIDDEN = has(*(f"/{_UNSUPPORTED}.{field}" for field in FIELDS))
_INSTANCES = Number("/spec.instances", 1)

KINDS: Listing = {
    "cert-manager.io/Issuer ClusterIssuer": (_solver("ingress"), _solver("gatewayHTTPRoute")),
    "k8s.keycloak.org/Keycloak": (
        PodSpecPath(
            "spec.scheduling",
            requires="spec",
            when=Not(_OVERRIDDEN),
            component="keycloak",
            fields=Fields(selector=None),
            contents=no_containers(resources="/spec.resources", images=("/spec.image",)),
            pods=Pods(count=_INSTANCES),
            caution="spec.scheduling needs the operator of Keycloak 26 or later",
        ),
        # Each field of this template hides that of spec.scheduling.
        PodSpecPath(
            _UNSUPPORTED,
            when=_OVERRIDDEN,
            component="keycloak",
            inheritance=Inheritance(sources=under("spec.scheduling")),
            contents=Contents(main=(FIRST,), supplied=True, resources="/spec.resources", images=("/spec.image",)),
            pods=Pods(count=_INSTANCES),
        ),
    ),
}
