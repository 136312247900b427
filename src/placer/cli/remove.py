"""`placer remove`."""

from typing import Annotated

from typer import Argument

from placer.cli import options as opt
from placer.cli.move import open_for_move
from placer.cli.output import Destination, edit
from placer.pipeline import images
from placer.plan.move import Mover
from placer.report import summary


def command(
    pool: Annotated[str, Argument(metavar="POOL", help="The pool whose placement is to go.")],
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    cluster_paths: opt.ClusterPaths = None,
    charts: opt.Charts = None,
    namespace: opt.Namespace = None,
    in_place: opt.InPlace = False,
    diff: opt.Diff = False,
    check: opt.CheckOnly = False,
    output: opt.Patches = None,
    strict: opt.StrictEdit = False,
    only_manifests: opt.OnlyManifests = False,
    quiet: opt.Quiet = False,
    verbose: opt.Verbose = False,
) -> int:
    """Take a pool's selector, affinity, tolerations and labels out of workloads.

    \b
    Example:
      placer remove spot -i k8s/
    """
    destination = Destination(in_place, diff, check, output)
    opened, profile, _ = open_for_move(
        destination, paths, kustomization, profiles, cluster_paths, charts, namespace, only_manifests=only_manifests
    )
    options = opt.choices(namespace, None, None)
    mover = Mover(profile, options, images.locked_facts(profile), opened.inventory, old=pool, new=None)
    opened.notes.extend(mover.reminders())
    return edit(opened, mover, destination, verb=summary.FREE, strict=strict, quiet=quiet, verbose=verbose)
