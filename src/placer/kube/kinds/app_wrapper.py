"""AppWrapper, whose components are whole objects of other kinds."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from placer.core.errors import FieldError
from placer.core.locations import ResourceId
from placer.kube import kinds
from placer.kube.kinds.parts import Listing, Sites, out_of_reach
from placer.kube.objects import Context, identify
from placer.kube.paths import as_text
from placer.kube.pod_spec_paths import PodSpecPath
from placer.kube.unknown_kinds import makes_pods
from placer.kube.workloads import Workload, workloads


def _sites_of(workload: Workload, wrapped: ResourceId) -> Sites | None:
    """A kind that placer does not know may still declare where its pods are."""
    if (known := kinds.KNOWN.get((wrapped.group, wrapped.kind))) is not None:
        return known
    declared = [as_text(each) for each in workload.position.values("/spec.components[*].podSets[*].path")]
    # The paths start at the component, and may pick one item of a list.
    paths = dict.fromkeys(re.sub(r"\[[0-9]+\]", "[*]", each).removeprefix("template").lstrip(".") for each in declared)
    return tuple(PodSpecPath(f"{path}.spec".lstrip(".")) for path in paths) or None


def _wrapped(workload: Workload, context: Context) -> Iterator[Workload]:
    data, root = workload.spec, workload.route
    identity = replace(identify(data), namespace=workload.identity.namespace)
    sites = _sites_of(workload, identity)
    if sites is None:
        if makes_pods(identity, data):
            advice = f"placer does not know the kind {identity.kind}; declare the component's podSets"
            yield workload.as_site(out_of_reach(workload.site.path, identity.kind, when=True, advice=advice))
        return
    try:
        inner = list(workloads(data, identity, sites, origin=workload.origin, context=context))
    except FieldError as error:
        error.route = root + error.route
        raise
    for each in inner:
        yield replace(
            each, obj=workload.obj, identity=workload.identity, route=root + each.route, root=root + each.root
        )


KINDS: Listing = {"workload.codeflare.dev/AppWrapper": (PodSpecPath("spec.components[*].template", link=_wrapped),)}
