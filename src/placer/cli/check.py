"""`placer check`."""

from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.cli.inputs import InputFlags
from placer.cluster import Cluster
from placer.core.errors import Failures, PlacerError
from placer.core.findings import Finding, Severity, exit_code
from placer.pipeline.registry import Purpose
from placer.pipeline.review import review
from placer.report import github, patches, sarif, streams, text
from placer.report import review as report
from placer.report.progress import Bar


def command(
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    nodes: opt.Nodes = None,
    cluster_paths: opt.ClusterPaths = None,
    charts: opt.Charts = None,
    pool: opt.PoolName = None,
    namespace: opt.Namespace = None,
    on_conflict: opt.OnConflict = None,
    output: Annotated[Literal["text", "json", "sarif", "github"], opt.output("The format of the report.")] = "text",
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
    require_verdict: Annotated[
        bool, Option("--require-verdict", help="Exit 1 if anything but a pool's size leaves a workload in doubt.")
    ] = False,
    only_manifests: opt.OnlyManifests = False,
    quiet: opt.Quiet = False,
    verbose: opt.Verbose = False,
) -> int:
    """Say what would stay Pending, and why. Only -k can use the network.

    \b
    Examples:
      placer check k8s/
      kubectl get nodes -o json | placer check --nodes - k8s/
    """
    profile = opt.load_profile(profiles, taints, labels, is_optional=True)
    cluster = Cluster.load(cluster_paths, nodes)
    unread: list[PlacerError] = []
    given = InputFlags(paths, kustomization, charts, namespace, only_manifests)
    inventory, notes = given.open(cluster, profile, Purpose.FILES, unread)
    options = opt.choices(namespace, pool, on_conflict)
    with Bar("Reading", inventory.size) as bar:
        result = review(
            inventory,
            profile,
            options,
            cluster=cluster,
            keep_patches=output == "json",
            unread=unread,
            progress=bar.advance,
        )
    errors = result.run.errors
    if errors and not (result.workloads or result.findings):
        raise Failures(errors)
    opt.tell([*(note for note in notes if note.is_warning), *result.run.messages], quiet=quiet)
    if output == "text":
        streams.emit(text.findings(result.findings, colour=streams.has_colour()))
    elif output == "github":
        streams.emit(github.commands(result.findings))
    else:
        streams.emit(patches.as_json(sarif.review_log(result) if output == "sarif" else report.document(result)))
    streams.say([Failures(errors)] if errors else ())
    streams.say(report.doubted(result) if require_verdict else ())
    streams.say(() if quiet else report.summary(result, verbose=verbose))
    doubts = [Finding("no verdict", severity=Severity.ERROR)] if require_verdict and result.is_in_doubt else []
    return exit_code([*result.findings, *doubts], strict=strict, is_incomplete=bool(errors))
