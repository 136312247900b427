"""The requests and limits that a pod gets, as `plan.pod.size` has them."""

from __future__ import annotations

from placer.kube.created_pods import KSERVE
from placer.kube.pod_spec_paths import FIRST
from placer.kube.workloads import AUXILIARY_NAMES, KSERVE_CONTAINER, KSERVE_HELPERS
from placer.plan.pod import DEFAULT_CONTAINER
from placer.policy.cel import PolicyVariables, first, literal
from placer.profile.model import Profile


def describe_resources(variables: PolicyVariables, profile: Profile) -> None:
    """Add `newResources`, the `container` that they go into, and `resourcesProblem`."""
    mains = {
        f"{group or 'core'}/{kind}": names
        for (group, kind), sites in sorted(profile.kinds.items())
        if (names := list(dict.fromkeys(name for site in sites for name in site.contents.main)))
    }
    variables["isHelper"] = f"""$component in {literal(KSERVE_HELPERS)} ||
$components[0] in {literal(AUXILIARY_NAMES)}"""
    variables["wantedResources"] = """
        $mode != "require" || $isHelper && !$isNamedByComponent ? dyn([]) : $ruleResources + (
          size($chosen) != 1 ? dyn([]) :
          $chosen[0].?resources.orValue([]).filter(each, !$ruleResources.exists(own, own.name == each.name)))"""
    variables["containerNames"] = "object.spec.containers.map(c, string(c.name))"
    variables["mainContainers"] = f"""{literal(KSERVE)} in $labels ? {literal([KSERVE_CONTAINER])} :
{literal(mains)}[?$groupKind].orValue([])"""
    variables["container"] = f"""
        (($containerName != "" ? [$containerName] :
          $mainContainers.map(each, each == {literal(FIRST)} ? $containerNames[0] : string(each)) +
          (size($containerNames) == 1 ? $containerNames : []) +
          [string($annotations[?{literal(DEFAULT_CONTAINER)}].orValue("")), string($name)]
        ).map(each, $containerNames.indexOf(each)).filter(index, index >= 0) + [-1])[0]"""
    variables["ownResources"] = "object.spec.containers[$container].?resources.orValue({})"
    missing = """\
$wantedResources.filter(each, has(each.SIDE) && !(each.name in $ownResources.?SIDE.orValue({}))).map(each, {
  "side": "SIDE", "name": string(each.name),
  "amount": string(each.name in $ownResources.?OTHER.orValue({}) && (has(each.exclusive) ||
    quantity(each.SIDE).BEYOND(quantity(string($ownResources.OTHER[each.name])))
  ) ? $ownResources.OTHER[each.name] : each.SIDE)
})"""
    sides = (("requests", "limits", "isGreaterThan"), ("limits", "requests", "isLessThan"))
    parts = (
        missing.replace("SIDE", side).replace("OTHER", other).replace("BEYOND", test) for side, other, test in sides
    )
    variables["newResources"] = "size($wantedResources) == 0 || $container < 0 ? [] :\n" + " + ".join(parts)
    variables["podLimits"] = "object.spec.?resources.?limits.orValue({})"
    variables["podRequests"] = "object.spec.?resources.?requests.orValue({})"
    # Only numbers can be summed. A limit that is added with no request is the request too.
    variables["isAbovePod"] = """
        $newResources.exists(each, each.side == "limits" && each.name in $podLimits &&
          quantity(each.amount).isGreaterThan(quantity(string($podLimits[each.name])))
        ) || $newResources.exists(each,
          (each.side == "requests" || !(each.name in $ownResources.?requests.orValue({})) &&
            !$newResources.exists(other, other.side == "requests" && other.name == each.name)) &&
          (each.name in $podRequests || each.name in $podLimits) &&
          ($containers.filter(c, c.name in $containerNames || c.?restartPolicy.orValue("") == "Always")
            .map(c, string(c.?resources.?requests[?each.name].orValue("0"))) + [string(each.amount)]
          ).map(amount, quantity(amount).asApproximateFloat()).sum() > 1.000000000001 *
          quantity(string($podRequests[?each.name].or($podLimits[?each.name]).value())).asApproximateFloat())"""
    unclear = f"no container is clearly the one for the resources; name it in the rule, or with {DEFAULT_CONTAINER}"
    variables["resourcesProblem"] = first(
        [
            ("size($wantedResources) > 0 && $container < 0", literal(unclear)),
            ("$isAbovePod", literal("the resources of the pod as a whole leave no room for those of its rule")),
        ],
        '""',
    )
