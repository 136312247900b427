"""Decide what of a render the cache may hold, and whether that is enough to stand for it."""

from __future__ import annotations

from typing import Any

from placer.charts import cache
from placer.charts.rendering import Objects
from placer.diagnostics.errors import FieldError
from placer.engine.charts.rendered import Rendered
from placer.inventory.entries import Entry, Finder
from placer.inventory.redact import redacted
from placer.kube.context import Context
from placer.kube.objects import Identity
from placer.kube.pods import Pod
from placer.profile.conditions import Selectors
from placer.profile.model import Profile

_CONTEXT = frozenset(
    [
        *("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "PriorityClass", "RuntimeClass"),
        *("PodDisruptionBudget", "HorizontalPodAutoscaler", "LimitRange", "ResourceQuota"),
    ]
)
"""The kinds without pods on which the scheduling of pods depends."""


class Renders:
    """Renders releases, through the cache where it can."""

    def __init__(self, profile: Profile, finder: Finder, cluster: Context) -> None:
        self._finder = finder
        self._cluster = cluster
        self._kinds = repr(sorted(profile.own_kinds.items()))
        matches = [match for rule in profile.rules for match in (rule.match, rule.exclude) if match]
        tests = [each.test for match in matches for each in match.conditions("annotations")]
        terms = [term for test in tests if isinstance(test, Selectors) for term in test.terms]
        self._annotations = sorted({requirement.key for term in terms for requirement in term})
        # An expression may read any part of an object.
        self._is_usable = not any(match.conditions("expr") for match in matches)

    @staticmethod
    def is_context(obj: dict[str, Any]) -> bool:
        """Whether an object has no pods, but has a say in where they go."""
        return obj.get("kind") in _CONTEXT

    def objects(self, rendered: Rendered) -> Objects:
        """Return a release's objects, or at least as much of them as placement needs."""
        if not self._is_usable:
            return rendered.objects()
        install, post = rendered.release.install, rendered.release.post_renderers
        key = cache.key_for(
            rendered.renderer.chart.digest,
            [install.name, *install.flags()],
            rendered.layers.given,
            post and [post.listed, post.sees_hooks, post.metadata],
            [self._kinds, self._annotations],
        )
        kept = cache.read(key)
        if kept is not None and not any(self._is_live(rendered.identity(obj)) for obj in kept.values()):
            return kept
        objects = rendered.objects()
        if (slim := self._slim(rendered, objects)) is not None:
            cache.write(key, slim)
        return objects

    def _is_live(self, identity: Identity) -> bool:
        """Whether an object runs already. Whether it will be rolled out again depends on all of its template."""
        return (
            self._cluster.find(identity.group, identity.kind, identity.namespace or "default", identity.name)
            is not None
        )

    def _slim(self, rendered: Rendered, objects: Objects) -> Objects | None:
        """Return what is needed of some objects; None if cutting them down would change what they mean."""
        slim: Objects = {}
        for key, obj in objects.items():
            if self.is_context(obj):
                slim[key] = redacted(obj)
                continue
            try:
                if entry := rendered.entry(key, obj, self._finder):
                    slim[key] = cache.slimmed(obj, self._annotations)
                    if _meaning(rendered.entry(key, slim[key], self._finder)) != _meaning(entry):
                        return None
            except FieldError:
                return None
        return slim


def _meaning(entry: Entry | None) -> Any:
    if entry is None:
        return None
    pods = [
        (each.route, Pod.of(each), each.images(), each.components, each.replicas, each.is_daemon, each.has_storage)
        for each in entry.workloads
    ]
    return entry.omission, entry.unknown_paths, pods
