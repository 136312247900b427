"""Each field of a Flux or Argo CD release is followed as its controller follows it, or else named."""

import json
import random
from pathlib import Path

import pytest

from placer.sources.helm.flux_values import ReferredValues, combined
from placer.sources.helm.values import route_of
from tests.e2e.rendering import flux_pods
from tests.e2e.tools import TOOLS, run, tool
from tests.support.charts import OWN, POOLS, SPOT, argo, deployment, flux, reading, studio
from tests.support.helpers import custom, load, load_all, node, write

AT_HAND = ("--charts", "charts", "r.yaml")
IN_GIT = "repoURL: https://git.example/shop.git\npath: charts/studio\n"
SOURCES = "source.toolkit.fluxcd.io/v1"
WORKER = "{{ if (.Values.worker).enabled }}\n" + deployment("worker", reading(".worker")) + "{{ end }}"
ON, OFF = ({"worker": {"enabled": each}} for each in (True, False))


@pytest.fixture(autouse=True)
def repository(monkeypatch, isolated):
    monkeypatch.setenv("PLACER_HELM", tool("helm4"))
    for name in ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        monkeypatch.delenv(name, raising=False)
    git("init", "-q", "-b", "main")
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    studio("charts/studio", WORKER)


def git(*args):
    return run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *args).stdout.strip()


def commit():
    git("add", "charts", "env")
    git("commit", "-q", "-m", "Change")


@pytest.fixture
def strict(cli):
    def apply(text):
        write("r.yaml", text)
        return cli("apply", "--strict", *AT_HAND)

    return apply


@pytest.fixture
def seen(cli):
    """Return the names of the Deployments that a release makes, of which there must be no doubt."""

    def names(text):
        write("r.yaml", text)
        report = json.loads(cli("check", "-o", "json", *AT_HAND).out)
        assert report["unchecked"] == []
        return {name for name in ("web", "worker", "db") if f'"{name}"' in json.dumps(report["findings"])}

    return names


def sourced(kind, *more, **spec):
    """Write a source, and return a release that takes its chart from it."""
    url = "oci://registry.example/studio" if kind == "OCIRepository" else "https://git.example/shop.git"
    template = {"chart": "./charts/studio", "sourceRef": {"kind": kind, "name": "app"}, "valuesFiles": list(more)}
    usual = {
        "OCIRepository": {"url": url, "ref": {"tag": "1.2.0"}},
        "HelmChart": {"chart": "studio", "sourceRef": {"kind": "HelmRepository", "name": "far"}},
        "Bucket": {"bucketName": "charts"},
    }
    write("source.yaml", json.dumps(custom(SOURCES, kind, {**usual.get(kind, {"url": url}), **spec}), indent=1))
    chart = {"chart": {"spec": {**template, "chart": "studio"} if kind == "HelmRepository" else template}}
    if kind in ("OCIRepository", "HelmChart"):
        chart = {"chartRef": template["sourceRef"]}
    return json.dumps(custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", chart), indent=1)


def line_of(word, path):
    return next(number for number, line in enumerate(Path(path).read_text().splitlines(), 1) if word in line)


# What is not modelled.


@pytest.mark.parametrize(
    ("text", "field"),
    [
        (flux("invented: 1\n"), "spec.invented"),
        (flux("upgrade: {preserveValues: true}\n"), "spec.upgrade.preserveValues"),
        (flux("suspend: true\n"), "spec.suspend"),
        (flux("postRenderers: [{invented: {}}]\n").replace("/v2\n", "/v2beta1\n"), "spec.postRenderers[0].invented"),
        (argo("helm: {invented: 1}\n"), "spec.source.helm.invented"),
        (argo("kustomize: {labelWithoutSelector: true}\n", where="path: .\n"), "kustomize.labelWithoutSelector"),
        (argo() + "  ignoreDifferences: [{jsonPointers: [/spec/template/spec/tolerations]}]\n", "[0].jsonPointers"),
    ],
    ids=lambda each: each if "\n" not in each else "",
)
def test_a_field_that_is_not_modelled_is_named_at_its_line(text, field, strict, cli):
    strict(text).refused(1, f"r.yaml:{line_of(field.rpartition('.')[2], 'r.yaml')}:", field)
    assert cli("apply", "-i", *AT_HAND).code == 0
    checked = cli("check", "--strict", "-o", "json", *AT_HAND)
    assert (checked.code, [each["id"] for each in json.loads(checked.out)["findings"]]) == (1, ["not-modelled"])
    vouched = "  name: shop\n  annotations: {placer/ignore: not-modelled}\n"
    assert strict(text.replace("  name: shop\n", vouched)).code == 0


def test_simulate_is_unsure_of_such_a_release(cli):
    write("nodes.yaml", node("a"))
    command = ("simulate", "--strict", "--cluster", "nodes.yaml", *AT_HAND)
    write("r.yaml", flux("invented: 1\n"))
    result = cli(*command)
    assert (result.code != 0, "spec.invented" in result.out + result.err) == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        flux("suspend: false\ndependsOn: [{name: db}]\ninstall: {remediation: {retries: 3}, crds: CreateReplace}\n"),
        flux() + "status: {conditions: [{type: Ready, status: 'False'}]}\n",
        argo() + "  syncPolicy: {automated: {}}\n  ignoreDifferences: [{jsonPointers: [/spec/replicas]}]\n",
    ],
    ids=["flux", "not-ready", "argo"],
)
def test_usual_fields_give_no_doubt(text, strict):
    result = strict(text)
    assert (result.code, "warning" in result.err) == (0, False), result.err


