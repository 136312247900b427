"""`placer explain`."""

from typing import Annotated

from typer import Option

from placer.cli import options as opt
from placer.cli.clusters import ClusterFlags, LiveFlags
from placer.cli.inputs import InputFlags
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.importers.nodes import pools_of
from placer.inventory import files
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.pipeline.registry import Purpose
from placer.pipeline.review import review
from placer.report import explain, streams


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
    pool: opt.PoolName = None,
    namespace: opt.Namespace = None,
    on_conflict: opt.OnConflict = None,
    only_pools: Annotated[bool, Option("--pools", help="Print the pools without waiting for stdin.")] = False,
    quiet: opt.Quiet = False,
    _verbose: opt.IgnoredVerbose = False,
) -> None:
    """Show where each workload fits and which rule wins.

    With no manifests, print each pool's selector and tolerations.

    \b
    Examples:
      placer explain k8s/
      placer explain -p wallaroo
    """
    given = InputFlags(paths, kustomization, charts, namespace, False, helmfiles, environment)
    is_named = bool(given.named)
    if only_pools and is_named:
        raise PlacerError("--pools takes no manifests; drop it or the paths")
    cluster = ClusterFlags(cluster_paths, nodes, LiveFlags(live, context, kubeconfig, timeout)).load()
    profile = opt.load_profile(profiles, taints, labels, is_optional=bool(cluster.nodes))
    empty = Inventory([], namespace=(namespace or "").strip(), cluster=cluster, charts=charts or ())
    inventory, notes = given.open(cluster, profile, Purpose.FILES) if is_named else (empty, list(cluster.notes))
    if not (is_named or only_pools) and files.has_piped_stdin():
        try:
            inventory.inputs = [Input.of_file(files.read_stdin())]
        except files.NoInput:
            notes.append(Finding("stdin holds no manifests, so these are the pools"))
    if inventory.inputs:
        options = opt.choices(namespace, pool, on_conflict)
        result = review(inventory, profile, options, cluster=cluster, keep_subjects=True)
        result.run.raise_errors()
        opt.tell(
            [*(note for note in notes if note.is_warning or note in cluster.notes), *result.run.messages], quiet=quiet
        )
        streams.emit(explain.workloads(result))
        return
    if not profile.pools:
        profile.pools = {each.name: each for each in pools_of(cluster.nodes)}
    if not profile.pools:
        raise PlacerError("the profile has no pools to print; name some manifests")
    opt.tell(notes, quiet=quiet)
    streams.emit(explain.pools(profile.named((pool or "*",))))
