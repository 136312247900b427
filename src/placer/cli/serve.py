"""`placer serve`."""

import os
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from placer.cli import options as opt
from placer.core.errors import PlacerError
from placer.kube.labels import is_dns_name
from placer.loader import is_file
from placer.pipeline import images
from placer.plan.planner import Planner
from placer.profile.model import Profile
from placer.report import streams

_LOOKUP_SECONDS = 15


def _refuse_paths(profile: Profile, pool: str | None) -> None:
    """A pod at admission is from no file, so a rule that asks for its path would leave it unplaced."""
    for rule in profile.rules:
        is_overridden = pool and (rule.pools or rule.skip) and not rule.architectures
        if not is_overridden and any(match and match.conditions("path") for match in (rule.match, rule.exclude)):
            problem = f"rule {rule.number} depends on `path`, and a pod at admission is from no file"
            raise PlacerError(f"{problem}; match on namespace or labels, or serve a profile without it", rule.where)


def command(
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    pool: opt.PoolName = None,
    on_conflict: opt.OnConflict = None,
    cert: Annotated[str | None, Option("--cert", metavar="FILE", help="The TLS certificate, in PEM.")] = None,
    key: Annotated[str | None, Option("--key", metavar="FILE", help="Its key.")] = None,
    host: Annotated[str, Option("--host", metavar="HOST", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8443,
    deny: opt.DenyConflicts = False,
    allowed: Annotated[
        list[str] | None, Option("--allow-registry", metavar="HOST", help="A registry that may be asked; repeatable.")
    ] = None,
    ca_file: opt.CaFile = None,
    insecure: opt.Insecure = None,
    print_manifests: Annotated[
        bool, Option("--print-manifests", help="Print what a cluster needs to run this.")
    ] = False,
    image: Annotated[
        str | None, Option("--image", metavar="IMAGE", help="placer's image, for those manifests.")
    ] = None,
    namespace: Annotated[str, Option("--namespace", "-n", metavar="NAME", help="Their namespace.")] = "placer-system",
) -> None:
    """Place pods as they are created, as an admission webhook.

    \b
    Examples:
      placer serve -p placer.yaml --cert tls.crt --key tls.key
      placer serve -p placer.yaml --print-manifests --image registry.example/placer:0.2.0
    """
    profiles = profiles or ([] if taints or labels else opt.default_profiles())

    def load() -> Planner:
        profile = opt.load_profile(profiles, taints, labels)
        _refuse_paths(profile, pool)
        planner = Planner(profile, opt.choices(None, pool, on_conflict), images.locked_facts(profile))
        planner.require_work()
        return planner

    if print_manifests:
        from placer.webhook import manifests

        if not image:
            raise PlacerError("--print-manifests needs --image, built from samples/Containerfile")
        if "." in namespace or not is_dns_name(namespace):
            raise PlacerError(f"--namespace {namespace}: use lower-case letters, digits and '-'")
        bundle = manifests.Bundle(load().profile, [ca_file] if ca_file else [])
        flags = {
            "profile": [bundle.mounted(each) if is_file(each) else each for each in profiles],
            "taint": taints,
            "label": labels,
            "pool": [pool],
            "on-conflict": [on_conflict],
            "allow-registry": allowed,
            "insecure-registry": insecure,
            "ca-file": [ca_file and bundle.mounted(ca_file)],
        }
        args = [f"--{name}={value}" for name, values in flags.items() for value in values or () if value]
        if deny:
            args.append("--deny-conflicts")
        streams.emit(manifests.render(image, namespace, args, bundle))
        return

    if find_spec("uvicorn") is None:
        raise PlacerError("serve needs the webhook extra; in a clone of placer, run: pip install '.[webhook]'")
    if not hasattr(os, "fork"):
        raise PlacerError("serve needs Linux or macOS; run it in a container built from samples/Containerfile")
    if not (cert and key):
        raise PlacerError("the API server calls webhooks over TLS only; pass --cert FILE and --key FILE")
    from placer.webhook import server
    from placer.webhook.reviewer import Lookups

    settings = opt.registries(False, "fail", ca_file, insecure, _LOOKUP_SECONDS)
    server.serve(load, Lookups(allowed or (), settings), host=host, port=port, cert=cert, key=key, deny=deny)
