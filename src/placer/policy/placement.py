"""Put a profile's parts together: what is wrong with a pod, or else the one patch that places it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placer.core.errors import Failures, PlacerError
from placer.core.findings import Finding
from placer.kube.affinity import PREFERRED, REQUIRED, Requirement
from placer.kube.requests import SIDES
from placer.policy import node_fields
from placer.policy.cel import PolicyVariables, all_of, any_of, first, literal, spelled
from placer.policy.choice import describe_annotations, describe_choice, rules_in_force
from placer.policy.conditions import AS_GIVEN, Facts, describe_pod
from placer.policy.pools import describe_pools, namesakes
from placer.policy.resources import describe_resources
from placer.profile.choice import Options
from placer.profile.conditions import LabelSelectors
from placer.profile.model import PREFER, REPLACE, TOLERATE, Pool, Profile, Rule

_USE_SERVE = "which a policy cannot say exactly; use `placer serve`, or export a profile without it"
_AFFINITY = "/spec/affinity/nodeAffinity"


class Program(NamedTuple):
    """A profile in CEL."""

    variables: PolicyVariables
    patch: str
    has_changes: str
    problem: str
    """The words for why a pod cannot be placed; empty if it can, or if it is to be kept as it is."""


def _uses(rule: Rule, key: str) -> bool:
    return any(match and match.conditions(key) for match in (rule.match, rule.exclude))


def _refusals(profile: Profile, options: Options) -> Iterator[PlacerError]:
    if (options.on_conflict or profile.on_conflict) == REPLACE:
        yield PlacerError(
            f"conflicts are to be replaced, {_USE_SERVE}", None if options.on_conflict else profile.on_conflict_at
        )
    for rule in profile.rules:
        keys = ["architectures"] if rule.architectures else []
        if rule in rules_in_force(profile, options):
            keys += (key for key in ("expr", "path") if _uses(rule, key))
            keys += ["onConflict: replace"] if rule.on_conflict == REPLACE and not options.on_conflict else []
        for key in keys:
            advice = "which no pod has at admission, here or in `placer serve`; match on namespace or labels"
            yield PlacerError(f"rule {rule.number} has `{key}`, {advice if key == 'path' else _USE_SERVE}", rule.where)


def cautions(profile: Profile, options: Options) -> Iterator[Finding]:
    """Yield where a policy does less than the profile says."""
    for rule in (each for each in rules_in_force(profile, options) if _uses(each, "chart")):
        message = f"rule {rule.number} has `chart`, which never holds for a pod"
        yield Finding.warning(message, rule.where, fix="match on the labels that the chart sets")
    if profile.has_sizes:
        yield Finding("a policy does not check pools' sizes, so it also places a pod that is too large for its pool")


def compile_profile(profile: Profile, options: Options) -> Program:
    """Return a profile in CEL, or raise for each part that cannot be said exactly."""
    if errors := list(_refusals(profile, options)):
        raise Failures(errors)
    variables, rules = PolicyVariables(), rules_in_force(profile, options)
    pools = [*profile.pools.values(), *namesakes(profile).values()]
    describe_pod(variables)
    describe_pools(variables, profile)
    describe_annotations(variables, profile, options)
    describe_choice(variables, profile, options, AS_GIVEN)
    variables["chosen"] = "$poolNames.filter(name, name in $pools).map(name, dyn($pools[name]))"
    changes = _describe_changes(variables, profile, pools, rules)
    variables["hasChanges"] = any_of(f"size(${each}) > 0" for each in changes)
    is_unstable = "false"
    if _sees_changes(rules, changes):
        is_unstable = _describe_second_pass(variables, profile, options, changes)
    _describe_problems(variables, changes, is_unstable)
    variables["isToBePlaced"] = '!$isLeftAlone && !has(object.spec.nodeName) && $problem == "" && $hasChanges'
    patch = "!$isToBePlaced ? [] :\n" + " +\n".join(each for name in changes for each in _PATCHES[name])
    variables["complaint"] = '$problem.startsWith("conflict") && $onConflict == "keep" ? "" : $problem'
    return Program(variables, spelled(patch), spelled("$isToBePlaced"), spelled("$complaint"))


def _describe_changes(
    variables: PolicyVariables, profile: Profile, pools: Sequence[Pool], rules: Sequence[Rule]
) -> list[str]:
    """Return the name of each list of changes that the profile can make."""
    several = [own for rule in rules if rule.mode != TOLERATE and len(own := profile.named(rule.pools)) > 1]
    is_closed = any(pool.supply.requirements is not None for pool in pools)
    node_fields.describe_constraints(variables, pools, has_closed_pools=is_closed)
    node_fields.describe_tolerations(variables, max([1, *(len(profile.named(rule.pools)) for rule in rules)]))
    changes = ["newSelector", "newTolerations"]
    # A rule that only gives a mode holds for the pools of any other.
    if any(rule.mode and not rule.pools for rule in rules):
        several = [own for rule in rules if len(own := profile.named(rule.pools)) > 1]
    most = max([1, *map(len, several)])
    if labelled := [pool for own in several for pool in own if pool.labels]:
        node_fields.describe_terms(variables, labelled, most)
        changes.append("newTerms")
    if any(rule.mode == PREFER for rule in rules):
        node_fields.describe_preferences(variables, most)
        changes.append("newPreferences")
    if any(each.resources for each in pools) or any(each.resources for each in rules):
        describe_resources(variables, profile)
        changes.append("newResources")
    if any(pool.workload_labels for pool in pools):
        variables["workloadLabels"] = """
            $mode == "require" && size($chosen) == 1 ? $chosen[0].?workloadLabels.orValue({}) : dyn({})"""
        variables["newLabels"] = (
            "$workloadLabels.filter(key, !(key in $labels) || $labels[key] != $workloadLabels[key])"
        )
        changes.append("newLabels")
    return changes


def _sees_changes(rules: Sequence[Rule], changes: Sequence[str]) -> bool:
    keys = [
        *(("labels",) if "newLabels" in changes else ()),
        *(("requests", "accelerator") if "newResources" in changes else ()),
    ]
    return any(_uses(rule, key) for rule in rules for key in keys)


def _describe_second_pass(
    variables: PolicyVariables, profile: Profile, options: Options, changes: Sequence[str]
) -> str:
    """Return the test that the rules would place a pod otherwise once it has its new labels and resources."""
    facts = AS_GIVEN
    if "newLabels" in changes:
        keys = {
            key
            for pool in (*profile.pools.values(), *profile.other_namespaces.values())
            for key in pool.workload_labels
        }
        keys.update(each.key for rule in profile.rules for each in _label_requirements(rule))
        entries = ",\n".join(
            f"  ?{literal(key)}: $workloadLabels[?{literal(key)}].or($labels[?{literal(key)}])" for key in sorted(keys)
        )
        variables["labelsAfter"] = f"{{\n{entries}\n}}"
        facts = facts._replace(labels="$labelsAfter")
    if "newResources" in changes:
        variables["resourcesAfter"] = "$resources + $newResources.map(each, dyn({each.name: each.amount}))"
        facts = Facts(facts.labels, "$resourcesAfter")
    describe_choice(variables, profile, options, facts, "After")
    has_other_size = '$modeAfter == "require" && size($ruleResourcesAfter) > 0 && $ruleResourcesAfter != $ruleResources'
    differs = [
        "size($poolNamesAfter) > 0 && $poolNamesAfter != $poolNames",
        'size($poolNamesAfter) > 0 && $modeAfter != $mode && $mode != "require" && $modeAfter != "tolerate"',
        has_other_size,
    ]
    return all_of(["$hasChanges", "!$isLeftAloneAfter", any_of(differs)])


def _label_requirements(rule: Rule) -> Iterator[Requirement]:
    for condition in (each for match in (rule.match, rule.exclude) if match for each in match.conditions("labels")):
        assert isinstance(condition.test, LabelSelectors)
        yield from (each for term in condition.test.terms for each in term)


def _describe_problems(variables: PolicyVariables, changes: Sequence[str], is_unstable: str) -> None:
    pools = '$poolNames.join(" or ")'
    is_selecting = '($askedMode != "" ? $askedMode : $mode) != "tolerate"'
    cases = [
        ("$isSkipped", '""'),
        ("size($chosen) < size($poolNames)", f'"an annotation names the unknown pool " + {pools}'),
        ("$isLeftAlone", '""'),
        ("$isUndecided", '"the profile has several pools, and no rule or annotation chooses one"'),
        (
            f"size($chosen) > 1 && {is_selecting} && $chosen.exists(pool, !has(pool.selects))",
            '"a pool without labels cannot be one of several to require or prefer"',
        ),
        ("has(object.spec.nodeName)", '""'),
        ("$chosen.exists(pool, has(pool.isRetired))", f'"conflict: pool " + {pools} + " is retired"'),
        (
            "size($chosen) > 0 && size($openPools) == 0",
            f'"conflict: its selector or affinity rules out pool " + {pools}',
        ),
    ]
    if "newResources" in changes:
        cases.append(('$resourcesProblem != ""', "$resourcesProblem"))
    if "newLabels" in changes:
        has_another = '$newLabels.exists(key, $labels[?key].orValue("") != "")'
        cases.append((has_another, f'"conflict: it has another value for a label that pool " + {pools} + " sets"'))
    if is_unstable != "false":
        variables["isUnstable"] = is_unstable
        cases.append(("$isUnstable", '"placing it would make another rule win; reorder the rules"'))
    variables["problem"] = first(cases, '""')


def _add(test: str, path: str, value: str) -> str:
    return f'({test} ?\n  [JSONPatch{{op: "add", path: {path}, value: {value}}}] : [])'


def _each(items: str, path: str, value: str) -> str:
    return f'{items}.map(each,\n  JSONPatch{{op: "add", path: {path}, value: {value}}})'


def _node_affinity(test: str) -> list[str]:
    return [
        _add(f"{test} && !has(object.spec.affinity)", '"/spec/affinity"', "{}"),
        _add(f"{test} && !object.spec.?affinity.?nodeAffinity.hasValue()", literal(_AFFINITY), "{}"),
    ]


_CONTAINER = '"/spec/containers/" + string($container) + "/resources'
_PATCHES = {
    "newSelector": [
        _add("size($newSelector) > 0 && !has(object.spec.nodeSelector)", '"/spec/nodeSelector"', "{}"),
        _each("$newSelector", '"/spec/nodeSelector/" + jsonpatch.escapeKey(each.key)', "each.values[0]"),
    ],
    "newTolerations": [
        _add("size($newTolerations) > 0", '"/spec/tolerations"', "dyn($tolerations) + dyn($newTolerations)"),
    ],
    "newTerms": [
        *_node_affinity("size($newTerms) > 0"),
        _add("size($newTerms) > 0", literal(f"{_AFFINITY}/{REQUIRED[1]}"), '{"nodeSelectorTerms": $newTerms}'),
    ],
    "newPreferences": [
        *_node_affinity("size($newPreferences) > 0"),
        _add(
            "size($newPreferences) > 0",
            literal(f"{_AFFINITY}/{PREFERRED[1]}"),
            "dyn($preferences) + dyn($newPreferences)",
        ),
    ],
    "newResources": [
        _add("size($newResources) > 0 && size($ownResources) == 0", f'{_CONTAINER}"', "{}"),
        *(
            _add(
                f'$newResources.exists(each, each.side == "{side}") && !has($ownResources.{side})',
                f'{_CONTAINER}/{side}"',
                "{}",
            )
            for side in SIDES
        ),
        _each(
            "$newResources", f'{_CONTAINER}/" + each.side + "/" +\n    jsonpatch.escapeKey(each.name)', "each.amount"
        ),
    ],
    "newLabels": [
        _add("size($newLabels) > 0 && !has(object.metadata.labels)", '"/metadata/labels"', "{}"),
        _each("$newLabels", '"/metadata/labels/" + jsonpatch.escapeKey(each)', "$workloadLabels[each]"),
    ],
}
"""For each list of changes, its operations. A map has to be there before anything goes into it."""
