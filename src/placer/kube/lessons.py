"""What a cluster's pods show of admission: whatever they have, and their own templates lack."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from placer.core.locations import ResourceId
from placer.kube import kinds
from placer.kube.additions import Addition
from placer.kube.admission import Admission
from placer.kube.affinity import read_terms
from placer.kube.objects import Context, Object, controller, identify
from placer.kube.paths import as_list, as_map, as_text, get, text_map
from placer.kube.pod_fields import CONTAINER_STATUSES
from placer.kube.requests import amounts, container_requests
from placer.kube.taints import Toleration
from placer.kube.workloads import Container, Workload, workloads

_SIDECARS = re.compile(
    r"(?:istio|linkerd)-(?:proxy|init|validation)|(?:kuma|envoy)-sidecar|consul-dataplane|daprd|envoy"
)
"""The names by which a sidecar is known in a pod that has no template to compare with."""
_ASKS = re.compile(r"(?i).*inject(?:ion|orwebhook)?|istio\.io/rev|dapr\.io/enabled")
_NO = ("false", "disabled", "disable")
_SIZE = {"cpu": "250m", "memory": "256Mi"}
ALLOWANCE = (Container((), {"name": "sidecar", "resources": {"requests": _SIZE, "limits": _SIZE}}, False),)
"""It stands for a sidecar that no pod shows, and is larger than the usual meshes' defaults."""


class Lesson(Struct, frozen=True):
    """What admission has added to one pod."""

    addition: Addition
    sidecars: tuple[Container, ...]


def asks_for_sidecar(*levels: Mapping[str, str]) -> bool:
    """Whether some labels and annotations ask for injection. A later level has the last word on its own keys."""
    answers = [[value.lower() not in _NO for key, value in each.items() if _ASKS.fullmatch(key)] for each in levels]
    return any(next(filter(None, reversed(answers)), ()))


class Lessons:
    """Those of one cluster. The newest pod of each workload speaks for it."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._modelled = Admission(context)
        self._learned: dict[str, dict[tuple[str, str], Lesson]] = {}

    @cached_property
    def _pods(self) -> dict[str, list[Object]]:
        found: dict[str, list[Object]] = {}
        for pod in self._context.saved("", "Pod"):
            found.setdefault(pod["metadata"].get("namespace") or "default", []).append(pod)
        return found

    @cached_property
    def _owners(self) -> dict[tuple[str, str, str], Object]:
        """As the cluster has them. The release's may be new."""
        saved = (each for kind in kinds.BUILT_IN if kind[1] != "Pod" for each in self._context.saved(*kind))
        return {(each["kind"], identify(each).namespace, identify(each).name): each for each in saved}

    def of(self, identity: ResourceId) -> Lesson | None:
        """Return what a workload's own pods show; None if it has none that can be compared with their template."""
        return self._in(identity.namespace).get((identity.kind, identity.name))

    def around(self, namespace: str) -> list[Lesson]:
        """Return what the pods of a namespace show, the newest first."""
        return list(self._in(namespace).values())

    def _in(self, namespace: str) -> dict[tuple[str, str], Lesson]:
        if namespace not in self._learned:
            learned, seen = self._learned.setdefault(namespace, {}), set()
            for pod in sorted(self._pods.get(namespace, ()), key=_age, reverse=True):
                # The pods of one controller share their list of owners.
                if (owners := id(pod["metadata"].get("ownerReferences") or pod)) in seen:
                    continue
                seen.add(owners)
                owner = controller(pod) or identify(pod)
                live = self._owners.get((owner.kind, namespace, owner.name))
                if live and (template := next(_templates(live, pod), None)):
                    if (key := ((top := controller(live) or owner).kind, top.name)) not in learned:
                        learned[key] = self._compared(pod, template)
                else:
                    learned["", identify(pod).name] = _by_name(pod)
        return self._learned[namespace]

    def _compared(self, pod: Object, template: Workload) -> Lesson:
        spec, expected = pod["spec"], self._modelled.admit(template)
        known = [*expected.possible_needs, *filter(None, [expected.at_best])]
        selected = {each.key for needs in known for each in needs.constraints.selector}
        tolerated = [each for needs in known for each in needs.tolerations]
        given = {name for each in _containers(spec) for name in amounts(each.data.get("resources"), "limits")}
        tolerations = (
            each
            for each in map(Toleration.of, as_list(spec.get("tolerations")))
            if not (each.key in given or each.key.startswith("node.kubernetes.io/"))
            and not any(own.covers(each) for own in tolerated)
        )
        selector = {key: value for key, value in text_map(spec.get("nodeSelector")).items() if key not in selected}
        has_no_terms = expected.needs.constraints.terms is None and not template.is_daemon
        addition = Addition(
            "admission",
            selector,
            tuple(tolerations),
            terms=read_terms(spec.get("affinity")) if has_no_terms else None,
        )
        own = {each.data.get("name") for each in template.containers()}
        return Lesson(addition, tuple(each for each in _containers(spec) if each.data.get("name") not in own))


def _age(pod: Object) -> str:
    return as_text(pod["metadata"].get("creationTimestamp"))


def _containers(spec: dict[str, Any]) -> list[Container]:
    listed = ((key, each) for key in CONTAINER_STATUSES for each in as_list(spec.get(key)))
    return [Container((), as_map(each), key != "containers") for key, each in listed]


def _by_name(pod: Object) -> Lesson:
    named = (each for each in _containers(pod["spec"])[1:] if _SIDECARS.fullmatch(as_text(each.data.get("name"))))
    return Lesson(Addition("admission"), tuple(named))


def _templates(owner: Object, pod: Object) -> Iterator[Workload]:
    """Yield the template that a pod was made from, if its controller is sure to have that one still."""
    identity, status = identify(owner), as_map(owner.get("status"))
    is_seen = status.get("observedGeneration") == get(owner, ("metadata", "generation"))
    revision = get(pod, ("metadata", "labels", "controller-revision-hash"))
    is_current = {
        "StatefulSet": is_seen and revision and status.get("updateRevision") == revision,
        "DaemonSet": is_seen and status.get("updatedNumberScheduled", -1) == status.get("currentNumberScheduled"),
    }
    if is_current.get(identity.kind, identity.kind in ("ReplicaSet", "Job")):
        yield from workloads(owner, identity, kinds.BUILT_IN[identity.group, identity.kind])


def largest(lessons: list[Lesson]) -> tuple[Container, ...]:
    """Return the sidecars of the pod that has the largest."""

    def size(sidecars: tuple[Container, ...]) -> list[int]:
        return [container_requests(sidecars).get(name, 0) for name in _SIZE]

    return max((each.sidecars for each in lessons), key=size, default=())
