"""Keep a pod to the CPU architectures that all of its images have."""

from __future__ import annotations

from collections.abc import Sequence

from placer.core.errors import Conflict
from placer.core.findings import Finding, Severity
from placer.kube.affinity import TERMS, Requirement, Term, allowed_values, passing
from placer.kube.labels import ARCH, ARCH_KEYS
from placer.kube.pod_info import Constraints
from placer.kube.pod_spec_paths import AFFINITY
from placer.plan.conflicts import KEEP_ADVICE
from placer.plan.draft import PodDraft
from placer.plan.node_fields import EXPRESSIONS, prefer
from placer.pools.targets import Target
from placer.profile.choice import Choice
from placer.profile.model import ANY_ARCHITECTURE
from placer.scheduler import platforms
from placer.scheduler.platforms import ImageFacts


def constrain(pod: PodDraft, choice: Choice, facts: ImageFacts, pools: Sequence[Target]) -> None:
    """Require the allowed architectures, and prefer them in order. `pools` are those it is tied to."""
    workload = pod.workload
    if not workload.knows_its_images:
        pod.remarks.append(Finding("its image comes from its operator, so its architecture is left alone"))
        return
    system = platforms.system_on(workload, pools)
    images = platforms.image_architectures(workload, facts, system)
    if unknown := [image for image, has in images.items() if has is None]:
        pod.remarks.append(
            Finding.warning(f"its architecture is left alone, as that of {', '.join(unknown)} is not known")
        )
        return
    common = platforms.shared([has or [] for has in images.values()])
    is_ranked = choice.architectures != ANY_ARCHITECTURE
    allowed = [each for each in choice.architectures if each in common] if is_ranked else common

    def conflict(other_side: str) -> Conflict:
        has = "; ".join(f"{image} has {', '.join(each or ()) or 'nothing'}" for image, each in images.items())
        return Conflict(
            f"conflict: no architecture is left under {choice.architectures_source}. For {system}, {has}; {other_side}",
            f"Use an image with more architectures, {KEEP_ADVICE}",
            workload.route,
        )

    if not allowed:
        raise conflict(f"the rule allows {', '.join(choice.architectures)}" if common else "they share none")
    constraints = Constraints.of(workload)
    own = [each for each in common if any(_permits(term, each) for term in constraints.alternatives())]
    left = [each for each in allowed if each in own]
    if not left:
        raise conflict(f"the pod's own selector or affinity rules out {', '.join(allowed)}")
    if pools and not any(platforms.may_run(constraints, each, nodes) for each in left for nodes in pools):
        have = (f"{nodes.name} has {', '.join(filter(None, nodes.values(ARCH) or ()))}" for nodes in pools)
        raise conflict(f"that leaves {', '.join(left)}, but pool {' and '.join(have)}")
    if unused := [each for each in common if each not in own]:
        text = f"its images also have {', '.join(unused)}, which its own constraint rules out"
        pod.remarks.append(Finding(text, severity=Severity.DETAIL))
    _require(pod, constraints, allowed)
    if is_ranked and len(left) > 1:
        prefer(pod, [{ARCH: each} for each in left], f"prefer {', then '.join(left)}")


def _about_architecture(requirement: Requirement) -> bool:
    return requirement.key in ARCH_KEYS and not requirement.is_field


def _permits(requirements: Term, architecture: str) -> bool:
    return bool(passing(list(filter(_about_architecture, requirements)), [architecture]))


def _require(pod: PodDraft, constraints: Constraints, allowed: list[str]) -> None:
    selector, terms = constraints
    draft, reason = pod.draft, f"require {' or '.join(allowed)}"

    def is_settled(term: Term) -> bool:
        values = allowed_values(selector + term, ARCH_KEYS)
        return values is not None and set(values) <= set(allowed)

    if terms is None:
        if not is_settled(()):
            term = {EXPRESSIONS: [Requirement(ARCH, "In", tuple(allowed)).data()]}
            draft.put((*pod.writable(AFFINITY), *TERMS), [term], reason)
        return
    # Going backwards keeps the indexes right when a term is dropped.
    for index, each in reversed(list(enumerate(terms))):
        if not each or is_settled(each):
            continue
        route = (*pod.writable(AFFINITY), *TERMS, index)
        values = [name for name in allowed if _permits(each, name)]
        own = [at for at, requirement in enumerate(each) if _about_architecture(requirement)]
        if not values:
            draft.remove(route, f"{reason}, which this term rules out")
        elif not own:
            draft.extend((*route, EXPRESSIONS), [Requirement(ARCH, "In", tuple(values)).data()], reason)
        else:
            at = next((at for at in own if each[at].operator == "In"), own[0])
            if each[at].operator == "In":
                values = [name for name in each[at].values if name in values]
            else:
                draft.put((*route, EXPRESSIONS, at, "operator"), "In", reason)
            draft.put((*route, EXPRESSIONS, at, "values"), values, reason)
