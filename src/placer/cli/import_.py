"""`placer import`."""

from typing import Annotated, Literal

from typer import Argument, Option

from placer import importers, loader
from placer.cli import options as opt
from placer.cli.clusters import ClusterFlags, LiveFlags
from placer.core.errors import PlacerError
from placer.core.words import count
from placer.profile import writer
from placer.report import streams
from placer.yamltext.render import inline
from placer.yamltext.source_file import SourceFile


def command(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="[PATH]...", help="Files or folders. The default is stdin.", show_default=False),
    ] = None,
    limits: Annotated[
        Literal["max", "default"],
        Option(
            "--limits",
            help="Take a HardwareProfile's limits from its maxCount, or like newer OpenShift AI from its defaultCount.",
        ),
    ] = "max",
    live: opt.Live = False,
    context: opt.KubeContext = None,
    kubeconfig: opt.Kubeconfig = None,
    timeout: opt.KubectlTimeout = opt.KUBECTL_SECONDS,
    quiet: opt.Quiet = False,
) -> None:
    """Turn a description of nodes, or a CRD, into a profile.

    It reads Nodes, Karpenter's NodePool, eksctl's ClusterConfig, OpenShift's MachineSet, Kueue's
    ResourceFlavor, HardwareProfile, AcceleratorProfile, InstanceType, and the JSON of az, gcloud, aws and
    terraform show. Sources that describe one pool are merged.

    \b
    Examples:
      placer import --live
      kubectl get nodes -o json | placer import > placer.yaml
    """
    if flags := LiveFlags(live, context, kubeconfig, timeout):
        if paths:
            raise PlacerError("--live, --context and --kubeconfig read the cluster, so drop the paths")
        from placer.cluster import node_pools

        cluster = ClusterFlags(None, None, flags).load()
        opt.tell(cluster.notes, quiet=quiet)
        imported = node_pools.imported(cluster, limits_at_default=limits == "default")
    else:
        inputs, notes = importers.gather(paths)
        opt.tell(notes, quiet=quiet)
        imported = importers.import_all(inputs, limits_at_default=limits == "default")
        if not (imported.pools or imported.kinds):
            raise PlacerError(f"{', '.join(paths or [inputs[0].source.name])} describes no pool")
    opt.tell(imported.notes, quiet=quiet)
    pools, ending = list(imported.pools.values()), []
    if len(pools) > 1:
        plain = next((pool for pool in pools if not pool.taints), pools[0])
        special = next(pool for pool in reversed(pools) if pool is not plain)
        ending = [
            "# Choose a pool with --pool NAME or the annotation placer/pool, or write rules:",
            "# rules:",
            '#   - match: {name: "batch-*"}',
            f"#     pool: {inline(special.name)}",
            f"#   - pool: {inline(plain.name)}",
        ]
    title = f"Imported from {' and '.join(imported.origins)}."
    text = writer.write(title, pools, imported.kinds, imported.comments, ending)
    # What is printed must load, whatever the input held.
    loader.load_source(SourceFile.of_text("<imported profile>", text))
    streams.emit(text)
    made = [count(len(each), noun) for each, noun in ((pools, "pool"), (imported.kinds, "kind")) if each]
    streams.say([] if quiet else [f"Imported {' and '.join(made)}."])
