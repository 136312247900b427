"""`placer remove`."""

from typing import Annotated

from typer import Argument

from placer.cli import options as opt
from placer.cli.inputs import InputFlags
from placer.cli.move import open_for_move
from placer.cli.output import Destination, edit
from placer.report import summary


def command(
    pool: Annotated[str, Argument(metavar="POOL", help="The pool whose placement is to go.")],
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    cluster_paths: opt.ClusterPaths = None,
    charts: opt.Charts = None,
    helmfiles: opt.Helmfiles = None,
    environment: opt.Environment = None,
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
    given = InputFlags(paths, kustomization, charts, namespace, only_manifests, helmfiles, environment)
    opened, mover = open_for_move(given, destination, profiles, cluster_paths, old=pool)
    return edit(opened, mover, destination, verb=summary.FREE, strict=strict, quiet=quiet, verbose=verbose)
