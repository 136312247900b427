"""Where edited text goes: `apply` and `values` take the same flags."""

from __future__ import annotations

import os
from collections.abc import Sequence

from placer import disk
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.exits import Severity, exit_code
from placer.diagnostics.locations import Location
from placer.engine.pipeline import Rewrite
from placer.inventory import generated
from placer.kustomize.gathering import Purpose
from placer.records import NamedTuple
from placer.report import streams


class Destination(NamedTuple):
    """The output flags."""

    in_place: bool
    diff: bool
    check: bool
    format: str | None

    @property
    def is_stream(self) -> bool:
        """Whether the edited text itself is printed."""
        return not any(self)

    @property
    def is_dry(self) -> bool:
        """Whether the changes are only described."""
        return not (self.is_stream or self.in_place)

    @property
    def purpose(self) -> Purpose:
        """Whether the result is changes to files, or objects to print."""
        return Purpose.STREAM if self.is_stream or self.format else Purpose.FILES

    def prepare(self, paths: Sequence[str]) -> None:
        """Refuse flags that contradict each other. With -i, finish an interrupted run before anything is read."""
        if self.in_place and (not paths or "-" in paths):
            raise PlacerError("-i changes files, and stdin is none; name a file, or drop -i")
        if self.in_place and self.check:
            raise PlacerError("-i changes files and --check changes nothing; drop one")
        if self.format and (self.in_place or self.diff):
            raise PlacerError(f"-o {self.format} cannot be used with -i or --diff; drop one")
        if self.in_place:
            from placer.inventory.nearby import roots_of

            finished = disk.finish_replacing(roots_of(paths))
            streams.say(Location(each).describe("changed, to finish an interrupted run") for each in finished)

    def deliver(self, changed: Sequence[Rewrite], *, quiet: bool, belong_together: bool = False) -> int:
        """Write the files or the diff, and return the exit code."""
        for each in changed if self.purpose is Purpose.FILES else ():
            if generated.is_generated(each.source):
                message = f"it needs an edit, but {generated.WHY}; change what it is generated from"
                raise PlacerError(message, Location(each.source.name))
        diffs = []
        if self.diff:
            from placer.report.diff import unified

            colour = streams.has_colour()
            diffs = [unified(each.source, each.splices, colour=colour) for each in changed]
        # A full or closed stdout then stops the run before any file is replaced.
        streams.emit(b"".join(diffs))
        if self.in_place:
            streams.say(disk.replace_files([_replacement(each) for each in changed], belong_together=belong_together))
        if self.diff:
            wide = (each.source for each in changed if each.source.encoding != "utf-8")
            streams.say(
                Location(each.name).describe("warning: git cannot apply a diff to UTF-16; use -i") for each in wide
            )
        if (self.check or self.in_place) and not quiet:
            verb = "would change" if self.check else "changed"
            streams.say(Location(each.source.name).describe(verb) for each in changed)
        return exit_code([Severity.ERROR] if self.check and changed else [])


def _replacement(rewrite: Rewrite) -> disk.Replacement:
    source = rewrite.source
    is_new = not source.raw and not os.path.exists(source.name)
    return disk.Replacement(source.name, None if is_new else source.raw, source.saved(rewrite.splices))
