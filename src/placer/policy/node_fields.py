"""A pod's selector, tolerations and node affinity, as `plan.conflicts` and `plan.node_fields` have them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from textwrap import indent

from placer.kube import labels
from placer.kube.affinity import NODE_NAME, PREFERRED, REQUIRED
from placer.policy.cel import PolicyVariables, literal
from placer.policy.conditions import NUMBER
from placer.policy.pools import ABSENT
from placer.profile.model import Pool

_ABSENT = literal(ABSENT)
_PASSES = f"""\
o.operator == "In" ? value in o.values :
o.operator == "NotIn" ? !(value in o.values) :
o.operator == "Exists" ? value != {_ABSENT} :
o.operator == "DoesNotExist" ? value == {_ABSENT} :
value.matches({NUMBER}) && o.values[0].matches({NUMBER}) &&
  (o.operator == "Gt" ? int(value) > int(o.values[0]) : int(value) < int(o.values[0]))"""
"""Whether a label's `value` passes the requirement `o`."""
# With a sign it is the same number, but no value that NotIn can list.
_SAMPLES = f"""\
g.operator == "In" ? dyn(g.values) :
g.operator in ["Gt", "Lt"] && g.values[0].matches({NUMBER}) ?
  dyn([int(g.values[0]) + (g.operator == "Gt" ? 1 : -1)].map(n, (n < 0 ? "" : "+") + string(n))) :
dyn([{_ABSENT}, "<other>"])"""
"""Some values for the requirement `g`. If any value passes all those on a key, a sample of one of them does."""
_NODE_AFFINITY = "object.spec.?affinity.?nodeAffinity"


def _is_set_by_pool() -> str:
    """Return `labels.is_set_by_pool` of the key of `r`."""
    own = "|".join(re.escape(each[1:]) for each in labels.SYSTEM_DOMAINS)
    prefixes = "|".join(map(re.escape, ("node.kubernetes.io/", *labels.ONLY_WHERE_TRUE)))
    others = literal([NODE_NAME, *labels.POOL_NAME_KEYS, *labels.SET_BY_KUBERNETES])
    is_system = literal(f"(^|[.])({own})/")
    return f"!(r.key in {others}) &&\n(!r.key.matches({is_system}) ||\n  r.key.matches({literal(f'^({prefixes})')}))"


def _implies(alternative: str, key: str, value: str) -> str:
    return f"{alternative}.allowed.exists(each, each.key == {key} && each.values == [{value}])"


def describe_constraints(variables: PolicyVariables, pools: Sequence[Pool], *, has_closed_pools: bool) -> None:
    """Add `alternatives`, each with the chosen pools that it fits, and `openPools`."""
    keys = sorted({key for pool in pools for key in pool.labels})
    variables["selector"] = "object.spec.?nodeSelector.orValue({})"
    variables["selected"] = (
        '$selector.map(key, dyn({"key": dyn(key), "operator": dyn("In"), "values": dyn([$selector[key]])}))'
    )
    variables["terms"] = f"{_NODE_AFFINITY}.?{REQUIRED[1]}.?nodeSelectorTerms.orValue([])"
    variables["demands"] = """
        size($terms) == 0 ? [{"term": dyn({}), "needs": dyn($selected)}] : $terms.map(term, {
          "term": dyn(term),
          "needs": dyn($selected + dyn(term.?matchExpressions.orValue([])) + dyn(term.?matchFields.orValue([])))
        }).filter(each, size(each.needs) > size($selected))"""
    lacks = "r.key in pool.?nodesLack.orValue([])"
    if has_closed_pools:
        is_closed = "has(pool.hasNoOtherLabels) && !(r.key in pool.?nodesMayHave.orValue([])) &&"
        lacks += f" ||\n{is_closed}\n{_is_set_by_pool()}"
    variables["alternatives"] = f"""\
$demands.map(demand, {{
  "term": dyn(demand.term),
  "allowed": dyn({indent(literal(keys), "  ").lstrip()}
    .map(key, demand.needs.filter(o, o.key == key))
    .filter(group, group.exists(o, o.operator == "In"))
    .map(group, {{
      "key": dyn(group[0].key),
      "values": dyn(group.filter(o, o.operator == "In")[0].values.filter(value, group.all(o,
{indent(_PASSES, " " * 8)})))
    }})),
  "fits": dyn($chosen.filter(pool, demand.needs.all(r, [
    (dyn(demand.needs) + dyn(pool.?nodesMeet.orValue([]))).filter(o, o.key == r.key) + (
      r.key in pool.?nodesHave.orValue({{}}) ? [dyn({{"operator": dyn("In"), "values": dyn(pool.nodesHave[r.key])}})] :
{indent(lacks, " " * 6)} ? [dyn({{"operator": "DoesNotExist"}})] : [])
  ].all(group, group.exists(g, (
{indent(_SAMPLES, " " * 4)}
  ).exists(value, group.all(o,
{indent(_PASSES, " " * 4)})))))))
}})"""
    variables["openPools"] = f"""
        $mode != "require" ? $chosen : $chosen.filter(pool, $alternatives.exists(a,
          a.fits.exists(each, each.name == pool.name) && !pool.?rivals.orValue([]).exists(rival,
            rival.all(key, {_implies("a", "key", "rival[key]")}))))"""
    variables["unmet"] = f"""
        $chosen.map(pool, pool.?selects.orValue([]).filter(r, !(
          $alternatives.exists(a, {_implies("a", "r.key", "r.values[0]")}) &&
          $alternatives.all(a, a.allowed.exists(each, each.key == r.key && each.values in [r.values, dyn([])])))))"""
    variables["newSelector"] = '$mode == "require" && size($chosen) == 1 ? dyn($unmet[0]) : dyn([])'


