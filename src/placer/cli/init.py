"""`placer init`."""

import os
import shlex
from collections.abc import Iterator

from placer import disk, loader, starter
from placer.cli import options as opt
from placer.cli.clusters import ClusterFlags, LiveFlags
from placer.cli.inputs import InputFlags
from placer.cluster import NO_CLUSTER
from placer.core.errors import Failures, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.core.words import printable
from placer.inventory.objects import Inventory
from placer.pipeline.registry import Purpose
from placer.report import streams


def command(
    cluster_paths: opt.ClusterPaths = None,
    live: opt.Live = False,
    context: opt.KubeContext = None,
    kubeconfig: opt.Kubeconfig = None,
    timeout: opt.KubectlTimeout = opt.KUBECTL_SECONDS,
    charts: opt.Charts = None,
    quiet: opt.Quiet = False,
) -> None:
    """Write a first placer.yaml, from a cluster and this folder.

    It has the cluster's pools, and the fewest rules that keep each workload where it is pinned today. Rules that
    would change a running workload are left as comments.

    \b
    Example:
      placer init --live
    """
    for name in filter(os.path.lexists, loader.FILE_NAMES):
        raise PlacerError("is here already; edit it, or move it away to start again", Location(name))
    flags = LiveFlags(live, context, kubeconfig, timeout)
    source = ClusterFlags(cluster_paths, None, flags)
    if not source.is_whole:
        raise PlacerError("init needs a cluster; pass --live, or --cluster with a `placer snapshot`")
    cluster = source.load(is_alone=True)
    dumps = [os.path.relpath(each) for each in filter(os.path.exists, cluster_paths or ())]
    dumps = [each for each in dumps if each != os.curdir and disk.is_inside(each, os.curdir)]
    unread: list[PlacerError] = []
    made = starter.start(cluster, _repository(charts, dumps, unread), dumps)
    skipped = (Finding.warning(f"not read: {each.message}", each.where) for each in unread)
    name = loader.FILE_NAMES[0]
    warnings = disk.replace_files([disk.Replacement(name, None, made.text.encode())])
    opt.tell([*cluster.notes, *made.notes, *skipped, *warnings], quiet=quiet)
    commands = (shlex.join(["placer", *words]) for words in _next_steps(made, source, charts or []))
    streams.emit("" if quiet else f"Wrote {name}: {made.summary}\nNext: {printable(' && '.join(commands))}\n")


def _next_steps(made: starter.Starter, source: ClusterFlags, charts: list[str]) -> Iterator[list[str]]:
    if not made.has_workloads:
        yield ["check", *source.words()]
        return
    stores = [word for each in charts for word in ("--charts", each)]
    if made.lacks_charts:
        yield ["charts", "--fetch", *stores, os.curdir]
    yield ["apply", "--diff", *stores, *(["-n", made.namespace] if made.namespace else []), os.curdir]


def _repository(charts: list[str] | None, dumps: list[str], unread: list[PlacerError]) -> Inventory:
    """Read the working folder, but for the cluster's own files. It may hold nothing yet."""
    flags = InputFlags([os.curdir], None, charts, None, False, None, None)
    try:
        inventory, _ = flags.open(NO_CLUSTER, None, Purpose.FILES, unread)
    except Failures:
        return Inventory([])
    inventory.inputs = [
        each for each in inventory.inputs if not any(disk.is_inside(each.source.name, dump) for dump in dumps)
    ]
    return inventory
