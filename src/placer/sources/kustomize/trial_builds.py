"""Have the real kustomize judge an edit before it is written.

placer's model of a build proposes the edit. Each local overlay that it touches is then built as it is, and again in a
mirror that holds the new text. The two builds must differ as the model said that they would, and in nothing else.
"""

from __future__ import annotations

import base64
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import Failures, PlacerError
from placer.core.findings import Finding
from placer.core.locations import ResourceId, Route, dotted
from placer.inventory.inputs import pieces_of
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get
from placer.pipeline.driver import Rewrite
from placer.sources.helm.differences import NotThere, carried, differing, settled
from placer.sources.kustomize import build_output
from placer.sources.kustomize.build_output import BuildFailed, BuiltObjects, objects_in
from placer.sources.kustomize.builds import BaseResource, Build, BuiltResources, Tree
from placer.sources.kustomize.kustomization import Kustomization
from placer.sources.kustomize.transformers import Data, Drafts
from placer.yamltext.source_file import SourceFile

_ADDRESS = re.compile(r"(?i)([^=\s]*=)?(\w+://|git::|[\w-]+@|github\.com[:/])")
_FOLDER_KEYS = ("resources", "bases", "components")
_PLUGIN_KEYS = ("generators", "transformers", "validators")
_FILE_KEYS = ("path", "paths", "files", "env", "envs", "crds", "configurations", "patchesstrategicmerge", "patches")
_DATA_KEYS = ("metadata", "labels", "annotations", "commonlabels", "commonannotations", "fieldspecs")
"""The keys under these are the user's own, and load nothing."""
_HASHED_NAME = re.compile(rb"(?m)^  name: \S+(-[2456789bcdfghkmt]{10})$")
_KIND = re.compile(rb"(?m)^kind: (\S+)$")
_ADVICE = "so nothing was changed; place it with `-k {0} -i`, or annotate its kustomization with placer/skip"

Mismatch = tuple[ResourceId, Route]
"""An object, and the field of it that is not as planned. The route is empty if the whole object came or went."""


class TrialBuilds:
    """Judges the edits that `PatchOverlays` has planned."""

    def __init__(
        self, resources: BuiltResources, drafts: Drafts, may_hold_pods: Callable[[BaseResource], bool]
    ) -> None:
        self._resources = resources
        self._tree = resources.tree
        self._drafts = drafts
        self._may_hold_pods = may_hold_pods
        self._local = _LocalFolders(resources.tree)

    def run(self, changed: Sequence[Rewrite], progress: Callable[[int, int], None]) -> list[Finding]:
        """Raise if a build is not as planned. Return a note for each overlay that did not build before the edit."""
        if not build_output.is_installed():
            return []
        files = {os.path.realpath(each.source.name): each.source.saved(each.splices) for each in changed}
        touched = self._touched(files)
        if not touched:
            return []
        notes: list[Finding] = []
        errors: list[PlacerError] = []
        tried: list[Kustomization] = []
        unbuilt: set[Kustomization] = set()
        with build_output.mirror(self._local.folders, files) as mirrored:
            while kustomizations := [each for each in self._outermost(touched, unbuilt) if each not in tried]:
                total = len(tried) + len(kustomizations)
                for kustomization, before, after in _built_twice(kustomizations, mirrored):
                    if isinstance(before, BuildFailed):
                        unbuilt.add(kustomization)
                        message = f"{kustomization.name} did not build before the edit, so kustomize has not checked it"
                        notes.append(Finding(f"{message}: {before.problem}", kustomization.position.where))
                    elif isinstance(after, BuildFailed):
                        problem = after.problem.replace(mirrored(os.sep), "")
                        name = kustomization.name
                        message = f"{name} would no longer build ({problem}), {_ADVICE.format(name)}"
                        errors.append(PlacerError(message, kustomization.position.where))
                    else:
                        errors += self._judge(kustomization, self._plan(touched[kustomization], files), before, after)
                    tried.append(kustomization)
                    progress(len(tried), total)
        if errors:
            raise Failures(errors)
        return notes

    def _touched(self, files: dict[str, bytes]) -> dict[Kustomization, list[Build]]:
        """Return the local kustomizations that read a changed file, each with the builds that this bears on."""
        touched = defaultdict(list)
        for build in (build for file in self._tree.files for build in self._tree.builds_of(file)):
            parts = build.all_parts
            if build.kustomization.is_deployer or any(part.is_skipped for part in parts):
                continue
            if build.file in files or any(part.file in files or not part.files.isdisjoint(files) for part in parts):
                touched[build.kustomization].append(build)
        return {each: builds for each, builds in touched.items() if self._local.has(_folder(each))}

    def _outermost(self, touched: dict[Kustomization, list[Build]], unbuilt: set[Kustomization]) -> list[Kustomization]:
        """Leave out each base that is not deployed as it is, and that an overlay's build will judge."""
        builds = [build for each in touched if each not in unbuilt for build in touched[each]]
        covered = {build.parent for build in builds}
        needed = (build for build in builds if build not in covered or self._is_deployed(build))
        return sorted({build.kustomization for build in needed}, key=lambda kustomization: kustomization.name)

    def _is_deployed(self, build: Build) -> bool:
        deployers = (each for each in self._tree.builds_of(build.file) if each.kustomization.is_deployer)
        return self._tree.is_deployed(build) or any(each.parent is build for each in deployers)

    def _plan(self, builds: Sequence[Build], files: dict[str, bytes]) -> _Plan:
        plan = _Plan(texts=set(files.values()))
        for resource in self._resources.of_all(builds):
            if resource.base.edited == resource.base.found.data and not self._may_hold_pods(resource.base):
                continue
            old, new = resource.before, resource.now(self._drafts)
            reads = dict(old.reads)
            for step, value in new.reads:
                plan.copied.update(set(_leaves(value)) ^ set(_leaves(reads.get(step))))
            if old.obstacle or new.obstacle or any(not step.seen_by for step in (*old.blind, *new.blind)):
                plan.doubted.add(resource.base.found.identity.kind)
            elif old.obj != new.obj:
                plan.changes.append(_Change(identify(old.obj or new.obj or {}), old.obj, new.obj))
        return plan

    def _judge(self, kustomization: Kustomization, plan: _Plan, before: bytes, after: bytes) -> Iterator[PlacerError]:
        mismatches = list(plan.mismatches(before, after))
        if mismatches:
            # What differs between any two builds says nothing of the edit.
            unsteady = set(_Plan().mismatches(before, build_output.build_offline(_folder(kustomization))))
            inside = {each.kustomization for build in self._tree.builds_by(kustomization) for each in build.lineage}
            strays = {identity.kind for each in inside for _, identity in self._resources.strays(each, bool)}
            mismatches = [each for each in mismatches if each not in unsteady and each[0].kind not in strays]
        for identity, route in dict(reversed(mismatches)).items():
            what = f"other {dotted(route)} than placer planned" if route else "this object otherwise than planned"
            name = kustomization.name
            message = f"after the edit, kustomize builds {name} with {what}, {_ADVICE.format(name)}"
            yield PlacerError(message, replace(kustomization.position.where, subject=str(identity)))


