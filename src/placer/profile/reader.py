"""Read the sections of one profile."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator

from placer.core.words import suggest
from placer.kube import paths, quantities, taints
from placer.kube.affinity import Requirement, Term, is_satisfiable
from placer.kube.kinds import Kinds
from placer.kube.labels import ARCHITECTURES
from placer.kube.pod_spec_paths import FIELDS, PodSpecPath, described
from placer.kube.requests import SIDES
from placer.kube.taints import Taint, Toleration
from placer.kube.validation import amount_fault, name_fault, toleration_faults
from placer.pools.supply import COMPARISONS, REQUIREMENT_OPERATORS, Capacity, Kubelet, Supply
from placer.pools.targets import LabelValues
from placer.profile import model
from placer.profile.conditions import read_match, read_paths
from placer.profile.fields import ProfileField
from placer.profile.model import DeclaredRelease, Pool, Profile, Resources, Rule, Shared, ValuesEntry

SUPPLY_KEYS = ("instanceTypes", "capacity", "requirements", "minNodes", "maxNodes", "limits", "kubelet")
RELEASE_KEYS = ("name", "namespace", "chart", "values", "set", "edit", "postRenderer", "annotations")
CHART_KEYS = ("repo", "name", "version")
KUBELET_KEYS = ("maxPods", "podsPerCore", "kubeReserved", "systemReserved", "evictionHard")
RESERVED, SIGNALS = ("cpu", "memory", "ephemeral-storage"), ("memory.available", "nodefs.available")
REQUIREMENT_KEYS = ("key", "operator", "values", "minValues")
_COUNTS = ("pods", "nodes")
_GLOB_MARKS = re.compile(r"[*?\[]")
VERSION = 1
PROFILE_KEYS = (
    "version",
    "extends",
    "pools",
    "allPools",
    "extendedResourceToleration",
    "onConflict",
    "rules",
    "values",
    "kinds",
    "releases",
    "exclude",
)
POOL_KEYS = (
    "labels",
    "otherLabels",
    "taints",
    "tolerate",
    *SUPPLY_KEYS,
    "tolerations",
    "resources",
    "workloadLabels",
    "retired",
)
TAINT_KEYS = ("key", "value", "effect", "timeAdded")
TOLERATION_KEYS = ("key", "operator", "value", "effect", "tolerationSeconds")
RULE_KEYS = ("match", "exclude", "pool", "mode", "resources", "container", "architectures", "onConflict", "skip")
VALUES_KEYS = ("pool", "at", *FIELDS, "mode", "onConflict")
SITE_KEYS = ("path", *FIELDS, "containers", "component")
TOLERATE_BY = ("equal", "exists")
_ARCHITECTURE_NAMES = {"x86_64": "amd64", "x86-64": "amd64", "x64": "amd64", "aarch64": "arm64"}


def read_supply(pool: ProfileField) -> Supply:
    """Read the keys that say what a pool can supply."""
    kubelet = pool["kubelet"].only(KUBELET_KEYS)
    for key, known in (("kubeReserved", RESERVED), ("systemReserved", RESERVED), ("evictionHard", SIGNALS)):
        kubelet[key].only(known)
    for each in pool["requirements"].items():
        each.only(REQUIREMENT_KEYS)
    supply = Supply(
        instance_types=tuple(map(_instance_type, pool["instanceTypes"].items())),
        capacities=tuple(map(read_amounts, pool["capacity"].items())),
        requirements=read_requirements(pool["requirements"]) if pool["requirements"].value is not None else None,
        min_nodes=read_count(pool["minNodes"]),
        max_nodes=read_count(pool["maxNodes"]),
        limits=read_amounts(pool["limits"]),
        min_values=read_min_values(pool["requirements"]),
        kubelet=read_kubelet(kubelet) if kubelet else None,
    )
    names, shapes = supply.instance_types, len(supply.capacities)
    if names and shapes > 1 and (len(names) != shapes or any(map(_GLOB_MARKS.search, names))):
        raise pool["capacity"].error(
            "as a list, it goes with `instanceTypes` entry by entry; "
            "list as many names there, without globs, or give one map for all"
        )
    if supply.max_nodes is not None and (supply.min_nodes or 0) > supply.max_nodes:
        raise pool["minNodes"].error(f"is above maxNodes, {supply.max_nodes}; lower it, or raise maxNodes")
    return supply


def _instance_type(field: ProfileField) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.*?!\[\]-]{1,63}", name := field.word()):
        raise field.error(f"{name!r} is not an instance type; write a list such as [m5.large, 'c6i.*']")
    return name


def read_amount(name: str, field: ProfileField) -> int:
    """Read a valid quantity of a valid resource."""
    text = field.word()
    amount = quantities.parse(text) if re.match(r"\+?\.?[0-9]", text) else None
    if amount is None:
        raise field.error(f"{text!r} is not a quantity; {quantities.ADVICE}")
    if name not in _COUNTS:
        field.refuse(name_fault(name, ()))
    field.refuse(amount_fault(name, text, ()))
    return amount


def read_amounts(field: ProfileField) -> Capacity:
    """Read a map of quantities."""
    return {name: read_amount(name, value) for name, value in field.entries()}


def read_count(field: ProfileField) -> int | None:
    """Read a whole number that is not negative, or None if it is absent."""
    text = field.text()
    if text and not re.fullmatch(r"[0-9]{1,9}(?:\.0)?", text):
        raise field.error(f"{text!r} is not a count; write a whole number, 0 or more")
    return int(float(text)) if text else None


def read_kubelet(field: ProfileField, is_read: Callable[[ProfileField], bool] = bool) -> Kubelet:
    """Read a kubelet's settings, as far as they change what a node has for pods."""

    def reserved(amounts: ProfileField) -> Capacity:
        return {name: read_amount(name, amounts[name]) for name in RESERVED if is_read(amounts[name])}

    thresholds = field["evictionHard"]
    return Kubelet(
        max_pods=read_count(field["maxPods"]) if is_read(field["maxPods"]) else None,
        pods_per_core=read_count(field["podsPerCore"]) or None,
        kube_reserved=reserved(field["kubeReserved"]),
        system_reserved=reserved(field["systemReserved"]),
        eviction_hard={name: _threshold(thresholds[name]) for name in SIGNALS if is_read(thresholds[name])},
    )


