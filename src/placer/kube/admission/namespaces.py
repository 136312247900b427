"""What a namespace does to its pods: its annotations, and its LimitRanges."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from placer.kube.admission.additions import Addition, Refusal
from placer.kube.admission.limit_ranges import Limits, read_limits
from placer.kube.context import Context
from placer.kube.needs import own_tolerations
from placer.kube.objects import identify
from placer.kube.paths import as_text, get, text_map
from placer.kube.sites import TOLERATIONS
from placer.kube.taints import Toleration
from placer.kube.validation import Mend
from placer.kube.workloads import Workload

_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
_OPENSHIFT_SELECTOR = "openshift.io/node-selector"
_DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
_ALLOWED_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
_SO = "so the API server refuses the pod"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NamespacePolicy:
    """All that applies to every pod of one namespace."""

    name: str
    additions: tuple[Addition, ...]
    allowed_tolerations: tuple[Toleration, ...]
    """If there are any, a pod may have no toleration beyond them."""
    limit_ranges: tuple[Limits, ...]
    doubts: tuple[str, ...]

    @property
    def is_empty(self) -> bool:
        """Whether it leaves pods as they are."""
        return not (self.additions or self.allowed_tolerations or self.limit_ranges or self.doubts)

    def refusals(self, workload: Workload, additions: Sequence[Addition]) -> Iterator[Refusal]:
        """Yield a refusal for each toleration that is not allowed, whether it is the pod's own or added."""
        route = workload.field_route(TOLERATIONS) or workload.route
        allow = f"add it to the annotation {_ALLOWED_TOLERATIONS}"
        for index, own in enumerate(own_tolerations(workload)):
            if not self._allows(own):
                problem = f"Namespace {self.name} does not allow a toleration of {own}, {_SO}"
                yield Refusal((*route, index), problem, f"remove it, or {allow}", Mend((*route, index), None))
        for addition in additions:
            for added in (each for each in addition.tolerations if not self._allows(each)):
                problem = f"Namespace {self.name} does not allow the toleration of {added} from {addition.giver}, {_SO}"
                yield Refusal(workload.route, problem, allow)

    def _allows(self, toleration: Toleration) -> bool:
        return not self.allowed_tolerations or any(each.covers(toleration) for each in self.allowed_tolerations)


def namespace_policy(context: Context, name: str) -> NamespacePolicy:
    """Read a namespace's policy. One that is not at hand is taken to have no annotations."""
    namespace = context.find("", "Namespace", "", name) if name else None
    annotations = text_map(get(namespace, ("metadata", "annotations")))
    if namespace and _OPENSHIFT_SELECTOR not in annotations and _SELECTOR not in annotations:
        settings = context.find("config.openshift.io", "Scheduler", "", "cluster")
        annotations[_OPENSHIFT_SELECTOR] = as_text(get(settings, ("spec", "defaultNodeSelector")))
    selectors = {key: _selector(annotations.get(key, "")) for key in (_SELECTOR, _OPENSHIFT_SELECTOR)}
    lists = {key: _tolerations(annotations.get(key, "")) for key in (_DEFAULT_TOLERATIONS, _ALLOWED_TOLERATIONS)}
    giver = f"Namespace {name}"
    additions = [Addition(giver, selector) for selector in selectors.values() if selector]
    if defaults := lists[_DEFAULT_TOLERATIONS]:
        additions.append(Addition(giver, tolerations=defaults))
    ranges = (each for each in context.all("", "LimitRange") if identify(each).namespace == name)
    unread = (key for key, value in (*selectors.items(), *lists.items()) if value is None)
    return NamespacePolicy(
        name=name,
        additions=tuple(additions),
        allowed_tolerations=lists[_ALLOWED_TOLERATIONS] or (),
        limit_ranges=tuple(limits for each in ranges for limits in read_limits(each)),
        doubts=tuple(f"the annotation {key} of {giver} cannot be read" for key in unread),
    )


def _selector(text: str) -> dict[str, str] | None:
    """Read `a=b,c=d`, or return None if the text is something else."""
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        return None
    return {key.strip(): value.strip() for key, _, value in pairs}


def _tolerations(text: str) -> tuple[Toleration, ...] | None:
    """Read a JSON list, or return None if the text is something else."""
    try:
        listed = json.loads(text or "[]")
    except (ValueError, RecursionError):
        return None
    return tuple(map(Toleration.of, listed)) if isinstance(listed, list) else None