@pytest.mark.parametrize("kind", ["HelmRepository", "OCIRepository", "GitRepository", "HelmChart", "Bucket"])
def test_a_sources_field_counts_only_for_its_own_releases(kind, strict):
    assert strict(sourced(kind)).code == 0
    result = strict(sourced(kind, invented=1))
    result.refused(1, f"in its {kind} app (source.yaml:{line_of('invented', 'source.yaml')})", "spec.invented")
    assert strict(flux()).code == 0


@pytest.mark.parametrize(
    ("field", "harmless", "harmful"),
    [
        ("ignore", "# all\n/*\n!/charts/studio/\n*.md\n", "/*\n!/clusters\n"),
        ("ignore", "/templates\n", "**/templates/1.*\n"),
        ("sparseCheckout", ["./charts"], ["clusters"]),
        ("include", [{"repository": {"name": "far"}}], [{"repository": {"name": "far"}, "toPath": "charts/studio/x"}]),
    ],
)
def test_what_a_source_leaves_out_counts_only_in_the_chart(field, harmless, harmful, strict):
    assert strict(sourced("GitRepository", **{field: harmless})).code == 0
    strict(sourced("GitRepository", **{field: harmful})).refused(1, f"does not model spec.{field}")


def test_a_chart_that_a_plugin_builds_is_unchecked(strict):
    strict(argo("plugin: {name: vault}\n")).refused(1, "another tool than Helm")


# Flux's values and hooks.

SWITCH = "{kind: ConfigMap, name: m, valuesKey: switch, targetPath: worker.enabled}"
FILE = "{kind: ConfigMap, name: m}"


