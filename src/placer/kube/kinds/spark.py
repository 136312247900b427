"""The Spark operator's applications."""

from __future__ import annotations

from dataclasses import replace

from placer.kube.formulas import (
    Count,
    If,
    Not,
    Number,
    has,
    most,
)
from placer.kube.kinds.parts import (
    NONE,
    Listing,
    Sites,
    no_containers,
)
from placer.kube.sites import (
    AFFINITY,
    SELECTOR,
    Contents,
    Fields,
    Inheritance,
    Layer,
    Pods,
    Site,
)


def _executors(app: str) -> Count:
    dynamic = f"/{app}.dynamicAllocation"
    at_first = most(
        Number("instances", 0), Number(f"{dynamic}.initialExecutors", 0), Number(f"{dynamic}.minExecutors", 0)
    )
    return If(has(f"{dynamic}.enabled"), at_first, Number("instances", 1))


def _application(app: str) -> Sites:
    # The operator refuses a selector on a role together with one on the application.
    shared = has(f"/{app}.{SELECTOR}")
    sites = [
        Site(
            app,
            when=shared,
            fields=Fields(tolerations=None, affinity=None),
            inheritance=Inheritance(layer=Layer.DEFAULTS),
            contents=no_containers(),
            pods=NONE,
        )
    ]
    for name, count in (("driver", 1), ("executor", _executors(app))):
        template = f"/{app}.{name}.template.spec"
        sources = {SELECTOR: (f"/{app}.{SELECTOR}", f"{template}.{SELECTOR}"), AFFINITY: (f"{template}.{AFFINITY}",)}
        role = Site(
            f"{app}.{name}",
            inheritance=Inheritance(sources=sources, merges_selector=True),
            contents=Contents(
                containers=("sidecars[*]",), images=("image", f"/{app}.image"), sized=False, supplied=True
            ),
            pods=Pods(count=count, labels="labels", given_labels={"spark-role": name}),
            caution="tolerations and affinity reach Spark's pods only if the operator's webhook is on",
        )
        sites += (replace(role, when=shared, fields=Fields(selector=None)), replace(role, when=Not(shared)))
    return tuple(sites)


KINDS: Listing = {
    "sparkoperator.k8s.io/SparkApplication": _application("spec"),
    "sparkoperator.k8s.io/ScheduledSparkApplication": _application("spec.template"),
}
