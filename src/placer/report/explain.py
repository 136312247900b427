"""Workloads by pools, and pools as the fields to paste into a form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from placer.engine.review import Judged, Review
from placer.kube.pods import Needs
from placer.kube.sites import SELECTOR, TOLERATIONS
from placer.kube.taints import Fit
from placer.plan import planner
from placer.profile.model import Pool
from placer.profile.writing import comment
from placer.report import summary, tables
from placer.yamltext.render import dump

_STYLES = {Fit.FITS.word: "green", Fit.BLOCKED.word: "red", Fit.UNKNOWN.word: "yellow"}
_WIDEST_NAME = 34
_WIDEST_POOL = 20
_GAP = 2
_LEGEND = "Verdicts are for the manifests as they stand; * is where `apply` sends each."


def _name(judged: Judged) -> str:
    workload = judged.subject.workload
    part = f" [{workload.components[0]}]" if len(judged.entry.workloads) > 1 else ""
    return f"{workload.identity}{part}"


def _rule(judged: Judged) -> str:
    placement = judged.subject.placement
    if placement is None or not placement.choice.source:
        return "none"
    source = placement.choice.source
    return (
        "skip" if placement.choice.skip else "annot." if "annotation" in source.split() else source.partition(" (")[0]
    )


def _cell(judged: Judged, pool: str) -> str:
    placement = judged.subject.placement
    is_sent = placement and placement.status in (planner.PLACED, planner.UNCHANGED) and pool in placement.choice.names
    return judged.subject.verdicts[pool].fit.word + " *" * bool(is_sent)


def _grids(review: Review) -> Iterator[str]:
    """Yield one table, or several where the pools would not fit side by side."""
    rows = [(_name(each), _rule(each), each) for each in review.workloads]
    room = tables.width() - min(max(len(row[0]) for row in rows), _WIDEST_NAME) - len("default") - _GAP
    pages: list[list[str]] = [[]]
    left = room
    for pool in review.cluster.places:
        needed = min(max(len(pool), len("blocked *")), _WIDEST_POOL) + _GAP
        if needed > left and pages[-1]:
            pages.append([])
            left = room
        pages[-1].append(pool)
        left -= needed
    for pools in pages:
        body = [[name, rule, *(_cell(judged, pool) for pool in pools)] for name, rule, judged in rows]
        yield tables.table(["Workload", "Rule", *pools], body, _STYLES) + "\n"


def _story(judged: Judged, review: Review) -> Iterator[str]:
    subject, placement = judged.subject, judged.subject.placement
    if placement:
        yield summary.decision(placement)
        yield from (
            f"rule {rule.number} {why}" if _one_file(placement) else f"{rule} {why}"
            for rule, why in placement.choice.misses
        )
    by_reason: dict[str, list[str]] = {}
    for name, verdict in subject.verdicts.items():
        if verdict.reasons:
            by_reason.setdefault(
                f"{verdict.fit.word} on {{}}: " + "; ".join(each.text for each in verdict.deciding), []
            ).append(name)
    yield from (text.replace("{}", ", ".join(names), 1) for text, names in by_reason.items())
    if placement is None or judged.plan is None:
        return
    yield from (message for message, _ in placement.notes)
    if placement.conflict:
        yield placement.conflict.message
    elif judged.plan.changes and placement.status in (planner.PLACED, planner.UNCHANGED) and subject.verdicts:
        placed = subject.workload.within(judged.plan.obj)
        verdicts = review.judge.verdicts(placed, Needs.of(placed), is_templated=subject.is_templated)
        groups = {fit: [name for name, each in verdicts.items() if each.fit is fit] for fit in (Fit.FITS, Fit.UNKNOWN)}
        parts = [
            f"{'fits' if fit is Fit.FITS else 'may fit'} {', '.join(names)}" for fit, names in groups.items() if names
        ]
        yield f"after apply: {'; '.join(parts) or 'blocked everywhere'}"


def _one_file(placement: planner.Placement) -> bool:
    choice = placement.choice
    return len({rule.where.file for rule in (*choice.rules, *(rule for rule, _ in choice.misses))}) == 1


def workloads(review: Review) -> str:
    """Return the table, and under it the reasons for each workload."""
    parts = [*_grids(review), tables.paragraph(_LEGEND)] if review.workloads else ["No workloads found.\n"]
    for judged in review.workloads:
        parts += ("\n", tables.paragraph(judged.where._replace(subject=_name(judged)).describe("")))
        parts += (tables.paragraph(line, 2) for line in _story(judged, review))
    parts += ("\n" + tables.paragraph(where.describe(f"not judged, as {why}")) for where, why in review.unchecked)
    return "".join(parts)


def pools(listed: Sequence[Pool]) -> str:
    """Return each pool's selector and tolerations as a YAML document."""
    documents = []
    for pool in listed:
        fields: dict[str, object] = {
            SELECTOR: dict(pool.labels),
            TOLERATIONS: [each.data() for each in pool.all_tolerations()],
        }
        extra = {"resources": dict(pool.resources), "labels": dict(pool.workload_labels)}
        fields |= {name: value for name, value in extra.items() if value}
        documents.append("\n".join(comment(f"Pool {pool.name}")) + "\n" + dump(fields))
    return "---\n".join(documents)
