"""One pod template in an object, read through its kind's description."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import ResourceId, Route, dotted
from placer.kube import pod_spec_paths
from placer.kube.expressions import Item, Position, Test, count, holds, through
from placer.kube.objects import NO_CONTEXT, Context
from placer.kube.paths import EACH_VALUE, as_list, as_map, as_text, find, get, steps, text_map, wrong_type
from placer.kube.pod_spec_paths import FIELDS, SELECTOR, TOLERATIONS, Contents, FieldScope, Pods, PodSpecPath, Role

_ITEM_NAMES = ("name", "groupName", "pipelineTaskName", "targetJobs[*].name")
# TorchX makes a task for each replica of a role, named like trainer-0.
ROLE_LABEL = "torchx.pytorch.org/role-name"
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
_CLAIM_NAMES = ("resourceClaimName", "resourceClaimTemplateName", "name")
AUXILIARY_NAMES = ("launcher", "dataset-initializer", "model-initializer")
KSERVE_HELPERS, KSERVE_CONTAINER = ("transformer", "explainer"), "kserve-container"


class Container(Struct, frozen=True):
    """A container-shaped value, and the route to it in the object."""

    route: Route
    data: dict[str, Any]
    is_init: bool

    @property
    def names(self) -> tuple[str, ...]:
        """Its name, and its key where a kind keeps it under one, as KServe's `model`."""
        return tuple(name for name in (self.data.get("name"), self.route[-1]) if isinstance(name, str))


class ObjectOrigin(Struct, frozen=True):
    """Where an object came from."""

    path: str = ""
    """The file that it was read from."""
    chart: str = ""
    """The chart that rendered it, as `parent/child` for a subchart."""
    via: tuple[str, ...] = ()
    """The kustomizations that build it, which `match: {path}` takes as well as its own file."""
    role: str = ""
    """A role in that chart that lets it start pods, if no value of the chart reaches those."""
    setting: Route = ()
    """If it is no object, but stands for the pods that an operator starts: the chart's value for their tolerations."""
    operators: tuple[Workload, ...] = ()
    """The workloads that read that value."""


NOWHERE = ObjectOrigin()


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


