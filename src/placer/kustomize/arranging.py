"""Give each input its place among the kustomizations."""

from __future__ import annotations

import os
from collections.abc import Sequence

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.inventory import files, generated, nearby
from placer.inventory.inputs import Home, Input, Use
from placer.kustomize import output
from placer.kustomize.inputs import Arranged
from placer.kustomize.layers import Library, kustomization_in
from placer.kustomize.tree import Tree, home_after


def arranged(
    inputs: Sequence[Input], searches: Sequence[nearby.Nearby], above: Sequence[str], *, reaches_out: bool
) -> list[Input]:
    """Return the inputs with their namespaces. `above` has the folders of the kustomizations above them."""
    real = {each: os.path.realpath(each.source.name) for each in inputs if each.source.name != files.STDIN}
    library = Library({path: each.source for each, path in real.items()})
    tree = Tree(searches, above, library)
    patches = {path for layer in tree.layers for path in layer.files}.difference(tree.files)
    result: list[Input] = []
    for each in inputs:
        if each not in real or not tree.layers:
            result.append(each)
            continue
        homes = tree.homes_of(tree.builds_of(real[each]))
        result.append(
            Arranged(
                source=each.source,
                use=Use.PATCH if each.use is Use.MANIFEST and real[each] in patches else each.use,
                is_found=each.is_found,
                namespace=_only(homes),
                homes=homes,
                tree=tree,
                reaches_out=reaches_out,
                is_patched=reaches_out and generated.is_generated(each.source) and _can_patch(tree, real[each]),
            )
        )
    return result


def _can_patch(tree: Tree, file: str) -> bool:
    """Whether every build of a file starts in a kustomization that placer may edit."""
    layers = [each.layer for each in tree.builds_of(file) if each.parent is None]
    return bool(layers) and not any(
        each.is_deployer or generated.is_generated(each.spot.piece.given.source) for each in layers
    )


def unbuilt(inputs: Sequence[Input]) -> list[Note]:
    """Warn of each kustomization in the input that would change its files' objects."""
    tree = next((each.tree for each in inputs if isinstance(each, Arranged)), None)
    given = {os.path.realpath(each.source.name) for each in inputs}
    layers = [each for each in (tree.layers if tree else ()) if each.file in given and not each.is_deployer]
    return [
        Note(
            f"the files are read as they are, and not built; for this build, pass `-k {each.name}`",
            each.spot.where,
            True,
        )
        for each in layers
        if not each.is_component and (each.unseen or each.patches or each.components or len(each.later) > 1)
    ]


def built(folder: str, *, is_patched: bool) -> tuple[Input, list[Note]]:
    """Build a kustomization."""
    if not folder.isprintable() or not folder or not kustomization_in(folder):
        raise PlacerError("holds no kustomization.yaml; -k takes the folder of one", Location(folder or "-k ''"))
    source = output.build(folder)
    notes: list[Note] = []
    tree = Tree(nearby.searches_around([folder], notes), [folder], Library({}))
    layer = tree.layer_in(os.path.realpath(folder))
    assert layer
    # The build has done what the kustomization says, and only Flux or Argo CD can add to that.
    homes = list(dict.fromkeys(home_after(each.later) for each in tree.layers if each.extends is layer))
    origin = output.Output(tree=tree, layer=layer, is_patched=is_patched)
    return Arranged(source=source, namespace=_only(homes), homes=homes, output=origin), notes


def _only(homes: Sequence[Home]) -> str:
    return homes[0].namespace if len({each.namespace for each in homes}) == 1 else ""
