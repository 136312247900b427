"""An input that kustomizations build, or have built."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory.files import is_generated
from placer.inventory.inputs import FileRole, Input, TargetNamespace
from placer.inventory.kustomization_file import kustomization_in
from placer.pipeline.source import InputRequest, Purpose
from placer.sources.kustomize import build_output
from placer.sources.kustomize.builds import Tree, namespace_after
from placer.sources.kustomize.kustomization import Library

if TYPE_CHECKING:
    from placer.sources.kustomize.build_output import BuildOutput
    from placer.sources.kustomize.builds import BuiltResource


class KustomizedInput(Input, frozen=True, kw_only=True, eq=False):
    """An input, with what the kustomizations around it say."""

    target_namespaces: Sequence[TargetNamespace] = ()
    """Each namespace that some build gives it."""
    tree: Tree | None = None
    """For a file, the kustomizations around it."""
    reaches_out: bool = True
    """Whether the overlays of it that are not in the input count too."""
    is_patched: bool = False
    """Whether it is a generated file, which its kustomizations are to patch."""
    output: BuildOutput | None = None
    """For what `kustomize build` printed, where that came from."""
    resource: BuiltResource | None = None
    """For one object that placer has built itself, where that came from."""

    def namespace_of(self, own: str) -> str:
        """Return the namespace that one of its objects goes into; empty if its builds do not agree."""
        namespaces = {target_namespace.of(own) for target_namespace in self.target_namespaces} or {own}
        return namespaces.pop() if len(namespaces) == 1 else ""


def arranged(request: InputRequest, name: str) -> list[Input]:
    """Return the inputs, each with its place among the kustomizations."""
    inputs, reaches_out = request.inputs, request.purpose is Purpose.FILES
    real = {each: os.path.realpath(each.source.name) for each in request.files}
    library = Library({path: each.source for each, path in real.items()})
    tree = Tree(request.repositories, request.searched, request.built_from, library)
    patches = {path for kustomization in tree.kustomizations for path in kustomization.files}.difference(tree.files)
    result: list[Input] = []
    for each in inputs:
        if each not in real or not tree.kustomizations:
            result.append(each)
            continue
        target_namespaces = tree.namespaces_of(tree.builds_of(real[each]))
        result.append(
            KustomizedInput(
                source=each.source,
                use=FileRole.PATCH if each.use is FileRole.MANIFEST and real[each] in patches else each.use,
                is_found=each.is_found,
                repository=each.repository,
                opened_by=name,
                namespace=_only(target_namespaces),
                target_namespaces=target_namespaces,
                tree=tree,
                reaches_out=reaches_out,
                is_patched=reaches_out and is_generated(each.source) and _can_patch(tree, real[each]),
            )
        )
    return result


def _can_patch(tree: Tree, file: str) -> bool:
    """Whether every build of a file starts in a kustomization that placer may edit."""
    kustomizations = [each.kustomization for each in tree.builds_of(file) if each.parent is None]
    return bool(kustomizations) and not any(
        each.is_deployer or is_generated(each.position.piece.given.source) for each in kustomizations
    )


def unbuilt(inputs: Sequence[Input]) -> list[Finding]:
    """Warn of each kustomization in the input that would change its files' objects."""
    tree = next((each.tree for each in inputs if isinstance(each, KustomizedInput)), None)
    given = {os.path.realpath(each.source.name) for each in inputs}
    kustomizations = [
        each for each in (tree.kustomizations if tree else ()) if each.file in given and not each.is_deployer
    ]
    return [
        Finding.warning(
            f"the files are read as they are, and not built; for this build, pass `-k {each.name}`",
            each.position.where,
        )
        for each in kustomizations
        if not each.is_component and (each.unseen or each.patches or each.components or len(each.later) > 1)
    ]


def built(folder: str, request: InputRequest, name: str) -> Input:
    """Build a kustomization."""
    if not folder.isprintable() or not folder or not kustomization_in(folder):
        raise PlacerError("holds no kustomization.yaml; -k takes the folder of one", Location(folder or "-k ''"))
    source = build_output.build(folder)
    tree = Tree(request.repositories, request.searched, [folder], Library({}))
    kustomization = tree.kustomization_in(os.path.realpath(folder))
    assert kustomization
    # The build has done what the kustomization says, and only Flux or Argo CD can add to that.
    target_namespaces = list(
        dict.fromkeys(namespace_after(each.later) for each in tree.kustomizations if each.extends is kustomization)
    )
    origin = build_output.BuildOutput(
        tree=tree, kustomization=kustomization, is_patched=request.purpose is Purpose.FILES
    )
    return KustomizedInput(
        source=source,
        namespace=_only(target_namespaces),
        target_namespaces=target_namespaces,
        output=origin,
        repository=request.repositories.of(folder),
        opened_by=name,
    )


def _only(target_namespaces: Sequence[TargetNamespace]) -> str:
    return target_namespaces[0].namespace if len({each.namespace for each in target_namespaces}) == 1 else ""
