"""Which pools a pod gets and how, as `profile.choice.choose` decides it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from placer.policy.cel import PolicyVariables, all_of, any_of, first, literal
from placer.policy.conditions import Facts, applies, holds
from placer.policy.pools import namesakes, resource_entries
from placer.profile.choice import HARDWARE_NAMESPACE, POOL, SKIP, Options
from placer.profile.model import ALL_POOLS, FAIL, REQUIRE, TOLERATE, Profile, Rule


def rules_in_force(profile: Profile, options: Options) -> list[Rule]:
    """Return the rules that can have a say."""
    return [rule for rule in profile.rules if not (options.pool and (rule.pools or rule.skip))]


def describe_annotations(variables: PolicyVariables, profile: Profile, options: Options) -> None:
    """Add `isSkipped`, and `named`: the pool that a flag or an annotation names, if one does."""
    variables["isSkipped"] = f'$annotations[?{literal(SKIP)}].orValue("false").trim().lowerAscii() != "false"'
    if options.pool:
        variables["named"] = literal([options.pool])
        return

    def text(key: str) -> str:
        return f'string($annotations[?{literal(key)}].orValue("")).trim()'

    has_hardware, twins = any(each.is_hardware_profile for each in profile.pools.values()), namesakes(profile)
    cases = [(f'{text(POOL)} != ""', f"[{text(POOL)}]")]
    for number, (key, namespace_key) in enumerate(HARDWARE_NAMESPACE.items(), 1):
        variables[f"hardwareProfile{number}"] = text(key)
        name = chosen = f"$hardwareProfile{number}"
        if twins:
            names = [each.name for each in twins.values()]
            several = literal(sorted({each for each in names if names.count(each) > 1}))
            namespace = f'{text(namespace_key)} != "" ? {text(namespace_key)} : string(object.metadata.namespace)'
            whole = f'({namespace}) + "/" + {name}'
            chosen = f"{whole} in $pools || {name} in {several} ?\n  {whole} : {name}"
        cases.append((f'{name} != ""' if has_hardware else f"{name} in $pools", f"[{chosen}]"))
    variables["named"] = first(cases, "[]")


def describe_choice(
    variables: PolicyVariables, profile: Profile, options: Options, facts: Facts, suffix: str = ""
) -> None:
    """Add `poolNames`, `mode` and the other settings, each with a suffix."""
    rules: dict[str, Rule] = {}
    for rule in rules_in_force(profile, options):
        words = ("skip",) if rule.skip else ("all",) if rule.pools == (ALL_POOLS,) else rule.pools[:3]
        name = variables.fresh("rule", rule.number, *words, suffix)
        variables[name], rules[name] = applies(rule, facts), rule
    deciding = {name: rule for name, rule in rules.items() if rule.pools or rule.skip}
    decider = f"$decidingRule{suffix}"
    variables[decider[1:]] = first(
        [("size($named) > 0", '""'), *((f"${each}", literal(each)) for each in deciding)], '""'
    )

    def has_a_say(name: str) -> str:
        return f"{decider} == {literal(name)}" if name in deciding else f"${name}"

    def setting(of: Callable[[Rule], Any], otherwise: str, spell: Callable[[Any], str] = literal) -> str:
        return first(((has_a_say(name), spell(of(rule))) for name, rule in rules.items() if of(rule)), otherwise)

    def names(pools: tuple[str, ...]) -> list[str]:
        return list(dict.fromkeys(each.name for each in profile.named(pools)))

    in_use = names((ALL_POOLS,)) if not any(rule.pools for rule in profile.rules) else []
    skips = any_of(has_a_say(name) for name, rule in deciding.items() if rule.skip)
    variables[f"isLeftAlone{suffix}"] = any_of(["$isSkipped", *([skips] if skips != "false" else [])])
    default = f"size($named) > 0 ? $named : {literal(in_use if len(in_use) == 1 else [])}"
    variables[f"poolNames{suffix}"] = setting(lambda rule: rule.pools, default, lambda pools: literal(names(pools)))
    variables[f"askedMode{suffix}"] = setting(lambda rule: rule.mode, '""')
    variables[f"mode{suffix}"] = first(
        [('$owner.kind == "DaemonSet"', literal(TOLERATE)), (f'$askedMode{suffix} != ""', f"$askedMode{suffix}")],
        literal(REQUIRE),
    )
    variables[f"ruleResources{suffix}"] = setting(
        lambda rule: rule.resources, "dyn([])", lambda each: f"dyn({literal(resource_entries(each))})"
    )
    variables[f"containerName{suffix}"] = setting(lambda rule: rule.container, '""')
    own = setting(lambda rule: rule.on_conflict, literal(profile.on_conflict or FAIL))
    variables[f"onConflict{suffix}"] = literal(options.on_conflict) if options.on_conflict else own
    variables[f"isNamedByComponent{suffix}"] = any_of(
        all_of([has_a_say(name), any_of(map(holds, conditions))])
        for name, rule in rules.items()
        if rule.match and (conditions := rule.match.conditions("component"))
        if name in deciding or rule.mode or rule.on_conflict or rule.resources or rule.container
    )
    variables[f"isUndecided{suffix}"] = "size($named) == 0" if len(in_use) > 1 else "false"
