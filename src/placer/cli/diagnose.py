"""`placer diagnose`."""

from typing import Annotated, Literal

from typer import Argument, Option

from placer.cli import options as opt
from placer.diagnose import events
from placer.diagnose.advice import diagnose, pools_to_open
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.importers.nodes import pools_of, read_nodes
from placer.inventory import files
from placer.report import diagnosis, patches, streams


def command(
    path: Annotated[str | None, Argument(metavar="[FILE]", help="The default is stdin.", show_default=False)] = None,
    nodes: opt.Nodes = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.Labels = None,
    output: Annotated[
        Literal["text", "json", "profile"],
        Option("--output", "-o", case_sensitive=False, help="`profile` prints the fix for `apply -p`."),
    ] = "text",
    _quiet: Annotated[bool, Option("--quiet", "-q", hidden=True)] = False,
    _verbose: opt.IgnoredVerbose = False,
) -> None:
    """Read a FailedScheduling message, and give its causes and the fix.

    \b
    Examples:
      kubectl describe pod web-0 | placer diagnose
      placer diagnose error.txt -o profile > fix.yaml
    """
    offered = None
    if nodes is not None:
        real = read_nodes(files.read_one(nodes))
        pools = pools_of(real)
        if all(node.capacity for node in real):
            offered = {name for node in real for name, amount in node.capacity.items() if amount}
    else:
        profile = opt.find_profile(profiles, taints, labels)
        pools = list(profile.pools.values()) if profile else []
    source = files.read_one(path)
    causes = events.read_causes(source)
    if not causes:
        message = "holds no FailedScheduling message; pass the output of `kubectl describe pod` for a Pending pod"
        raise PlacerError(message, Location(source.name))
    advice = diagnose(causes, pools, offered)
    if output == "text":
        streams.emit(diagnosis.text(advice))
    elif output == "json":
        streams.emit(patches.as_json(diagnosis.document(advice)))
    elif opened := pools_to_open(advice):
        streams.emit(diagnosis.profile(opened, advice))
    else:
        streams.say([diagnosis.text(advice)])
        raise PlacerError(
            "no taint that is safe to tolerate decides this, so there is no profile", Location(source.name)
        )
