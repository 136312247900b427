"""A review as text and as GitHub annotations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from placer.checks.framework import Finding
from placer.core.findings import Severity
from placer.core.words import count, printable
from placer.kube.taints import Fit
from placer.pipeline.review import Review
from placer.report.phrases import because, in_general
from placer.report.unexamined import unexamined

_COLOURS = {Severity.NOTE: "\x1b[1;36m", Severity.ERROR: "\x1b[1;31m", Severity.WARNING: "\x1b[1;33m"}


def _lines(finding: Finding, colour: bool) -> Iterator[str]:
    where = finding.where
    label = f"{finding.severity.value}[{finding.id}]"
    label = f"{_COLOURS[finding.severity]}{label}\x1b[0m" if colour else label
    headline, *reasons = finding.message.split("\n")
    place = where._replace(subject="", template="").describe("")
    yield ": ".join(filter(None, (place, label, where._replace(file="").describe(headline))))
    yield from (f"    {printable(line)}" for line in reasons)
    first, *rest = finding.fix.split("\n")
    yield f"    fix: {printable(first)}"
    yield from (f"    {printable(line)}" for line in rest)


def text(review: Review, *, colour: bool) -> str:
    """Return the findings for a person to read."""
    return "".join(f"{line}\n" for finding in review.findings for line in _lines(finding, colour))


def _data(value: str) -> str:
    return value.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(value: str) -> str:
    return _data(printable(value)).replace(":", "%3A").replace(",", "%2C")


def full_message(finding: Finding) -> str:
    """Return all that a finding says, for formats that carry its file and line apart."""
    subject = finding.where._replace(file="").describe("")
    message = f"{subject}: {finding.message}" if subject else finding.message
    lines = (f"{message}\nFix: {finding.fix}" if finding.fix else message).split("\n")
    return "\n".join(map(printable, lines))


def annotation(finding: Finding) -> str:
    """Return the workflow command that puts a finding on a pull request."""
    where = finding.where
    properties = {"file": where.file, "line": str(where.line or 1)} if where.file and where.file[0] != "<" else {}
    properties["title"] = f"placer {finding.id}"
    listed = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
    level = "notice" if finding.severity is Severity.NOTE else finding.severity.value
    return f"::{level} {listed}::{_data(full_message(finding))}\n"


def github(review: Review) -> str:
    """Return workflow commands that annotate a pull request."""
    return "".join(map(annotation, review.findings))


def doubted(review: Review) -> Iterator[str]:
    """Name each workload that has no verdict, with what is not known."""
    for judged in review.workloads:
        if judged.doubts:
            yield judged.where.describe(f"no verdict: {'; '.join(judged.doubts)}")


def summary(review: Review, *, verbose: bool) -> Iterator[str]:
    """Say how much was checked, and what was not."""
    context, severities = review.context, Counter(finding.severity for finding in review.findings)
    checked = f"Checked {count(len(review.workloads), 'workload')}"
    if context.targets:
        checked += (
            f" against {count(len(context.nodes), 'node') if context.nodes else count(len(context.targets), 'pool')}"
        )
    results = [count(severities[Severity.ERROR], "error"), count(severities[Severity.WARNING], "warning")]
    if severities[Severity.NOTE]:
        results.append(count(severities[Severity.NOTE], "note"))
    if review.ignored:
        results.append(f"{review.ignored:,} silenced")
    yield f"{checked}: {', '.join(results)}."
    if waiting := sum(each.verdicts.fit is Fit.FITS and review.needs_new_node(each) for each in review.workloads):
        yield f"{count(waiting, 'workload')} can run only after scaling up; `placer explain` says which pool."
    unsure = [each for each in review.workloads if each.verdicts and each.verdicts.fit is Fit.UNKNOWN]
    if unsized := sum(not each.doubts for each in unsure):
        yield f"Fits by taints and labels; size not checked: {count(unsized, 'workload')}. Give pools a `capacity`."
    if doubted := len(unsure) - unsized:
        yield f"No verdict for {count(doubted, 'workload')}; `placer explain` says what is not known."
    if not context.targets:
        yield "Not checked: whether they can be scheduled, as there are no pools and no --nodes."
    if verbose:
        yield from (where.describe(f"not checked, as {because(why)}") for where, why in review.unchecked)
    elif review.unchecked:
        reasons = Counter(in_general(why) for _, why in review.unchecked).most_common(3)
        listed = "; ".join(f"{number:,} as {printable(why)}" for why, number in reasons)
        yield f"Not checked: {len(review.unchecked):,} ({listed}). -v lists them."
    yield from unexamined(review.run.unexamined, verbose=verbose)
    yield "Not judged: free capacity, pod affinity, topology spread and volumes; `placer simulate` does that."
