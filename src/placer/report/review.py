"""What `check` prints besides its findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from placer.core.findings import Severity
from placer.core.words import count, printable
from placer.inventory.workload_objects import SkipReason
from placer.kube.taints import Fit
from placer.pipeline.review import Judged, Review
from placer.report import json_records
from placer.report.summary import unexamined

_OWNED = "its controller is in the same input"
_MOST_REASONS = 3


def doubted(review: Review) -> Iterator[str]:
    """Name each workload that has no verdict, with what is not known."""
    for judged in review.workloads:
        if judged.doubts:
            yield judged.where.describe(f"no verdict: {'; '.join(judged.doubts)}")


def summary(review: Review, *, verbose: bool) -> Iterator[str]:
    """Say how much was checked, and what was not."""
    context, severities = review.context, Counter(finding.severity for finding in review.findings)
    checked = f"Checked {count(len(review.workloads), 'workload')}"
    if context.inventory.is_running and context.inventory.namespace:
        checked += f" of the namespace {printable(context.inventory.namespace)}"
    if context.targets:
        against = count(len(context.nodes), "node") if context.nodes else count(len(context.targets), "pool")
        checked += f" against {against}"
    results = [count(severities[Severity.ERROR], "error"), count(severities[Severity.WARNING], "warning")]
    if severities[Severity.NOTE]:
        results.append(count(severities[Severity.NOTE], "note"))
    if review.ignored:
        results.append(f"{review.ignored:,} silenced")
    if review.known:
        results.append(f"{review.known:,} in the baseline")
    yield f"{checked}: {', '.join(results)}."
    if waiting := sum(each.verdicts.fit is Fit.FITS and review.needs_new_node(each) for each in review.workloads):
        yield f"{count(waiting, 'workload')} can run only after scaling up; `placer explain` says which pool."
    unsure = [each for each in review.workloads if each.verdicts and each.verdicts.fit is Fit.UNKNOWN]
    if unsized := sum(not each.doubts for each in unsure):
        yield f"Fits by taints and labels; size not checked: {count(unsized, 'workload')}. Give pools a `capacity`."
    if doubted := len(unsure) - unsized:
        teller = "--require-verdict" if context.inventory.is_running else "`placer explain`"
        yield f"No verdict for {count(doubted, 'workload')}; {teller} says what is not known."
    if not context.targets:
        yield "Not checked: whether they can be scheduled, as there are no pools and no --nodes."
    if verbose:
        yield from (each.where.describe(f"not checked, as {each.message}") for each in review.unchecked)
    elif review.unchecked:
        owned = SkipReason.OWNED.value
        reasons = Counter(_OWNED if each.id == owned else each.gist or each.message for each in review.unchecked)
        most = reasons.most_common(_MOST_REASONS)
        listed = "; ".join(f"{number:,} as {printable(why)}" for why, number in most)
        if rest := len(review.unchecked) - sum(number for _, number in most):
            listed += f"; {rest:,} for other reasons"
        yield f"Not checked: {len(review.unchecked):,} ({listed}). -v lists them."
    yield from unexamined(review.run.unexamined, verbose=verbose)


def _workload(judged: Judged, review: Review) -> dict[str, Any]:
    verdicts = judged.verdicts
    blocked = verdicts.names(Fit.BLOCKED)
    return {
        **json_records.place(judged.where, judged.identity),
        "path": judged.path,
        "verdict": verdicts.fit.word,
        "fits": verdicts.names(Fit.FITS),
        "unknown": verdicts.names(Fit.UNKNOWN),
        "blocked": {name: [reason.message for reason in verdicts[name].deciding] for name in blocked},
        "afterScalingUp": review.needs_new_node(judged),
        "doubts": list(judged.doubts),
    }


def document(review: Review) -> dict[str, Any]:
    """Return the report as JSON. This shape is public: add to it, but change nothing."""
    result: dict[str, Any] = {
        "version": 1,
        "workloads": [_workload(each, review) for each in review.workloads],
        "findings": [json_records.finding(each, path=each.path, edits=each.patch) for each in review.findings],
        "unchecked": json_records.unchecked(review.unchecked),
    }
    if review.run.unexamined:
        result["unexamined"] = dict(review.run.unexamined)
    if review.context.groups:
        result["groups"] = {each.name: list(each.node_names) for each in review.context.groups}
    return result
