"""placer renders the work tree. Tell whether the Git revision that a release names holds the same files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.words import first_of
from placer.inventory.git import git
from placer.inventory.repository import Repository
from placer.sources.helm.chart import with_dependencies
from placer.sources.helm.versions import parse_version, satisfies

_MOST_NAMED = 3
_GIST = "it takes files from a revision that is not known to match the work tree"
_TRUNKS = ("", "HEAD", "main", "master")
_TARGET_BRANCHES = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
"""Where GitHub and GitLab name the branch that the work is to be merged into."""
_BUILT = (".tgz", "Chart.lock")
"""What `helm dependency build` leaves in a chart."""


class Revision(Struct, frozen=True):
    """A branch, a tag, a commit or a range of versions."""

    name: str
    tag_prefix: str = ""
    """What the tags in a range start with."""

    def doubts(self, repository: Repository, paths: Sequence[str] = (), globs: Sequence[str] = ()) -> Iterator[Finding]:
        """Yield a guess unless some charts and values files are, or are meant to become, the same in it."""
        branch = self.name.removeprefix("refs/heads/")
        if branch in _TRUNKS or not (paths or globs):
            return
        lead = f"it takes files from revision {self.name}"
        try:
            if branch in _branches_worked_on(repository):
                return
            commit = _commit(repository, self)
            changed = _changed(repository, commit, paths, globs) if commit else []
        except PlacerError as error:
            problem = f"{lead}, which cannot be compared with the work tree, as {error.message}"
            yield Finding.shortfall(problem, fix="run placer in a clone that has that revision", gist=_GIST)
            return
        if not commit:
            yield Finding.shortfall(f"{lead}, which is not in this clone", fix="fetch that revision", gist=_GIST)
        elif changed:
            problem = f"{lead}, which differs from the work tree in {first_of(changed, _MOST_NAMED)}"
            yield Finding.shortfall(problem, fix="name a revision that has these files as they are now", gist=_GIST)


@lru_cache(maxsize=8)
def _branches_worked_on(repository: Repository) -> set[str]:
    """Return the branch that is checked out, and those that its work goes into."""
    if not disk.is_repository(repository.root):
        raise PlacerError("this is no Git repository")
    current = git(repository.root, "symbolic-ref", "--quiet", "HEAD")
    default = git(repository.root, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    upstream = git(repository.root, "for-each-ref", "--format=%(upstream:remoteref)", current) if current else ""
    names = {each.removeprefix("refs/heads/") for each in (current, upstream)}
    return {*names, default.removeprefix("refs/remotes/origin/"), *(os.getenv(each, "") for each in _TARGET_BRANCHES)}


@lru_cache(maxsize=256)
def _commit(repository: Repository, revision: Revision) -> str:
    """Return the commit that a revision stands for, or nothing. A branch is taken as the remote has it."""
    for name in _spellings(repository, revision):
        if found := git(repository.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"):
            return found
    return ""


def _spellings(repository: Repository, revision: Revision) -> Iterator[str]:
    name, prefix = revision.name, revision.tag_prefix
    yield f"refs/remotes/origin/{name.removeprefix('refs/heads/')}"
    yield name
    tags = [each.removeprefix(prefix) for each in git(repository.root, "tag").split() if each.startswith(prefix)]
    is_range = parse_version(name) is None or any(each in name for each in "xX*")
    if is_range and (taken := [each for each in tags if satisfies(each, name)]):
        yield f"refs/tags/{prefix}{max(taken, key=lambda each: parse_version(each) or ())}"


def _changed(repository: Repository, commit: str, paths: Sequence[str], globs: Sequence[str]) -> list[str]:
    top = os.path.realpath(repository.root)
    named = [("literal", each) for each in with_dependencies(paths, top)] + [("glob", each) for each in globs]
    wanted = [f":({magic}){os.path.relpath(each, top)}" for magic, each in named]
    tracked = git(repository.root, "diff", "--name-only", "--no-renames", "-z", commit, "--", *wanted).split("\0")
    new = git(repository.root, "ls-files", "--others", "--exclude-standard", "-z", "--", *wanted).split("\0")
    names = {*tracked, *(each for each in new if not each.endswith(_BUILT))}
    return sorted(each for each in names if each and os.path.basename(each) != "README.md")
