"""`placer snapshot`."""

from typing import Annotated

from typer import Option

from placer.cli import options as opt
from placer.cluster.kubectl import Kubectl
from placer.core.findings import Finding
from placer.core.words import count
from placer.integrations.snapshot import Taken
from placer.report import streams
from placer.report.progress import Bar


def command(
    context: Annotated[str | None, Option("--context", metavar="NAME", help="The kubeconfig context to use.")] = None,
    kubeconfig: Annotated[str | None, Option("--kubeconfig", metavar="FILE", help="The kubeconfig to use.")] = None,
    timeout: Annotated[
        float, Option("--timeout", min=0.1, max=3600, metavar="SECONDS", help="For one call of kubectl.")
    ] = 120,
    quiet: opt.Quiet = False,
    _verbose: opt.IgnoredVerbose = False,
) -> None:
    """Save what scheduling depends on in a cluster, for --cluster.

    It runs your kubectl and only reads. Secrets, ConfigMaps, environments and arguments are left out.

    \b
    Example:
      placer snapshot --context prod > cluster.json
    """
    kubectl = Kubectl(context=context, kubeconfig=kubeconfig, timeout=timeout)
    with Bar("Listing") as bar:
        taken = Taken(kubectl, bar.update)
    streams.emit_pieces(piece.encode() for piece in taken.text())
    streams.say(
        Finding.warning(f"{gap.kind} was not listed, so verdicts that depend on it will be unknown: {gap.reason}")
        for gap in taken.gaps
    )
    if not quiet:
        nodes, pods = taken.counts["Node"], taken.counts["Pod"]
        others = taken.counts.total() - nodes - pods
        streams.say([f"Saved {count(nodes, 'node')}, {count(pods, 'pod')} and {count(others, 'other object')}."])
