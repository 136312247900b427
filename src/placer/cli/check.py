"""`placer check`."""

from typing import Annotated, Literal

from typer import Option

from placer.cli import options as opt
from placer.cli.clusters import ClusterFlags, LiveFlags
from placer.cli.inputs import InputFlags, own_workloads
from placer.core.errors import Failures, PlacerError
from placer.core.findings import Finding, Severity, exit_code
from placer.pipeline.registry import Purpose
from placer.pipeline.review import Review, review
from placer.report import github, patches, sarif, streams, text
from placer.report import review as report
from placer.report.progress import Bar

Format = Literal["text", "json", "sarif", "github", "gitlab", "markdown"]


def command(
    paths: opt.Paths = None,
    kustomization: opt.Kustomization = None,
    profiles: opt.Profiles = None,
    taints: opt.Taints = None,
    labels: opt.LabelFlags = None,
    nodes: opt.Nodes = None,
    cluster_paths: opt.ClusterPaths = None,
    live: opt.Live = False,
    context: opt.KubeContext = None,
    kubeconfig: opt.Kubeconfig = None,
    timeout: opt.KubectlTimeout = opt.KUBECTL_SECONDS,
    charts: opt.Charts = None,
    helmfiles: opt.Helmfiles = None,
    environment: opt.Environment = None,
    pool: opt.PoolName = None,
    namespace: opt.Namespace = None,
    on_conflict: opt.OnConflict = None,
    output: Annotated[Format, opt.output("The format of the report.")] = "text",
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
    require_verdict: Annotated[
        bool, Option("--require-verdict", help="Exit 1 if anything but a pool's size leaves a workload in doubt.")
    ] = False,
    baseline_path: Annotated[
        str | None, Option("--baseline", metavar="FILE", help="Report only the findings that FILE does not record.")
    ] = None,
    new_baseline: Annotated[
        str | None, Option("--write-baseline", metavar="FILE", help="Record today's findings in FILE, and exit 0.")
    ] = None,
    only_manifests: opt.OnlyManifests = False,
    quiet: opt.Quiet = False,
    verbose: opt.Verbose = False,
) -> int:
    """Say what would stay Pending, and why.

    With --live or --cluster and no input, check the cluster's own workloads. Only --live and -k use the network.

    \b
    Examples:
      placer check k8s/
      placer check --live
      kubectl get nodes -o json | placer check --nodes - k8s/
    """
    if baseline_path and new_baseline:
        raise PlacerError("--write-baseline records every finding, so it takes no --baseline; drop one")
    profile = opt.load_profile(profiles, taints, labels, is_optional=True)
    unread: list[PlacerError] = []
    given = InputFlags(paths, kustomization, charts, namespace, only_manifests, helmfiles, environment)
    source = ClusterFlags(cluster_paths, nodes, LiveFlags(live, context, kubeconfig, timeout))
    options = opt.choices(namespace, pool, on_conflict)
    is_alone = source.is_alone(given.named)
    cluster = source.load(is_alone=is_alone)
    inventory, notes = (
        own_workloads(cluster, profile, options.namespace)
        if is_alone
        else given.open(cluster, profile, Purpose.FILES, unread)
    )
    with Bar("Reading", inventory.size) as bar:
        result = review(
            inventory,
            profile,
            options,
            cluster=cluster,
            keep_patches=output == "json",
            unread=unread,
            progress=bar.advance,
        )
    errors = result.run.errors
    if errors and not (result.workloads or result.findings):
        raise Failures(errors)
    if baseline_path or new_baseline or output in ("sarif", "gitlab"):
        notes += _against_baseline(result, baseline_path, None if errors else new_baseline)
    opt.tell([*(note for note in notes if note.is_warning), *result.run.messages], quiet=quiet, verbose=verbose)
    streams.emit(_report(result, output, verbose=verbose))
    streams.say([Failures(errors)] if errors else ())
    streams.say(report.doubted(result) if require_verdict else ())
    streams.say(() if quiet else report.summary(result, verbose=verbose))
    doubts = [Finding("no verdict", severity=Severity.ERROR)] if require_verdict and result.is_in_doubt else []
    return exit_code([*result.findings, *doubts], strict=strict, is_incomplete=bool(errors))


def _against_baseline(result: Review, path: str | None, new_path: str | None) -> list[Finding]:
    """Give the findings their fingerprints, and take out those that a baseline has. Return any warnings."""
    from placer.report import baseline

    findings = baseline.with_fingerprints(result.findings)
    warnings = baseline.write(new_path, findings) if new_path else []
    known = baseline.read(known_path) if (known_path := path or new_path) else set()
    result.findings = [each for each in findings if each.fingerprint not in known]
    result.known = len(findings) - len(result.findings)
    return warnings


def _report(result: Review, output: Format, *, verbose: bool) -> str:
    if output == "text":
        return text.findings(result.findings, colour=streams.has_colour(), verbose=verbose)
    if output == "json":
        return patches.as_json(report.document(result))
    if output == "markdown":
        from placer.report.markdown import review_markdown

        return review_markdown(result.findings, next(report.summary(result, verbose=False)))
    from placer.report import gitlab
    from placer.report.templates import at_templates

    result.findings = at_templates(result.findings)
    if output == "github":
        return github.commands(result.findings)
    return patches.as_json(sarif.review_log(result) if output == "sarif" else gitlab.report(result.findings))
