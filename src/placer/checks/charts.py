"""The finding for a chart in the input that no release deploys."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId
from placer.inventory.folders import is_chart_metadata
from placer.inventory.inputs import MAKES_PODS, FileRole, Input, read_all
from placer.inventory.objects import Inventory
from placer.inventory.workload_objects import Skip, SkipReason
from placer.kube.objects import ignores
from placer.kube.paths import as_map, as_text
from placer.kube.pod_spec_paths import described
from placer.kube.workloads import ObjectOrigin, Workload
from placer.profile.choice import is_skipped, skips_origin
from placer.profile.model import Profile
from placer.yamltext.render import inline

_ID = "needs-rendering"
_DEPENDENCIES = re.compile(rb"""(?m)^["']?dependencies["']?\s*:(?:\s|#.*)*(?:-|\[\s*\{)""")


def undeployed_charts(inventory: Inventory, profile: Profile) -> Iterator[Finding]:
    """Yield a finding for each such chart that makes pods, unless a rule or an annotation leaves it out."""
    problem = str(Skip(SkipReason.CHART_TEMPLATE))
    for path, entry in missing_releases(inventory, profile):
        fix = f"add it to the profile, with any `values` files, or give it a `skip` rule: releases: [{inline(entry)}]"
        yield Finding.shortfall(f"{problem}, which makes pods", Location(path, 1), fix=fix, id=_ID)


def missing_releases(inventory: Inventory, profile: Profile) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield the Chart.yaml of each of those charts, and the entry of `releases` that would deploy it."""
    stores = inventory.chart_folders
    trails = dict.fromkeys(
        _charts_around(os.path.dirname(each.source.name)) for each in inventory.inputs if _brings_pods(each)
    )
    for top in dict.fromkeys(each[-1] for each in trails if each and inventory.used.isdisjoint(each)):
        path = os.path.relpath(os.path.join(top, "Chart.yaml"))
        metadata = _metadata(path)
        name, marked = as_text(metadata.get("name")), {"metadata": metadata}
        is_part = metadata.get("type") == "library" or any(disk.is_inside(top, each) for each in stores)
        stand_in = Workload({}, ResourceId("", ""), described("."), (), origin=ObjectOrigin(path, name))
        if is_part or is_skipped(marked) or ignores(marked, _ID) or skips_origin(stand_in, profile):
            continue
        yield path, {"name": name, "chart": os.path.relpath(top, os.path.dirname(profile.path) or os.curdir)}


def _brings_pods(given: Input) -> bool:
    """Whether a file is a template that makes pods, or lists a chart's dependencies."""
    if given.use is FileRole.CHART_TEMPLATE:
        return MAKES_PODS.search(given.source.content) is not None
    return is_chart_metadata(given.source.name) and _DEPENDENCIES.search(given.source.content) is not None


def _charts_around(folder: str) -> tuple[str, ...]:
    """Return the real path of the chart that a folder is in, and of each chart that has that one as a subchart."""
    above = (each for each in disk.folders_up(folder) if os.path.isfile(os.path.join(each, "Chart.yaml")))
    return tuple(map(os.path.realpath, above))


def _metadata(path: str) -> dict[str, Any]:
    with suppress(PlacerError):  # The chart is then named all the same.
        for document in read_all(disk.read_file(path)):
            return as_map(document.data)
    return {}
