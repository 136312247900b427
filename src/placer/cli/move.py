"""`placer move`."""

from typing import Annotated

from typer import Argument

from placer.cli import options as opt
from placer.cli.inputs import InputFlags, Opened
from placer.cli.output import Destination, edit
from placer.cluster import Cluster
from placer.pipeline import images
from placer.pipeline.stages import real_cluster
from placer.plan.move import Mover
from placer.report import summary


def command(
    old: Annotated[str, Argument(metavar="FROM", help="The pool to leave.")],
    new: Annotated[str, Argument(metavar="TO", help="The pool to go to.")],
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    cluster_paths: opt.ClusterPaths = None,
    charts: opt.Charts = None,
    helmfiles: opt.Helmfiles = None,
    environment: opt.Environment = None,
    namespace: opt.Namespace = None,
    on_conflict: opt.OnConflict = None,
    in_place: opt.InPlace = False,
    diff: opt.Diff = False,
    check: opt.CheckOnly = False,
    output: opt.Patches = None,
    strict: opt.StrictEdit = False,
    only_manifests: opt.OnlyManifests = False,
    quiet: opt.Quiet = False,
    verbose: opt.Verbose = False,
) -> int:
    """Move workloads from one pool to another.

    Each workload that selects, prefers or tolerates FROM will do the same for TO.

    \b
    Example:
      placer move old-nodes karpenter --diff k8s/
    """
    destination = Destination(in_place, diff, check, output)
    given = InputFlags(paths, kustomization, charts, namespace, only_manifests, helmfiles, environment)
    opened, mover = open_for_move(given, destination, profiles, cluster_paths, on_conflict, old=old, new=new)
    return edit(opened, mover, destination, verb=summary.MOVE, strict=strict, quiet=quiet, verbose=verbose)


def open_for_move(
    given: InputFlags,
    destination: Destination,
    profiles: list[str] | None,
    cluster_paths: list[str] | None,
    on_conflict: str | None = None,
    *,
    old: str,
    new: str | None = None,
) -> tuple[Opened, Mover]:
    """Read all that `move` and `remove` start from, and return the input with its planner."""
    destination.prepare(given.named)
    profile, cluster = opt.load_profile(profiles), Cluster.load(cluster_paths)
    opened = given.read(cluster, profile, destination.purpose)
    options = opt.choices(given.namespace, None, on_conflict)
    real = None if new is None else real_cluster(opened.inventory, profile, cluster)
    mover = Mover(profile, options, images.locked_facts(profile), opened.inventory, old=old, new=new, cluster=real)
    opened.notes.extend(mover.reminders())
    return opened, mover
