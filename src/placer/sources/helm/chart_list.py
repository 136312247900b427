"""The stage of `placer charts`: list each release, and fetch the charts that are missing."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.locations import Location
from placer.inventory.objects import Inventory
from placer.pipeline.driver import DocumentState, Run, Stage, drive
from placer.pipeline.registry import expanded_in
from placer.profile.choice import is_skipped
from placer.sources.helm import chart_store
from placer.sources.helm.chart_store import ChartOrigin, ChartRef, StoredChart, is_exact_version
from placer.sources.helm.expansion import chart_store_of, identity_in, missing, release_object, require_plain
from placer.sources.helm.release import References, Unreadable


class Listed(Struct, frozen=True, kw_only=True):
    """One release, and its chart."""

    where: Location
    chart: ChartRef | None = None
    held: StoredChart | None = None
    why: Unreadable | None = None
    """Why the chart is not known, or not at hand."""


class _Listing(Stage, Struct):
    inventory: Inventory
    listed: list[Listed] = []

    def take(self, unit: DocumentState) -> None:
        for found in expanded_in(unit.piece):
            record = release_object(found.data, identity_in(self.inventory, unit.piece, found))
            if record is None or is_skipped(found.data):
                continue
            where = unit.piece.locate(found)
            try:
                require_plain(found.data)
                charts = record.charts(References(self.inventory, unit.piece.given))
            except Unreadable as why:
                self.listed.append(Listed(where=where, why=why))
            except FieldError as error:
                error.where = unit.piece.locate(found, error.route)
                raise
            else:
                self.listed += (Listed(where=where, chart=chart) for chart in charts)


def list_releases(inventory: Inventory, *, fetch: bool) -> tuple[list[Listed], list[PlacerError]]:
    """Return the releases, and each fetch that failed."""
    run, listing, at_hand = Run(), _Listing(inventory), chart_store_of(inventory)
    drive(inventory, [listing], run)
    run.raise_errors()
    failures = []
    first_users = {each.chart: each.where for each in reversed(listing.listed) if each.chart}
    for chart, where in reversed(first_users.items()) if fetch else ():
        if chart_store.can_fetch(chart) and _is_due(chart, at_hand.find(chart)):
            try:
                chart_store.fetch(chart)
            except PlacerError as error:
                failures.append(PlacerError(error.message, where))
    listed = []
    for each in listing.listed:
        held = at_hand.find(each.chart) if each.chart else None
        listed.append(replace(each, held=held, why=missing(each.chart) if each.chart and not held else each.why))
    return listed, failures


def _is_due(chart: ChartRef, held: StoredChart | None) -> bool:
    """Whether to fetch a chart. What a range or a tag stands for may have changed since the last time."""
    if held is None or not held.is_asked_for:
        return True
    return held.origin is ChartOrigin.CACHE and not (
        is_exact_version(chart.version) or chart.version.startswith("sha256:")
    )
