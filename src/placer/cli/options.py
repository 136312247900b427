"""Options that several commands share, and the profile that they add up to."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from typer import Argument, Option

from placer import loader
from placer.core.errors import PlacerError
from placer.core.findings import Finding, alike, repeats
from placer.oci.references import RegistrySettings
from placer.profile.choice import Options
from placer.profile.model import Profile
from placer.report import streams


def output(meaning: str) -> Any:
    """Return the option that chooses a format."""
    return Option("--output", "-o", case_sensitive=False, help=meaning)


Paths = Annotated[
    list[str] | None,
    Argument(metavar="[PATH]...", help="Files, folders or -. The default is stdin.", show_default=False),
]
Profiles = Annotated[
    list[str] | None,
    Option(
        "--profile",
        "-p",
        metavar="FILE|NAME",
        help="A file or a bundled name; repeatable. Else PLACER_PROFILE, else the nearest placer.yaml.",
    ),
]
Taints = Annotated[
    list[str] | None,
    Option("--taint", metavar="KEY=VALUE:EFFECT", help="A taint of one pool, in place of a profile; repeatable."),
]
LabelFlags = Annotated[
    list[str] | None, Option("--label", metavar="KEY=VALUE", help="A label of that pool; repeatable.")
]
Namespace = Annotated[
    str | None,
    Option("--namespace", "-n", envvar="PLACER_NAMESPACE", metavar="NAME", help="For objects that have none."),
]
PoolName = Annotated[str | None, Option("--pool", metavar="NAME", help="Send every workload to this pool.")]
OnConflict = Annotated[
    Literal["fail", "keep", "replace"] | None,
    Option("--on-conflict", case_sensitive=False, help="What to do when a pod rules its pool out."),
]
DenyConflicts = Annotated[bool, Option("--deny-conflicts", help="Refuse a pod that cannot be placed, not just warn.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print no notes or summary; warnings stay.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Give the reason for each result.")]
IgnoredVerbose = Annotated[bool, Option("--verbose", "-v", hidden=True)]
"""Every command that reads manifests takes -q and -v, even with nothing more to say."""
Timeout = Annotated[float, Option("--timeout", min=0.1, max=3600, metavar="SECONDS", help="For one image's look-up.")]
OnlyManifests = Annotated[
    bool, Option("--only-manifests", help="Pass over named files with no apiVersion and kind, as in folders.")
]
Nodes = Annotated[
    str | None, Option("--nodes", metavar="FILE", help="The JSON or YAML of `kubectl get nodes`, or - for stdin.")
]
ClusterPaths = Annotated[
    list[str] | None,
    Option("--cluster", metavar="PATH", help="Objects that exist already, as kubectl prints them; repeatable."),
]
Live = Annotated[bool, Option("--live", help="Read the cluster with your kubectl. Nothing is written to it.")]
KubeContext = Annotated[
    str | None, Option("--context", metavar="NAME", help="Read the cluster of this kubeconfig context.")
]
Kubeconfig = Annotated[str | None, Option("--kubeconfig", metavar="FILE", help="Read the cluster of this kubeconfig.")]
KubectlTimeout = Annotated[
    float, Option("--timeout", min=0.1, max=3600, metavar="SECONDS", help="For one call of kubectl.")
]
KUBECTL_SECONDS = 120
Charts = Annotated[
    list[str] | None,
    Option("--charts", metavar="DIR", help="Holds the charts that releases ask for; repeatable. Else PLACER_CHARTS."),
]
Helmfiles = Annotated[
    list[str] | None,
    Option("--helmfile", metavar="FILE", help="Run `helmfile build` on FILE, which runs its templates and hooks."),
]
Environment = Annotated[
    str | None, Option("--environment", metavar="NAME", help="With --helmfile, the environment to build.")
]
Patches = Annotated[Literal["jsonpatch", "kubectl"] | None, output("Print patches in place of manifests.")]
StrictEdit = Annotated[
    bool, Option("--strict", help="Fail if anything that makes pods is passed over or wrongly placed.")
]
Kustomization = Annotated[
    str | None,
    Option(
        "--kustomize",
        "-k",
        metavar="DIR",
        help="Work on what kustomize or kubectl builds from DIR. They fetch any remote bases.",
    ),
]
InPlace = Annotated[bool, Option("--in-place", "-i", help="Change the files.")]
Diff = Annotated[bool, Option("--diff", help="Print a diff that `git apply` takes.")]
CheckOnly = Annotated[bool, Option("--check", help="Change nothing; exit 1 if something would change.")]
Offline = Annotated[bool, Option("--offline", help="Know images from placer.lock alone.")]
OnUnknownImage = Annotated[
    Literal["fail", "skip"], Option("--on-unknown-image", case_sensitive=False, help="What to do when a look-up fails.")
]
CaFile = Annotated[str | None, Option("--ca-file", metavar="FILE", help="More certificates to trust for registries.")]
Insecure = Annotated[
    list[str] | None,
    Option("--insecure-registry", metavar="HOST", help="Allow plain HTTP to this registry; repeatable."),
]


def default_profiles() -> list[str]:
    """Return the profile that the environment or the working folder gives, if any."""
    reference = os.environ.get("PLACER_PROFILE", "").strip() or loader.discover()
    return [reference] if reference else []


def load_profile(
    profiles: Sequence[str] | None,
    taints: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    *,
    is_optional: bool = False,
) -> Profile:
    """Return the profile that the options, the environment or the working folder give, or say how to give one."""
    if taints or labels:
        if profiles:
            raise PlacerError("--taint and --label describe a pool in place of a profile; drop them or -p")
        return loader.from_flags(taints or (), labels or ())
    references = ["/dev/stdin" if each == "-" else each for each in profiles or default_profiles()]
    if not references:
        if is_optional:
            return Profile()
        raise PlacerError(
            "no profile: there is no placer.yaml here or above in this repository. Write one with `placer init`, "
            "pass -p FILE or a name from `placer profiles`, or describe a pool with --taint and --label"
        )
    profile = loader.load(references)
    tell(loader.warnings(profile), quiet=True)
    return profile


def choices(namespace: str | None, pool: str | None, on_conflict: str | None) -> Options:
    """Bundle what overrides the profile."""
    if pool == "":
        raise PlacerError("--pool is empty; give the name of a pool")
    return Options((namespace or "").strip(), pool or "", on_conflict or "")


def registries(
    offline: bool, on_unknown_image: str, ca_file: str | None, insecure: Sequence[str] | None, timeout: float
) -> RegistrySettings:
    """Bundle how to reach registries."""
    return RegistrySettings(
        offline=offline,
        skip_unknown=on_unknown_image == "skip",
        ca_file=ca_file or "",
        insecure=tuple(insecure or ()),
        timeout=timeout,
    )


def tell(messages: Iterable[Finding], *, quiet: bool, verbose: bool = False) -> None:
    """Print each note once. Unless `verbose`, one of those with the same gist stands for all."""
    shown = [each for each in dict.fromkeys(messages) if each.is_warning or not (quiet or each.is_detail)]
    groups = [[each] for each in shown] if verbose else alike(shown)
    streams.say(f"{group[0]}\n    {repeats(group)}" if group[1:] else group[0] for group in groups)
