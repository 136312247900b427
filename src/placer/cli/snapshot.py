"""`placer snapshot`."""

from placer.cli import options as opt
from placer.cli.clusters import LiveFlags
from placer.core.words import count
from placer.report import streams


def command(
    context: opt.KubeContext = None,
    kubeconfig: opt.Kubeconfig = None,
    timeout: opt.KubectlTimeout = opt.KUBECTL_SECONDS,
    quiet: opt.Quiet = False,
    _verbose: opt.IgnoredVerbose = False,
) -> None:
    """Save what scheduling depends on in a cluster, for --cluster.

    It runs your kubectl and only reads. Secrets, ConfigMaps, environments and arguments are left out.

    \b
    Example:
      placer snapshot --context prod > cluster.json
    """
    taken = LiveFlags(True, context, kubeconfig, timeout).take()
    streams.emit_pieces(piece.encode() for piece in taken.text())
    streams.say(taken.warnings)
    if not quiet:
        nodes, pods = taken.counts["Node"], taken.counts["Pod"]
        others = taken.counts.total() - nodes - pods
        streams.say([f"Saved {count(nodes, 'node')}, {count(pods, 'pod')} and {count(others, 'other object')}."])