def describe_tolerations(variables: PolicyVariables, most: int) -> None:
    """Add `newTolerations`, for up to `most` pools."""
    covers = """\
t.?key.orValue("") in ["", string(need.taint.key)] && t.?effect.orValue("") in ["", string(need.taint.effect)] &&
(t.?operator.orValue("") == "Exists" || t.?operator.orValue("") in ["", "Equal"] && has(t.key) &&
  has(need.taint.value) && t.?value.orValue("") == need.taint.value)"""
    variables["tolerations"] = "object.spec.?tolerations.orValue([])"
    variables["taints"] = " +\n".join(  # CEL cannot flatten a list.
        f"(size($openPools) > {each} ? dyn($openPools[{each}].?tolerates.orValue([])) : dyn([]))"
        for each in range(most)
    )
    variables["untolerated"] = f"$taints.filter(need, !$tolerations.exists(t,\n{indent(covers, '  ')}))"
    variables["order"] = "$untolerated.map(need, string(need.taint.id))"
    variables["coveredBy"] = f"""\
$untolerated.map(need, {{
  "need": dyn(need),
  "earlier": dyn($untolerated.filter(other,
    $order.indexOf(string(other.taint.id)) < $order.indexOf(string(need.taint.id)) && [other.toleration].all(t,
{indent(covers, " " * 6)})).map(other, other.taint.id))
}})"""
    variables["newTolerations"] = """
        $coveredBy.filter(each,
          !$coveredBy.exists(other, size(other.earlier) == 0 && other.need.taint.id in each.earlier)
        ).map(each, each.need.toleration)"""


def describe_terms(variables: PolicyVariables, pools: Sequence[Pool], most: int) -> None:
    """Add `newTerms`, the required terms that tie a pod to several of some pools; none if it is tied already."""
    keys = sorted({key for pool in pools for key in pool.labels})
    node = ", ".join(f"{literal(key)}: value{number}" for number, key in enumerate(keys))
    within = f"$chosen.exists(pool, pool.selects.all(r, {{{node}}}[r.key] == r.values[0]))"
    for number, key in reversed(list(enumerate(keys))):
        allowed = f"a.allowed.filter(each, each.key == {literal(key)} && size(each.values) > 0).map(each, each.values)"
        within = f"({allowed} +\n  [dyn([{_ABSENT}])])[0].all(value{number},\n{within})"
    variables["crossed"] = f"""\
$mode != "require" || size($chosen) < 2 ? [] : $alternatives.map(a, {{
  "term": dyn(a.term),
  "isWithin": dyn(
{indent(within, "    ")}),
  "narrowed": dyn(a.fits.map(pool, dyn(a.term.?matchExpressions.orValue([])) + pool.selects.filter(r,
    !{_implies("a", "r.key", "r.values[0]")}
  )).map(all, has(a.term.matchFields) ?
    {{"matchExpressions": dyn(all), "matchFields": dyn(a.term.matchFields)}} : {{"matchExpressions": dyn(all)}}))
}})"""
    variables["newTerms"] = """\
$crossed.all(each, each.isWithin) ? dyn([]) :
$crossed.filter(each, each.isWithin).map(each, each.term) +
$terms.filter(term, size(term.?matchExpressions.orValue([])) + size(term.?matchFields.orValue([])) == 0) +
""" + " +\n".join(
        f"$crossed.filter(each, !each.isWithin && size(each.narrowed) > {each}).map(each, each.narrowed[{each}])"
        for each in range(most)
    )


def describe_preferences(variables: PolicyVariables, most: int) -> None:
    """Add `newPreferences`, for up to `most` pools."""
    variables["preferences"] = f"{_NODE_AFFINITY}.?{PREFERRED[1]}.orValue([])"
    variables["newPreferences"] = f"""\
$mode != "prefer" ? [] : {literal(list(range(most)))}.filter(rank, rank < size($chosen) && size($unmet[rank]) > 0 && !(
  $preferences.filter(each, size(each.preference.?matchFields.orValue([])) == 0)
    .map(each, each.preference.?matchExpressions.orValue([])) +
  {literal(list(range(most)))}.filter(earlier, earlier < rank).map(earlier, $chosen[earlier].selects)
).exists(term, term.all(r, r in $chosen[rank].selects) && $chosen[rank].selects.all(r, r in term))).map(rank, {{
  "weight": dyn({literal([max(100 >> each, 1) for each in range(most)])}[rank]),
  "preference": dyn({{"matchExpressions": $chosen[rank].selects}})
}})"""
