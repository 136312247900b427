"""Turn drafts of patches into changes to files."""

from __future__ import annotations

from placer.kube.objects import identify
from placer.kube.paths import as_map
from placer.kustomize import own
from placer.kustomize.texts import in_order, pieces_of, written
from placer.kustomize.tracing import Drafts
from placer.kustomize.tree import Tree
from placer.yamltext.source import Source, Splice


def splices_for(drafts: Drafts, tree: Tree) -> list[tuple[Source, list[Splice]]]:
    """Return the changes to each file. A file that does not exist yet has an empty source."""
    changes, listings = [], {}
    for end, patches in drafts.added.items():
        layer = next(each for each in tree.layers if end in each.later)
        source, is_listed = own.present(layer, tree.library), own.position(layer) is not None
        taken = [identify(as_map(piece.document.data)).name for piece in pieces_of(source)] if is_listed else []
        text = "".join(own.documents([(as_map(each.target), each.text.patches[0]) for each in patches], taken))
        changes.append((source, [own.ending_with(source, text, keeps_the_rest=is_listed)]))
        listings[layer.spot.piece] = own.listing(layer)
    return [*changes, *((source, in_order(each)) for source, each in written(drafts.changed, listings).items())]
