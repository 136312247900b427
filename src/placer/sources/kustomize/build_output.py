"""What `kustomize build` prints for a folder, through the user's own kustomize or kubectl."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from placer.core import process
from placer.core.errors import PlacerError
from placer.core.locations import Location, ResourceId
from placer.core.words import cause
from placer.inventory.inputs import pieces_of
from placer.kube.objects import identify
from placer.sources.kustomize.builds import BuiltResource, BuiltResources, Tree
from placer.sources.kustomize.kustomization import Kustomization
from placer.sources.kustomize.transformers import Data
from placer.yamltext.source_file import SourceFile

SECONDS = 300
_QUOTED = re.compile(r'\n|\{|\[patch: |literal|map\[|`|"[^"]{120}')
"""Where kustomize may go on to quote an object, which could be a Secret."""
_VERBS = {"kustomize": "build", "kubectl": "kustomize"}
_FOLLOW_LINKS = "--load-restrictor=LoadRestrictionsNone"

BuiltObjects = dict[ResourceId, Data]


class BuildOutput(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """Where a build came from."""

    tree: Tree
    kustomization: Kustomization
    is_patched: bool
    """Whether changes to it are to become patches, and not a stream."""

    @cached_property
    def _resources(self) -> dict[ResourceId, BuiltResource]:
        found = BuiltResources(self.tree, {}).of_all(self.tree.builds_by(self.kustomization))
        return {identify(resource.before.obj): resource for resource in found if resource.before.obj}

    def resource_of(self, identity: ResourceId) -> BuiltResource | None:
        """Return the origin of one of its objects, if that is in a file here."""
        return self._resources.get(identity)


class BuildFailed(PlacerError):
    """kustomize gave no build."""

    def __init__(self, problem: str, advice: str, shown: str) -> None:
        super().__init__(f"{problem}; {advice}", Location(shown))
        self.problem = problem


def objects_in(source: SourceFile) -> BuiltObjects:
    """Return the objects that a build printed."""
    return {identify(found.data): found.data for piece in pieces_of(source) for found in piece.objects()}


def is_installed() -> bool:
    """Whether there is a program to build with."""
    return any(map(shutil.which, _VERBS))


def build(folder: str) -> SourceFile:
    """Build a folder."""
    return SourceFile(f"{_name(_command())} {folder}", _build(folder, folder, _users_flags()))


def build_with(folder: str, files: Mapping[str, bytes]) -> SourceFile:
    """Build a folder as if some files in it, given by name, held other text. The folder is not touched."""
    real = os.path.realpath(folder)
    with mirror([real], {os.path.join(real, name): content for name, content in files.items()}) as mirrored:
        output = _build(mirrored(real), folder, [*_users_flags(), _FOLLOW_LINKS])
    return SourceFile(f"{_name(_command())} {folder}", output)


def build_offline(folder: str) -> bytes:
    """Build a folder without the user's flags, so that no plugin and no Helm can run. Git may fetch nothing."""
    return _build(folder, folder, [_FOLLOW_LINKS], {**os.environ, "GIT_ALLOW_PROTOCOL": ""})


@contextmanager
def mirror(folders: Iterable[str], files: Mapping[str, bytes]) -> Iterator[Callable[[str], str]]:
    """Make a temporary view of the disk in which some files hold other text, and give a way to find a path in it.

    The folders, the files' folders and those above them are made anew, so that `../base` stays in the view. All
    else in them is a link. The paths must be real ones.
    """
    import tempfile

    lowest = map(Path, (*folders, *map(os.path.dirname, files)))
    made = {str(each) for folder in lowest for each in (folder, *folder.parents)}
    with ExitStack() as stack:
        try:
            top = os.path.realpath(stack.enter_context(tempfile.TemporaryDirectory(prefix="placer-")))

            def mirrored(path: str) -> str:
                return os.path.join(top, *Path(path).parts[1:])

            for folder in sorted(made):
                os.makedirs(mirrored(folder), exist_ok=True)
                for entry in list(os.scandir(folder)) if os.access(folder, os.R_OK) else ():
                    if entry.path not in made and entry.path not in files:
                        real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
                        os.symlink(mirrored(real) if real in made or real in files else real, mirrored(entry.path))
            for path, content in files.items():
                with open(mirrored(path), "xb") as stream:
                    stream.write(content)
        except OSError as error:
            raise PlacerError(f"the edit cannot be tried in a temporary folder: {cause(error)}") from None
        yield mirrored


def _users_flags() -> list[str]:
    try:
        return shlex.split(os.environ.get("PLACER_KUSTOMIZE_FLAGS", ""))
    except ValueError as error:
        raise PlacerError(f"PLACER_KUSTOMIZE_FLAGS cannot be split into words: {str(error).lower()}") from None


def _command() -> list[str]:
    for name, verb in _VERBS.items():
        if path := shutil.which(name):
            return [path, verb]
    raise PlacerError(
        "-k needs kustomize or kubectl, and neither is on the PATH; install one, or name the folder without -k"
    )


def _name(command: Sequence[str]) -> str:
    return f"{os.path.basename(command[0])} {command[1]}"


def _build(folder: str, shown: str, flags: Sequence[str], env: Mapping[str, str] | None = None) -> bytes:
    command = _command()
    name = _name(command)
    too_slow = f"`{name}` did not finish in {SECONDS} seconds"
    try:
        # An absolute path can be taken neither for a flag nor for an address.
        done = process.run([*command, *flags, os.path.abspath(folder)], seconds=SECONDS, too_slow=too_slow, env=env)
    except PlacerError as error:
        raise BuildFailed(error.message, "pipe its output in instead", shown) from None
    if done.returncode:
        error_line = re.search(r"(?ms)^[Ee]rror: (.*)", done.stderr.decode(errors="replace"))
        problem = (
            _QUOTED.split(error_line[1])[0].strip(" :") if error_line else f"it ended with status {done.returncode}"
        )
        problem = re.sub(r"(?<=://)[^/@\s]+@", "", problem)
        advice = "run it by hand to see more; PLACER_KUSTOMIZE_FLAGS passes it flags such as --enable-helm"
        raise BuildFailed(f"`{name}` failed: {problem}", advice, shown)
    return done.stdout
