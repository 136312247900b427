"""`placer move`."""

from typing import Annotated

from typer import Argument

from placer.cli import options as opt
from placer.cli.inputs import Opened, open_input
from placer.cli.output import Destination, edit
from placer.cluster import Cluster
from placer.pipeline import images
from placer.pipeline.stages import real_cluster
from placer.plan.move import Mover
from placer.profile.model import Profile
from placer.report import summary


def command(
    old: Annotated[str, Argument(metavar="FROM", help="The pool to leave.")],
    new: Annotated[str, Argument(metavar="TO", help="The pool to go to.")],
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    cluster_paths: opt.ClusterPaths = None,
    charts: opt.Charts = None,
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
    opened, profile, cluster = open_for_move(
        destination, paths, kustomization, profiles, cluster_paths, charts, namespace, only_manifests=only_manifests
    )
    options = opt.choices(namespace, None, on_conflict)
    real = real_cluster(opened.inventory, profile, cluster)
    mover = Mover(profile, options, images.locked_facts(profile), opened.inventory, old=old, new=new, cluster=real)
    opened.notes.extend(mover.reminders())
    return edit(opened, mover, destination, verb=summary.MOVE, strict=strict, quiet=quiet, verbose=verbose)


def open_for_move(
    destination: Destination,
    paths: list[str] | None,
    kustomization: str | None,
    profiles: list[str] | None,
    cluster_paths: list[str] | None,
    charts: list[str] | None,
    namespace: str | None,
    *,
    only_manifests: bool,
) -> tuple[Opened, Profile, Cluster]:
    """Read all that `move` and `remove` start from."""
    destination.prepare((paths or []) if kustomization is None else [kustomization])
    profile, cluster = opt.need_profile(profiles), Cluster.load(cluster_paths)
    opened = open_input(
        paths,
        cluster=cluster,
        namespace=namespace,
        charts=charts,
        kustomization=kustomization,
        profile=profile,
        purpose=destination.purpose,
        only_manifests=only_manifests,
    )
    return opened, profile, cluster
