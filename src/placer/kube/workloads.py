"""One pod template in an object, read through its kind's description."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from placer.diagnostics.locations import Route, dotted
from placer.kube import sites, storage
from placer.kube.formulas import Position, Test, count, holds
from placer.kube.objects import Identity
from placer.kube.paths import EACH_ITEM, EACH_VALUE, as_map, as_text, find, get, steps, text_map, wrong_type
from placer.kube.sites import FIELDS, SELECTOR, Contents, Layer, Pods, Role, Site

_AUXILIARY_NAMES = ("launcher", "dataset-initializer", "model-initializer")
_ITEM_NAMES = ("name", "groupName", "pipelineTaskName", "targetJobs[*].name")


class Container(NamedTuple):
    """A container-shaped value, and the route to it in the object."""

    route: Route
    data: dict[str, Any]
    is_init: bool

    @property
    def names(self) -> tuple[str, ...]:
        """Its name, and its key where a kind keeps it under one, as KServe's `model`."""
        return tuple(name for name in (self.data.get("name"), self.route[-1]) if isinstance(name, str))


class Origin(NamedTuple):
    """Where an object came from."""

    path: str = ""
    """The file that it was read from."""
    chart: str = ""
    """The chart that rendered it, as `parent/child` for a subchart."""


_NOWHERE = Origin()