def _threshold(field: ProfileField) -> str:
    if not re.fullmatch(r"(?:100|[0-9]{1,2}(?:\.[0-9]{1,9})?)%", field.text()):
        read_amount("memory", field)
    return field.text()


def read_min_values(requirements: ProfileField) -> dict[str, int]:
    """Read the greatest `minValues` on each label."""
    pairs = ((read_count(each["minValues"]) or 0, each["key"].word()) for each in requirements.items())
    return {key: number for number, key in sorted(pairs) if number > 1}


def read_requirements(field: ProfileField) -> Term:
    """Read node selector requirements as Karpenter takes them."""
    requirements = tuple(dict.fromkeys(map(_requirement, field.items())))
    for key, conditions in Supply(requirements=requirements).conditions().items():
        if not is_satisfiable(conditions):
            raise field.error(f"no node can meet all the requirements on {key}; remove or widen one")
    return requirements


def _requirement(field: ProfileField) -> Requirement:
    key, written = field["key"].label_key(field["key"].word()), field["operator"].word()
    operator = next((each for each in REQUIREMENT_OPERATORS if each.lower() == written.lower()), None)
    if operator is None:
        raise field["operator"].error(f"unknown operator {written!r}; {suggest(written, REQUIREMENT_OPERATORS)}")
    values = tuple(dict.fromkeys(item.label_value() for item in field["values"].items()))
    if operator in COMPARISONS and not (len(values) == 1 and re.fullmatch(r"[0-9]{1,18}", values[0])):
        raise field.error(f"{operator} takes one whole number in `values`")
    if operator == "In" and not values:
        raise field.error("In needs at least one entry in `values`")
    # Karpenter lets Exists and DoesNotExist carry values, and reads none of them.
    return Requirement(key, operator, () if operator in ("Exists", "DoesNotExist") else values)


def read_profile(root: ProfileField) -> Profile:
    """Read everything but `extends`."""
    if root["version"] and root["version"].text() not in (str(VERSION), f"{VERSION}.0"):
        raise root["version"].error(
            f"this placer reads version {VERSION}, not {root['version'].text()!r}; "
            f"write `version: {VERSION}`, or upgrade placer"
        )
    root.only(PROFILE_KEYS)
    profile = Profile()
    profile.pools = {name: read_pool(name, pool) for name, pool in root["pools"].entries()}
    shared = root["allPools"].only(("labels", "taints"))
    profile.all_pools = Shared(shared["labels"].labels(), read_taints(shared["taints"]))
    profile.adds_tolerations = (switch := root["extendedResourceToleration"]).flag()
    if switch and profile.adds_tolerations is None:
        raise switch.error(f"is {switch.text()!r}; write true or false")
    profile.on_conflict = root["onConflict"].choice(model.POLICIES)
    profile.on_conflict_at = root["onConflict"].where
    profile.rules = [_rule(number, rule) for number, rule in enumerate(root["rules"].items(), 1)]
    profile.values = [entry for item in root["values"].items() for entry in _values(item)]
    profile.own_kinds = _kinds(root["kinds"])
    profile.releases = list(map(_release, root["releases"].items()))
    profile.exclude = [read_paths(root["exclude"])] if root["exclude"] else []
    return profile


