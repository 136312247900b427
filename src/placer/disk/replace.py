"""Replace files so that each is wholly old or wholly new."""

from __future__ import annotations

import os
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from msgspec import Struct

from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import cause
from placer.disk import Replacement, journal, signals
from placer.disk.journal import Rename

_LOCK_POLL_SECONDS = 0.01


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


def replace_all(replacements: Sequence[Replacement], *, belong_together: bool) -> list[Finding]:
    """Stage and rename the files, and return the warnings."""
    with _batch() as batch:
        # A new file goes first, since another may come to list it.
        batch.run(sorted(replacements, key=lambda each: each.old is not None), belong_together=belong_together)
    return batch.warnings()


def finish_all(roots: Sequence[str]) -> list[str]:
    """Do the renames that an interrupted run left undone under some folders, and return the files' names."""
    done = []
    for record, renames in journal.under(roots):
        with _batch() as batch:
            batch.resume(record, renames)
        done += batch.done
    return done


@contextmanager
def _batch() -> Iterator[_Batch]:
    with signals.deferred() as arrived, ExitStack() as held:
        batch = _Batch(arrived, held)
        try:
            yield batch
        except (OSError, PlacerError) as error:
            problem = f"cannot be written: {cause(error)}" if isinstance(error, OSError) else error.message
            where = error.where if isinstance(error, PlacerError) and error.where.file else Location(batch.current)
            raise PlacerError(f"{problem}. {batch.state()}", where) from None
        except MemoryError:
            raise PlacerError(f"placer ran out of memory. {batch.state()}", Location(batch.current)) from None
        finally:
            batch.clean_up()
    batch.stop_if_signalled()


class _Batch(Struct, eq=False):
    arrived: list[int]
    held: ExitStack
    current: str = ""
    done: list[str] = []
    _staged: list[str] = []
    _lost: dict[str, list[str]] = {}
    _record: str = ""
    _is_resumable: bool = False
    """Whether the job is half done, and its record and staged files must stay."""

    def run(self, replacements: Sequence[Replacement], *, belong_together: bool) -> None:
        renames = []
        for each in replacements:
            self.stop_if_signalled()
            self.current = each.path
            renames.append(self._stage(each))
        for each, rename in zip(replacements, renames, strict=True):
            self.current = each.path
            _require_unchanged(rename)
        if belong_together and len(renames) > 1:
            self._keep_record(renames, replacements[0].path)
        for each, rename in zip(replacements, renames, strict=True):
            self._commit(each.path, rename)
        self._is_resumable = False

    def resume(self, record: str, renames: Sequence[Rename]) -> None:
        self.current = record
        # A run that is still at work holds the lock, and then removes its record.
        with suppress(FileNotFoundError):
            self.held.enter_context(self._locked(record))
        if os.path.exists(record):
            self._record, self._staged, self._is_resumable = record, [each.staged for each in renames], True
            for each in journal.outstanding(record, renames):
                self._commit(os.path.relpath(each.path), each)
            self._is_resumable = False

    def warnings(self) -> list[Finding]:
        return [Finding.warning(lost, Location(path)) for path in self.done for lost in self._lost.get(path, ())]

    def state(self) -> str:
        done = f"Already replaced: {', '.join(self.done)}" if self.done else "No file was changed"
        advice = ["Run the same command again to finish"] if self._is_resumable and self.done else []
        return ". ".join([done, *map(str, self.warnings()), *advice])

    def stop_if_signalled(self) -> None:
        if self.arrived:
            raise signals.Interrupted(Location().describe(f"Interrupted. {self.state()}"))

    def clean_up(self) -> None:
        for path in () if self._is_resumable else filter(None, [self._record, *self._staged]):
            with suppress(OSError):
                os.unlink(path)

    def _stage(self, replacement: Replacement) -> Rename:
        target, exists = os.path.realpath(replacement.path), replacement.old is not None
        if exists and not stat.S_ISREG(os.stat(replacement.path).st_mode):
            raise PlacerError("is not a regular file, so it cannot be edited in place")
        # A rename would get past a read-only file's mode.
        if exists and not os.access(target, os.W_OK):
            raise PlacerError("cannot be written: it is read-only")
        temporary = os.path.join(os.path.dirname(target), f".placer-{os.urandom(6).hex()}.tmp")
        self._staged.append(temporary)
        mode = 0o600 if exists else 0o666
        with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
            stream.write(replacement.new)
            stream.flush()
            if exists:
                self._lost[replacement.path] = carry_over(target, temporary)
            os.fsync(stream.fileno())
        old, new = journal.checksum(replacement.old), journal.checksum(replacement.new)
        return Rename(os.path.abspath(replacement.path), target, temporary, old, new)

    def _keep_record(self, renames: Sequence[Rename], first: str) -> None:
        try:
            with journal.create() as record:
                self._record = record.name
                self.held.enter_context(self._locked(record.name))
                journal.write(record, renames)
        except OSError as error:
            self._record = ""
            self._lost.setdefault(first, []).append(
                f"an interrupted run could not be finished, as {journal.folder()} cannot be written: {cause(error)}; "
                "set XDG_STATE_HOME to a folder that can"
            )

    def _commit(self, name: str, rename: Rename) -> None:
        self.current = name
        with self._locked(os.path.dirname(rename.target)):
            _require_unchanged(rename)
            if not self.done:
                self.stop_if_signalled()
            os.replace(rename.staged, rename.target)
            self.done.append(name)
            self._is_resumable = bool(self._record)

    @contextmanager
    def _locked(self, path: str) -> Iterator[None]:
        """Keep other placer runs out of a folder or a record. This leaves no lock file behind."""
        if sys.platform == "win32":
            yield
            return
        descriptor = os.open(path, os.O_RDONLY)
        try:
            while _is_held_elsewhere(descriptor):
                self.stop_if_signalled()
                time.sleep(_LOCK_POLL_SECONDS)
            yield
        finally:
            os.close(descriptor)


def _require_unchanged(rename: Rename) -> None:
    # Another run may have made the very same edit.
    if journal.checksum_of(rename.target) not in (rename.old, rename.new):
        raise PlacerError("changed since placer read it, so it was left as it is; run placer again")


def _is_held_elsewhere(descriptor: int) -> bool:
    """Take a lock if it is free."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)  # Some network file systems have no locks.
    return False
