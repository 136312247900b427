"""Where edited text goes. `apply`, `move`, `remove` and `values` all end here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from placer import disk
from placer.cli import options as opt
from placer.cli.inputs import Opened
from placer.core.errors import PlacerError
from placer.core.findings import Finding, Severity, exit_code
from placer.core.locations import Location
from placer.inventory.files import WHY, is_generated
from placer.inventory.repository import Repositories
from placer.pipeline.driver import Rewrite, Run
from placer.pipeline.registry import Purpose
from placer.pipeline.stages import rewrite
from placer.plan.planner import Planner
from placer.report import manifests, streams, summary
from placer.report.progress import Bar

Wrap = Callable[[bytes, Run, str], bytes]
"""Takes the edited stream, the run and its summary, and gives what to print."""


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
            from placer.disk.replace import finish_all

            finished = finish_all([each.root for each in Repositories().of_all(paths)])
            streams.say(Location(each).describe("changed, to finish an interrupted run") for each in finished)

    def deliver(self, changed: Sequence[Rewrite], *, quiet: bool, belong_together: bool = False) -> int:
        """Write the files or the diff, and return the exit code."""
        for each in changed if self.purpose is Purpose.FILES else ():
            if is_generated(each.source):
                message = f"it needs an edit, but {WHY}; change what it is generated from"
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
        return exit_code([Finding("would change", severity=Severity.ERROR)] if self.check and changed else [])


def _replacement(rewrite: Rewrite) -> disk.Replacement:
    source = rewrite.source
    is_new = not source.raw and not os.path.exists(source.name)
    return disk.Replacement(source.name, None if is_new else source.raw, source.saved(rewrite.splices))


def edit(
    opened: Opened,
    planner: Planner,
    destination: Destination,
    *,
    verb: summary.Verb,
    strict: bool,
    quiet: bool,
    verbose: bool,
    wrap: Wrap | None = None,
) -> int:
    """Run a planner over the input, report, deliver the result, and return the exit code."""
    with Bar("Placing", opened.inventory.size) as bar:
        keep_plans = verbose or wrap is not None or destination.format is not None
        run = rewrite(
            opened.inventory,
            planner,
            strict=strict,
            keep_plans=keep_plans,
            edits_files=destination.purpose is Purpose.FILES,
            progress=bar.advance,
            meter=bar.meter,
        )
    closing = summary.summary(run, is_dry=destination.is_dry, verb=verb)
    result: Iterable[bytes | memoryview] = ()
    if destination.format:
        result = [_patches(run, destination.format).encode(errors="backslashreplace")]
    elif destination.is_stream:
        stream = manifests.stream(run.rewrites)
        result = [wrap(b"".join(stream), run, closing)] if wrap else stream
    opt.tell([*opened.notes, *run.messages], quiet=quiet, verbose=verbose)
    streams.say(summary.details(run) if verbose else ())
    streams.say(summary.unused_rules(run) if verbose and verb is summary.PLACE else ())
    streams.emit_pieces(result)
    for trial in run.trials if destination.in_place and run.changed else ():
        with Bar("Building") as bar:
            notes = trial(run.changed, bar.update)
        opt.tell(notes, quiet=quiet)
    code = destination.deliver(run.changed, quiet=quiet, belong_together=run.rewrites_belong_together)
    streams.say([] if quiet else [closing])
    return code


def _patches(run: Run, output: str) -> str:
    from placer.report import patches

    if output == "jsonpatch":
        return patches.jsonpatch(run.written_plans)
    commands, notes = patches.kubectl(run.written_plans)
    run.messages += notes
    return commands