def _release(field: ProfileField) -> DeclaredRelease:
    def path(item: ProfileField) -> str:
        if not item.word().isprintable():
            raise item.error("cannot be the name of a file")
        return os.path.normpath(os.path.join(field.folder, item.word()))

    chart, switch = field.only(RELEASE_KEYS)["chart"], field["postRenderer"]
    is_remote = isinstance(chart.value, dict)
    values = tuple(map(path, field["values"].items()))
    defaults = () if is_remote else (os.path.join(path(chart), "values.yaml"),)
    edit = path(field["edit"]) if field["edit"] else next(iter((*reversed(values), *defaults)), "")
    if field["edit"] and edit not in (*values, *defaults):
        raise field["edit"].error("is neither under `values` nor the chart's values.yaml; list it under `values`")
    if switch and switch.flag() is None:
        raise switch.error(f"is {switch.text()!r}; write true or false")
    return DeclaredRelease(
        name=field["name"].word(),
        namespace=field["namespace"].text(),
        chart=chart.only(CHART_KEYS)["name"].word() if is_remote else path(chart),
        repo=chart["repo"].word() if is_remote else "",
        version=chart["version"].text() if is_remote else "",
        values=values,
        settings=tuple((key, "null" if each.value is None else each.text()) for key, each in field["set"].entries()),
        edit=edit,
        marks={key: each.text() for key, each in field["annotations"].entries()},
        has_post_renderer=bool(switch.flag()),
        where=field.where,
    )


def read_pool(name: str, field: ProfileField) -> Pool:
    """Read one pool."""
    if not name or name == model.ALL_POOLS:
        raise field.error(f"{name!r} cannot be the name of a pool; choose another")
    field.only(POOL_KEYS)
    labels = field["labels"].labels()
    other_labels = {}
    for key, value in field["otherLabels"].entries():
        if key in labels:
            raise value.error("is under `labels` too; keep it in one place")
        other_labels[value.label_key(key)] = _label_values(value)
    return Pool(
        name=name,
        labels=labels,
        taints=read_taints(field["taints"]),
        any_value=field["tolerate"].choice(TOLERATE_BY) == "exists",
        other_labels=other_labels,
        supply=read_supply(field),
        tolerations=tuple(map(read_toleration, field["tolerations"].items())),
        resources=_resources(field["resources"]),
        workload_labels=field["workloadLabels"].labels(),
        retired={None: field["retired"].text() or None, True: "", False: None}[field["retired"].flag()],
        where=field.where,
    )


def _label_values(field: ProfileField) -> LabelValues:
    if not isinstance(field.value, list):
        return (field.label_value(),)
    return tuple(None if item.value is None else item.label_value() for item in field.items()) or (None,)


def read_taints(field: ProfileField) -> tuple[Taint, ...]:
    """Read a list of taints in any spelling."""
    return tuple(dict.fromkeys(map(_taint, field.items())))


def _effect(field: ProfileField) -> str:
    with field.blamed():
        return "" if field.text() in ("", "EFFECT_UNSPECIFIED") else taints.parse_effect(field.text())


def _taint(field: ProfileField) -> Taint:
    with field.blamed():
        if not isinstance(field.value, dict):
            return taints.parse_taint(field.word())
        if len(field.value) == 1 and not field.value.keys() & set(TAINT_KEYS):
            # A space after the colon turns `key=value: Effect` into a map.
            ((start, effect),) = field.entries()
            if effect.text() in taints.EFFECTS:
                return taints.parse_taint(f"{start}:{effect.text()}")
    field.only(TAINT_KEYS)
    value = None if field["value"].value is None else field["value"].label_value()
    return Taint(field["key"].label_key(field["key"].word()), value, _effect(field["effect"]) or None)


def read_toleration(field: ProfileField) -> Toleration:
    """Read a toleration that the API server would take."""
    field.only(TOLERATION_KEYS)
    seconds = field["tolerationSeconds"].text()
    if seconds and not re.fullmatch(r"-?[0-9]{1,18}", seconds):
        raise field["tolerationSeconds"].error("must be a whole number")
    operator = field["operator"].text().capitalize() or "Equal"
    key, value = field["key"].text(), field["value"].text()
    toleration = Toleration(key, operator, value, _effect(field["effect"]), int(seconds) if seconds else None)
    field.refuse(toleration_faults(toleration.data(), ()))
    return toleration


