"""`placer charts`."""

from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.cli.inputs import InputFlags
from placer.cluster import NO_CLUSTER
from placer.core.errors import Failures
from placer.pipeline.registry import Purpose
from placer.report import charts as report
from placer.report import patches, streams
from placer.sources.helm.chart_list import list_releases


def command(
    paths: opt.Paths = None,
    profiles: opt.Profiles = None,
    charts: opt.Charts = None,
    helmfiles: opt.Helmfiles = None,
    environment: opt.Environment = None,
    fetch: Annotated[bool, Option("--fetch", help="Fill the cache with `helm pull`. This uses the network.")] = False,
    output: Annotated[Literal["text", "json"], opt.output("The format of the list.")] = "text",
    quiet: opt.Quiet = False,
    verbose: opt.IgnoredVerbose = False,
) -> None:
    """List releases, and whether each chart is at hand.

    \b
    Example:
      placer charts --fetch clusters/
    """
    profile = opt.load_profile(profiles, is_optional=True)
    given = InputFlags(paths, None, charts, None, False, helmfiles, environment)
    inventory, notes = given.read(NO_CLUSTER, profile, Purpose.FILES)
    releases, failures = list_releases(inventory, profile, fetch=fetch)
    streams.emit(patches.as_json(report.document(releases)) if output == "json" else report.table(releases))
    opt.tell([*(note for note in notes if note.is_warning), *report.notes(releases)], quiet=quiet, verbose=verbose)
    streams.say([] if quiet else [report.summary(releases, has_fetched=fetch)])
    if failures:
        raise Failures(failures)
