"""What `kustomize build` prints for a folder, through the user's own kustomize or kubectl."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from placer.core import process
from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId
from placer.core.words import cause
from placer.kube.objects import identify
from placer.sources.kustomize.builds import BuiltResource, BuiltResources, Tree
from placer.sources.kustomize.kustomization import Kustomization
from placer.yamltext.source import Source

SECONDS = 300
_QUOTED = re.compile(r'\n|\{|\[patch: |literal|map\[|`|"[^"]{120}')
"""Where kustomize may go on to quote an object, which could be a Secret."""


class BuildOutput(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """Where a build came from."""

    tree: Tree
    layer: Kustomization
    is_patched: bool
    """Whether changes to it are to become patches, and not a stream."""

    @cached_property
    def _cases(self) -> dict[ResourceId, BuiltResource]:
        cases = BuiltResources(self.tree, {})
        found = (case for build in self.tree.builds_by(self.layer) for case in cases.of(build))
        return {identify(case.before.obj): case for case in found if case.before.obj}

    def case_of(self, identity: ResourceId) -> BuiltResource | None:
        """Return the origin of one of its objects, if that is in a file here."""
        return self._cases.get(identity)


def build(folder: str) -> Source:
    """Build a folder."""
    return _build(folder, folder, ())


def build_with(folder: str, files: Mapping[str, bytes]) -> Source:
    """Build a folder as if some files in it, given by name, held other text. The folder is not touched."""
    import tempfile

    real = Path(folder).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix="placer-") as top:
            # Each folder on the way down is copied as links, so that `../base` still leads to the base.
            copy = Path(top)
            for original in (*reversed(real.parents), real):
                copy = copy / original.name
                copy.mkdir(exist_ok=True)
                for name in _names(original):
                    if not (name in files if original == real else real.is_relative_to(original / name)):
                        (copy / name).symlink_to(original / name)
            for name, content in files.items():
                (copy / name).write_bytes(content)
            return _build(str(copy), folder, ["--load-restrictor=LoadRestrictionsNone"])
    except OSError as error:
        raise PlacerError(f"the new patches cannot be tried in a temporary folder: {cause(error)}") from None


def _names(folder: Path) -> Iterator[str]:
    if os.access(folder, os.R_OK):
        yield from os.listdir(folder)


def _command() -> list[str]:
    try:
        flags = shlex.split(os.environ.get("PLACER_KUSTOMIZE_FLAGS", ""))
    except ValueError as error:
        raise PlacerError(f"PLACER_KUSTOMIZE_FLAGS cannot be split into words: {str(error).lower()}") from None
    for name, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if path := shutil.which(name):
            return [path, verb, *flags]
    raise PlacerError(
        "-k needs kustomize or kubectl, and neither is on the PATH; install one, or name the folder without -k"
    )


def _build(folder: str, shown: str, flags: Sequence[str]) -> Source:
    command, where = _command(), Location(shown)
    name = f"{os.path.basename(command[0])} {command[1]}"
    too_slow = where.describe(f"`{name}` did not finish in {SECONDS} seconds; pipe its output in instead")
    # An absolute path can be taken neither for a flag nor for an address.
    done = process.run([*command, *flags, os.path.abspath(folder)], seconds=SECONDS, too_slow=too_slow)
    if done.returncode:
        error_line = re.search(r"(?ms)^[Ee]rror: (.*)", done.stderr.decode(errors="replace"))
        problem = (
            _QUOTED.split(error_line[1])[0].strip(" :") if error_line else f"it ended with status {done.returncode}"
        )
        problem = re.sub(r"(?<=://)[^/@\s]+@", "", problem)
        advice = "run it by hand to see more; PLACER_KUSTOMIZE_FLAGS passes it flags such as --enable-helm"
        raise PlacerError(f"`{name}` failed: {problem}; {advice}", where)
    return Source(f"{name} {shown}", done.stdout)
