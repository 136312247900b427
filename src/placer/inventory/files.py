"""Files, folders and stdin."""

from __future__ import annotations

import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence

from placer import disk
from placer.core.errors import Failures, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import cause
from placer.inventory.folders import SUFFIXES, is_helmfile
from placer.inventory.inputs import FileRole, Input, read_all
from placer.inventory.repository import Repositories, Repository
from placer.yamltext.source_file import SourceFile

STDIN = "<stdin>"
WHY = "its header says that the file is generated and must not be edited"
_HEADER = rb"(?:\xef\xbb\xbf|---|\s|#[^\r\n]*)*"
_FORBIDS = (
    rb"\b(?:do[\s#]+not|don(?:'|\xe2\x80\x99)?t|never|not[\s#]+(?:to[\s#]+)?be)[\s#]+"
    rb"(?:\w+ly[\s#]+|hand[ -])?(?:edit|modif|change)"
)
_MOST_BYTES = 8192
_FOR_CHARTS = (".tpl", ".gotmpl", ".tgz")


class NoInput(PlacerError):
    """stdin held no bytes."""


def read_stdin() -> SourceFile:
    """Read stdin, which must hold something."""
    if sys.stdin is None:
        raise PlacerError("stdin is closed; name a file or pipe input in")
    try:
        source = disk.read_stream(STDIN, sys.stdin.buffer)
    except OSError as error:
        raise PlacerError(f"cannot be read: {cause(error)}", Location(STDIN)) from None
    if not source.raw:
        raise NoInput(
            "no input, so the command before placer probably failed; name a file or pipe input in", Location(STDIN)
        )
    return source


def has_piped_stdin() -> bool:
    """Whether stdin is something other than a person at a terminal."""
    return sys.stdin is not None and not sys.stdin.isatty()


def has_input_stdin() -> bool:
    """Whether stdin is a pipe or a file, and so neither a terminal nor a device such as /dev/null."""
    try:
        return has_piped_stdin() and not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)
    except io.UnsupportedOperation:
        return True


def read_one(path: str | None) -> SourceFile:
    """Read a file, or stdin for `-` or no path."""
    if path is None and not has_piped_stdin():
        raise PlacerError("no input; name a file, or pipe input in (see --help)")
    return read_stdin() if path in (None, "-") else disk.read_file(str(path))


def gather(
    paths: Sequence[str] | None,
    *,
    only_manifests: bool = False,
    unread: list[PlacerError] | None = None,
    repositories: Repositories | None = None,
) -> tuple[list[Input], list[Finding]]:
    """Read the files and folders that were named, or stdin. Each file is read once.

    Failures are raised together, or added to `unread` if it is given and anything could be read.
    """
    if not paths:
        return [Input.of_file(read_one(None))], []
    inputs: list[Input] = []
    errors: list[PlacerError] = []
    notes: list[Finding] = []
    repositories, seen = repositories or Repositories(), set()
    for given in paths:
        is_folder = given != "-" and os.path.isdir(given)
        for path in _search(given, repositories.of(given), notes, errors) if is_folder else [given]:
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            try:
                repository = repositories.of(path)
                if only_manifests and path == given != "-" and repository.is_excluded(path):
                    continue
                source = read_one(path)
                use = FileRole.MANIFEST if path == "-" else _use(source, repository, notes, is_folder or only_manifests)
                inputs.append(Input.of_file(source, use=use, is_found=is_folder, repository=repository))
            except PlacerError as error:
                errors.append(error)
    if unread is not None and inputs:
        unread += errors
    elif errors:
        raise Failures(errors)
    return inputs, notes


def _use(source: SourceFile, repository: Repository, notes: list[Finding], may_be_foreign: bool) -> FileRole:
    use = repository.role_of(source.name)
    if use is FileRole.CHART_TEMPLATE or not may_be_foreign:
        return use
    return FileRole.OTHER if source.name.endswith(_FOR_CHARTS) or _is_foreign(source, notes) else use


def _is_foreign(source: SourceFile, notes: list[Finding]) -> bool:
    """Whether a file is no manifest: it names no kind, or only deep inside text that is not YAML."""
    content = source.content
    if not all(re.search(key + rb"""["']?\s*:""", content) for key in (b"apiVersion", b"kind")):
        return True
    if re.search(rb"""(?m)^(?:\xef\xbb\xbf|---)?(?:\s{0,4}"|')?(?:apiVersion|kind)\b""", content):
        return False
    try:
        for _ in read_all(source):
            pass
    except PlacerError as error:
        message = "skipped, as it is not valid YAML and has no apiVersion or kind at the top level"
        notes.append(Finding.warning(message, error.where))
        return True
    return False


def _search(folder: str, repository: Repository, notes: list[Finding], errors: list[PlacerError]) -> Iterator[str]:
    def fail(error: OSError) -> None:
        errors.append(PlacerError(f"cannot be read: {cause(error)}", Location(error.filename)))

    found = False
    for each in repository.walk(folder, fail):
        for path in map(os.path.normpath, [*each.paths(SUFFIXES), *filter(is_helmfile, each.paths((".gotmpl",)))]):
            if os.path.basename(path).startswith("."):
                continue
            found = True
            # Reading a pipe or a device could wait for ever. A broken link is reported when it is read.
            if os.path.exists(path) and not os.path.isfile(path):
                notes.append(Finding.warning("skipped, as it is not a regular file", Location(path)))
            else:
                yield path
    if not found:
        errors.append(
            PlacerError(
                "holds no .yaml, .yml or .json file that is not ignored or excluded; check the path", Location(folder)
            )
        )


def is_generated(source: SourceFile) -> bool:
    """Whether the comments at the top of a file say both that it is generated and that it must not be edited."""
    head = source.content[:_MOST_BYTES].lower()
    if source.name == STDIN or b"generated" not in head:
        return False
    header = re.match(_HEADER, head)
    return bool(header and b"generated" in header[0] and re.search(_FORBIDS, header[0]))
