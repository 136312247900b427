"""The stage of `placer charts`: list each release, and fetch the charts that are missing."""

from __future__ import annotations

from dataclasses import replace

from placer.charts import shelves, versions
from placer.charts.releases import charts_of
from placer.charts.releases.model import Unreadable
from placer.charts.shelves import Held, Origin, Wanted
from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.locations import Location
from placer.engine.charts.opening import missing, shelves_of, surroundings_of
from placer.engine.charts.rendered import is_skipped
from placer.engine.pipeline import Run, Stage, Unit, drive
from placer.engine.releases import releases_in
from placer.inventory.objects import Inventory
from placer.records import dataclass


@dataclass(frozen=True, kw_only=True)
class Listed:
    """One release, and its chart."""

    where: Location
    chart: Wanted | None = None
    held: Held | None = None
    why: Unreadable | None = None
    """Why the chart is not known, or not at hand."""


class _Listing(Stage):
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.listed: list[Listed] = []

    def take(self, unit: Unit) -> None:
        for found in releases_in(unit.piece):
            if is_skipped(found):
                continue
            where = unit.piece.locate(found)
            try:
                charts = charts_of(found.data, *surroundings_of(self._inventory, unit.piece, found))
            except Unreadable as why:
                self.listed.append(Listed(where=where, why=why))
            except FieldError as error:
                error.where = unit.piece.locate(found, error.route)
                raise
            else:
                self.listed += (Listed(where=where, chart=chart) for chart in charts)


def list_releases(inventory: Inventory, *, fetch: bool) -> tuple[list[Listed], list[PlacerError]]:
    """Return the releases, and each fetch that failed."""
    run, listing, at_hand = Run(), _Listing(inventory), shelves_of(inventory)
    drive(inventory, [listing], run)
    run.raise_errors()
    failures = []
    first_users = {each.chart: each.where for each in reversed(listing.listed) if each.chart}
    for chart, where in reversed(first_users.items()) if fetch else ():
        if shelves.can_fetch(chart) and _is_due(chart, at_hand.find(chart)):
            try:
                shelves.fetch(chart)
            except PlacerError as error:
                failures.append(PlacerError(error.message, where))
    listed = []
    for each in listing.listed:
        held = at_hand.find(each.chart) if each.chart else None
        listed.append(replace(each, held=held, why=missing(each.chart) if each.chart and not held else each.why))
    return listed, failures


def _is_due(chart: Wanted, held: Held | None) -> bool:
    """Whether to fetch a chart. What a range or a tag stands for may have changed since the last time."""
    if held is None or not held.is_asked_for:
        return True
    return held.origin is Origin.CACHE and not (versions.is_exact(chart.version) or chart.version.startswith("sha256:"))
