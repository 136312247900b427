"""Notice that an object of a kind that placer does not know makes pods."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from placer.kube.objects import Identity
from placer.kube.paths import as_map
from placer.kube.reputation import Reputation, reputation
from placer.kube.sites import AFFINITY, SELECTOR, TOLERATIONS
from placer.records import NamedTuple

_POD_SPEC_WORDS = re.compile("containers|tolerations")
_WORDS = re.compile("containers|tolerations|nodeSelector|nodeAffinity|mage|eplica|resources|[pP]odTemplate|podSpec")
_POD_SPEC_PATH = re.compile(r"([tT]emplate(s\[\*\])?\.spec|[pP]odSpec|\bpod\.spec)$")


class Sign(NamedTuple):
    """A map in an object, and its key that suggests a pod."""

    path: str
    key: str
    data: dict[str, Any]

    @property
    def is_pod_like(self) -> bool:
        """Whether the map seems to be a pod's own settings, and not just to mention one."""
        return self.key in ("containers", TOLERATIONS)

    @property
    def is_pod_spec(self) -> bool:
        """Whether it is Kubernetes' own pod spec, going by its containers and by what it is called."""
        return self.key == "containers" and _POD_SPEC_PATH.search(self.path) is not None


def may_show(identity: Identity, text: str) -> bool:
    """Whether the text of an object is worth reading for signs."""
    known = reputation(identity)
    if known is Reputation.NO_PODS:
        return False
    words = _POD_SPEC_WORDS if known is Reputation.KUBERNETES else _WORDS
    return known is Reputation.PODS or words.search(text) is not None


def signs(identity: Identity, data: dict[str, Any]) -> list[Sign]:
    """Return the signs of pods in an object, one for each path."""
    known = reputation(identity)
    if known is Reputation.NO_PODS:
        return []
    body = {key: value for key, value in data.items() if key not in ("metadata", "status")}
    found: dict[str, Sign] = {}
    for sign in _signs(body, ""):
        # Kubernetes' own kinds are all known, so only a pod spec under a misspelt name counts.
        if sign.is_pod_like or known is not Reputation.KUBERNETES:
            found.setdefault(sign.path, sign)
    return list(found.values())


def makes_pods(identity: Identity, data: dict[str, Any]) -> bool:
    """Whether an object seems to make pods, by its fields or by its API group."""
    return reputation(identity) is Reputation.PODS or bool(signs(identity, data))


def _signs(value: Any, path: str) -> Iterator[Sign]:
    if isinstance(value, list):
        for item in value:
            yield from _signs(item, f"{path}[*]")
    elif isinstance(value, dict):
        keys = [key for key, child in value.items() if path and _is_sign(key, child)]
        if keys:
            sign = Sign(path, next((key for key in ("containers", TOLERATIONS) if key in keys), keys[0]), value)
            yield sign
            if sign.is_pod_like:
                return
        for key, child in value.items():
            if key != AFFINITY:
                yield from _signs(child, f"{path}.{key}" if path else key)


def _is_sign(key: str, value: Any) -> bool:
    if key == "containers":
        return isinstance(value, list) and any({"image", "name"} & as_map(each).keys() for each in value)
    if key == TOLERATIONS:
        return isinstance(value, list)
    if key == SELECTOR:
        # With matchLabels, it picks nodes for a policy to act on.
        return isinstance(value, dict) and not {"matchLabels", "matchExpressions"} & value.keys()
    if key == AFFINITY:
        return "nodeAffinity" in as_map(value)
    if key == "resources":
        return any(as_map(as_map(value).get(side)).keys() - {"storage"} for side in ("requests", "limits"))
    if key in ("replicas", "replicaCount"):
        return isinstance(value, int)
    if key in ("image", "imageName", "dockerImage"):
        return bool(value) and isinstance(value, str | dict)
    return key in ("nodeAffinity", "podTemplate", "podTemplateSpec", "podSpec") and isinstance(value, dict)
