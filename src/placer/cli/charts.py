"""`placer charts`."""

from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.core.errors import Failures
from placer.inventory import files
from placer.inventory.objects import Inventory
from placer.report import charts as report
from placer.report import patches, streams
from placer.sources.helm.chart_list import list_releases


def command(
    paths: opt.Paths = None,
    charts: opt.Charts = None,
    fetch: Annotated[bool, Option("--fetch", help="Fill the cache with `helm pull`. This uses the network.")] = False,
    output: Annotated[Literal["text", "json"], opt.output("The format of the list.")] = "text",
    quiet: opt.Quiet = False,
    _verbose: opt.IgnoredVerbose = False,
) -> None:
    """List Flux and Argo CD releases, and whether each chart is at hand.

    \b
    Example:
      placer charts --fetch clusters/
    """
    inputs, notes = files.gather(paths)
    releases, failures = list_releases(Inventory(inputs, charts=charts or ()), fetch=fetch)
    streams.emit(patches.as_json(report.document(releases)) if output == "json" else report.table(releases))
    opt.tell([*(note for note in notes if note.is_warning), *report.notes(releases)], quiet=quiet)
    streams.say([] if quiet else [report.summary(releases, has_fetched=fetch)])
    if failures:
        raise Failures(failures)