def _folder(kustomization: Kustomization) -> str:
    return os.path.realpath(kustomization.name)


def _built_twice(
    kustomizations: Sequence[Kustomization], mirrored: Callable[[str], str]
) -> Iterator[tuple[Kustomization, bytes | BuildFailed, bytes | BuildFailed]]:
    """Yield what each kustomization builds before and after the edit. The builds run side by side."""

    def attempt(folder: str) -> bytes | BuildFailed:
        try:
            return build_output.build_offline(folder)
        except BuildFailed as failure:
            return failure

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        outputs = pool.map(attempt, [path for each in map(_folder, kustomizations) for path in (each, mirrored(each))])
        yield from zip(kustomizations, outputs, outputs, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


class _LocalFolders(Struct, eq=False):
    """Tells which kustomizations build from files on this machine alone, with no plugin and no Helm."""

    tree: Tree
    _answers: dict[str, bool] = {}
    folders: set[str] = set()
    """The real path of each folder on the way to what they load. Any may hold a link to an edited file."""

    def has(self, folder: str) -> bool:
        """Whether a kustomization, and all that it takes in, is local."""
        if folder not in self._answers:
            self.folders.add(folder)
            self._answers[folder] = True  # kustomize refuses a cycle.
            kustomization = self.tree.kustomization_in(folder)
            data = kustomization.position.value if kustomization else None
            # One that placer cannot read may hold anything.
            self._answers[folder] = bool(data) and self._is_local(folder, data)
        return self._answers[folder]

    def _is_local(self, folder: str, data: Any) -> bool:
        for key, text in _paths(data):
            path = os.path.realpath(os.path.join(folder, text)) if text.isprintable() else ""
            # An absolute path would lead out of the mirror.
            if _ADDRESS.match(text) or os.path.isabs(text):
                return False
            if os.path.exists(path):
                above = (os.path.realpath(os.path.join(folder, each)) for each in PurePath(text).parents)
                self.folders.update(filter(os.path.isdir, above))
            if key in _FOLDER_KEYS and os.path.isdir(path) and not self.has(path):
                return False
            if key in _PLUGIN_KEYS and not self._is_built_in(folder, path, text):
                return False
        return not any(str(key).lower().startswith("helmchart") and value for key, value in as_map(data).items())

    def _is_built_in(self, folder: str, path: str, text: str) -> bool:
        """Whether a file or a string configures only what is built into kustomize, and has that load local files."""
        with suppress(PlacerError):
            source = self.tree.library.source(path) if os.path.exists(path) else SourceFile.of_text("", text)
            configs = [as_map(piece.document.data) for piece in pieces_of(source)]
            return all(
                each.get("apiVersion") == "builtin"
                and "Helm" not in identify(each).kind
                and self._is_local(folder, each)
                for each in configs
            )
        return False


def _paths(data: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield all that a kustomization has kustomize load, with its key. kustomize takes keys in any case."""
    if isinstance(data, str) and key in (*_FOLDER_KEYS, *_PLUGIN_KEYS, *_FILE_KEYS):
        yield key, data
    for each in as_list(data):
        yield from _paths(each, key)
    for name, each in as_map(data).items():
        if str(name).lower() not in _DATA_KEYS:
            yield from _paths(each, str(name).lower())


# Compare two real builds with the plan.


class _Change(Struct, frozen=True):
    """What the model says that one object is, before and after the edit."""

    identity: ResourceId
    old: Data | None
    new: Data | None


class _Plan(Struct, frozen=True, kw_only=True):
    """How one overlay's build is to change."""

    changes: list[_Change] = []
    doubted: set[str] = set()
    """The kinds of the objects that the model cannot follow. Not even their names are known."""
    copied: set[str] = set()
    """The values that come or go in the fields that replacements and vars copy."""
    texts: set[bytes] = set()
    """The new content of the changed files, which a generator may take in."""

    def mismatches(self, before: bytes, after: bytes) -> Iterator[Mismatch]:
        """Yield where two real builds differ otherwise than planned."""
        old, new = _objects_to_compare(before, after, {each.identity.kind for each in self.changes})
        unclaimed = dict.fromkeys([*old, *new])
        for change in sorted(self.changes, key=lambda each: each.identity not in unclaimed):
            if change.identity in unclaimed:
                del unclaimed[change.identity]
                routes = self._unplanned(old.get(change.identity), new.get(change.identity), change)
                yield from ((change.identity, route) for route in routes)
                continue
            # A replacement or a var may have renamed it.
            alike = [each for each in unclaimed if each.kind == change.identity.kind]
            alike.sort(key=lambda each: old.get(each) == new.get(each))
            found = next((each for each in alike if not self._unplanned(old.get(each), new.get(each), change)), None)
            if found:
                del unclaimed[found]
            elif change.identity.kind not in self.doubted:
                yield change.identity, ()
        for identity in (each for each in unclaimed if each.kind not in self.doubted):
            routes = self._unplanned(old.get(identity), new.get(identity), _Change(identity, {}, {}))
            yield from ((identity, route) for route in routes)

    def _unplanned(self, old: Data | None, new: Data | None, change: _Change) -> list[Route]:
        """Return the routes at which a real object lacks a planned change, or has another."""
        if None in (old, new, change.old, change.new):
            return [] if (old is None, new is None) == (change.old is None, change.new is None) else [()]
        planned = list(differing(change.old, change.new))
        lacking = [route for route in planned if not _is_made(route, old, new, change)]
        others = (route for route in differing(old, new) if not any(route[: len(each)] == each for each in planned))
        return lacking + [route for route in others if not self._follows(get(old, route), get(new, route))]

    def _follows(self, old: Any, new: Any) -> bool:
        """Whether a value has changed because it is a copy of something that the edit changes."""
        leaves = set(_leaves(old)) ^ set(_leaves(new))
        # A copy may be a part of a string, or of what was read.
        if any(value in leaf or leaf in value for leaf in leaves for value in self.copied):
            return True
        text = as_text(new).encode(errors="replace")
        return text in self.texts or b"".join(text.split()) in map(base64.b64encode, self.texts)


def _is_made(route: Route, old: Any, new: Any, change: _Change) -> bool:
    """Whether a real object changes at a route as the model's does. It may hold more there than the model knows."""
    was, now, model_was, wanted = (get(each, route) for each in (old, new, change.old, change.new))
    if isinstance(was, str) and isinstance(wanted, str) and was != model_was and was != now:
        return True  # A var, or a replacement, fills in a part of this string.
    with suppress(NotThere):
        wanted = carried(was, model_was, wanted)
    return bool(settled(now, route[-1]) == settled(wanted, route[-1]))


def _leaves(value: Any) -> Iterator[str]:
    """Yield the scalars in a value that are not empty, as text."""
    for each in (*as_map(value).values(), *as_list(value)):
        yield from _leaves(each)
    if text := as_text(value):
        yield text


def _objects_to_compare(before: bytes, after: bytes, kinds: set[str]) -> Iterator[BuiltObjects]:
    """Yield the objects of each build that differ or are of some kinds. The rest, which is most, is never parsed."""
    # The hash in a generated object's name follows its content, and every reference follows the name.
    for suffix in set(_HASHED_NAME.findall(before)) ^ set(_HASHED_NAME.findall(after)):
        before, after = before.replace(suffix, b""), after.replace(suffix, b"")
    old, new = (re.split(rb"(?m)^---\n", each) for each in (before, after))
    wanted = {kind.encode(errors="replace") for kind in kinds}
    same = {each for each in set(old).intersection(new) if wanted.isdisjoint(_KIND.findall(each))}
    for documents in (old, new):
        yield objects_in(SourceFile("kustomize build", b"---\n".join(each for each in documents if each not in same)))
