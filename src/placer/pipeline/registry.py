"""The sources of workloads, which make objects that the input does not spell out, and how each gets its say."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from placer import disk, loader
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId
from placer.inventory import files
from placer.inventory.files import STDIN
from placer.inventory.folders import is_helmfile
from placer.inventory.inputs import FileRole, Input, InputDocument
from placer.inventory.kustomization_file import KUSTOMIZATIONS
from placer.inventory.objects import Inventory
from placer.inventory.repository import (
    MOST_FOLDERS,
    GroupKind,
    Repositories,
    Repository,
    kustomizations_above,
    mentions,
)
from placer.kube.objects import KubeObject
from placer.pipeline.driver import DocumentState, Run, Stage
from placer.plan.planner import Planner
from placer.profile.model import Profile

if TYPE_CHECKING:
    from placer.pipeline.review import Review

DEPLOYERS = (
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
)
"""The kinds that have Flux or Argo CD build a folder."""
_REFERRED = re.compile(rb"""kind["']?\s*:\s*["']?(?:ConfigMap|Secret)\b|source\.toolkit\.fluxcd\.io""")


class Purpose(Enum):
    """What a command does with its input."""

    FILES = auto()
    """It changes or judges files, so every overlay of them matters."""
    STREAM = auto()
    """It prints the objects, so an overlay matters only if it is in the input."""
    RELEASE = auto()
    """It takes the objects as they are for one deploy, and so follows no overlay."""


class InputRequest(Struct, kw_only=True, eq=False, dict=True):
    """What a command was asked to read, and what has been read so far."""

    paths: Sequence[str]
    kustomization: str | None
    """The folder that `-k` names."""
    profile: Profile | None
    purpose: Purpose
    only_manifests: bool
    repositories: Repositories
    helmfiles: Sequence[str] = ()
    """Those that helmfile is to build, for the `environment`."""
    environment: str = ""
    inputs: list[Input] = []
    notes: list[Finding] = []

    @property
    def files(self) -> list[Input]:
        """The inputs other than stdin."""
        return [each for each in self.inputs if each.source.name != STDIN]

    @property
    def folders(self) -> list[str]:
        """The folders that the input comes from."""
        if self.kustomization is not None:
            return [self.kustomization]
        return list(dict.fromkeys(os.path.dirname(each.source.name) for each in self.files))

    @cached_property
    def built_from(self) -> list[str]:
        """The folders of the kustomizations in and above those."""
        return [os.path.dirname(path) for folder in self.folders for path in kustomizations_above(folder)]

    @cached_property
    def searched(self) -> list[Repository]:
        """The repositories of the paths. One that is too large to search whole gets a warning."""
        found = self.repositories.of_all([each for each in self.paths if each != "-"] or self.folders)
        message = f"the search for overlays stopped after {MOST_FOLDERS:,} folders; name each overlay too"
        self.notes += (Finding.warning(message, Location(each.root)) for each in found if not each.is_searched_whole)
        return found


class SourceInputs(NamedTuple):
    """What an object takes from its surroundings."""

    description: str = ""
    """Equal objects that agree here expand alike."""
    files: Collection[str] = ()


class Source:
    """Expands into workloads, and writes the edits to them back. Each step does nothing unless it is overridden.

    `expand`, `choose` and `write_back` see one document at a time. A source that has opened an input can also
    add stages, for what it builds out of several documents.
    """

    def __init__(self, inventory: Inventory, profile: Profile, run: Run) -> None:
        self.inventory = inventory
        self.profile = profile
        self.run = run

    @classmethod
    def open(cls, request: InputRequest, name: str, /) -> None:
        """Add or replace inputs, before any is read. Those whose `opened_by` is `name` come to this source."""

    @classmethod
    def takes(cls, _inventory: Inventory, _piece: InputDocument, _found: KubeObject, /) -> SourceInputs:
        """Return what one of its objects takes from its surroundings."""
        return SourceInputs()

    def expand(self, unit: DocumentState, objects: Sequence[KubeObject], /) -> None:
        """Add to a document's tasks, or amend them. The `objects` are those of the source's own kinds."""

    def choose(self, unit: DocumentState, planner: Planner) -> None:
        """Settle, right before planning, whatever in the tasks depends on how they would be planned."""

    def foresee(self, unit: DocumentState) -> None:
        """Mark the tasks that `write_back` would give up, where that is likely enough to be worth finding out."""

    def write_back(self, unit: DocumentState) -> None:
        """Turn the plans for the tasks that it added into edits of the document."""

    def rewrite_stages(self, _planning: Callable[[Run], Sequence[Stage]], /) -> list[Stage]:
        """Return the stages that edit other files, after splicing. The argument makes the stages that plan."""
        return []

    def review_stages(self, _review: Review, _judging: Callable[[Review], Sequence[Stage]], /) -> list[Stage]:
        """Return the stages that add its builds to a review. The second argument makes the stages that judge."""
        return []

    def survey_stages(self, _looking: Callable[[Run], Sequence[Stage]], /) -> list[Stage]:
        """Return the stages that pass its builds through those that the argument makes."""
        return []

    def omissions(self) -> list[Finding]:
        """Return what a command misses that takes its inputs as they are. Each has a `SkipReason` as its ID."""
        return []


# The workload sources, and the stages that call them. Each is slow to import, so it is loaded when it turns up.


def _may_be_built(request: InputRequest) -> bool:
    """Whether a kustomization, Flux or Argo CD may build the input."""
    if request.kustomization is not None or request.built_from:
        return True
    named = request.files
    if any(each.use is FileRole.MANIFEST and mentions(each.source, DEPLOYERS) for each in named):
        return True
    has_release = any(each.use is FileRole.MANIFEST and mentions(each.source, RELEASES) for each in named)
    # pre-commit may pass a patch alone, and a plain folder may get its namespace or variables from Flux.
    if named and (request.only_manifests or has_release or _lacks_namespaces(named, request.profile)):
        return any(each.kustomizations or each.mentioning(*DEPLOYERS) for each in request.searched)
    return False


def _lacks_namespaces(inputs: Sequence[Input], profile: Profile | None) -> bool:
    """Whether a rule depends on a namespace, and some manifest names none."""
    matches = (match for rule in (profile.rules if profile else ()) for match in (rule.match, rule.exclude))
    if not any(match and match.conditions("namespace") for match in matches):
        return False
    return any(each.use is FileRole.MANIFEST and b"namespace" not in each.source.content for each in inputs)


def _may_be_read(request: InputRequest) -> bool:
    """Whether a release outside the input may read a file in it."""
    return request.purpose is Purpose.FILES and any(may_feed_releases(each, request) for each in request.files)


def may_feed_releases(given: Input, request: InputRequest) -> bool:
    """Whether a file is no manifest, or is one that a hook was given and that a release may refer to."""
    return _is_data(given) or (request.only_manifests and may_be_referred_to(given))


def _is_data(given: Input) -> bool:
    content = given.source.content
    if given.use is FileRole.PATCH or os.path.basename(given.source.name) in KUSTOMIZATIONS:
        return False
    return given.is_opaque or b"apiVersion" not in content or b"kind" not in content


def may_be_referred_to(given: Input) -> bool:
    """Whether a file may hold a release's values or its source."""
    return _is_data(given) or _REFERRED.search(given.source.content) is not None


def _has_helmfile(request: InputRequest) -> bool:
    return bool(request.helmfiles) or any(is_helmfile(each.source.name) for each in request.files)


def is_for_fleet(given: Input) -> bool:
    """Whether a file has Fleet install a chart."""
    return os.path.basename(given.source.name) in ("fleet.yaml", "fleet.yml") and b"helm:" in given.source.content


_BY_KIND: dict[GroupKind, str] = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): "helm.flux.FluxSource",
    ("argoproj.io", "Application"): "helm.argocd.ArgoSource",
    ("argoproj.io", "ApplicationSet"): "helm.application_set.ArgoSetSource",
    **dict.fromkeys(
        [
            ("fluxcd.controlplane.io", "ResourceSet"),
            ("helm.cattle.io", "HelmChart"),
            ("fleet.cattle.io", "HelmOp"),
            ("helm.crossplane.io", "Release"),
            ("helm.m.crossplane.io", "Release"),
            ("addons.cluster.x-k8s.io", "HelmChartProxy"),
        ],
        "helm.installers.InstallerSource",
    ),
}
"""The sources that turn up with an object. Each is named by its module in `placer.sources`, and its class."""
_BY_INPUT: dict[str, Callable[[InputRequest], bool]] = {
    "helm.readers.ReadersSource": _may_be_read,
    "kustomize.source.KustomizeSource": _may_be_built,
    "helm.helmfile.HelmfileSource": _has_helmfile,
    "helm.declared.DeclaredSource": lambda request: bool(request.profile and request.profile.releases),
    "helm.installers.FleetSource": lambda request: any(map(is_for_fleet, request.files)),
}
"""The sources that turn up with files, flags or the profile, each with a quick test for that."""


