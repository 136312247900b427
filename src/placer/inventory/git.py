"""Ask Git about a work tree."""

from __future__ import annotations

import os
from contextlib import suppress

from placer import disk
from placer.core import process
from placer.core.errors import PlacerError

_SECONDS = 60
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def git(root: str, *arguments: str) -> str:
    """Return what Git prints. It fetches nothing, even in a partial clone."""
    env = {name: value for name, value in os.environ.items() if name not in _SET_FOR_HOOKS}
    command = ["git", "-C", root, "--git-dir=.git", "-c", "core.fsmonitor=", "--no-optional-locks", *arguments]
    done = process.run(command, seconds=_SECONDS, env={**env, "GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"})
    # With --quiet, 1 means that there is no such thing.
    if done.returncode and (done.returncode, "--quiet" in arguments) != (1, True):
        complaint, _, _ = os.fsdecode(done.stderr).strip().partition("\n")
        raise PlacerError(f"git fails ({complaint})")
    return os.fsdecode(done.stdout).rstrip("\n")


def ignored(root: str) -> set[str]:
    """Return the absolute paths of the files and folders that Git ignores, if it can tell."""
    with suppress(PlacerError):
        if disk.is_repository(root):
            listed = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
            return {os.path.abspath(os.path.join(root, each)) for each in listed.split("\0") if each}
    return set()
