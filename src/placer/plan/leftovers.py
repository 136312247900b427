"""What `move` and `remove` cannot do for a workload, in words for the user."""

from __future__ import annotations

from collections.abc import Iterator

from placer.kube.needs import Constraints, own_tolerations
from placer.kube.paths import as_text
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.kube.taints import Fit
from placer.kube.validation import has_placeholder
from placer.kube.workloads import Workload
from placer.plan.conflicts import open_pools
from placer.plan.remarks import Level, Remark
from placer.plan.usage import confining, marks, may_enter, preferences, usage
from placer.profile.model import Pool, Profile
from placer.scheduler.filters import key_fit, label_reasons

_TYPES = {SELECTOR: dict, TOLERATIONS: list, AFFINITY: dict}


def obstacle(workload: Workload, old: Pool, *, is_concerned: bool) -> str:
    """Return why a workload must be left as it is though it uses a pool, or may. It is empty if nothing is."""
    for field, expected in _TYPES.items():
        if (value := workload.field(field)) and not isinstance(value, expected):
            advice = "render the file first" if has_placeholder(value) else "`placer check` says what is wrong"
            return f"its {field} cannot be read, and may name {old.name}; {advice}"
    keys = {*marks(old), *(each.key for each in old.all_tolerations())}
    terms = (*Constraints.of(workload).alternatives(), *preferences(workload))
    entries = [(each.key, list(each.values)) for term in terms for each in term]
    entries += [(each.key, [each.value]) for each in own_tolerations(workload)]
    for key, values in entries:
        if has_placeholder(key) or (key in keys and has_placeholder(values)):
            return f"a placeholder decides whether {key} names {old.name}; change its value, or render the file first"
    if is_concerned and as_text(workload.spec.get("nodeName")):
        return "nodeName fixes its node; take that out first"
    return ""


def cannot_follow(workload: Workload, old: Pool, new: Pool, profile: Profile) -> Iterator[Remark]:
    """Warn if a workload's own constraints let it onto the old pool, but not onto the new."""
    constraints = Constraints.of(workload)
    if open_pools(constraints, [old, new], profile) == [old]:
        reasons = [each.text for each in label_reasons(constraints, profile.nodes[new.name]) if each.fit is Fit.BLOCKED]
        why = "; ".join(reasons) or "it selects another pool"
        yield Remark(f"it could run on {old.name}, but cannot on {new.name}: {why}", Level.SHORTFALL)


def still_held(workload: Workload, old: Pool, profile: Profile) -> Iterator[Remark]:
    """Say what still ties a workload to a pool that it has just been taken out of."""
    if asked := confining(workload, old, profile):
        outcome = "stays there" if may_enter(workload, old) else "stays Pending"
        text = f"it asks for {' and '.join(map(str, asked))}, which {old.name} has and no other pool open to it does"
        yield Remark(f"{text}; change that too, or it {outcome}", Level.SHORTFALL)
    elif (used := usage(workload, old, profile)).tolerates and used.others:
        names = " and ".join(each.name for each in used.others)
        yield Remark(f"it still tolerates {old.name}, as it needs the same tolerations for {names}", Level.NOTE)


def after(workload: Workload, old: Pool, new: Pool | None, profile: Profile) -> Iterator[Remark]:
    """Yield what still ties a workload to the old pool, or keeps it from that pool alone."""
    if workload.runtime and usage(workload.runtime.workload, old, profile).verbs:
        name = workload.runtime.workload.identity
        yield Remark(f"it also gets {old.name} from {name}, which must leave that pool too", Level.NOTE)
    own = marks(old)
    terms = (*Constraints.of(workload).alternatives(), *preferences(workload))
    for each in dict.fromkeys(each for term in terms for each in term):
        avoids_it = each.operator == "NotIn" and own.get(each.key) in each.values
        if new and avoids_it and key_fit([each], profile.nodes[new.name]) is not Fit.BLOCKED:
            text = f"its {each} keeps it off {old.name} but not off {new.name}; change that if it should"
            yield Remark(text, Level.WARNING)
