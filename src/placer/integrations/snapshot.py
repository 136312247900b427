"""Take a snapshot: list each kind that scheduling needs, and keep the little of it that matters."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from msgspec.structs import replace

from placer.cluster import Cluster, Gap
from placer.cluster.kubectl import ApiError, Kubectl
from placer.cluster.reader import RECORD_KIND, RECORD_VERSION
from placer.cluster.redaction import redacted
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.diagnose import events
from placer.diagnose.statements import known
from placer.kube.paths import as_text, get
from placer.kube.resources import ADD_ONS, BUILT_IN, Resource
from placer.scheduler.reasons import Cause

_EVENTS = Resource("", "v1", "Event", "events")
_EVENT_REASONS = ("FailedScheduling", "NotTriggerScaleUp", "TriggeredScaleUp")


def without_free_text(item: dict[str, Any]) -> dict[str, Any]:
    """Return an object whose status has only the messages that say why a pod waits. Others may quote anything."""
    return {**item, "status": _cleared(item["status"], "status")} if "status" in item else item


def _cleared(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return [_cleared(each, name) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {key: _cleared(each, key) for key, each in value.items() if key != "message"}
    if message := as_text(value.get("message")):
        if name == "waiting":
            message = _platform_phrase(message)
        elif value.get("type") != "PodScheduled" and not (name in ("status", "conditions") and _is_read(message)):
            message = ""
    return {**kept, "message": message} if message else kept


@lru_cache(1024)
def _platform_phrase(message: str) -> str:
    """A runtime quotes the command that it could not start, so only its own few words are kept."""
    found = (each for each in known(message, None) if each.obstacle.cause is Cause.IMAGE_PLATFORM)
    return next((message[each.start : each.end] for each in found), "")


@lru_cache(1024)
def _is_read(message: str) -> bool:
    return bool(events.of_objects([{"kind": "Event", "message": message}]))


class Taken:
    """A snapshot of a cluster, with each object held as one line of JSON."""

    def __init__(self, kubectl: Kubectl, progress: Callable[[int, int], None]) -> None:
        self.counts: Counter[str] = Counter()
        self.gaps: list[Gap] = []
        self._kubectl = kubectl
        self._listed: list[tuple[str, str]] = []
        self._lines: list[str] = []
        self._time = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        resources = [*self._served(), _EVENTS]
        for done, resource in enumerate(resources):
            progress(done, len(resources))
            self._list(resource)
        if self.gaps and not self._lines:
            raise PlacerError(f"nothing could be listed: {self.gaps[0].reason}. Ask for `list` on nodes and pods")

    def _served(self) -> Iterator[Resource]:
        """Yield each wanted kind in a version that the cluster serves. A kind that it lacks has no objects."""
        versions = self._kubectl.versions()
        for resource in BUILT_IN:
            if not resource.group or resource.api_version in versions.get(resource.group, ()):
                yield resource
            else:
                yield from self._discovered(resource.group, [resource.kind], versions.get(resource.group, []))
        for group in dict.fromkeys(each.group for each in ADD_ONS):
            kinds = [each.kind for each in ADD_ONS if each.group == group]
            yield from self._discovered(group, kinds, versions.get(group, []))

    def _discovered(self, group: str, kinds: list[str], versions: list[str]) -> Iterator[Resource]:
        try:
            for version in versions:
                for resource in self._kubectl.resources(version) if kinds else ():
                    if resource.kind in kinds:
                        kinds.remove(resource.kind)
                        yield resource
        except ApiError as refusal:
            self.gaps += (Gap(group, kind, refusal.message) for kind in kinds)
        else:
            self._listed += ((group, kind) for kind in kinds)

    def _list(self, resource: Resource) -> None:
        selectors = [f"reason={reason}" for reason in _EVENT_REASONS] if resource is _EVENTS else [""]
        items = (item for selector in selectors for item in self._kubectl.items(resource, selector))
        try:
            lines = [_line(without_free_text(redacted(item))) for item in items if not _is_history(item)]
        except ApiError as refusal:
            if refusal.status != "NotFound":
                self.gaps.append(Gap(resource.group, resource.kind, refusal.message))
                return
            lines = []
        self._listed.append((resource.group, resource.kind))
        self._lines += lines
        self.counts[resource.kind] += len(lines)

    @property
    def warnings(self) -> list[Finding]:
        """One for each kind that could not be listed."""
        return [
            Finding.warning(f"{gap.kind} was not listed, so verdicts that depend on it will be unknown: {gap.reason}")
            for gap in self.gaps
        ]

    def cluster(self) -> Cluster:
        """Return what reading the saved snapshot would give."""
        cluster = Cluster.of(chain([self._record()], map(json.loads, self._lines)))
        return replace(cluster, notes=self.warnings, goes_by_name=True)

    def _record(self) -> dict[str, Any]:
        return {
            "apiVersion": RECORD_VERSION,
            "kind": RECORD_KIND,
            "metadata": {"name": "snapshot", "creationTimestamp": self._time},
            "listed": [{"group": group, "kind": kind} for group, kind in self._listed],
            "unlisted": [gap._asdict() for gap in self.gaps],
        }

    def text(self) -> Iterator[str]:
        """Yield the snapshot, a List, in pieces."""
        yield f'{{"apiVersion":"v1","kind":"List","items":[\n{_line(self._record())}'
        yield from (f",\n{line}" for line in self._lines)
        yield "\n]}\n"


def _line(data: dict[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"))


def _is_history(item: dict[str, Any]) -> bool:
    """Whether this is a ReplicaSet that a Deployment keeps only to roll back to."""
    has_pods = get(item, ("spec", "replicas")) or get(item, ("status", "replicas"))
    return item["kind"] == "ReplicaSet" and not has_pods and bool(get(item, ("metadata", "ownerReferences")))
