"""Give a new file what the one that it replaces has besides its content."""

from __future__ import annotations

import os
import stat
import sys
from contextlib import suppress


def carry_over(old: str, new: str) -> list[str]:
    """Copy the owner, extended attributes and mode. Return a sentence for each thing that is lost."""
    status = os.stat(old)
    lost = [*_owner(status, new), *_extended(old, new)]
    os.chmod(new, stat.S_IMODE(status.st_mode))
    if status.st_nlink > 1:
        lost.append(
            f"it was one of {status.st_nlink} hard links to a file, and is now apart from the others; "
            "link them again with `ln -f`, or use symbolic links"
        )
    return lost


def _owner(status: os.stat_result, new: str) -> list[str]:
    if sys.platform == "win32":
        return []
    # Only root may give a file away, but a member of its group may keep that.
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(new, owner, status.st_gid)
    given = os.stat(new)
    was, now = f"{status.st_uid}:{status.st_gid}", f"{given.st_uid}:{given.st_gid}"
    return [] if was == now else [f"its owner and group changed from {was} to {now}; restore them with `chown {was}`"]


def _extended(old: str, new: str) -> list[str]:
    """Copy the extended attributes, which include access control lists and SELinux labels."""
    if sys.platform != "linux":
        return []
    try:
        wanted, inherited = os.listxattr(old), os.listxattr(new)
    except OSError:
        return []  # The file system has none.
    failed = []
    for name in sorted({*wanted, *inherited}):
        try:
            if name not in wanted:
                os.removexattr(new, name)
            elif name not in inherited or os.getxattr(new, name) != os.getxattr(old, name):
                os.setxattr(new, name, os.getxattr(old, name))
        except OSError:
            failed.append(name)
    return [f"its extended attribute {name} could not be kept as it was; set it with `setfattr`" for name in failed]