def test_values_from_is_merged_in_order(seen, strict):
    data = {"switch": "false", "values.yaml": json.dumps(ON)}
    write("m.yaml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}, "data": data})
    assert seen(flux(f"valuesFrom: [{FILE}, {SWITCH}]\n")) == {"web"}
    text = flux(f"valuesFrom: [{SWITCH}, {FILE}]\n")
    assert seen(text) == {"web", "worker"}
    # Any value under `worker` would have Flux write the switch into `values`, and so turn the worker off.
    result = strict(text)
    assert (result.code, list(load_all(result.out)[1]["spec"]["values"])) == (0, ["web"])
    assert flux_pods(result.out, lower=[write("on.json", ON)])["worker"]["tolerations"] == [SPOT]


def test_values_are_merged_as_the_real_flux_merges_them(cluster):
    program = TOOLS / "gitops/bin/flux"
    exported = run(program, "install", "--export", "--components=helm-controller").stdout
    cluster.kubectl("apply", "--server-side", "-f-", stdin=run("yq", "select(.spec.names)", stdin=exported).stdout)
    cluster.kubectl("wait", "--for=condition=Established", "crd/helmreleases.helm.toolkit.fluxcd.io")
    rng = random.Random(1)

    def values(mark):
        inner = {"on": mark, "list": [mark], "deep": {"on": mark}}
        return {key: dict(rng.sample(sorted(inner.items()), 2)) for key in rng.sample("ab", rng.randint(1, 2))}

    def entry(mark):
        target = rng.choice(["a.on", "b.on", "a.deep.on", "a.list[0]", "a.list[1]"])
        return (target, mark) if rng.random() < 0.5 else ("", values(mark))

    cases = [([("worker.enabled", "no"), ("", ON)], own) for own in ({}, {"worker": {"nodeSelector": {"a": "b"}}})]
    cases += [([entry(mark) for mark in "xyz"], values("own")) for _ in range(20)]
    for number, (entries, own) in enumerate(cases):
        name = f"case-{number}"
        data = {str(index): value if target else json.dumps(value) for index, (target, value) in enumerate(entries)}
        cluster.call("POST", "/api/v1/{ns}/configmaps", {"metadata": {"name": name}, "data": data})
        listed = [
            {"kind": "ConfigMap", "name": name, "valuesKey": str(index), "targetPath": target or None}
            for index, (target, _) in enumerate(entries)
        ]
        spec = {"interval": "1h", "chartRef": {"kind": "HelmChart", "name": "x"}, "valuesFrom": listed, "values": own}
        release = custom("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec, name)
        cluster.call("POST", "/apis/helm.toolkit.fluxcd.io/v2/{ns}/helmreleases", release)
        where = (
            f"--kubeconfig={cluster.kubeconfig}",
            f"--cache-dir={cluster.folder / 'cache'}",
            "-n",
            cluster.namespace,
        )
        shown = run(program, "debug", "helmrelease", name, "--show-values", *where).stdout
        assert combined([ReferredValues(route_of(target), value) for target, value in entries], own) == load(shown)


def patching_db(field, value):
    patch = json.dumps([{"op": "add", "path": f"/spec/template/{field}", "value": value}])
    return f"postRenderers: {json.dumps([{'kustomize': {'patches': [{'target': {'name': 'db'}, 'patch': patch}]}}])}\n"


def test_a_post_renderer_that_moves_a_hook_needs_a_strategy(strict):
    studio("charts/studio", deployment("db", reading(".web"), annotations="{helm.sh/hook: pre-install}"))
    other = {"key": "other", "operator": "Exists"}
    patch = patching_db("spec/tolerations", [other])
    strict(flux(patch)).refused(1, "Deployment db", "postRenderStrategy")
    strict(flux(patching_db("spec/tolerations", [SPOT]))).refused(1, "a guess", "change the hook Deployment db")
    assert strict(flux(patching_db("metadata/annotations", {"a": "b"}))).code == 0
    after = strict(flux(patch + "postRenderStrategy: combined\n"))
    assert (after.code, flux_pods(after.out)["db"]["tolerations"]) == (0, [other, SPOT])
    spec = load_all(strict(flux(patch + "postRenderStrategy: nohooks\n")).out)[1]["spec"]
    assert (spec["postRenderers"], spec["values"]["web"]["tolerations"]) == (load(patch)["postRenderers"], [OWN, SPOT])


def test_a_hook_that_flux_never_runs_has_no_pods(seen):
    studio("charts/studio", deployment("db", annotations='{helm.sh/hook: "pre-install, pre-upgrade"}'))
    off = "install: {disableHooks: true}\n"
    assert (seen(flux(off)), seen(flux(off + "upgrade: {disableHooks: true}\n"))) == ({"web", "db"}, {"web"})


# Argo CD's values files and variables.


def with_files(*names, more=""):
    return argo(f"helm: {{ignoreMissingValueFiles: true, valueFiles: {json.dumps(names)}}}\n{more}", where=IN_GIT)


@pytest.mark.parametrize(
    ("names", "is_on"),
    [
        (["/env/shared.yaml", "/env/*.yaml"], True),
        (["/env/*.yaml"], False),
        (["/env/*.yaml", "/env/prod.yaml"], True),
        (["/env/shared.yaml", "/env/prod.yaml", "../../env/shared.yaml"], True),
    ],
)
def test_each_values_file_is_read_once(names, is_on, seen):
    write("env/shared.yaml", OFF)
    write("env/prod.yaml", ON)
    assert ("worker" in seen(with_files(*names))) is is_on


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("values-$ARGOCD_APP_PROJECT_NAME.yaml", "values-default.yaml"),
        ("$ARGOCD_APP_NAME/${ARGOCD_APP_NAMESPACE}.yaml", "shop/shop.yaml"),
        ("/$ARGOCD_APP_SOURCE_PATH/$ARGOCD_APP_SOURCE_TARGET_REVISION.yaml", "main.yaml"),
        ("a$$b${OTHER}.yaml", "a$b.yaml"),
    ],
)
def test_build_variables_are_filled_in(written, name, seen):
    text = with_files(written, more="targetRevision: main\n")
    assert seen(text) == {"web"}
    write(f"charts/studio/{name}", ON)
    assert seen(text) == {"web", "worker"}


