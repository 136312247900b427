"""Workloads by pools, and pools as the fields to paste into a form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from placer.kube.pod_spec_paths import SELECTOR, TOLERATIONS
from placer.kube.taints import Fit
from placer.pipeline.review import Judged, Review
from placer.plan.planner import Placement
from placer.profile.choice import By, Choice
from placer.profile.model import Pool
from placer.profile.writer import comment
from placer.report import summary, tables
from placer.yamltext.render import dump

_STYLES = {Fit.FITS.word: "green", Fit.BLOCKED.word: "red", Fit.UNKNOWN.word: "yellow"}
_WIDEST_NAME = 34
_WIDEST_POOL = 20
_GAP = 2
_LEGEND = "Verdicts are for the manifests as they stand; * is where `apply` sends each."


def _name(judged: Judged) -> str:
    return f"{judged.identity} [{judged.part}]" if judged.part else str(judged.identity)


def _placement(judged: Judged) -> Placement | None:
    return judged.subject.placement if judged.subject else None


def _rule(judged: Judged) -> str:
    placement = _placement(judged)
    if placement is None or (source := placement.choice.source) is None:
        return "none"
    if placement.choice.skip:
        return "skip"
    if source.rule:
        return f"rule {source.rule.number}"
    return "annot." if source.by is By.ANNOTATION else str(source)


def _cell(judged: Judged, pool: str) -> str:
    placement, word = _placement(judged), judged.verdicts[pool].fit.word
    is_sent = placement and placement.is_settled and pool in placement.choice.names
    return f"{word} *" if is_sent else word


def _grids(review: Review) -> Iterator[str]:
    """Yield one table, or several where the pools would not fit side by side."""
    rows = [(_name(each), _rule(each), each) for each in review.workloads]
    room = tables.width() - min(max(len(row[0]) for row in rows), _WIDEST_NAME) - len("default") - _GAP
    pages: list[list[str]] = [[]]
    left = room
    for pool in review.context.targets:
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
    subject, placement = judged.subject, _placement(judged)
    if placement:
        yield summary.decision(placement)
        yield from _misses(placement.choice)
    if review.needs_new_node(judged):
        best = judged.verdicts.fit
        yield f"{'fits' if best is Fit.FITS else 'may fit'} {', '.join(judged.verdicts.names(best))} after scaling up"
    alike: dict[tuple[Fit, str], list[str]] = {}
    for name, verdict in judged.verdicts.items():
        if verdict.reasons:
            alike.setdefault((verdict.fit, "; ".join(each.message for each in verdict.deciding)), []).append(name)
    yield from (f"{fit.word} on {', '.join(names)}: {why}" for (fit, why), names in alike.items())
    if subject is None or placement is None or judged.plan is None:
        return
    yield from (each.text for each in placement.remarks if not each.is_detail)
    if placement.conflict:
        yield placement.conflict.message
    elif judged.plan.changes and placement.is_settled and judged.verdicts:
        placed = subject.workload.within(judged.plan.obj)
        verdicts = review.context.judge.verdicts(placed)
        groups = {"fits": verdicts.names(Fit.FITS), "may fit": verdicts.names(Fit.UNKNOWN)}
        parts = [f"{verb} {', '.join(names)}" for verb, names in groups.items() if names]
        yield f"after apply: {'; '.join(parts) or 'blocked everywhere'}"


def _misses(choice: Choice) -> Iterator[str]:
    files = {rule.where.file for rule in (*choice.rules, *(miss.rule for miss in choice.misses))}
    for rule, failed in choice.misses:
        name = f"rule {rule.number}" if len(files) == 1 else str(rule)
        yield f"{name} needs {', or '.join(map(str, failed))}" if failed else f"{name} excludes it"


def workloads(review: Review) -> str:
    """Return the table, and under it the reasons for each workload."""
    parts = [*_grids(review), tables.paragraph(_LEGEND)] if review.workloads else ["No workloads found.\n"]
    for judged in review.workloads:
        parts += ("\n", tables.paragraph(replace(judged.where, subject=_name(judged)).describe("")))
        parts += (tables.paragraph(line, 2) for line in _story(judged, review))
    parts += (
        "\n" + tables.paragraph(each.where.describe(f"not judged, as {each.message}")) for each in review.unchecked
    )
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
