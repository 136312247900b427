"""One pod template in an object, read through its kind's description."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import ResourceId, Route
from placer.kube.context import NO_CONTEXT, Context
from placer.kube.expressions import Item, count, holds, through
from placer.kube.paths import as_list, as_map, as_text, find, get, steps, wrong_type
from placer.kube.pod_spec_paths import FIELDS, SELECTOR, TOLERATIONS, Contents, FieldScope, Pods, PodSpecPath, Role
from placer.kube.pod_templates import NOWHERE, Container, ObjectOrigin, PodTemplate, own_labels

_CLAIMS = frozenset(
    [
        "persistentVolumeClaim",
        "volumeClaim",
        "volumeClaimName",
        "volumeClaimTemplate",
        "volumeClaimTemplates",
        "volumeClaimPolicies",
        "dataVolume",
    ]
)
_SHARED_STORAGE = _CLAIMS | {"volumes", "workspaces"}
__all__ = ["Container", "ObjectOrigin", "Runtime", "Workload", "admitted_pod", "workloads"]
_CLAIM_NAMES = ("resourceClaimName", "resourceClaimTemplateName", "name")
_AUXILIARY_NAMES = ("launcher", "dataset-initializer", "model-initializer")


# Lay a pod's own fields over those that it inherits.


def overlaid(lower: Any, upper: Any) -> Any:
    """Merge maps key by key, at any depth. Anything else in the upper one replaces the lower."""
    if isinstance(lower, dict) and isinstance(upper, dict):
        return {**lower, **{key: overlaid(lower.get(key), value) for key, value in upper.items()}}
    return lower if upper is None else upper


def merged(field: str, inherited: Any, own: Any) -> Any:
    """Return a field to which both levels add. Its own tolerations come first, so that they keep their indexes."""
    if field == SELECTOR:
        return {**as_map(inherited), **as_map(own)}
    return [*as_list(own), *as_list(inherited)] if field == TOLERATIONS else overlaid(inherited, own)


# Notice that a pod keeps data on a persistent volume, however its kind spells that.


def uses_a_claim(obj: dict[str, Any], route: Route) -> bool:
    """Whether the pod spec at a route, or a level above it, names a claim or a claim template."""
    levels = (as_map(get(obj, route[:depth])) for depth in range(len(route)))
    around = [{key: level[key]} for level in levels for key in _SHARED_STORAGE & level.keys()]
    return _has_claim([get(obj, route), around])


def _has_claim(value: Any) -> bool:
    if isinstance(value, dict):
        return (
            any(value[key] for key in _CLAIMS & value.keys())
            or value.get("type") == "persistent-claim"
            or as_text(value.get("storageUri")).startswith("pvc://")
            or any(map(_has_claim, value.values()))
        )
    return any(map(_has_claim, as_list(value)))


class Runtime(Struct, frozen=True):
    """A template in another object, which a workload is laid over."""

    workload: Workload
    fields: tuple[str, ...] = FIELDS
    """Those that it passes on."""
    withheld: tuple[str, ...] = ()
    """The resources of its main container that it does not pass on."""


class Workload(PodTemplate, frozen=True):
    """A template with all that it inherits. The object must not change under it; see `within`."""

    runtime: Runtime | None = None

    def field_route(self, field: str) -> Route | None:
        """Return where one of the scheduling `FIELDS` is written; None if the kind has no such field."""
        path = self.site.fields.path(field)
        if path == field:
            return (*self.route, field)
        return None if path is None else self.resolve(path)

    def inherited(self, field: str) -> Any:
        """Return the value that an outer level or a runtime gives a field."""
        if self.runtime:
            return self.runtime.workload.field(field) if field in self.runtime.fields else None
        sources = self.site.inheritance.sources
        return next(filter(None, map(self.position.get, sources.get(field, ()))), None) if sources else None

    def operator_default(self, field: str) -> Any:
        """Return what its operator gives a field for as long as that is absent."""
        defaults = self.site.fields.defaults
        return self.position.filled(defaults.get(field)) if defaults else None

    def field(self, field: str) -> Any:
        """Return the value that the pod ends up with for one of the scheduling `FIELDS`."""
        route = self.field_route(field)
        own = None if route is None else get(self.obj, route)
        if not (self.site.inheritance.sources or self.runtime):
            return own
        if self.merges(field):
            return merged(field, self.inherited(field), own)
        return own or self.inherited(field) or own

    def merges(self, field: str) -> bool:
        """Whether its own entries in a field add to the inherited ones, and do not hide them."""
        return field in self.site.inheritance.merged

    def is_contested(self, field: str) -> bool:
        """Whether its pods inherit different values for a field."""
        return field in self.site.inheritance.contested

    def stands_alone(self, siblings: Sequence[Workload]) -> bool:
        """Whether it is a pod, and not just fields that the pods among its siblings inherit."""
        return self.layer is FieldScope.POD or not any(
            each.inherits and each.layer is FieldScope.POD for each in siblings
        )

    def within(self, obj: dict[str, Any]) -> Workload:
        """Return the same template in an edited copy of its object."""
        site = self.site
        route = through(obj, self.root, site.path, site.items) if site.items else self.route
        return Workload(obj, self.identity, site, route, self.origin, self.root, self.runtime)

    def as_site(self, site: PodSpecPath, runtime: Runtime | None = None) -> Workload:
        """Return it under a description that is more exact."""
        return replace(self, site=site, runtime=runtime).within(self.obj)

    def missing_items(self) -> list[tuple[Route, Item]]:
        """Return the list items that an edit must create first, each with the route of its list."""
        if not self.site.items:
            return []
        items = zip(self.position.item_routes(), self.site.items, strict=True)
        return [(route[:-1], item) for route, item in items if get(self.obj, route) is None]

    @property
    def layer(self) -> FieldScope:
        """Whether its fields are a pod's own, or serve other pods of the object."""
        return self.site.inheritance.layer

    @property
    def role(self) -> Role:
        """What it is for."""
        return Role.HELPER if self.components[0].lower() in _AUXILIARY_NAMES else self.site.role

    @property
    def inherits(self) -> bool:
        """Whether an outer level of the object can give it scheduling fields."""
        return bool(self.site.inheritance.sources)

    @property
    def is_partial(self) -> bool:
        """Whether another object, such as a runtime, may add selectors, tolerations or requests."""
        return self.site.inheritance.partial

    @property
    def hides_outer_tolerations(self) -> bool:
        """Whether tolerations written here take the place of those from another object."""
        is_own = self.site.role is Role.MAIN and self.layer is FieldScope.POD
        return self.is_partial and is_own and not self.merges(TOLERATIONS)

    @property
    def obstacle(self) -> str:
        """Why it cannot be placed from this object and what to do instead; empty if it can."""
        return self.site.obstacle

    @property
    def caution(self) -> str:
        """What the user must know once it is edited."""
        return self.site.caution

    @property
    def replicas(self) -> int | None:
        """How many pods it makes at once; None for a DaemonSet, or where the object does not say."""
        pods = self.site.pods
        number = None if self.is_daemon else count(pods.count, self.position)
        return None if number is None else max(number, 0)

    @property
    def pod_labels(self) -> dict[str, str]:
        """The labels that its pods get: the template's, and the well-known ones of its controller."""
        own, given = own_labels(self.site, self.position), self.site.pods.given_labels
        if not given:
            return own
        names = {"name": as_text(self.position.get("/metadata.name")), "component": self.components[0]}
        return {**own, **{key: value.format(**names) for key, value in given.items()}}

    def missing_companions(self) -> dict[str, Any]:
        """Return the entries that the schema demands beside any scheduling field, and that it lacks."""
        if not (stub := self.site.fields.stub):
            return {}
        return {key: self.position.filled(value) for key, value in stub.items() if self.spec.get(key) is None}

    @property
    def is_daemon(self) -> bool:
        """Whether it runs once on every node that it can."""
        return self._holds(self.site.pods.daemon)

    @property
    def serves_unlisted(self) -> bool:
        """Whether it holds defaults for pods that the object does not spell out."""
        return self._holds(self.site.inheritance.serves_unlisted)

    def device_claims(self) -> list[str]:
        """Return the names of the devices that it claims through dynamic resource allocation."""
        claims = [claim for path in self.site.contents.claims for _, claim in self.found(path)]
        if not (claims or self.runtime):
            return []
        names = [
            next((text for key in _CLAIM_NAMES if (text := as_text(get(each, (key,))))), "unnamed") for each in claims
        ]
        return list(dict.fromkeys(names + (self.runtime.workload.device_claims() if self.runtime else [])))

    @property
    def has_storage(self) -> bool:
        """Whether it uses a persistent volume claim or a claim template."""
        return self.site.pods.stateful or uses_a_claim(self.obj, self.route)


