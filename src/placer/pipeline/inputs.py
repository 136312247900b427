"""Read the input, and let each workload source that turns up have its say in it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from placer import disk, loader
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.inventory import files
from placer.inventory.inputs import Input
from placer.pipeline import registry
from placer.pipeline.source import InputRequest, Purpose
from placer.profile.model import Profile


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
    request = InputRequest(
        paths=paths or (), kustomization=kustomization, profile=profile, purpose=purpose, only_manifests=only_manifests
    )
    if kustomization is None:
        request.inputs, request.notes = files.gather(
            paths, only_manifests=only_manifests, unread=unread, repositories=request.repositories
        )
    elif paths:
        raise PlacerError("-k builds the input, so it takes no other paths; drop it or them")
    request.notes += _unused_profiles(request.files, _folders_above(request.folders), profile)
    registry.open_input(request)
    return request.inputs, request.notes


def _folders_above(folders: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(each for folder in folders for each in disk.folders_up(folder)))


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
