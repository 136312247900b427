"""`placer apply`."""

from placer.cli import options as opt
from placer.cli.inputs import InputFlags, Opened
from placer.cli.output import Destination, Wrap, edit
from placer.cluster import Cluster
from placer.core.findings import Exit
from placer.integrations import helm
from placer.inventory.files import NoInput, has_piped_stdin
from placer.pipeline import images
from placer.profile.model import Profile
from placer.report import summary
from placer.report.progress import Bar


def command(
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    cluster_paths: opt.ClusterPaths = None,
    charts: opt.Charts = None,
    helmfiles: opt.Helmfiles = None,
    environment: opt.Environment = None,
    pool: opt.PoolName = None,
    namespace: opt.Namespace = None,
    on_conflict: opt.OnConflict = None,
    in_place: opt.InPlace = False,
    diff: opt.Diff = False,
    check: opt.CheckOnly = False,
    output: opt.Patches = None,
    strict: opt.StrictEdit = False,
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
    destination.prepare([*paths, *(helmfiles or ())] if kustomization is None else [kustomization])
    reads_stdin = kustomization is None and not helmfiles and paths in ([], ["-"])
    if not (destination.is_stream and reads_stdin):
        helm.refuse_as_post_renderer("a path, -i, --diff, --check or -o")
    cluster = Cluster.load(cluster_paths)
    # kustomize may send a profile with the input.
    profile = None if reads_stdin else opt.load_profile(profiles, taints, labels)
    if paths == ["-"] and has_piped_stdin():
        paths = []
    given = InputFlags(paths, kustomization, charts, namespace, only_manifests, helmfiles, environment)
    try:
        opened = given.read(cluster, profile, destination.purpose)
    except NoInput:
        # Helm 3 sends nothing for a chart that has only CRDs or hooks.
        if helm.is_post_renderer():
            return Exit.OK
        raise
    wrap, embedded = _function(opened) if reads_stdin else (None, None)
    if profile is None and not (profiles or taints or labels):
        profile = embedded
    profile = profile or opt.load_profile(profiles, taints, labels)
    settings = opt.registries(offline, on_unknown_image, ca_file, insecure, timeout)
    options = opt.choices(namespace, pool, on_conflict)
    with Bar("Looking up images") as bar:
        planner = images.planner(opened.inventory, profile, options, settings, bar.update, cluster=cluster)
    return edit(
        opened, planner, destination, verb=summary.PLACE, strict=strict, quiet=quiet, verbose=verbose, wrap=wrap
    )


def _function(opened: Opened) -> tuple[Wrap | None, Profile | None]:
    """If kustomize sent the input, return how to answer it and the profile in it. Add any warnings to the notes."""
    source = opened.inventory.inputs[0].source
    if b"ResourceList" not in source.content:
        return None, None
    from placer.integrations import kustomize

    if (document := kustomize.resource_list(source)) is None:
        return None, None
    opened.notes.extend(kustomize.respelled(document))
    return kustomize.with_results, kustomize.embedded_profile(document)
