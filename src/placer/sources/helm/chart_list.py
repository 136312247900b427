"""What `placer charts` does: list each release, and fetch the charts that are missing."""

from __future__ import annotations

from msgspec import Struct

from placer.core.errors import Failures, PlacerError
from placer.core.locations import Location
from placer.inventory.objects import Inventory
from placer.pipeline.driver import Errand
from placer.pipeline.stages import run_errand
from placer.profile.model import Profile
from placer.sources.helm import chart_store
from placer.sources.helm.chart_store import ChartOrigin, ChartRef, StoredChart
from placer.sources.helm.expansion import missing
from placer.sources.helm.release import Unreadable
from placer.sources.helm.renders import Renders
from placer.sources.helm.versions import is_exact_version


class Listed(Struct, frozen=True, kw_only=True):
    """One release, and its chart or a dependency of that."""

    where: Location
    chart: ChartRef | None = None
    held: StoredChart | None = None
    why: Unreadable | None = None
    """Why the chart is not known, or not at hand."""


def list_releases(inventory: Inventory, profile: Profile, *, fetch: bool) -> tuple[list[Listed], list[PlacerError]]:
    """Return the releases, and each fetch that failed. A chart that is fetched may render releases in turn."""
    failures: list[PlacerError] = []
    tried: set[ChartRef] = set()
    while True:
        listed = _listed(inventory, profile)
        wanted = (each for each in reversed(listed) if fetch and _is_due(each))
        due = {each.chart: each.where for each in wanted if each.chart and each.chart not in tried}
        if not due:
            return listed, failures
        tried.update(due)
        for chart, where in reversed(due.items()):
            try:
                chart_store.fetch(chart)
            except PlacerError as error:
                failures.append(PlacerError(error.message, where))


def _listed(inventory: Inventory, profile: Profile) -> list[Listed]:
    renders = inventory.kept[Renders] = Renders(inventory)
    if errors := run_errand(inventory, profile, Errand.LIST).errors:
        raise Failures(errors)
    listed = []
    for (where, chart), why in renders.listed.items():
        if isinstance(chart, ChartRef):
            held = renders.store.find(chart)
            listed.append(Listed(where=where, chart=chart, held=held, why=None if held else missing(chart)))
        else:
            listed.append(Listed(where=where, why=why))
    return listed


def _is_due(listed: Listed) -> bool:
    """Whether to fetch a chart. What a range or a tag stands for may have changed since the last time."""
    chart, held = listed.chart, listed.held
    if chart is None or not chart_store.can_fetch(chart):
        return False
    if held is None or not held.is_asked_for:
        return True
    return held.origin is ChartOrigin.CACHE and not (
        is_exact_version(chart.version) or chart.version.startswith("sha256:")
    )