def test_a_build_variable_that_cannot_be_known_is_a_guess(strict):
    strict(with_files("$ARGOCD_APP_REVISION_SHORT.yaml")).refused(1, "a guess", "$ARGOCD_APP_REVISION_SHORT")
    named = argo("helm: {parameters: [{name: a, value: $ARGOCD_APP_NAME}]}\n")
    assert strict(named).code == 0
    strict(named.replace("namespace: argocd", "namespace: team")).refused(1, "the namespace that Argo CD runs in")


# Revisions.


def at(revision, more=""):
    return argo(f"targetRevision: '{revision}'\nhelm: {{valueFiles: ['/env/*.yaml']}}\n{more}", where=IN_GIT)


@pytest.mark.parametrize("changed", ["charts/studio/values.yaml", "charts/studio/templates/new.yaml", "env/new.yaml"])
def test_a_pinned_revision_must_have_the_work_trees_files(changed, strict):
    write("env/prod.yaml", OFF)
    commit()
    for name in ("v1.0.0", "app/2.0.0"):
        git("tag", name)
    git("branch", "stable")
    git("checkout", "-q", "-b", "work")
    pinned = [*map(at, ("v1.0.0", "1.*", "stable", git("rev-parse", "HEAD"))), at("2.*", "tagPrefix: app/\n")]
    write("charts/other/Chart.yaml", "name: other")
    assert [strict(each).code for each in pinned] == [0] * len(pinned)
    write(changed, Path(changed).read_text() + "a: 1\n" if Path(changed).exists() else "# Nothing yet.\n")
    strict(pinned[0]).refused(1, "a guess", f"revision v1.0.0, which differs from the work tree in {changed}")
    commit()
    assert [changed in strict(each).err for each in pinned] == [True] * len(pinned)
    assert [strict(at(each)).code for each in ("HEAD", "main", "work")] == [0, 0, 0]


def test_a_git_repositorys_ref_is_compared_too(strict):
    write("env/prod.yaml", OFF)
    commit()
    git("tag", "v1")
    files = ("charts/studio/values.yaml", "env/prod.yaml")
    assert strict(sourced("GitRepository", *files, ref={"tag": "v1"})).code == 0
    write("env/prod.yaml", ON)
    strict(sourced("GitRepository", *files, ref={"tag": "v1", "branch": "main"})).refused(1, "in env/prod.yaml")
    assert strict(sourced("GitRepository", *files, ref={"name": "refs/heads/main"})).code == 0


def test_a_revision_that_cannot_be_compared_is_a_guess(strict, monkeypatch):
    write("env/prod.yaml", OFF)
    for name in ("develop", "--output=x"):
        strict(at(name)).refused(1, f"revision {name}, which is not in this clone")
    monkeypatch.setenv("GITHUB_BASE_REF", "develop")
    assert strict(at("develop")).code == 0
    Path(".git").rename(".was-git")
    strict(at("v1")).refused(1, "no Git repository")