def workloads(
    obj: dict[str, Any],
    identity: ResourceId,
    kind: Sequence[PodSpecPath],
    *,
    origin: ObjectOrigin = NOWHERE,
    context: Context = NO_CONTEXT,
) -> Iterator[Workload]:
    """Yield an object's pod templates. An optional component that is absent yields none."""
    for site in kind:
        if site.versions and identity.version not in site.versions:
            continue
        path = steps(site.path)
        required = path if site.requires is None else steps(site.requires)
        for route, data in find(obj, required, strict=True):
            if not isinstance(data, dict):
                raise wrong_type(route, data, dict)
            workload = Workload(obj, identity, site, route + path[len(required) :], origin)
            if site.when is True or holds(site.when, workload.position):
                yield from site.link(workload, context) if site.link else (workload,)


def admitted_pod(
    pod: dict[str, Any], owner: ResourceId, kind: Sequence[PodSpecPath], *, component: str | None, is_kserve: bool
) -> Workload:
    """Return a Pod as a workload of its owner, whose sites are `kind`."""
    main = ("kserve-container",) if is_kserve else tuple(name for site in kind for name in site.contents.main)
    site = _pod_site(main, is_daemon=owner.kind == "DaemonSet")
    if component is not None:
        role = Role.HELPER if component in ("transformer", "explainer") else Role.MAIN
        site = replace(site, component=component, role=role)
    return Workload(pod, owner, site, ("spec",))


@cache
def _pod_site(main: tuple[str, ...], *, is_daemon: bool) -> PodSpecPath:
    return PodSpecPath(
        "spec", contents=Contents(main=main), pods=Pods(count=1, daemon=is_daemon, labels="/metadata.labels")
    )
