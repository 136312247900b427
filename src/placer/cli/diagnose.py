"""`placer diagnose`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from typer import Argument, Option

from placer.cli import options as opt
from placer.cli.clusters import ClusterFlags, LiveFlags
from placer.cluster import Cluster
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location
from placer.diagnose import events
from placer.diagnose.advice import diagnose, pools_to_open
from placer.diagnose.obstacles import History, PodName
from placer.importers.nodes import pools_of
from placer.inventory import files
from placer.kube.nodes import Node
from placer.profile.model import Profile
from placer.report import diagnosis, patches, streams

_NO_MESSAGE = (
    "holds no FailedScheduling message, nor any other reason for a pod to wait; pass the output of "
    "`kubectl describe pod` for a Pending pod, or use --live"
)
_NO_NODES = "--cluster holds no Nodes, so only what the pods' own messages say is known; use `placer snapshot`"


def command(
    path: Annotated[
        str | None,
        Argument(
            metavar="[FILE]", help="The default is stdin, or nothing with --live or --cluster.", show_default=False
        ),
    ] = None,
    cluster_paths: opt.ClusterPaths = None,
    live: opt.Live = False,
    context: opt.KubeContext = None,
    kubeconfig: opt.Kubeconfig = None,
    timeout: opt.KubectlTimeout = opt.KUBECTL_SECONDS,
    namespace: Annotated[
        str | None, Option("--namespace", "-n", metavar="NAME", help="Explain only this namespace's pods.")
    ] = None,
    pod: Annotated[str | None, Option("--pod", metavar="NAME", help="Explain only this pod.")] = None,
    nodes: opt.Nodes = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    output: Annotated[
        Literal["text", "json", "profile"], opt.output("`profile` prints the fix for `apply -p`.")
    ] = "text",
    quiet: Annotated[bool, Option("--quiet", "-q", hidden=True)] = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Give the reasons for other pools' nodes too.")] = False,
) -> None:
    """Say why a pod is Pending, and what to do about it.

    \b
    Examples:
      placer diagnose --live -n shop --pod web-0
      kubectl describe pod web-0 | placer diagnose
      placer diagnose error.txt -o profile > fix.yaml
    """
    source = ClusterFlags(cluster_paths, nodes, LiveFlags(live, context, kubeconfig, timeout))
    if "" in (namespace, pod):
        raise PlacerError(f"{'--pod' if pod == '' else '--namespace'} is empty; give a name, or drop the flag")
    wanted = PodName(namespace or "", (pod or "").removeprefix("pod/"))
    if wanted != PodName() and (path is not None or not source.is_whole):
        raise PlacerError("-n and --pod choose among a cluster's pods; pass --live or --cluster, and no FILE")
    cluster = source.load()
    opt.tell(cluster.notes, quiet=quiet)
    needs_profile = source.is_whole or nodes is None
    profile = opt.load_profile(profiles, taints, labels, is_optional=True) if needs_profile else Profile()
    pools = pools_of(cluster.nodes) if cluster.nodes else list(profile.pools.values())
    histories = _examined(path, cluster, profile, wanted) if source.is_whole else _pasted(path)
    found = diagnose(histories, pools, _offered(cluster.nodes))
    if output == "text":
        streams.emit(diagnosis.text(found, verbose=verbose))
    elif output == "json":
        streams.emit(patches.as_json(diagnosis.document(found)))
    elif opened := pools_to_open(found):
        streams.emit(diagnosis.profile(opened, found))
    else:
        streams.say([diagnosis.text(found)])
        raise PlacerError(
            "no taint is known to be the one in the way, so there is no profile to print; if you know the pod's "
            "pool, use `placer apply --taint KEY=VALUE:EFFECT`"
        )


def _pasted(path: str | None) -> list[History]:
    source = files.read_one(path)
    if histories := events.read_causes(source):
        return histories
    raise PlacerError(_NO_MESSAGE, Location(source.name))


def _examined(path: str | None, cluster: Cluster, profile: Profile, wanted: PodName) -> list[History]:
    from placer.diagnose.examiner import Examiner

    examiner = Examiner(cluster, profile)
    histories = examiner.waiting(wanted) if path is None else examiner.about(_pasted(path))
    if not cluster.listed("", "Node"):
        streams.say([Finding.warning(_NO_NODES)])
    return histories


def _offered(nodes: Sequence[Node]) -> set[str] | None:
    """Return each resource that some node has, unless nodes were saved without their status."""
    if not nodes or not all(node.capacity for node in nodes):
        return None
    return {name for node in nodes for name, amount in node.capacity.items() if amount}
