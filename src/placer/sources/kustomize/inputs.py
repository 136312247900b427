"""Read the input together with what the kustomizations around it say. The slow parts load only if there are any."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from placer import disk, loader
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory import files
from placer.inventory.inputs import FileRole, Input
from placer.profile.model import Profile


class Purpose(Enum):
    """What a command does with its input."""

    FILES = auto()
    """It changes or judges files, so every overlay of them matters."""
    STREAM = auto()
    """It prints the objects, so an overlay matters only if it is in the input."""
    RELEASE = auto()
    """It takes the objects as they are for one deploy, and so follows no overlay."""


def gather(
    paths: Sequence[str] | None,
    *,
    kustomization: str | None = None,
    profile: Profile | None = None,
    purpose: Purpose = Purpose.FILES,
    only_manifests: bool = False,
    unread: list[PlacerError] | None = None,
) -> tuple[list[Input], list[Finding]]:
    """Read the paths or stdin as `files.gather` does, or else build a kustomization."""
    if kustomization is not None:
        if paths:
            raise PlacerError("-k builds the input, so it takes no other paths; drop it or them")
        from placer.sources.kustomize.kustomized import built

        given, notes = built(kustomization, is_patched=purpose is Purpose.FILES)
        return [given], [*notes, *_unused_profiles([], _folders_above([kustomization]), profile)]
    inputs, notes = files.gather(paths, only_manifests=only_manifests, unread=unread)
    named = [each for each in inputs if each.source.name != files.STDIN]
    folders = list(dict.fromkeys(os.path.dirname(each.source.name) for each in named))
    notes += _unused_profiles(named, _folders_above(folders), profile)
    above = [os.path.dirname(path) for folder in folders for path in files.kustomizations_above(folder)]
    has_signs = above or any(each.use is FileRole.MANIFEST and files.may_deploy(each.source) for each in named)
    # pre-commit may pass a patch alone, and a plain folder may get its namespace from Flux or Argo CD.
    if has_signs or (named and (only_manifests or _lacks_namespaces(named, profile))):
        from placer.inventory.repository import searches_around

        searches = searches_around([each for each in paths or () if each != "-"], notes)
        if has_signs or any(each.builds_anything for each in searches):
            from placer.sources.kustomize.kustomized import arranged, unbuilt

            inputs = arranged(inputs, searches, above, reaches_out=purpose is Purpose.FILES)
            notes += unbuilt(inputs) if purpose is Purpose.RELEASE else ()
    return inputs, notes


def _folders_above(folders: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(each for folder in folders for each in disk.folders_up(folder)))


def _lacks_namespaces(inputs: Sequence[Input], profile: Profile | None) -> bool:
    """Whether a rule depends on a namespace, and some manifest names none."""
    matches = (match for rule in (profile.rules if profile else ()) for match in (rule.match, rule.exclude))
    if not any(match and match.conditions("namespace") for match in matches):
        return False
    return any(each.use is FileRole.MANIFEST and b"namespace" not in each.source.content for each in inputs)


def _unused_profiles(inputs: Sequence[Input], above: Sequence[str], profile: Profile | None) -> Iterator[Finding]:
    """Warn of a placer.yaml in a folder that was searched and, unless a flag chose the profile, above any file."""
    if profile is None or not above:
        return
    used = {os.path.realpath(each) for each in profile.files}
    paths = [each.source.name for each in inputs if each.is_found]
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