def _load(name: str) -> type[Source]:
    module, _, own = name.rpartition(".")
    source: type[Source] = getattr(import_module(f"placer.sources.{module}"), own)
    return source


RELEASES = tuple(kind for kind, name in _BY_KIND.items() if not name.startswith("helm.installers"))
"""The kinds whose charts are rendered."""


def may_hold_releases(inventory: Inventory) -> bool:
    """Whether any input may lead to a chart. None is read to find out."""
    return any(each.opened_by or mentions(each.source, tuple(_BY_KIND)) for each in inventory.inputs)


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


def openers(inventory: Inventory, profile: Profile, run: Run) -> list[Source]:
    """Return the sources that have opened any of the inputs."""
    names = dict.fromkeys(each.opened_by for each in inventory.inputs if each.opened_by)
    return [_load(name)(inventory, profile, run) for name in names]


class ExpandSources(Stage, Struct):
    """Give a document to the sources of its objects, and then to that of its input. It goes last in the selection."""

    inventory: Inventory
    profile: Profile
    run: Run
    _sources: dict[str, Source] = {}

    def take(self, unit: DocumentState) -> None:
        if objects := expanded_in(unit.piece):
            for kind, alike in groupby(objects, lambda found: (found.identity.group, found.identity.kind)):
                # A profile that describes the kind itself has the last word.
                if kind not in self.profile.kinds:
                    self._expand(_BY_KIND[kind], unit, list(alike))
        if name := unit.piece.given.opened_by:
            self._expand(name, unit, ())

    def _expand(self, name: str, unit: DocumentState, objects: Sequence[KubeObject]) -> None:
        if name not in self._sources:
            self._sources[name] = _load(name)(self.inventory, self.profile, self.run)
        # Their values may have made them look like unknown kinds with pods.
        routes = {found.route for found in objects}
        unit.tasks = [task for task in unit.tasks if not (task.entry.is_written and task.entry.found.route in routes)]
        if (source := self._sources[name]) not in unit.sources:
            unit.sources.append(source)
        source.expand(unit, objects)