class Workload(Struct, frozen=True, dict=True):
    """A template with all that it inherits. The object must not change under it; see `within`."""

    obj: dict[str, Any]
    identity: ResourceId
    site: PodSpecPath
    route: Route
    origin: ObjectOrigin = NOWHERE
    root: Route = ()
    """Where the object that the site describes is, if `obj` only wraps it."""
    runtime: Runtime | None = None

    @property
    def path(self) -> str:
        """The route as text."""
        return dotted(self.route)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The pod spec, or what stands for it in this kind."""
        return as_map(get(self.obj, self.route))

    @cached_property
    def spec_text(self) -> str:
        """Its kind and its spec, as a key."""
        return repr((self.identity.api_version, self.identity.kind, self.route, self.spec))

    @property
    def position(self) -> Position:
        """Where the site's paths and formulas start from."""
        return Position(self.obj, self.site.path, self.route, self.root)

    def resolve(self, path: str) -> Route:
        """Turn one of the site's paths into a route in the object."""
        return self.position.resolve(path) if path.startswith("/") else self.route + steps(path)

    def found(self, path: str) -> list[tuple[Route, Any]]:
        """Return each value on one of the site's paths, with its route."""
        return self.position.found(path) if path.startswith("/") else find(self.spec, steps(path), self.route)

    def _holds(self, test: Test) -> bool:
        return test if isinstance(test, bool) else holds(test, self.position)

    @cached_property
    def components(self) -> tuple[str, ...]:
        """The names of this part of the object, most specific first."""
        site, route = self.site, self.route[len(self.root) :]
        found: list[str] = []
        items = site.items or [get(self.obj, each) for each in self.position.item_routes()]
        for item in reversed(items):
            if found := [as_text(name) for path in _ITEM_NAMES for _, name in find(item, steps(path))]:
                break
        keys = [str(key) for key, step in zip(route, steps(site.path), strict=False) if step == EACH_VALUE]
        found = found or keys[-1:] or ([] if site.component else [str(route[-1]) if route else "."])
        return tuple(filter(None, (*found, self._own_labels().get(ROLE_LABEL), site.component))) or ("",)

    def _own_labels(self) -> dict[str, str]:
        """Return the labels that the manifest gives its pods."""
        if self.site.pods.labels:
            return text_map(self.position.get(self.site.pods.labels))
        is_template = self.site.path.endswith(".spec")
        return text_map(get(self.obj, (*self.route[:-1], "metadata", "labels"))) if is_template else {}

    def metadata(self, key: str) -> list[dict[str, str]]:
        """Return the `labels` or `annotations` of each level, from the object to the template."""
        holders = []
        data: Any = self.obj
        for step in self.route:
            if isinstance(data, dict) and "metadata" in data:
                holders.append(data["metadata"])
            data = data.get(step) if isinstance(data, dict) else get(data, (step,))
        if isinstance(data, dict):
            holders += (data.get("metadata"), data.get("podMetadata"), data)
        return [text_map(each[key]) for each in holders if isinstance(each, dict) and key in each]

    def merged(self, key: str) -> dict[str, str]:
        """Return the `labels` or `annotations` of all levels. The template's win."""
        merged: dict[str, str] = {}
        for level in self.metadata(key):
            merged |= level
        return merged

    @property
    def is_supplied(self) -> bool:
        """Whether its operator makes the main container, so that those listed are sidecars or patches."""
        return self.site.contents.supplied

    @property
    def is_sized(self) -> bool:
        """Whether it takes requests and limits."""
        return self._holds(self.site.contents.sized)

    @property
    def resources_route(self) -> Route | None:
        """Where the main container's resources are, in kinds that keep them outside any container."""
        return self.resolve(self.site.contents.resources) if self.site.contents.resources else None

    @property
    def default_resources(self) -> dict[str, Any]:
        """What its operator gives the main container for as long as that has no resources at all."""
        contents = self.site.contents
        is_replaced = not contents.default_resources or any(map(self.position.get, contents.also_read))
        return {} if is_replaced else dict(contents.default_resources or {})

    def containers(self) -> list[Container]:
        """Return the containers that the manifest lists, init containers last."""
        spec, contents = self.spec, self.site.contents
        return [
            Container(route, data, is_init)
            for paths, is_init in ((contents.containers, False), (contents.init_containers, True))
            for path in paths
            for route, data in find(spec, steps(path), self.route)
            if isinstance(data, dict)
        ]

    def own_container(self) -> Container | None:
        """Return the container that the kind itself treats as the main one."""
        if not self.site.contents.main:
            return None
        containers = [each for each in self.containers() if not each.is_init]
        for name in self.site.contents.main:
            for container in containers:
                if name == pod_spec_paths.FIRST or name in container.names:
                    return container
        return None

    def resource_blocks(self) -> list[tuple[Route, Any]]:
        """Return each container's `resources`, and those that the kind keeps elsewhere."""
        routes = [(*container.route, "resources") for container in self.containers()]
        if self.site.contents.resources:
            routes.append(self.resolve(self.site.contents.resources))
        return [(route, block) for route in routes if (block := get(self.obj, route)) is not None]

    def _main_image(self) -> str:
        candidates = (
            as_text(each).strip() for path in self.site.contents.images for each in self.position.values(path)
        )
        return next(filter(None, candidates), "")

    def images(self) -> list[str]:
        """Return the images that the manifest names, each once."""
        named = [as_text(each.data.get("image")).strip() for each in self.containers()]
        return list(dict.fromkeys(filter(None, [self._main_image(), *named])))

    def image_route(self, image: str) -> Route:
        """Return where one of its images is named."""
        routes = [route for path in self.site.contents.images for route, _ in self.found(path)]
        routes += ((*each.route, "image") for each in self.containers())
        return next(route for route in routes if as_text(get(self.obj, route)).strip() == image)

    @property
    def knows_its_images(self) -> bool:
        """False if the operator, a runtime or a trigger chooses the main image."""
        own = self.own_container()
        containers = ([own] if own else []) if self.site.contents.supplied else self.containers()
        named = [as_text(each.data.get("image")).strip() for each in containers]
        return bool(self._main_image()) or (bool(named) and all(named))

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
        return Role.HELPER if self.components[0].lower() in AUXILIARY_NAMES else self.site.role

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
    def replicas(self) -> int | None:
        """How many pods it makes at once; None for a DaemonSet, or where the object does not say."""
        pods = self.site.pods
        number = None if self.is_daemon else count(pods.count, self.position)
        return None if number is None else max(number, 0)

    @cached_property
    def pod_labels(self) -> dict[str, str]:
        """The labels that its pods get: the template's, and the well-known ones of its controller."""
        own, given = self._own_labels(), self.site.pods.given_labels
        if not given:
            return own
        names = {"name": as_text(self.position.get("/metadata.name"))}
        if any("{component}" in each for each in given.values()):
            names["component"] = self.components[0]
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

    def device_claim_entries(self) -> list[Any]:
        """Return its `resourceClaims`, and its runtime's."""
        own = [claim for path in self.site.contents.claims for _, claim in self.found(path)]
        return own + self.runtime.workload.device_claim_entries() if self.runtime else own

    def device_claims(self) -> list[str]:
        """Return the names of the devices that it claims through dynamic resource allocation."""
        if not (claims := self.device_claim_entries()):
            return []
        names = [
            next((text for key in _CLAIM_NAMES if (text := as_text(get(each, (key,))))), "unnamed") for each in claims
        ]
        return list(dict.fromkeys(names))

    @property
    def has_storage(self) -> bool:
        """Whether its pod spec, or a level above it, names a claim or a claim template, however its kind spells it."""
        levels = (as_map(get(self.obj, self.route[:depth])) for depth in range(len(self.route)))
        around = [{key: level[key]} for level in levels for key in _SHARED_STORAGE & level.keys()]
        return self.site.pods.stateful or _has_claim([get(self.obj, self.route), around])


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
    main = (KSERVE_CONTAINER,) if is_kserve else tuple(name for site in kind for name in site.contents.main)
    site = _pod_site(main, is_daemon=owner.kind == "DaemonSet")
    if component is not None:
        role = Role.HELPER if component in KSERVE_HELPERS else Role.MAIN
        site = replace(site, component=component, role=role)
    return Workload(pod, owner, site, ("spec",))


@cache
def _pod_site(main: tuple[str, ...], *, is_daemon: bool) -> PodSpecPath:
    return PodSpecPath(
        "spec", contents=Contents(main=main), pods=Pods(count=1, daemon=is_daemon, labels="/metadata.labels")
    )
