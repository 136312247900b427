"""`placer policy`."""

from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.core.errors import PlacerError
from placer.plan.planner import Planner
from placer.policy.objects import render
from placer.policy.placement import cautions, compile_profile
from placer.report import streams


def command(
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    pool: opt.PoolName = None,
    on_conflict: opt.OnConflict = None,
    engine: Annotated[
        Literal["kubernetes", "kyverno"], Option("--for", case_sensitive=False, help="What is to change the pods.")
    ] = "kubernetes",
    version: Annotated[
        Literal["v1", "v1beta1"] | None,
        Option("--api-version", help="v1, the default, is for Kubernetes 1.36 on, and v1beta1 for 1.34 and 1.35."),
    ] = None,
    deny: opt.DenyConflicts = False,
    quiet: opt.Quiet = False,
) -> None:
    """Print the profile as policy that a cluster enforces on each new pod.

    \b
    Examples:
      placer policy -p placer.yaml | kubectl apply -f -
      placer policy --for kyverno > policy.yaml
    """
    if version and engine == "kyverno":
        raise PlacerError("--api-version is that of Kubernetes' own policy; drop it, or --for kyverno")
    profile, options = opt.load_profile(profiles, taints, labels), opt.choices(None, pool, on_conflict)
    Planner(profile, options).require_work()
    text = render(compile_profile(profile, options), None if engine == "kyverno" else version or "v1", deny=deny)
    opt.tell(cautions(profile, options), quiet=quiet)
    streams.emit(text)
