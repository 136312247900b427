"""placer-patches.yaml: the patches that placer keeps for itself beside a kustomization.

They are listed under `transformers`, which kustomize runs last. So they name each object as it comes out
of the build, and nothing else in that kustomization can undo them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from placer.core.edits import Add, Edit, Insert, Replace
from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text
from placer.sources.helm.differences import differing
from placer.sources.kustomize import patch_edits
from placer.sources.kustomize.kustomization import Kustomization, Library
from placer.sources.kustomize.patches import PatchTarget, merge_keys, repeats_an_item
from placer.sources.kustomize.transformers import Data
from placer.yamltext.render import dump
from placer.yamltext.source_file import SourceFile, Splice, encode

NAME = "placer-patches.yaml"
HEADER = "# placer keeps this file. Each patch places one object of this kustomization's build.\n"


def patch_between(old: Data, new: Data) -> Any:
    """Return a strategic merge patch, or a JSON patch where that would copy a custom kind's list or drop an item."""
    identity = identify(old)
    empty = {"apiVersion": identity.api_version, "kind": identity.kind, "metadata": {"name": identity.name}}
    merge = None if repeats_an_item(old, merge_keys(old)) else next(patch_edits.amended(empty, old, old, new), None)
    return merge or list(patch_edits.operations_between(old, new, list(differing(old, new))))


def documents(patches: Sequence[tuple[PatchTarget, Any]], taken: Sequence[str] = ()) -> Iterator[str]:
    """Yield a transformer for each target and patch. kustomize wants each to have a name of its own."""
    names = set(taken)
    for target, patch in patches:
        words = "-".join(filter(None, (target.kind, target.namespace, target.name)))
        name = stem = "place-" + words.replace("\\", "").lower()
        while name in names:
            name = f"{stem}-{len(names)}" if name == stem else f"{name}-1"
        names.add(name)
        fields = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": name}}
        yield "---\n" + dump({**fields, "target": target.data(), "patch": dump(patch)})


def position(kustomization: Kustomization) -> int | None:
    """Return where in its `transformers` a kustomization lists the file, if it does."""
    names = map(as_text, as_list(kustomization.position.at("transformers").value))
    listed = [os.path.normpath(each or "?") for each in names]
    return listed.index(NAME) if NAME in listed else None


def listing(kustomization: Kustomization) -> list[Edit]:
    """Return the edit that lists the file in a kustomization, unless it is there."""
    at = kustomization.position.at("transformers")
    listed, index = as_list(at.value), position(kustomization)
    if index is None and listed:
        return [Insert((*at.route, len(listed)), NAME)]
    if index is None:
        return [(Replace if at.route[-1] in as_map(kustomization.position.value) else Add)(at.route, [NAME])]
    if index < len(listed) - 1:
        message = f"a transformer after {NAME} could undo it; move it to the end of the list"
        raise PlacerError(message, kustomization.position.at("transformers", index).where)
    return []


def present(kustomization: Kustomization, library: Library) -> SourceFile:
    """Return the file beside a kustomization, which is empty if there is none yet."""
    path = os.path.normpath(os.path.join(kustomization.name, NAME))
    if not os.path.lexists(path):
        return SourceFile(path, b"")
    source = library.source(os.path.realpath(path))
    if source.text.strip() and not source.text.startswith(HEADER.strip()):
        raise PlacerError(
            "placer needs this name for its patches, and did not write this file; rename it", Location(path)
        )
    return source


def ending_with(source: SourceFile, text: str, *, keeps_the_rest: bool) -> Splice:
    """Return the change that puts some documents at the end of the file, or in place of those that it has."""
    end = len(source.content)
    if not (keeps_the_rest and end):
        text = HEADER + text
    elif not source.content.endswith(b"\n"):
        text = "\n" + text
    new = encode(text.replace("\n", "\r\n") if b"\r\n" in source.content else text)
    return Splice(end if keeps_the_rest else 0, end, new)
