"""Run a planner over the input and deliver the result. `apply`, `move` and `remove` all end here."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from placer.cli import options as opt
from placer.cli.output import Destination
from placer.cli.reading import Opened
from placer.engine.pipeline import Run
from placer.engine.rewrite import rewrite
from placer.kustomize.gathering import Purpose
from placer.plan.planner import Planner
from placer.report import manifests, streams, summary
from placer.report.progress import Bar

Wrap = Callable[[bytes, Run, str], bytes]
"""Takes the edited stream, the run and its summary, and gives what to print."""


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
    """Edit, report, and return the exit code."""
    with Bar("Placing", opened.inventory.size) as bar:
        keep_plans = verbose or wrap is not None or destination.format is not None
        run = rewrite(
            opened.inventory,
            planner,
            strict=strict,
            keep_plans=keep_plans,
            edits_files=destination.purpose is Purpose.FILES,
            progress=bar.advance,
        )
    closing = summary.summary(run, is_dry=destination.is_dry, verb=verb)
    result: Iterable[bytes | memoryview] = ()
    if destination.format:
        result = [_patches(run, destination.format).encode(errors="backslashreplace")]
    elif destination.is_stream:
        stream = manifests.stream(run.rewrites)
        result = [wrap(b"".join(stream), run, closing)] if wrap else stream
    opt.tell([*opened.notes, *run.messages], quiet=quiet)
    streams.say(summary.details(run) if verbose else ())
    streams.say(summary.unused_rules(run) if verbose and verb is summary.PLACE else ())
    streams.emit_pieces(result)
    has_overlays = any(each.is_arranged for each in opened.inventory.inputs)
    code = destination.deliver(run.changed, quiet=quiet, belong_together=has_overlays)
    streams.say([] if quiet else [closing])
    return code


def _patches(run: Run, output: str) -> str:
    from placer.report import patches

    if output == "jsonpatch":
        return patches.jsonpatch(run.written_plans)
    commands, notes = patches.kubectl(run.written_plans)
    run.messages += notes
    return commands