def _resources(field: ProfileField) -> Resources:
    field.only(SIDES)
    amounts = {(side, name): read_amount(name, value) for side in SIDES for name, value in field[side].entries()}
    for name, value in field["requests"].entries():
        request, limit = amounts["requests", name], amounts.get(("limits", name))
        if limit is not None and quantities.is_exclusive(name) and request != limit:
            raise value.error("must equal its limit, as it cannot be overcommitted")
        if limit is not None and request > limit:
            raise value.error("is above its limit; lower it, or raise the limit")
    return {side: {k: v.text() for k, v in field[side].entries()} for side in SIDES if field[side]}


def _pool_names(field: ProfileField) -> tuple[str, ...]:
    names = field.words()
    if model.ALL_POOLS in names and len(names) > 1:
        raise field.error('"*" is every pool already; write it alone')
    return names


def _architectures(field: ProfileField) -> tuple[str, ...]:
    names = []
    for item in field.items():
        name = _ARCHITECTURE_NAMES.get(item.word().lower(), item.word().lower())
        if name not in ARCHITECTURES and (name,) != model.ANY_ARCHITECTURE:
            raise item.error(f"unknown architecture {item.word()!r}; {suggest(name, ARCHITECTURES)}")
        names.append(name)
    if model.ANY_ARCHITECTURE[0] in names and len(names) > 1:
        raise field.error("`any` is every architecture already; write it alone")
    return tuple(dict.fromkeys(names))


def _rule(number: int, field: ProfileField) -> Rule:
    field.only(RULE_KEYS)
    flag = field["skip"].flag()
    reason = {None: field["skip"].text(), True: "skip: true", False: ""}[flag]
    rule = Rule(
        number=number,
        where=field.where,
        match=read_match(field["match"]),
        exclude=read_match(field["exclude"]),
        pools=_pool_names(field["pool"]),
        skip=reason,
        mode=field["mode"].choice(model.MODES),
        on_conflict=field["onConflict"].choice(model.POLICIES),
        resources=_resources(field["resources"]),
        container=field["container"].text(),
        architectures=_architectures(field["architectures"]),
    )
    gives = rule.pools or rule.architectures or rule.resources
    if rule.skip and gives:
        raise field["skip"].error("a rule cannot both skip workloads and place them; split it in two")
    if not (gives or rule.skip or rule.mode or rule.on_conflict or rule.container or flag is False):
        raise field.error("this rule does nothing; give it a `pool`, `architectures` or `skip`")
    if rule.resources and rule.mode not in ("", model.REQUIRE):
        raise field["resources"].error(f"resources are written only in require mode, not {rule.mode}")
    return rule


def _path(field: ProfileField, *, wildcards: bool) -> str:
    path = field.word()
    has_wildcards = {paths.EACH_ITEM, paths.EACH_VALUE} & set(paths.steps(path))
    if path != "." and (not paths.is_path(path.removeprefix(".")) or (has_wildcards and not wildcards)):
        example = "spec.workers[*].template.spec" if wildcards else "server.pod"
        raise field.error(f"{path!r} is not a path; write it like {example}")
    return path


def _field_paths(field: ProfileField) -> list[str | None]:
    """Read where the three scheduling fields are. A key that is given as null is unsupported."""
    return [
        name if name not in field else _path(field[name], wildcards=False) if field[name] else None for name in FIELDS
    ]


def _values(field: ProfileField) -> Iterator[ValuesEntry]:
    field.only(VALUES_KEYS)
    for key in ("pool", "at"):
        if not (field[key] or (key == "pool" and field["mode"])):
            raise field.error(f"needs `{key}`, as in `{{pool: storage, at: minio}}`")
    selector, tolerations, affinity = _field_paths(field)
    for item in field["at"].items():
        yield ValuesEntry(
            at=paths.steps(_path(item, wildcards=False)),
            pools=_pool_names(field["pool"]),
            selector=selector,
            tolerations=tolerations,
            affinity=affinity,
            mode=field["mode"].choice(model.MODES),
            on_conflict=field["onConflict"].choice(model.POLICIES),
            where=item.where,
        )


def _site(field: ProfileField) -> PodSpecPath:
    if not isinstance(field.value, dict):
        return described(_path(field, wildcards=True))
    field.only(SITE_KEYS)
    fields = dict(zip(FIELDS, _field_paths(field), strict=True))
    containers = [_path(item, wildcards=True) for item in field["containers"].items()]
    return described(
        _path(field["path"], wildcards=True),
        fields=fields,
        containers=containers if "containers" in field else None,
        component=field["component"].text() or None,
    )


def _kinds(field: ProfileField) -> Kinds:
    kinds = {}
    for name, sites in field.entries():
        found = re.fullmatch(r"([a-z0-9.-]+)(?:/v[0-9]\w*)?/([A-Za-z]\w*)", name)
        if found is None:
            raise sites.error("name a kind with its group, as in example.com/Trainer")
        kinds["" if found[1] == "core" else found[1], found[2]] = tuple(map(_site, sites.items()))
    return kinds
