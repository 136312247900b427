"""`placer apply`."""

from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.cli.cluster import read_existing
from placer.cli.output import Destination
from placer.diagnostics.notes import Note
from placer.engine import images
from placer.engine.pipeline import Run
from placer.engine.rewrite import rewrite
from placer.integrations import helm
from placer.inventory import files
from placer.inventory.objects import Inventory
from placer.profile.model import Profile
from placer.report import manifests, streams, summary
from placer.report.progress import Bar
from placer.yamltext.source import Source


def command(
    paths: opt.Paths = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.Labels = None,
    cluster: opt.Cluster = None,
    pool: opt.PoolName = None,
    namespace: opt.Namespace = None,
    on_conflict: opt.OnConflict = None,
    in_place: opt.InPlace = False,
    diff: opt.Diff = False,
    check: opt.Check = False,
    output: Annotated[
        Literal["jsonpatch", "kubectl"] | None,
        Option("--output", "-o", case_sensitive=False, help="Print patches in place of manifests."),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on an unmatched workload or an unknown kind.")] = False,
    only_manifests: opt.OnlyManifests = False,
    offline: opt.Offline = False,
    on_unknown_image: opt.OnUnknownImage = "fail",
    ca_file: opt.CaFile = None,
    insecure: opt.Insecure = None,
    timeout: opt.Timeout = 30,
    quiet: opt.Quiet = False,
    verbose: opt.Verbose = False,
) -> int:
    """Add tolerations, selectors, affinity and resources to manifests.

    \b
    Examples:
      placer apply -p placer.yaml --diff k8s/
      helm template ./chart | placer apply --taint dedicated=ml:NoSchedule --label pool=ml
    """
    paths = paths or []
    destination = Destination(in_place, diff, check, output)
    destination.validate(paths)
    reads_stdin = paths in ([], ["-"])
    if not (destination.is_stream and reads_stdin):
        helm.refuse_as_post_renderer("a path, -i, --diff, --check or -o")
    existing = read_existing(cluster)
    inputs, notes = files.gather(paths, only_manifests=only_manifests)
    notes += existing.notes
    is_function, embedded = _function(inputs[0].source, notes) if reads_stdin else (False, None)
    if embedded is None or profiles or taints or labels:
        profile = opt.need_profile(profiles, taints, labels)
    else:
        profile = embedded

    settings = opt.registries(offline, on_unknown_image, ca_file, insecure, timeout)
    options = opt.choices(namespace, pool, on_conflict)
    inventory = Inventory(inputs, namespace=options.namespace, cluster=existing.objects)
    with Bar("Looking up images") as bar:
        planner = images.planner(inventory, profile, options, settings, bar.update)
    with Bar("Placing", inventory.size) as bar:
        keep_plans = verbose or is_function or output is not None
        run = rewrite(inventory, planner, strict=strict, keep_plans=keep_plans, progress=bar.advance)

    closing = summary.summary(run, is_dry=destination.is_dry)
    result = _result(run, destination, closing if is_function else "")
    opt.tell([*notes, *run.messages], quiet=quiet)
    streams.say(summary.details(run) if verbose else ())
    streams.emit(result)
    code = destination.deliver(run.changed, quiet=quiet)
    streams.say([] if quiet else [closing])
    return code


def _function(source: Source, notes: list[Note]) -> tuple[bool, Profile | None]:
    """Return whether kustomize sent this input, and the profile in it. Add any warnings to `notes`."""
    if b"ResourceList" not in source.content:
        return False, None
    from placer.integrations import kustomize

    if (document := kustomize.resource_list(source)) is None:
        return False, None
    notes += kustomize.respelled(document)
    return True, kustomize.embedded_profile(document)


def _result(run: Run, destination: Destination, function_summary: str) -> bytes | str:
    if destination.format:
        from placer.report import patches

        if destination.format == "jsonpatch":
            return patches.jsonpatch(run.plans)
        commands, notes = patches.kubectl(run.plans)
        run.messages += notes
        return commands
    if not destination.is_stream:
        return b""
    if function_summary:
        from placer.integrations import kustomize

        return kustomize.with_results(manifests.stream(run.rewrites), run, function_summary)
    return manifests.stream(run.rewrites)
