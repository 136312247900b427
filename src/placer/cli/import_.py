"""`placer import`."""

from typing import Annotated

from typer import Argument

from placer import importers, loading
from placer.cli import options as opt
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.words import count
from placer.inventory import files
from placer.profile import writing
from placer.report import streams
from placer.yamltext.render import inline
from placer.yamltext.source import Source


def command(
    paths: Annotated[
        list[str] | None, Argument(metavar="[FILE]...", help="The default is stdin.", show_default=False)
    ] = None,
    quiet: opt.Quiet = False,
) -> None:
    """Turn a description of nodes, or a CRD, into a profile.

    It reads Nodes, HardwareProfile, AcceleratorProfile, InstanceType, Karpenter's NodePool, eksctl's
    ClusterConfig, Kueue's ResourceFlavor, and the JSON of az, gcloud and aws.

    \b
    Example:
      kubectl get nodes -o json | placer import > placer.yaml
    """
    sources = [each.source for each in files.gather(paths)[0]]
    imported = importers.import_all(sources)
    pools, ending = list(imported.pools.values()), []
    if not (pools or imported.kinds):
        raise PlacerError(f"{sources[0].name} describes no pool")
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
    text = writing.write(title, pools, imported.kinds, imported.comments, ending)
    # What is printed must load, whatever the input held.
    loading.load_source(Source.of_text("<imported profile>", text))
    streams.emit(text)
    made = [count(len(each), noun) for each, noun in ((pools, "pool"), (imported.kinds, "kind")) if each]
    streams.say([] if quiet else [f"Imported {' and '.join(made)}."])
