"""How Helm and Argo CD deploy a release: which objects are its own, and in which order they are applied."""

from __future__ import annotations

import re
from enum import Enum, IntEnum
from typing import NamedTuple

from msgspec import Struct

from placer.kube.objects import Object, identify
from placer.kube.paths import as_text, get, text_map

RELEASE_NAME, RELEASE_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
RESOURCE_POLICY, HELM_HOOK, _WEIGHT = "helm.sh/resource-policy", "helm.sh/hook", "helm.sh/hook-weight"
_TRACKING, _ARGO_HOOK, _WAVE, _OPTIONS = (
    f"argocd.argoproj.io/{name}" for name in ("tracking-id", "hook", "sync-wave", "sync-options")
)
MARKS = (RESOURCE_POLICY, HELM_HOOK, _TRACKING, _ARGO_HOOK, _WAVE, _OPTIONS)
"""The annotations that tell whether, and when, an object that is no longer rendered is deleted."""
INSTANCE, _ARGO_INSTANCE = "app.kubernetes.io/instance", "argocd.argoproj.io/instance"


class Tool(Enum):
    """What applies a release. Flux and helmfile do so through Helm."""

    HELM = "Helm"
    ARGO_CD = "Argo CD"


class Installation(Struct, frozen=True, kw_only=True):
    """A release, or an Application, as its tool knows it."""

    tool: Tool = Tool.HELM
    name: str = ""
    namespace: str = ""
    prunes: bool | None = True
    """Whether what was not rendered is deleted. None if that is not known."""
    prunes_last: bool = False
    waits: bool = False
    """Whether it is sure to wait for its workloads before it goes on to a later wave or hook."""


class Timing(IntEnum):
    """When an object is applied, before its wave or weight counts."""

    BEFORE = 0
    MAIN = 1
    PRUNE_LAST = 2
    AFTER = 3


class Turn(NamedTuple):
    """A place in a release's order."""

    timing: Timing
    wave: int = 0
    name: str = ""
    """Helm runs hooks of one weight one at a time, by name."""


_ARGO_TIMINGS = {"PreSync": Timing.BEFORE, "Sync": Timing.MAIN, "PostSync": Timing.AFTER}
_HELM_TIMINGS = {"pre": Timing.BEFORE, "post": Timing.AFTER}


def _marks(data: Object) -> dict[str, str]:
    return text_map(get(data, ("metadata", "annotations")))


def _listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")]


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else 0


def is_any_hook(data: Object) -> bool:
    """Whether either tool takes an object for a hook, which it makes anew each time."""
    return not _marks(data).keys().isdisjoint((HELM_HOOK, _ARGO_HOOK))


def is_for_argo(data: Object) -> bool:
    """Whether an object has a place in Argo CD's order, and none in Helm's."""
    marks = _marks(data)
    return HELM_HOOK not in marks and (_ARGO_HOOK in marks or _WAVE in marks)


def turns(data: Object, tool: Tool, actions: tuple[str, ...] = ("install", "upgrade")) -> list[Turn]:
    """Return when a deploy applies an object, in order. Empty for a hook that waits for something else."""
    marks = _marks(data)
    events = [each.lower().partition("-") for each in _listed(marks.get(HELM_HOOK, ""))]
    timings = {_HELM_TIMINGS.get(time) for time, _, action in events if action in actions}
    if tool is Tool.HELM:
        own = (_number(marks.get(_WEIGHT, "")), identify(data).name)
    else:
        own = (_number(marks.get(_WAVE, marks.get(_WEIGHT, ""))), "")
        if _ARGO_HOOK in marks:
            timings = set(map(_ARGO_TIMINGS.get, _listed(marks[_ARGO_HOOK])))
    if HELM_HOOK in marks or (tool is Tool.ARGO_CD and _ARGO_HOOK in marks):
        return [Turn(each, *own) for each in Timing if each in timings]
    return [Turn(Timing.MAIN, 0 if tool is Tool.HELM else own[0])]


def has_option(data: Object, option: str) -> bool:
    """Whether an object has one of Argo CD's sync options."""
    return option in _listed(_marks(data).get(_OPTIONS, ""))


def owner(live: Object) -> Installation | None:
    """Return the release that a cluster's object says it belongs to. Whether Argo CD prunes is not written there."""
    marks, identity = _marks(live), identify(live)
    application, _, tracked = marks.get(_TRACKING, "").partition(":")
    # An ID that names another object was copied from that.
    if tracked.startswith(f"{identity.group}/{identity.kind}:") and tracked.endswith(f"/{identity.name}"):
        return Installation(tool=Tool.ARGO_CD, name=application.rpartition("_")[2], prunes=None, waits=True)
    if application := as_text(get(live, ("metadata", "labels", _ARGO_INSTANCE))):
        return Installation(tool=Tool.ARGO_CD, name=application.rpartition("_")[2], prunes=None, waits=True)
    if RELEASE_NAME in marks:
        return Installation(name=marks[RELEASE_NAME], namespace=marks.get(RELEASE_NAMESPACE, identity.namespace))
    return None


def is_spared(live: Object, tool: Tool) -> bool:
    """Whether a tool leaves an object that is no longer rendered. Argo CD takes `keep` to be about uninstalling."""
    if tool is Tool.HELM:
        return _marks(live).get(RESOURCE_POLICY, "").strip().lower() == "keep" or HELM_HOOK in _marks(live)
    return is_any_hook(live) or has_option(live, "Prune=false") or has_option(live, "Prune=confirm")
