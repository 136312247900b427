"""The workload sources, and the stages that call them. Each is slow to import, so it is loaded when it turns up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import groupby

from placer.core.locations import ResourceId
from placer.inventory.inputs import FileRole, Input, InputDocument
from placer.inventory.objects import Inventory
from placer.inventory.repository import GroupKind, mentions
from placer.kube.objects import KubeObject
from placer.pipeline.driver import DocumentState, Run, Stage
from placer.pipeline.source import InputRequest, Source
from placer.plan.planner import Planner
from placer.profile.model import Profile

DEPLOYERS = (("kustomize.toolkit.fluxcd.io", "Kustomization"), ("argoproj.io", "Application"))
"""The kinds that have Flux or Argo CD build a folder."""


def _may_be_built(request: InputRequest) -> bool:
    """Whether a kustomization, Flux or Argo CD may build the input."""
    if request.kustomization is not None or request.built_from:
        return True
    named = request.files
    if any(each.use is FileRole.MANIFEST and mentions(each.source, DEPLOYERS) for each in named):
        return True
    # pre-commit may pass a patch alone, and a plain folder may get its namespace from Flux or Argo CD.
    if named and (request.only_manifests or _lacks_namespaces(named, request.profile)):
        return any(each.kustomizations or each.mentioning(*DEPLOYERS) for each in request.searched)
    return False


def _lacks_namespaces(inputs: Sequence[Input], profile: Profile | None) -> bool:
    """Whether a rule depends on a namespace, and some manifest names none."""
    matches = (match for rule in (profile.rules if profile else ()) for match in (rule.match, rule.exclude))
    if not any(match and match.conditions("namespace") for match in matches):
        return False
    return any(each.use is FileRole.MANIFEST and b"namespace" not in each.source.content for each in inputs)


_BY_KIND: dict[GroupKind, str] = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): "helm.flux.FluxSource",
    ("argoproj.io", "Application"): "helm.argocd.ArgoSource",
    ("argoproj.io", "ApplicationSet"): "helm.argocd.ArgoSetSource",
}
"""The sources that turn up with an object. Each is named by its module in `placer.sources`, and its class."""
_BY_INPUT: dict[str, Callable[[InputRequest], bool]] = {
    "kustomize.source.KustomizeSource": _may_be_built,
}
"""The sources that turn up with files, flags or the profile, each with a quick test for that."""


def _load(name: str) -> type[Source]:
    module, _, own = name.rpartition(".")
    source: type[Source] = getattr(import_module(f"placer.sources.{module}"), own)
    return source


def is_expanded(identity: ResourceId) -> bool:
    """Whether some source expands an object into workloads. None is loaded to find out."""
    return (identity.group, identity.kind) in _BY_KIND


def source_of(identity: ResourceId) -> type[Source] | None:
    """Return the source that expands an object, if there is one."""
    return _load(_BY_KIND[identity.group, identity.kind]) if is_expanded(identity) else None


def expanded_in(piece: InputDocument) -> list[KubeObject]:
    """Return the objects in a document that some source expands."""
    if piece.given.use is not FileRole.MANIFEST or not piece.may_hold(_BY_KIND):
        return []
    return [found for found in piece.objects() if is_expanded(found.identity)]


def open_input(request: InputRequest) -> None:
    """Let each source that turns up with the input open it."""
    for name, turns_up in _BY_INPUT.items():
        if turns_up(request):
            _load(name).open(request, name)


def openers(inventory: Inventory, profile: Profile, run: Run) -> list[Source]:
    """Return the sources that have opened any of the inputs."""
    names = dict.fromkeys(each.opened_by for each in inventory.inputs if each.opened_by)
    return [_load(name)(inventory, profile, run) for name in names]


class ExpandSources(Stage):
    """Give a document to the sources of its objects, and then to that of its input. It goes last in the selection."""

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self._inventory = inventory
        self._profile = profile
        self._run = run
        self._sources: dict[str, Source] = {}

    def take(self, unit: DocumentState) -> None:
        if objects := expanded_in(unit.piece):
            for kind, alike in groupby(objects, lambda found: (found.identity.group, found.identity.kind)):
                # A profile that describes the kind itself has the last word.
                if kind not in self._profile.kinds:
                    self._expand(_BY_KIND[kind], unit, list(alike))
        if name := unit.piece.given.opened_by:
            self._expand(name, unit, ())

    def _expand(self, name: str, unit: DocumentState, objects: Sequence[KubeObject]) -> None:
        if name not in self._sources:
            self._sources[name] = _load(name)(self._inventory, self._profile, self._run)
        # Their values may have made them look like unknown kinds with pods.
        routes = {found.route for found in objects}
        unit.tasks = [task for task in unit.tasks if not (task.entry.is_written and task.entry.found.route in routes)]
        if (source := self._sources[name]) not in unit.sources:
            unit.sources.append(source)
        source.expand(unit, objects)


class ChooseInSources(Stage):
    """Let a document's sources settle its tasks. It goes right before planning."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner

    def take(self, unit: DocumentState) -> None:
        for source in unit.sources:
            source.choose(unit, self._planner)


class WriteBack(Stage):
    """Let a document's sources turn their plans into edits. It goes after planning."""

    def take(self, unit: DocumentState) -> None:
        for source in unit.sources:
            source.write_back(unit)