class ChooseInSources(Stage, Struct):
    """Let a document's sources settle its tasks. It goes right before planning."""

    planner: Planner

    def take(self, unit: DocumentState) -> None:
        for source in unit.sources:
            source.choose(unit, self.planner)


class ForeseeInSources(Stage):
    """Let a document's sources mark what they could not write back. It goes after planning."""

    def take(self, unit: DocumentState) -> None:
        for source in unit.sources:
            source.foresee(unit)


class WriteBack(Stage):
    """Let a document's sources turn their plans into edits. It goes after planning."""

    def take(self, unit: DocumentState) -> None:
        for source in unit.sources:
            source.write_back(unit)


# Read the input, and let each workload source that turns up have its say in it.


def gather(
    paths: Sequence[str] | None,
    *,
    kustomization: str | None = None,
    profile: Profile | None = None,
    purpose: Purpose = Purpose.FILES,
    only_manifests: bool = False,
    helmfiles: Sequence[str] = (),
    environment: str = "",
    unread: list[PlacerError] | None = None,
) -> tuple[list[Input], list[Finding]]:
    """Read the paths or stdin as `files.gather` does, or else build a kustomization."""
    if environment and not helmfiles:
        raise PlacerError("--environment is for helmfile; add --helmfile FILE, or drop it")
    paths = [*(paths or ()), *helmfiles]
    if only_manifests and profile and {*map(os.path.realpath, profile.files)} & {*map(os.path.realpath, paths)}:
        # A hook has been given the profile, which bears on everything under it.
        paths.append(os.path.dirname(profile.path) or os.curdir)
    request = InputRequest(
        paths=paths,
        kustomization=kustomization,
        profile=profile,
        purpose=purpose,
        only_manifests=only_manifests,
        repositories=Repositories(profile.excludes if profile and profile.exclude else None),
        helmfiles=helmfiles,
        environment=environment,
    )
    if kustomization is None:
        request.inputs, request.notes = files.gather(
            paths, only_manifests=only_manifests, unread=unread, repositories=request.repositories
        )
    elif paths:
        raise PlacerError("-k builds the input, so it takes no other paths; drop it or them")
    request.notes += _unused_profiles(request)
    for name, turns_up in _BY_INPUT.items():
        if turns_up(request):
            _load(name).open(request, name)
    return request.inputs, request.notes


def _unused_profiles(request: InputRequest) -> Iterator[Finding]:
    """Warn of a placer.yaml in a folder that was searched and, unless a flag chose the profile, above any file."""
    profile = request.profile
    above = dict.fromkeys(each for folder in request.folders for each in disk.folders_up(folder))
    if profile is None or not above:
        return
    used = {os.path.realpath(each) for each in profile.files}
    paths = [each.source.name for each in request.files if each.is_found]
    paths = [each for each in paths if os.path.basename(each) in loader.FILE_NAMES]
    if not (profile.pools or profile.rules) or os.path.realpath(loader.discover() or "?") in used:
        here = set(disk.folders_up(os.curdir))
        paths += (os.path.join(folder, name) for folder in above if folder not in here for name in loader.FILE_NAMES)
    for path in dict.fromkeys(os.path.relpath(each) for each in paths if os.path.isfile(each)):
        if os.path.realpath(path) not in used and _is_profile(path):
            instead = f"{profile.path} is" if profile.path else "it is not read"
            advice = f"to use it, pass `-p {path}`, or run placer in its folder"
            message = f"this is not the profile in use ({instead}); {advice}"
            yield Finding.warning(message, Location(path))


def _is_profile(path: str) -> bool:
    """A file of that name may also deploy placer's webhook, or configure it as a function."""
    try:
        return not any(line.startswith("apiVersion:") for line in disk.read_file(path).text.splitlines())
    except PlacerError:
        return True
