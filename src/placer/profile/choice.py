"""Decide what a workload gets: which pools, in which mode, and on whose word."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.locations import NOWHERE, Location
from placer.kube.objects import IGNORE, finding_ids
from placer.kube.paths import get, text_map
from placer.kube.taints import Fit
from placer.kube.workloads import Workload
from placer.profile import model
from placer.profile.model import Pool, Profile, Resources, Rule, check_selectable

if TYPE_CHECKING:
    from placer.profile.conditions import Condition

SKIP, POOL = "placer/skip", "placer/pool"
HARDWARE_PROFILE = ("opendatahub.io/hardware-profile-name", "opendatahub.io/accelerator-name")
HARDWARE_NAMESPACE = {
    "opendatahub.io/hardware-profile-name": "opendatahub.io/hardware-profile-namespace",
    "opendatahub.io/accelerator-name": "opendatahub.io/accelerator-profile-namespace",
}


class Options(Struct, frozen=True):
    """What the caller says, over and above the profile."""

    namespace: str = ""
    pool: str = ""
    on_conflict: str = ""
    has_default: bool = True
    """Whether a workload for which nothing chooses gets the profile's only pool."""


class By(Enum):
    """The sorts of thing that can choose a pool."""

    FLAG = auto()
    COMMAND = auto()
    ANNOTATION = auto()
    RULE = auto()
    VALUES = auto()
    DEFAULT = auto()


class ChosenBy(Struct, frozen=True):
    """What chose a workload's pools, or skipped it."""

    by: By
    annotation: str = ""
    rule: Rule | None = None
    where: Location = NOWHERE

    def __str__(self) -> str:
        return {
            By.FLAG: "--pool",
            By.COMMAND: "the command",
            By.ANNOTATION: f"the annotation {self.annotation}",
            By.RULE: str(self.rule),
            By.VALUES: f"{self.where.file}:{self.where.line}",
            By.DEFAULT: "default",
        }[self.by]


class RuleMiss(NamedTuple):
    """A rule that was tried and did not match."""

    rule: Rule
    failed: tuple[Condition, ...]
    """The first condition to fail in each alternative of its `match`. With none, `exclude` held."""


