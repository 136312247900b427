"""Judge the workloads in some inputs as they stand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placer.checks import catalogue, pool_drift
from placer.checks.model import Check, Cluster, Finding, Subject
from placer.checks.verdicts import Judge
from placer.diagnostics.errors import Failures, FieldError
from placer.diagnostics.locations import Location, dotted
from placer.diagnostics.notes import Note
from placer.diagnostics.spelling import suggest
from placer.engine import images
from placer.engine.scan import Entry, Input, Progress, Scanner, duplicate_keys, unknown_kind
from placer.kube import kinds
from placer.kube.labels import PLATFORM_KEYS
from placer.kube.nodes import Node
from placer.kube.paths import as_text, get
from placer.kube.pods import Needs
from placer.plan.planner import Plan, Planner
from placer.profile.choosing import IGNORE, Options, Undecided
from placer.profile.model import Profile
from placer.scheduler.groups import group
from placer.scheduler.platforms import no_facts
from placer.scheduler.targets import Target

_IDS = [check.id for check in catalogue.CHECKS]


class Judged(NamedTuple):
    """A workload with its verdicts."""

    entry: Entry
    subject: Subject
    plan: Plan | None

    @property
    def where(self) -> Location:
        """Where its object starts."""
        return self.entry.locate()


class Review:
    """Everything that checking some inputs gave."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.judge = Judge(cluster)
        self.workloads: list[Judged] = []
        self.findings: list[Finding] = []
        self.unchecked: list[tuple[Location, str]] = []
        self.notes: list[Note] = []
        self.ignored = 0


def review(
    inputs: Sequence[Input],
    profile: Profile,
    options: Options,
    real_nodes: Sequence[Node] = (),
    progress: Progress | None = None,
) -> Review:
    """Check against the real nodes if there are any, and otherwise against the profile's pools."""
    scanner = Scanner(inputs, profile.kinds, options.namespace)
    entries = list(scanner.entries(progress))
    pods = [[] if entry.left else list(map(Needs.of, entry.workloads)) for entry in entries]
    facts = images.locked_facts(profile)
    places: Sequence[Target] = list(profile.nodes.values())
    if real_nodes:
        distinct = {pod for each in pods for pod in each}
        places = group(real_nodes, distinct, () if facts is no_facts else PLATFORM_KEYS)
    result = Review(Cluster(places, facts))
    result.notes = scanner.notes
    result.unchecked += [
        (Location(each.source.name), "it is a chart's template") for each in inputs if each.is_template
    ]
    planner = Planner(profile, options, facts)
    previous = None
    for entry, own_pods in zip(entries, pods, strict=True):
        try:
            findings = list(_examine(entry, own_pods, planner, result))
        except FieldError as error:
            scanner.errors.append(entry.located(error))
            continue
        if entry.document is not previous:
            for problem, fix, where in duplicate_keys(entry.document):
                findings.append(_finding(catalogue.DUPLICATE_KEY, entry, where, "", problem, fix))
        previous = entry.document
        ignored = _ignored(entry, None, result)
        kept = [each for each in dict.fromkeys(findings) if each.id not in ignored]
        result.ignored += len(set(findings)) - len(kept)
        result.findings += sorted(kept, key=lambda finding: finding.where.line)
    if scanner.errors:
        raise Failures(scanner.errors)
    if real_nodes:
        result.findings += pool_drift.findings(list(profile.pools.values()), real_nodes)
    return result


def _finding(check: Check, entry: Entry, where: Location, path: str, message: str, fix: str) -> Finding:
    identity = entry.workloads[0].identity if entry.workloads else entry.found.identity
    return Finding(check.id, check.severity, where._replace(subject=str(identity)), identity, path, message, fix)


def _ignored(entry: Entry, subject: Subject | None, result: Review) -> set[str]:
    """Return the IDs that the object's annotation silences, or those of a workload's template."""
    route = ("metadata", "annotations", IGNORE)
    text = subject.workload.merged("annotations").get(IGNORE, "") if subject else as_text(get(entry.found.data, route))
    ids = set(text.lower().replace(",", " ").split())
    for unknown in sorted(ids.difference(_IDS)):
        message = f"{IGNORE} names the unknown finding {unknown!r}; {suggest(unknown, _IDS)}"
        result.notes.append(Note(message, entry.locate(route), warning=True))
    return ids


def _plan(entry: Entry, planner: Planner) -> Plan | None:
    """Return what `apply` would do. A fault in a field is left to `invalid-field`."""
    if not (planner.profile.pools or planner.profile.rules):
        return None
    try:
        return planner.plan(entry.workloads)
    except Undecided:
        return None
    except FieldError:
        for workload in entry.workloads:
            planner.choose(workload)  # This raises again if the rules themselves cannot decide.
        return None


def _examine(entry: Entry, pods: Sequence[Needs], planner: Planner, result: Review) -> Iterator[Finding]:
    identity = entry.found.identity
    if entry.unknown_paths:
        problem, advice, line = unknown_kind(identity, entry.unknown_paths)
        result.unchecked.append((entry.locate(), "its kind is not known"))
        yield _finding(
            catalogue.UNKNOWN_KIND,
            entry,
            entry.locate(),
            entry.unknown_paths[0],
            problem,
            f"{advice}:\n  {line}",
        )
        return
    if entry.left:
        result.unchecked.append((entry.locate(), entry.left))
        return
    plan = _plan(entry, planner)
    is_templated = "objects" in entry.found.route or (identity.group, identity.kind) not in kinds.BUILT_IN
    for workload, pod in zip(entry.workloads, pods, strict=True):
        is_pod = workload.stands_alone(entry.workloads)
        verdicts = result.judge.verdicts(workload, pod, is_templated=is_templated) if is_pod else {}
        placement = next((each for each in (plan.placements if plan else ()) if each.workload is workload), None)
        subject = Subject(workload, pod, verdicts, placement, is_templated)
        if is_pod:
            result.workloads.append(Judged(entry, subject, plan))
        ignored = _ignored(entry, subject, result)
        for check in catalogue.CHECKS:
            for route, message, fix in check.run(subject, result.cluster) if check.run else ():
                if check.id in ignored:
                    result.ignored += 1
                else:
                    yield _finding(check, entry, entry.locate(route), dotted(route), message, fix)
