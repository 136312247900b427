"""What rules ask of a pod, and their conditions."""

from __future__ import annotations

from typing import NamedTuple

from placer.kube import created_pods, requests
from placer.kube.affinity import Requirement
from placer.kube.workloads import ROLE_LABEL
from placer.policy.cel import PolicyVariables, all_of, any_of, literal, matches
from placer.profile.conditions import Condition, Flag, Globs, LabelSelectors, Match
from placer.profile.model import Rule

NUMBER = literal("^[+-]?[0-9]{1,18}$")


class Facts(NamedTuple):
    """The variables with what a placement can change of a pod."""

    labels: str
    resources: str


AS_GIVEN = Facts("$labels", "$resources")


def describe_pod(variables: PolicyVariables) -> None:
    """Add the pod as `created_pods.at_admission` reads it."""
    above = [
        {"label": label, "apiVersion": version, "kind": kind}
        for label, (version, kind) in created_pods.ABOVE_REPLICA_SETS.items()
    ]
    variables["labels"] = "object.metadata.?labels.orValue({})"
    variables["annotations"] = "object.metadata.?annotations.orValue({})"
    # A name is generated after a pod is mutated, and before it is validated.
    variables["podName"] = """
        has(object.metadata.generateName) && (!has(object.metadata.name) ||
          size(object.metadata.name) in [size(object.metadata.generateName) + 5, 63]
        ) ? string(object.metadata.generateName) : string(object.metadata.?name.orValue(""))"""
    variables["controller"] = """
        (object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false)) + [
          dyn({"apiVersion": "v1", "kind": "Pod", "name": $podName})
        ])[0]"""
    variables["aboveReplicaSet"] = f"""{literal(above)}.filter(each,
  $controller.kind == "ReplicaSet" && $controller.apiVersion.startsWith("apps/") &&
  each.label in $labels && $controller.name.endsWith("-" + $labels[each.label]))"""
    variables["owner"] = "size($aboveReplicaSet) > 0 ? dyn($aboveReplicaSet[0]) : dyn($controller)"
    variables["name"] = """
        size($aboveReplicaSet) == 0 ? string($controller.name) :
        $controller.name.substring(0, size($controller.name) - size($labels[$owner.label]) - 1)"""
    variables["groupKind"] = """
        ($owner.apiVersion.contains("/") ? $owner.apiVersion.split("/")[0] : "core") + "/" + string($owner.kind)"""
    variables["kinds"] = """
        [string($owner.kind), $groupKind, string($owner.apiVersion + "/" + $owner.kind)].map(each, each.lowerAscii())"""
    variables["component"] = f"""{literal(created_pods.KSERVE)} in $labels ? $labels[?"component"].orValue("") :
({literal(created_pods.COMPONENT_KEYS)}
  .map(key, string(key in $labels ? $labels[key] : $annotations[?key].orValue("")))
  .filter(each, each != "") + [""])[0]"""
    variables["components"] = f"""
        [$component == "" ? "spec" : "", string($labels[?{literal(ROLE_LABEL)}].orValue("")), string($component)]
          .filter(each, each != "").map(each, each.lowerAscii())"""
    variables["containers"] = "dyn(object.spec.containers) + dyn(object.spec.?initContainers.orValue([]))"
    variables["taggedImages"] = '$containers.map(c, string(c.?image.orValue("")).trim().split("@")[0])'
    variables["images"] = """
        $containers.map(c, string(c.?image.orValue("")).trim()) + $taggedImages +
        $taggedImages.map(each, each.substring(0, size(each) - size(each.find(":[^:/]*$"))))"""
    variables["resourceHolders"] = "$containers + [dyn(object.spec)]"
    variables["resources"] = """
        $resourceHolders.map(each, each.?resources.?requests.orValue({})) +
        $resourceHolders.map(each, each.?resources.?limits.orValue({}))"""


def applies(rule: Rule, facts: Facts) -> str:
    """Return the test that a rule matches."""
    tests = [_match(rule.match, facts)] if rule.match else []
    return all_of([*tests, *([f"!({_match(rule.exclude, facts)})"] if rule.exclude else [])])


def _match(match: Match, facts: Facts) -> str:
    return any_of(all_of(holds(each, facts) for each in group) for group in match.alternatives)


def holds(condition: Condition, facts: Facts = AS_GIVEN) -> str:
    """Return the test of one condition."""
    key, test = condition.key, condition.test
    if isinstance(test, LabelSelectors):
        marks = facts.labels if key == "labels" else "$annotations"
        return any_of(all_of(_passes(each, marks) for each in term) for term in test.terms)
    if isinstance(test, Flag):
        fact = _has_accelerator(facts) if key == "accelerator" else _HAS_STORAGE
        return fact if test.wanted else f"!({fact})"
    assert isinstance(test, Globs)
    if key in ("kind", "component"):
        return f"${key}s.exists(each, {matches('each', [each.lower() for each in test.patterns])})"
    return {
        "name": matches("$name", test.patterns),
        "namespace": matches("object.metadata.namespace", test.patterns),
        "image": f"$images.exists(each, {matches('each', test.patterns)})",
        "requests": _asks_for(matches("name", test.patterns), facts),
        "chart": "false",
    }[key]


_HAS_STORAGE = "object.spec.?volumes.orValue([]).exists(v, has(v.persistentVolumeClaim) || has(v.ephemeral))"


def _asks_for(test: str, facts: Facts) -> str:
    is_some = 'quantity(string(amounts[name])).isGreaterThan(quantity("0"))'
    return f"{facts.resources}.exists(amounts, amounts.exists(name,\n  {is_some} &&\n  {test}))"


def _has_accelerator(facts: Facts) -> str:
    vendors, devices = requests.OTHER_VENDORS, requests.OTHER_DEVICES
    test = f"""name.contains("/") && (name.contains("kubernetes.io/") ?
    name.matches({literal(requests.IN_KUBERNETES_DOMAIN)}) :
    !name.lowerAscii().matches({literal(devices)}) &&
    (name.lowerAscii().matches("/.*gpu") || !name.lowerAscii().matches({literal(vendors)})))"""
    return f"size(object.spec.?resourceClaims.orValue([])) > 0 ||\n{_asks_for(test, facts)}"


def _passes(requirement: Requirement, marks: str) -> str:
    key, operator = literal(requirement.key), requirement.operator
    present, value = f"{key} in {marks}", f"{marks}[{key}]"
    if operator in ("Gt", "Lt"):
        bound = int(requirement.values[0])
        return f"{present} && {value}.matches({NUMBER}) && int({value}) {'>' if operator == 'Gt' else '<'} {bound}"
    test = f"{present} && {value} in {literal(requirement.values)}" if operator in ("In", "NotIn") else present
    return f"!({test})" if operator in ("NotIn", "DoesNotExist") else test
