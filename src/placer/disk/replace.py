"""Replace files so that each is wholly old or wholly new."""

from __future__ import annotations

import os
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.diagnostics.words import cause
from placer.disk import Replacement, signals
from placer.disk.attributes import carry_over

_LOCK_POLL_SECONDS = 0.01


def replace_all(replacements: Sequence[Replacement]) -> list[Note]:
    """Stage and rename the files, and return the warnings."""
    with signals.deferred() as arrived:
        batch = _Batch(arrived)
        try:
            batch.run(replacements)
        except (OSError, PlacerError) as error:
            problem = f"cannot be written: {cause(error)}" if isinstance(error, OSError) else error.message
            raise PlacerError(f"{problem}. {batch.state()}", Location(batch.current)) from None
        except MemoryError:
            raise PlacerError(f"placer ran out of memory. {batch.state()}", Location(batch.current)) from None
        finally:
            batch.clean_up()
    batch.stop_if_signalled()
    return batch.warnings()


class _Batch:
    def __init__(self, arrived: list[int]) -> None:
        self.current = ""
        self._arrived = arrived
        self._staged: list[str] = []
        self._lost: dict[str, list[str]] = {}
        self._done: list[str] = []

    def run(self, replacements: Sequence[Replacement]) -> None:
        for each in replacements:
            self.stop_if_signalled()
            self.current = each.path
            self._stage(each)
        for each, temporary in zip(replacements, self._staged, strict=True):
            self.current = each.path
            self._commit(each, temporary)

    def warnings(self) -> list[Note]:
        return [Note(lost, Location(path), warning=True) for path in self._done for lost in self._lost.get(path, ())]

    def state(self) -> str:
        done = f"Already replaced: {', '.join(self._done)}" if self._done else "No file was changed"
        return ". ".join([done, *map(str, self.warnings())])

    def stop_if_signalled(self) -> None:
        if self._arrived:
            raise signals.Interrupted(Location().describe(f"Interrupted. {self.state()}"))

    def clean_up(self) -> None:
        for temporary in self._staged[len(self._done) :]:
            with suppress(OSError):
                os.unlink(temporary)

    def _stage(self, replacement: Replacement) -> None:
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

    def _commit(self, replacement: Replacement, temporary: str) -> None:
        target = os.path.realpath(replacement.path)
        with self._locked(os.path.dirname(target)):
            try:
                with open(target, "rb") as stream:
                    present = stream.read()
            except FileNotFoundError:
                present = None
            # Another run may have made the very same edit.
            if present not in (replacement.old, replacement.new):
                raise PlacerError("changed since placer read it, so it was left as it is; run placer again")
            self.stop_if_signalled()
            os.replace(temporary, target)
            self._done.append(replacement.path)

    @contextmanager
    def _locked(self, folder: str) -> Iterator[None]:
        """Keep other placer runs from replacing files in a folder. This leaves no lock file behind."""
        if sys.platform == "win32":
            yield
            return
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            while _is_held_elsewhere(descriptor):
                self.stop_if_signalled()
                time.sleep(_LOCK_POLL_SECONDS)
            yield
        finally:
            os.close(descriptor)


def _is_held_elsewhere(descriptor: int) -> bool:
    """Take a lock if it is free."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)  # Some network file systems have no locks.
    return False
