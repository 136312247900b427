"""What `placer charts` prints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from placer.core.findings import Finding
from placer.core.words import count
from placer.sources.helm.chart_list import Listed
from placer.sources.helm.chart_store import ChartOrigin, can_fetch


def _state(listed: Listed) -> str:
    if listed.held is None:
        return "missing" if listed.chart else "unknown"
    return listed.held.origin.value if listed.held.is_asked_for else "other-version"


def _place(listed: Listed) -> str:
    held = listed.held
    if held is None:
        return "no"
    place = "in the cache" if held.origin is ChartOrigin.CACHE else held.path
    if not held.is_asked_for:
        return f"only {held.version}, {place}"
    return place if listed.chart and listed.chart.version in ("", held.version) else f"{held.version}, {place}"


def table(releases: Sequence[Listed]) -> str:
    """Return a row for each release."""
    from placer.report import tables

    rows = [
        (f"{each.where.file}:{each.where.line}", each.where.subject, str(each.chart or "?"), _place(each))
        for each in releases
    ]
    return tables.table(("File", "Release", "Chart", "At hand"), rows) if rows else ""


def document(releases: Sequence[Listed]) -> dict[str, Any]:
    """Return the JSON output."""
    records = []
    for each in releases:
        kind, _, name = each.where.subject.partition(" ")
        records.append(
            {
                "file": each.where.file,
                "line": each.where.line,
                "kind": kind,
                "name": name,
                "chart": each.chart and each.chart.name,
                "version": each.chart and (each.chart.version or None),
                "url": each.chart and (each.chart.public_url or None),
                "state": _state(each),
                "path": each.held and each.held.path,
                "pathVersion": each.held and each.held.version,
            }
        )
    return {"version": 1, "releases": records}


def notes(releases: Sequence[Listed]) -> list[Finding]:
    """Say what to do about each chart that is not at hand, and that `--fetch` cannot get."""
    stuck = (each for each in releases if not _can_be_fetched(each))
    return [
        Finding(f"{each.why.problem}; {each.why.advice}", each.where, gist=each.why.gist) for each in stuck if each.why
    ]


def _can_be_fetched(listed: Listed) -> bool:
    return bool(listed.chart and can_fetch(listed.chart)) and not (listed.held and listed.held.is_asked_for)


def summary(releases: Sequence[Listed], *, has_fetched: bool) -> str:
    """Return the closing line."""
    if not releases:
        return "No releases found."
    held = sum(bool(each.held and each.held.is_asked_for) for each in releases)
    fetchable = sum(map(_can_be_fetched, releases))
    advice = f"; --fetch can get it for {fetchable:,} more" if fetchable and not has_fetched else ""
    return f"The chart is at hand for {held:,} of {count(len(releases), 'release')}{advice}."
