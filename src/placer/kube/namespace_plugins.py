"""Tell whether the admission plugins that read a Namespace's annotations are on. By default they are off."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import cached_property

from msgspec import Struct

from placer.kube.objects import Context, Object, controller, identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.taints import Toleration

NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
ALLOWED_TOLERATIONS = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"
OPENSHIFT_SELECTOR = "openshift.io/node-selector"
_OPENSHIFT, _AKS = "node.openshift.io/os_id", "kubernetes.azure.com/cluster"
"""A label of the nodes of each distribution that turns both plugins on."""


def read_selector(text: str) -> dict[str, str] | None:
    """Read `a=b,c=d`, or return None if the text is something else."""
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        return None
    return {key.strip(): value.strip() for key, _, value in pairs}


def read_tolerations(text: str) -> tuple[Toleration, ...] | None:
    """Read a JSON list, or return None if the text is something else."""
    try:
        listed = json.loads(text or "[]")
    except (ValueError, RecursionError):
        return None
    return tuple(map(Toleration.of, listed)) if isinstance(listed, list) else None


def _has_selector(annotations: Mapping[str, str], spec: Object) -> bool | None:
    selector = read_selector(annotations.get(NODE_SELECTOR, ""))
    return selector.items() <= text_map(spec.get("nodeSelector")).items() if selector else None


def _has_tolerations(annotations: Mapping[str, str], spec: Object) -> bool | None:
    own = [Toleration.of(each) for each in as_list(spec.get("tolerations"))]
    allowed = read_tolerations(annotations.get(ALLOWED_TOLERATIONS, ""))
    if allowed and not all(any(each.covers(toleration) for each in allowed) for toleration in own):
        return False
    defaults = read_tolerations(annotations.get(DEFAULT_TOLERATIONS, ""))
    return all(any(each.covers(default) for each in own) for default in defaults) if defaults else None


class NamespacePlugins(Struct, eq=False, dict=True):
    """What a cluster shows of the plugins. None is a plugin of which it shows nothing."""

    context: Context

    @cached_property
    def selects(self) -> bool | None:
        """Whether PodNodeSelector is on."""
        return self._shown(_has_selector)

    @cached_property
    def tolerates(self) -> bool | None:
        """Whether PodTolerationRestriction is on."""
        return self._shown(_has_tolerations)

    @cached_property
    def is_openshift(self) -> bool:
        """Whether the nodes are OpenShift's."""
        return self._has_label(_OPENSHIFT)

    def _has_label(self, key: str) -> bool:
        return any(get(each, ("metadata", "labels", key)) for each in self.context.saved("", "Node"))

    @cached_property
    def _newest(self) -> dict[str, Object]:
        """The newest pod of each namespace, since an older one may have come before the annotation."""
        pods = self.context.saved("", "Pod")
        in_order = sorted(pods, key=lambda pod: as_text(get(pod, ("metadata", "creationTimestamp"))))
        return {as_text(get(pod, ("metadata", "namespace"))): pod for pod in in_order}

    def _shown(self, is_changed: Callable[[Mapping[str, str], Object], bool | None]) -> bool | None:
        """`is_changed` tells whether a pod spec is as the plugin would leave it, under some annotations."""
        # With no pods to go by, an annotation is the user's word on the cluster, as a profile is.
        if not self.context.listed("", "Pod") or self.is_openshift or self._has_label(_AKS):
            return True
        signs = set()
        for namespace in self.context.saved("", "Namespace"):
            annotations, pod = (
                text_map(get(namespace, ("metadata", "annotations"))),
                self._newest.get(identify(namespace).name),
            )
            sign = is_changed(annotations, pod["spec"]) if pod else None
            # A pod whose own template says the same shows nothing.
            if pod and sign is not None and not (sign and is_changed(annotations, self._template(pod))):
                signs.add(sign)
        return max(signs, default=None)

    def _template(self, pod: Object) -> Object:
        owner = controller(pod)
        live = self.context.find(owner.group, owner.kind, owner.namespace, owner.name) if owner else None
        return as_map(get(live, ("spec", "template", "spec")))
