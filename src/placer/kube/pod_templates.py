"""A site as it is found in one object: where it is, what it is called and what it contains."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from msgspec import Struct

from placer.core.locations import ResourceId, Route, dotted
from placer.kube import pod_spec_paths
from placer.kube.expressions import Position, Test, holds
from placer.kube.paths import EACH_VALUE, as_map, as_text, find, get, steps, text_map
from placer.kube.pod_spec_paths import PodSpecPath

_ITEM_NAMES = ("name", "groupName", "pipelineTaskName", "targetJobs[*].name")
# TorchX makes a task for each replica of a role, named like trainer-0.
_ROLE_LABEL = "torchx.pytorch.org/role-name"


# What a part of an object is called, and the labels and annotations on the way to it.


def names(site: PodSpecPath, at: Position) -> tuple[str, ...]:
    """Return the names of a site where it is found, most specific first."""
    found: list[str] = []
    items = site.items or [get(at.obj, route) for route in at.item_routes()]
    for item in reversed(items):
        if found := [as_text(name) for path in _ITEM_NAMES for _, name in find(item, steps(path))]:
            break
    route = at.route[len(at.root) :]
    found = found or [str(key) for key, step in zip(route, steps(site.path), strict=False) if step == EACH_VALUE][-1:]
    found = found or ([] if site.component else [str(route[-1]) if route else "."])
    return tuple(filter(None, (*found, own_labels(site, at).get(_ROLE_LABEL), site.component))) or ("",)


def own_labels(site: PodSpecPath, at: Position) -> dict[str, str]:
    """Return the labels that the manifest gives a site's pods."""
    if site.pods.labels:
        return text_map(at.get(site.pods.labels))
    is_template = site.path.endswith(".spec")
    return text_map(get(at.obj, (*at.route[:-1], "metadata", "labels"))) if is_template else {}


def metadata(obj: dict[str, Any], route: Route, key: str) -> list[dict[str, str]]:
    """Return the `labels` or `annotations` of each level, from the object to the template."""
    holders = []
    data: Any = obj
    for step in route:
        if isinstance(data, dict) and "metadata" in data:
            holders.append(data["metadata"])
        data = data.get(step) if isinstance(data, dict) else get(data, (step,))
    if isinstance(data, dict):
        holders += (data.get("metadata"), data.get("podMetadata"), data)
    return [text_map(each[key]) for each in holders if isinstance(each, dict) and key in each]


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


NOWHERE = ObjectOrigin()


class PodTemplate(Struct, frozen=True, dict=True):
    """The part of a `Workload` that depends on no other level and no other object."""

    obj: dict[str, Any]
    identity: ResourceId
    site: PodSpecPath
    route: Route
    origin: ObjectOrigin = NOWHERE
    root: Route = ()
    """Where the object that the site describes is, if `obj` only wraps it."""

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
        return names(self.site, self.position)

    def metadata(self, key: str) -> list[dict[str, str]]:
        """Return the `labels` or `annotations` of each level, from the object to the template."""
        return metadata(self.obj, self.route, key)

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