@dataclass(frozen=True)
class Workload:
    """A site as it is found in one object. The object must not change under it; see `within`."""

    obj: dict[str, Any]
    identity: Identity
    site: Site
    route: Route
    origin: Origin = _NOWHERE

    @property
    def path(self) -> str:
        """The route as text."""
        return dotted(self.route)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The pod spec, or what stands for it in this kind."""
        return as_map(get(self.obj, self.route))

    @property
    def position(self) -> Position:
        """Where the site's paths and formulas start from."""
        return Position(self.obj, self.site.path, self.route)

    def resolve(self, path: str) -> Route:
        """Turn one of the site's paths into a route in the object."""
        return self.position.resolve(path) if path.startswith("/") else self.route + steps(path)

    def field_route(self, field: str) -> Route | None:
        """Return where one of `sites.FIELDS` is written; None if the kind has no such field."""
        path = self.site.fields.path(field)
        return None if path is None else self.resolve(path)

    def inherited(self, field: str) -> Any:
        """Return the value that an outer level gives a field."""
        paths = (self.site.inheritance.sources or {}).get(field, ())
        return next(filter(None, map(self.position.get, paths)), None)

    def field(self, field: str) -> Any:
        """Return the value that the pod ends up with for one of `sites.FIELDS`."""
        return self._effective[field]

    @cached_property
    def _effective(self) -> dict[str, Any]:
        return {field: self._resolve_field(field) for field in FIELDS}

    def _resolve_field(self, field: str) -> Any:
        route = self.field_route(field)
        own = None if route is None else get(self.obj, route)
        if not self.inherits:
            return own
        if self.merges(field):
            return {**as_map(self.inherited(field)), **as_map(own)}
        return own or self.inherited(field) or own

    def merges(self, field: str) -> bool:
        """Whether its own entries in a field add to the inherited ones, and do not hide them."""
        return field == SELECTOR and self.site.inheritance.merges_selector

    def stands_alone(self, siblings: Sequence[Workload]) -> bool:
        """Whether it is a pod, and not just fields that the pods among its siblings inherit."""
        return self.layer is Layer.POD or not any(each.inherits and each.layer is Layer.POD for each in siblings)

    def within(self, obj: dict[str, Any]) -> Workload:
        """Return the same template in an edited copy of its object."""
        return Workload(obj, self.identity, self.site, self.route, self.origin)

    @property
    def layer(self) -> Layer:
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
        return self.is_partial and self.site.role is Role.MAIN and self.layer is Layer.POD

    @property
    def is_supplied(self) -> bool:
        """Whether its operator makes the main container, so that those listed are sidecars or patches."""
        return self.site.contents.supplied

    @property
    def obstacle(self) -> str:
        """Why it cannot be placed from this object and what to do instead; empty if it can."""
        return self.site.obstacle

    @property
    def caution(self) -> str:
        """What the user must know once it is edited."""
        return self.site.caution

    @property
    def resources_route(self) -> Route | None:
        """Where the main container's resources are, in kinds that keep them outside any container."""
        return self.resolve(self.site.contents.resources) if self.site.contents.resources else None

    @property
    def replicas(self) -> int | None:
        """How many pods it makes at once; None for a DaemonSet, or where the object does not say."""
        pods = self.site.pods
        number = None if self.is_daemon else count(pods.count, self.position)
        return None if number is None else max(number, 0)

    @property
    def pod_labels(self) -> dict[str, str]:
        """The labels that its pods get: the template's, and the well-known ones of its controller."""
        pods = self.site.pods
        if pods.labels:
            own = self.position.get(pods.labels)
        else:
            is_template = len(self.route) > 1 and self.route[-1] == "spec"
            own = get(self.obj, (*self.route[:-1], "metadata", "labels")) if is_template else None
        if not pods.given_labels:
            return text_map(own)
        names = {"name": self.identity.name, "component": self.components[0]}
        return {**text_map(own), **{key: value.format(**names) for key, value in pods.given_labels.items()}}

    def missing_companions(self) -> dict[str, Any]:
        """Return the entries that the schema demands beside any scheduling field, and that it lacks."""
        return {key: value for key, value in (self.site.fields.stub or {}).items() if self.spec.get(key) is None}

    def _holds(self, test: Test) -> bool:
        return test if isinstance(test, bool) else holds(test, self.position)

    @property
    def is_daemon(self) -> bool:
        """Whether it runs once on every node that it can."""
        return self._holds(self.site.pods.daemon)

    @property
    def serves_unlisted(self) -> bool:
        """Whether it holds defaults for pods that the object does not spell out."""
        return self._holds(self.site.inheritance.serves_unlisted)

    @property
    def is_sized(self) -> bool:
        """Whether it takes requests and limits."""
        return self._holds(self.site.contents.sized)

    @cached_property
    def components(self) -> tuple[str, ...]:
        """The names of this part of the object, most specific first."""
        pattern, names = steps(self.site.path), []
        for depth in reversed(range(len(pattern))):
            if pattern[depth] == EACH_ITEM:
                item = get(self.obj, self.route[: depth + 1])
                found = (name for path in _ITEM_NAMES for _, name in find(item, steps(path)))
                if names := [as_text(name) for name in found]:
                    break
        keys = [str(key) for key, step in zip(self.route, pattern, strict=False) if step == EACH_VALUE]
        names = names or keys[-1:]
        if self.site.component:
            return (*names, self.site.component)
        return tuple(names) or (str(self.route[-1]) if self.route else ".",)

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
        return {name: value for level in self.metadata(key) for name, value in level.items()}

    def containers(self) -> list[Container]:
        """Return the containers that the manifest lists, init containers last."""
        spec = self.spec
        return [
            Container(route, data, is_init)
            for paths, is_init in ((self.site.contents.containers, False), (self.site.contents.init_containers, True))
            for path in paths
            for route, data in find(spec, steps(path), self.route)
            if isinstance(data, dict)
        ]

    def own_container(self) -> Container | None:
        """Return the container that the kind itself treats as the main one."""
        containers = [each for each in self.containers() if not each.is_init]
        for name in self.site.contents.main:
            for container in containers:
                if name == sites.FIRST or name in container.names:
                    return container
        return None

    def resource_blocks(self) -> list[tuple[Route, Any]]:
        """Return each container's `resources`, and those that the kind keeps elsewhere."""
        routes = [(*container.route, "resources") for container in self.containers()]
        if self.site.contents.resources:
            routes.append(self.resolve(self.site.contents.resources))
        return [(route, block) for route in routes if (block := get(self.obj, route)) is not None]

    def _main_image(self) -> str:
        candidates = (as_text(get(self.obj, self.resolve(path))).strip() for path in self.site.contents.images)
        return next(filter(None, candidates), "")

    def images(self) -> list[str]:
        """Return the images that the manifest names, each once."""
        named = [as_text(each.data.get("image")).strip() for each in self.containers()]
        return list(dict.fromkeys(filter(None, [self._main_image(), *named])))

    def image_route(self, image: str) -> Route:
        """Return where one of its images is named."""
        routes = [
            *map(self.resolve, self.site.contents.images),
            *((*each.route, "image") for each in self.containers()),
        ]
        return next(route for route in routes if as_text(get(self.obj, route)).strip() == image)

    @property
    def knows_its_images(self) -> bool:
        """False if the operator, a runtime or a trigger chooses the main image."""
        own = self.own_container()
        containers = ([own] if own else []) if self.site.contents.supplied else self.containers()
        named = [as_text(each.data.get("image")).strip() for each in containers]
        return bool(self._main_image()) or (bool(named) and all(named))

    @property
    def has_storage(self) -> bool:
        """Whether it uses a persistent volume claim or a claim template."""
        return self.site.pods.stateful or storage.uses_a_claim(self.obj, self.route)


def workloads(
    obj: dict[str, Any], identity: Identity, kind: tuple[Site, ...], *, origin: Origin = _NOWHERE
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
                yield workload


def admitted_pod(
    pod: dict[str, Any], owner: Identity, kind: Sequence[Site], *, component: str | None, is_kserve: bool
) -> Workload:
    """Return a Pod as a workload of its owner, whose sites are `kind`."""
    main = ("kserve-container",) if is_kserve else tuple(name for site in kind for name in site.contents.main)
    site = Site(
        "spec",
        component=component,
        role=Role.HELPER if component in ("transformer", "explainer") else Role.MAIN,
        contents=Contents(main=main),
        pods=Pods(count=1, daemon=owner.kind == "DaemonSet", labels="/metadata.labels"),
    )
    return Workload(pod, owner, site, ("spec",))
