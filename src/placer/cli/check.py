"""`placer check`."""

from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.cli.cluster import read_existing
from placer.diagnostics.exits import exit_code
from placer.engine.review import review
from placer.inventory import files
from placer.inventory.objects import Inventory
from placer.profile.model import Profile
from placer.report import findings, patches, review_json, sarif, streams
from placer.report.progress import Bar


def command(
    paths: opt.Paths = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.Labels = None,
    nodes: opt.Nodes = None,
    cluster: opt.Cluster = None,
    pool: opt.PoolName = None,
    namespace: opt.Namespace = None,
    on_conflict: opt.OnConflict = None,
    output: Annotated[
        Literal["text", "json", "sarif", "github"],
        Option("--output", "-o", case_sensitive=False, help="The format of the report."),
    ] = "text",
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
    only_manifests: opt.OnlyManifests = False,
    _offline: Annotated[bool, Option("--offline", hidden=True)] = False,
    quiet: opt.Quiet = False,
    verbose: opt.Verbose = False,
) -> int:
    """Say what would stay Pending, and why. Never uses the network.

    \b
    Examples:
      placer check k8s/
      kubectl get nodes -o json | placer check --nodes - k8s/
    """
    profile = opt.find_profile(profiles, taints, labels) or Profile()
    existing = read_existing(cluster, nodes)
    inputs, notes = files.gather(paths, only_manifests=only_manifests)
    options = opt.choices(namespace, pool, on_conflict)
    inventory = Inventory(inputs, namespace=options.namespace, cluster=existing.objects)
    with Bar("Reading", inventory.size) as bar:
        result = review(inventory, profile, options, nodes=existing.nodes, progress=bar.advance)
    opt.tell([*existing.notes, *(note for note in notes if note.warning), *result.run.messages], quiet=quiet)
    if output == "text":
        streams.emit(findings.text(result, colour=streams.has_colour()))
    elif output == "github":
        streams.emit(findings.github(result))
    else:
        streams.emit(patches.as_json((sarif if output == "sarif" else review_json).document(result)))
    streams.say(() if quiet else findings.summary(result, verbose=verbose))
    return exit_code((finding.severity for finding in result.findings), strict=strict)
