"""A cluster's mutating webhooks and policies, as far as it takes to tell which pods each applies to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from placer.kube.created_pods import LABELS, NAME, OPT_IN_LABEL
from placer.kube.objects import Context, Object, identify
from placer.kube.paths import as_list, as_map, get, text_map
from placer.kube.pod_info import read_selector, selects
from placer.kube.resources import BINDINGS, KYVERNO_POLICIES, POLICIES, WEBHOOKS
from placer.kube.taints import Fit

_SCOPE = ("namespaceSelector", "objectSelector")


class Mutator(Struct, frozen=True):
    """One webhook, or one policy with one of its bindings."""

    is_webhook: bool
    is_own: bool
    scopes: tuple[dict[str, Any], ...]
    """Each has selectors, and a pod must pass them all."""
    is_conditional: bool
    """Whether it also has conditions, which placer does not evaluate."""

    def applies(self, namespace: Mapping[str, str] | None, labels: Mapping[str, str]) -> Fit:
        """Judge a pod by its labels and by those of its namespace, which are None if they are not known."""
        fit = Fit.UNKNOWN if self.is_conditional else Fit.FITS
        for scope in self.scopes:
            for key, own in zip(_SCOPE, (namespace, labels), strict=True):
                if selector := read_selector(scope.get(key)):
                    fit = min(fit, Fit.UNKNOWN if own is None else Fit.FITS if selects(selector, own) else Fit.BLOCKED)
        return fit


def _takes_pods(rules: Any) -> bool:
    wanted = {"operations": {"CREATE"}, "apiGroups": {""}, "resources": {"pods", "*/*"}}
    return any(
        all(any(each in ("*", *names) for each in as_list(get(rule, (key,)))) for key, names in wanted.items())
        for rule in as_list(rules)
    )


def _is_own(data: Object) -> bool:
    return identify(data).name == NAME or LABELS.items() <= text_map(get(data, ("metadata", "labels"))).items()


def _all(context: Context) -> Iterator[Mutator]:
    for data in context.all(*WEBHOOKS):
        for webhook in (each for each in map(as_map, as_list(data.get("webhooks"))) if _takes_pods(each.get("rules"))):
            yield Mutator(True, _is_own(data), (webhook,), bool(webhook.get("matchConditions")))
    policies = context.all(*POLICIES)
    bindings = [as_map(each.get("spec")) for each in context.all(*BINDINGS)] if policies else []
    bound = [(data, each) for data in policies for each in bindings if each.get("policyName") == identify(data).name]
    for data, binding in (*bound, *((data, {}) for data in context.all(*KYVERNO_POLICIES))):
        scope, narrower = as_map(get(data, ("spec", "matchConstraints"))), as_map(binding.get("matchResources"))
        if _takes_pods(scope.get("resourceRules")) and _takes_pods(
            narrower.get("resourceRules") or scope["resourceRules"]
        ):
            conditions = (
                get(data, ("spec", "matchConditions")),
                *(each.get("excludeResourceRules") for each in (scope, narrower)),
            )
            yield Mutator(False, _is_own(data), (scope, narrower), any(conditions))


class Mutators(Struct, eq=False, dict=True):
    """Those in the input and in the cluster."""

    context: Context

    @cached_property
    def listed(self) -> list[Mutator]:
        """Those that take pods."""
        return list(_all(self.context))

    @property
    def is_complete(self) -> bool:
        """Whether there are no others."""
        return self.context.listed(*WEBHOOKS) and self.context.listed(*POLICIES)

    def namespace_labels(self, name: str) -> dict[str, str] | None:
        """Return a namespace's labels; None if they are not known."""
        data = self.context.find("", "Namespace", "", name)
        if not (name and (data or self.context.listed("", "Namespace"))):
            return None
        return {**text_map(get(data, ("metadata", "labels"))), "kubernetes.io/metadata.name": name}

    def applying(self, namespace: str, labels: Mapping[str, str]) -> list[tuple[Mutator, Fit]]:
        """Return those that apply to a pod, or may."""
        own = self.namespace_labels(namespace) if self.listed else None
        return [(each, fit) for each in self.listed if (fit := each.applies(own, labels)) is not Fit.BLOCKED]

    def places(self, namespace: str, labels: Mapping[str, str]) -> Fit:
        """Whether placer's own webhook or policy applies to a pod."""
        fits = [fit for each, fit in self.applying(namespace, labels) if each.is_own]
        if fits or self.is_complete or not self.context.listed("", "Namespace"):
            return max(fits, default=Fit.BLOCKED)
        is_opted_in = (self.namespace_labels(namespace) or {}).get(OPT_IN_LABEL) == "true"
        return Fit.UNKNOWN if is_opted_in else Fit.BLOCKED
