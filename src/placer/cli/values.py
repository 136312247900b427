"""`placer values`."""

from typing import Annotated, Literal

from typer import Argument, Option

from placer.cli import options as opt
from placer.cli.output import Destination
from placer.core.errors import PlacerError
from placer.core.locations import Location, dotted
from placer.inventory import files
from placer.inventory.objects import Inventory
from placer.kube import paths
from placer.pipeline import images
from placer.profile.model import Profile, ValuesEntry
from placer.report import manifests, patches, streams, summary
from placer.sources.helm.chart_store import ChartStore
from placer.sources.helm.chart_values import ChartValues
from placer.sources.helm.path_values import write_values
from placer.sources.helm.renderer import UNKNOWN_NAME, Install
from placer.yamltext.source_file import SourceFile

_LONGEST_SHOWN = 80


def command(
    path: Annotated[
        str | None,
        Argument(metavar="[FILE]", help="A values file, or -. Without one, print a new overlay.", show_default=False),
    ] = None,
    chart: Annotated[
        str | None, Option("--chart", metavar="CHART", help="Render this folder or .tgz, and find the paths.")
    ] = None,
    others: Annotated[
        list[str] | None,
        Option("--values", "-f", metavar="FILE", help="With --chart, values that come before FILE; repeatable."),
    ] = None,
    set_flags: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="With --chart, a value that comes after FILE; repeatable."),
    ] = None,
    charts: opt.Charts = None,
    release_name: Annotated[
        str | None, Option("--release-name", metavar="NAME", help="With --chart, the name that it is installed under.")
    ] = None,
    namespace: opt.Namespace = None,
    strict: Annotated[bool, Option("--strict", help="With --chart, fail if any pod is left unplaced.")] = False,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    pool: opt.PoolName = None,
    at: Annotated[
        list[str] | None,
        Option("--at", metavar="PATH", help="Write here, in place of the profile's `values:`; repeatable."),
    ] = None,
    defaults: Annotated[
        str | None, Option("--defaults", metavar="FILE", help="The output of `helm show values`, or -.")
    ] = None,
    on_conflict: opt.OnConflict = None,
    in_place: opt.InPlace = False,
    diff: opt.Diff = False,
    check: opt.CheckOnly = False,
    output: Annotated[Literal["jsonpatch"] | None, opt.output("Print a patch in place of values.")] = None,
    offline: opt.Offline = False,
    on_unknown_image: opt.OnUnknownImage = "fail",
    ca_file: opt.CaFile = None,
    insecure: opt.Insecure = None,
    timeout: opt.Timeout = 30,
    quiet: opt.Quiet = False,
    verbose: opt.Verbose = False,
) -> int:
    """Write placement into a Helm values file.

    \b
    Examples:
      placer values --chart ./chart -i values.yaml
      placer values -p wallaroo > placement.yaml
      helm show values ./chart | placer values --defaults - -i values.yaml
    """
    destination = Destination(in_place, diff, check, output)
    destination.prepare([path] if path else [])
    if path is None and (diff or check):
        raise PlacerError("--diff and --check compare a file; name one, or - for stdin")
    if chart is not None and (at or defaults):
        raise PlacerError("--chart finds the paths and the defaults itself; drop --at and --defaults")
    if chart is None and (others or set_flags or charts or release_name or strict):
        raise PlacerError(
            "-f, --set, --charts, --release-name and --strict say how to render a chart; add --chart, or drop them"
        )
    profile = opt.load_profile(profiles, taints, labels)
    options = opt.choices(namespace, pool, on_conflict)
    source = SourceFile("<values>", b"") if path is None else files.read_one(path)
    if chart is None:
        shown = None if defaults is None else files.read_one(defaults)
        run, changes, data = write_values(source, _entries(profile, at, pool), profile, options, shown)
    else:
        install = Install(name=release_name or UNKNOWN_NAME, namespace=options.namespace)
        store, lower = ChartStore(Inventory([], charts=charts or ()).chart_folders), others or ()
        release = ChartValues(chart, store, install, source, list(map(files.read_one, lower)), set_flags or ())
        settings = opt.registries(offline, on_unknown_image, ca_file, insecure, timeout)
        run = release.place(images.planner(release.inventory, profile, options, settings), strict=strict)
        changes, data = [change for _, plan in run.carried for change in plan.changes], release.values
    opt.tell(run.messages, quiet=quiet)
    if verbose and chart:
        streams.say(summary.details(run))
    elif verbose:
        streams.say(Location(source.name, 0, dotted(each.route)).describe(each.reason) for each in changes)
    if output:
        streams.emit(patches.as_json([patches.record(source.name, None, data, changes)] if changes else []))
    elif destination.is_stream:
        streams.emit_pieces(manifests.stream(run.rewrites))
    code = destination.deliver(run.changed, quiet=quiet)
    noun = "workload" if chart else "component"
    streams.say([] if quiet else [summary.summary(run, is_dry=destination.is_dry, noun=noun)])
    return code


def _entries(profile: Profile, places: list[str] | None, pool: str | None) -> list[ValuesEntry]:
    if not places:
        # An entry with only a mode is for an operator's setting, which takes a chart to find.
        if not (entries := [each for each in profile.values if each.pools]):
            advice = "pass --chart CHART to have the places found, or --at PATH, or add `values: [{pool: NAME, at: .}]`"
            raise PlacerError(f"the profile does not say where placement goes in the values; {advice}")
        return entries
    if not pool and len(profile.pools) != 1:
        raise PlacerError(f"--at needs one pool; pass --pool with one of: {', '.join(profile.pools)}")
    for place in places:
        if place != "." and (not paths.is_path(place) or "*" in place):
            shown = place if len(place) <= _LONGEST_SHOWN else f"{place[:_LONGEST_SHOWN]}..."
            raise PlacerError(f"--at {shown}: write a dotted path such as server.pod, or . for the top level")
    return [ValuesEntry(at=paths.steps(place), pools=tuple(profile.pools)) for place in places]
