"""The Spark operator's applications."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from placer.kube import quantities
from placer.kube.expressions import Count, If, Not, Number, Position, has, most
from placer.kube.kinds.parts import NONE, Listing, Sites, jvm_bytes, no_containers, under
from placer.kube.paths import as_map, as_text, get
from placer.kube.pod_spec_paths import (
    SELECTOR,
    TOLERATIONS,
    Contents,
    Fields,
    FieldScope,
    Inheritance,
    Pods,
    PodSpecPath,
)

_MEBIBYTE = 2**20
_LEAST_OVERHEAD = 384 * _MEBIBYTE


def _memory(at: Position, app: dict[str, Any], role: str) -> int | None:
    """Return the heap with what Spark adds to it, or None if a size is not understood."""
    conf = as_map(app.get("sparkConf"))
    heap = jvm_bytes(at.get("memory") or conf.get(f"spark.{role}.memory") or "1g", "m")
    factor = quantities.parse(
        conf.get(f"spark.{role}.memoryOverheadFactor")
        or app.get("memoryOverheadFactor")
        or conf.get("spark.kubernetes.memoryOverheadFactor")
        or ("0.4" if app.get("type") in ("Python", "R") else "0.1")
    )
    if heap is None or factor is None:
        return None
    stated = at.get("memoryOverhead") or conf.get(f"spark.{role}.memoryOverhead")
    parts = [heap, jvm_bytes(stated, "m") if stated else max(heap * factor // quantities.UNIT, _LEAST_OVERHEAD)]
    if role == "executor" and app.get("type") == "Python":
        parts.append(jvm_bytes(conf.get("spark.executor.pyspark.memory", 0), "m"))
    if role == "executor" and as_text(conf.get("spark.memory.offHeap.enabled")) == "true":
        parts.append(jvm_bytes(conf.get("spark.memory.offHeap.size", 0), "b"))
    return None if None in parts else sum(filter(None, parts))


def _sizes(at: Position) -> dict[str, Any]:
    """Read a role's cores, memory and GPUs, from its own fields or else from `sparkConf`."""
    app, role = as_map(get(at.obj, at.route[:-1])), str(at.route[-1])
    conf = as_map(app.get("sparkConf"))
    cores = (
        at.get("coreRequest"),
        conf.get(f"spark.kubernetes.{role}.request.cores"),
        at.get("cores"),
        conf.get(f"spark.{role}.cores"),
    )
    requests = {"cpu": next(filter(None, cores), 1)}
    if memory := _memory(at, app, role):
        requests["memory"] = f"{memory // _MEBIBYTE}Mi"
    # Spark sets the CPU and memory of the template's container, and keeps its other resources.
    limits = dict(as_map(next(at.values("template.spec.containers[*].resources.limits"), None)))
    for key, vendor in conf.items():
        if found := re.fullmatch(rf"(spark\.{role}\.resource\.(\w+))\.vendor", key):
            limits[f"{vendor}/{found[2]}"] = conf.get(f"{found[1]}.amount")
    if name := as_text(at.get("gpu.name")):
        limits[name] = at.get("gpu.quantity")
    return {"requests": requests, "limits": limits}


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
        PodSpecPath(
            app,
            when=shared,
            fields=Fields(tolerations=None, affinity=None),
            inheritance=Inheritance(layer=FieldScope.DEFAULTS),
            contents=no_containers(),
            pods=NONE,
        )
    ]
    for name, count in (("driver", 1), ("executor", _executors(app))):
        template = f"{app}.{name}.template.spec"
        sources = {**under(template), SELECTOR: (f"/{app}.{SELECTOR}", f"/{template}.{SELECTOR}")}
        role = PodSpecPath(
            f"{app}.{name}",
            inheritance=Inheritance(sources=sources, merged=(SELECTOR, TOLERATIONS)),
            contents=Contents(
                containers=("sidecars[*]",),
                images=("image", f"/{app}.image"),
                sized=False,
                reader=_sizes,
                supplied=True,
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