class Choice(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """What one workload is to get."""

    pools: tuple[Pool, ...] = ()
    source: ChosenBy | None = None
    skip: str = ""
    mode: str = model.REQUIRE
    on_conflict: str = model.FAIL
    resources: Resources = field(default_factory=dict)
    container: str = ""
    architectures: tuple[str, ...] = ()
    architectures_source: Rule | None = None
    rules: tuple[Rule, ...] = ()
    """The rules that had a say."""
    misses: tuple[RuleMiss, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The pools' names."""
        return tuple([pool.name for pool in self.pools])

    @property
    def outcome(self) -> tuple[object, ...]:
        """A value that is equal for choices which schedule alike."""
        return self.names, bool(self.skip), self.mode, self.on_conflict, self.architectures


class Undecided(FieldError):
    """There are several pools, and nothing says which one to use."""


def skip_reason(annotations: Mapping[str, str]) -> str:
    """Return why some annotations leave their object out; empty if they do not."""
    text = annotations.get(SKIP, "false")
    return "" if text.strip().lower() == "false" else text or "no reason given"


def is_skipped(data: object) -> bool:
    """Whether an object, such as a release or a kustomization, is annotated to be left out with all that it makes."""
    return bool(skip_reason(text_map(get(data, ("metadata", "annotations")))))


def skips_origin(workload: Workload, profile: Profile) -> bool:
    """Whether a rule skips all that comes from a workload's path and chart, whatever else it is."""
    for rule in (each for each in profile.rules if each.skip):
        matches = filter(None, (rule.match, rule.exclude))
        keys = {each.key for match in matches for group in match.alternatives for each in group}
        if keys <= {"path", "chart"} and _miss(rule, workload) is None:
            return True
    return False


def choose(workload: Workload, profile: Profile, options: Options) -> Choice:
    """Go by `placer/skip`, then `--pool`, then annotations, then the rules."""
    annotations = workload.merged("annotations")
    if reason := skip_reason(annotations):
        return Choice(source=ChosenBy(By.ANNOTATION, SKIP), skip=reason)
    if workload.origin.setting:
        return _for_setting(workload, profile, options)
    pools, source = _named_pools(workload, annotations, profile, options)
    rules, misses = _matching(workload, profile, decided=bool(pools))
    if decider := next(filter(_decides, rules), None):
        if decider.skip:
            return Choice(source=ChosenBy(By.RULE, rule=decider), skip=decider.skip, rules=(decider,), misses=misses)
        pools, source = profile.named(decider.pools), ChosenBy(By.RULE, rule=decider)
    elif not pools and options.has_default and not any(rule.pools for rule in profile.rules):
        pools, source = _lone_pool(profile), ChosenBy(By.DEFAULT)

    # A rule whose pool lost to an earlier one may still give architectures, but nothing else.
    mode = on_conflict = container = ""
    resources: Resources = {}
    for rule in reversed(rules):
        if rule is not decider and _decides(rule):
            continue
        mode, on_conflict = rule.mode or mode, rule.on_conflict or on_conflict
        container, resources = rule.container or container, rule.resources or resources
    mode = mode or (model.TOLERATE if workload.is_daemon else model.REQUIRE)
    try:
        check_selectable(pools, mode, None)
    except PlacerError as error:
        raise FieldError(f"{source}: {error.message}") from None
    by_architecture = next((rule for rule in rules if rule.architectures), None)
    return Choice(
        pools=pools,
        source=source if pools else None,
        mode=mode,
        on_conflict=options.on_conflict or on_conflict or profile.on_conflict or model.FAIL,
        resources=resources,
        container=container,
        architectures=by_architecture.architectures if by_architecture else (),
        architectures_source=by_architecture,
        rules=rules,
        misses=misses,
    )


def _for_setting(workload: Workload, profile: Profile, options: Options) -> Choice:
    """The pods that an operator starts tolerate its own pools, unless an entry of `values` says otherwise."""
    route, origin = workload.origin.setting, replace(workload.origin, setting=(), operators=())
    operators = (
        replace(
            each,
            identity=replace(each.identity, namespace=workload.identity.namespace),
            origin=replace(origin, chart=each.origin.chart),
        )
        for each in workload.origin.operators or [workload]
    )
    choices = [choose(each, profile, options) for each in operators]
    first = next((each for each in choices if each.pools), choices[0])
    pools = tuple({pool.name: pool for each in choices for pool in each.pools}.values())
    own = Choice(pools=pools, source=first.source, skip=first.skip, mode=model.TOLERATE, on_conflict=first.on_conflict)
    for entry in sorted(profile.values, key=lambda each: -len(each.at)):
        if entry.at == route or (entry.at == route[:-1] and (entry.at or entry.tolerations == route[-1])):
            pools = profile.named(entry.pools) or pools
            mode = entry.mode or (model.TOLERATE if entry.at == route else model.REQUIRE)
            check_selectable(pools, mode, entry.where)
            return Choice(
                pools=tuple(replace(each, resources={}, workload_labels={}) for each in pools),
                source=ChosenBy(By.VALUES, where=entry.where),
                mode=mode,
                on_conflict=options.on_conflict or entry.on_conflict or own.on_conflict,
            )
    return own


def _decides(rule: Rule) -> bool:
    return bool(rule.pools or rule.skip)


def _named_pools(
    workload: Workload, annotations: dict[str, str], profile: Profile, options: Options
) -> tuple[tuple[Pool, ...], ChosenBy | None]:
    if options.pool:
        return profile.named((options.pool,)), ChosenBy(By.FLAG)
    for key in (POOL, *HARDWARE_PROFILE):
        name = annotations.get(key, "").strip()
        if name and (key == POOL or _is_heeded(name, profile)):
            namespace = annotations.get(HARDWARE_NAMESPACE.get(key, ""), "").strip()
            if pool := _in_namespace(name, namespace, workload, profile, key):
                return (pool,), ChosenBy(By.ANNOTATION, key)
            try:
                return profile.named((name,)), ChosenBy(By.ANNOTATION, key)
            except PlacerError as error:
                message = f"the annotation {key} names an {error.message} (--pool overrides it)"
                raise FieldError(message, ("metadata", "annotations", key)) from None
    return (), None


def _is_heeded(hardware_profile: str, profile: Profile) -> bool:
    return any(each.is_hardware_profile or each.name == hardware_profile for each in profile.pools.values())


def names_hardware_profile(annotations: Mapping[str, str], profile: Profile) -> bool:
    """Whether some annotations choose among a profile's pools by naming a hardware profile."""
    names = (annotations.get(key, "").strip() for key in HARDWARE_PROFILE)
    return any(name and _is_heeded(name, profile) for name in names)


def _in_namespace(name: str, annotated: str, workload: Workload, profile: Profile, key: str) -> Pool | None:
    """Return the hardware profile that an annotation means, where its name alone does not settle that."""
    namesakes = {namespace: pool for (namespace, own), pool in profile.other_namespaces.items() if own == name}
    if key == POOL or not namesakes:
        return None
    if pool := namesakes.get(annotated or workload.identity.namespace):
        return pool
    if len(namesakes) > 1:
        raise FieldError(
            f"the hardware profile {name} is in {' and '.join(namesakes)}, and it names none of them; "
            f"set the annotation {HARDWARE_NAMESPACE[key]}",
            ("metadata", "annotations", key),
        )
    return None


def named_hardware_namespace(workload: Workload) -> str:
    """Return the namespace in which a workload says that its hardware profile is."""
    annotations = workload.merged("annotations")
    return next(filter(None, (annotations.get(key, "").strip() for key in HARDWARE_NAMESPACE.values())), "")


def _lone_pool(profile: Profile) -> tuple[Pool, ...]:
    pools = profile.named((model.ALL_POOLS,))
    if len(pools) > 1:
        raise Undecided(
            f"the profile has several pools ({', '.join(each.name for each in pools)}) and no rule chooses one; "
            f"add `rules`, pass --pool NAME, or annotate the workload with {POOL}"
        )
    return pools


def _matching(workload: Workload, profile: Profile, *, decided: bool) -> tuple[tuple[Rule, ...], tuple[RuleMiss, ...]]:
    """Return the rules that match and still have something to decide, and those that missed."""
    matched: list[Rule] = []
    misses = []
    overridden, has_architectures = decided, False
    for rule in profile.rules:
        decides = _decides(rule)
        settings = rule.mode or rule.on_conflict or rule.resources or rule.container
        wanted = not decided if decides else settings
        if not (wanted or (rule.architectures and not has_architectures)):
            continue
        if miss := _miss(rule, workload):
            misses.append(miss)
            continue
        if decides and overridden:
            rule = Rule(number=rule.number, where=rule.where, architectures=rule.architectures)
        matched.append(rule)
        if rule.skip:
            break
        decided, has_architectures = decided or decides, has_architectures or bool(rule.architectures)
    return tuple(matched), tuple(misses)


def _miss(rule: Rule, workload: Workload) -> RuleMiss | None:
    from placer.profile.conditions import MatchResult, judge

    matched = judge(rule.match, workload) if rule.match else MatchResult(Fit.FITS, ())
    if matched.fit is Fit.BLOCKED:
        return RuleMiss(rule, matched.failed)
    excluded = judge(rule.exclude, workload) if rule.exclude else MatchResult(Fit.BLOCKED, ())
    if excluded.fit is Fit.FITS:
        return RuleMiss(rule, ())
    undecided = [each.key for answer in (matched, excluded) if answer.fit is Fit.UNKNOWN for each in answer.undecided]
    if "path" in undecided:
        raise FieldError(f"it is not from a file, and {rule} depends on its path; name the file, or pass --pool NAME")
    if undecided:
        raise FieldError(
            f"it has no namespace, and {rule} depends on one; pass -n NAMESPACE or set "
            "PLACER_NAMESPACE (Helm does not pass its own)"
        )
    return None


def ignored_findings(workload: Workload) -> set[str]:
    """Return the IDs that a workload's object or template silences."""
    return {each for level in workload.metadata("annotations") for each in finding_ids(level.get(IGNORE, ""))}
