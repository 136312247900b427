"""`placer simulate`."""

import gc
from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.cli.clusters import ClusterFlags, LiveFlags
from placer.cli.inputs import InputFlags, Opened
from placer.core.errors import PlacerError
from placer.core.findings import exit_code
from placer.inventory.objects import Inventory
from placer.pipeline.registry import Purpose
from placer.pipeline.simulate import simulate
from placer.report import github, patches, sarif, simulation, streams
from placer.report.markdown import markdown
from placer.report.progress import Bar
from placer.report.summary import unexamined
from placer.simulation.results import Result
from placer.simulation.what_if import WhatIf

Format = Literal["text", "json", "sarif", "github", "markdown"]


def command(
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    nodes: opt.Nodes = None,
    cluster_paths: opt.ClusterPaths = None,
    live: opt.Live = False,
    context: opt.KubeContext = None,
    kubeconfig: opt.Kubeconfig = None,
    timeout: opt.KubectlTimeout = opt.KUBECTL_SECONDS,
    charts: opt.Charts = None,
    helmfiles: opt.Helmfiles = None,
    environment: opt.Environment = None,
    namespace: opt.Namespace = None,
    release_name: Annotated[
        str | None,
        Option("--release-name", metavar="NAME", help="The input is all of this release, so delete what it lacks."),
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(
            "--without",
            metavar="POOL|NODE|SELECTOR",
            help="Take these nodes away and reschedule their pods; repeatable.",
        ),
    ] = None,
    without_each: Annotated[
        str | None, Option("--without-each", metavar="LABEL", help="Do that for each value of a node label in turn.")
    ] = None,
    retaint: Annotated[bool, Option("--retaint", help="Give nodes the taints that the profile declares.")] = False,
    output: Annotated[Format, opt.output("The format of the report.")] = "text",
    strict: Annotated[bool, Option("--strict/--no-strict", help="Exit 1 on at-risk and unknown too.")] = True,
    only_manifests: opt.OnlyManifests = False,
    quiet: opt.Quiet = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Show every pool, and each workload on its own.")] = False,
) -> int:
    """Say whether a whole release would run on a cluster.

    With --live or --cluster and no input, show each pool's use. Only --live and -k use the network.

    \b
    Examples:
      helm template shop ./chart | placer simulate --live --release-name shop
      placer simulate --cluster cluster.json --without-each topology.kubernetes.io/zone
    """
    profile = opt.load_profile(profiles, taints, labels, is_optional=True)
    if without_each is not None and not without_each.strip():
        raise PlacerError("--without-each needs a label, such as topology.kubernetes.io/zone")
    if release_name is not None and not release_name.strip():
        raise PlacerError("--release-name is empty; give the name that Helm knows the release by, or drop the flag")
    what_if = WhatIf(without=without or (), without_each=(without_each or "").strip(), retaint=retaint)
    given = InputFlags(paths, kustomization, charts, namespace, only_manifests, helmfiles, environment)
    source = ClusterFlags(cluster_paths, nodes, LiveFlags(live, context, kubeconfig, timeout))
    is_alone = source.is_alone(given.named) or bool(what_if and not given.named)
    if source.takes_stdin and ("-" in (paths or ()) or not (given.named or is_alone)):
        raise PlacerError("stdin cannot hold both the cluster and the release; put one of them in a file")
    # A program that reads a what-if's report is given the lines of the cluster's files.
    cluster = source.load(is_alone=is_alone and (not what_if or output in ("text", "markdown")))
    # The cluster's objects last for the whole run, so the collector need not look at them again.
    gc.freeze()
    if is_alone:
        opened = Opened(Inventory([], cluster=cluster), list(cluster.notes))
    else:
        opened = given.open(cluster, profile, Purpose.RELEASE)
    with Bar("Simulating") as bar:
        result = simulate(
            opened.inventory, cluster, profile, what_if, release_name=(release_name or "").strip(), progress=bar.update
        )
    opt.tell([*(note for note in opened.notes if note.is_warning or note in cluster.notes), *result.notes], quiet=quiet)
    streams.emit(_report(result, output, verbose=verbose))
    streams.say(() if quiet or output == "text" else simulation.summary(result))
    streams.say(() if quiet else unexamined(result.unexamined, verbose=verbose))
    return exit_code([result.verdict.finding], strict=strict)


def _report(result: Result, output: Format, *, verbose: bool) -> str:
    if output == "text":
        return simulation.as_text(result, colour=streams.has_colour(), verbose=verbose)
    if output == "markdown":
        return markdown(result, verbose=verbose)
    if output == "github":
        return github.commands(simulation.findings(result))
    return patches.as_json(sarif.simulation_log(result) if output == "sarif" else simulation.document(result))
