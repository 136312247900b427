"""Flux and Argo CD releases, judged by the real Helm, kustomize and CRDs."""

import json
import os
from pathlib import Path

import jsonpatch
import pytest

import placer
from tests.e2e.rendering import flux_pods, pods
from tests.e2e.test_corpus import dry_run, install
from tests.e2e.tools import TOOLS, run, tool
from tests.support.charts import OWN, POOLS, SPOT, SYSTEM, argo, chart, deployment, flux, studio
from tests.support.helpers import listed, load, load_all, node, write

AT_HAND = ("--charts", "charts")
VALUES = "values:\n  replicas: 2  # two\n"
STRING = "helm:\n  values: |  # as text\n    # mine\n    replicas:   2\n"
OBJECT = "helm:\n  valuesObject:\n    replicas: 2\n"
ON_SPOT = {"nodeSelector": {"pool": "spot"}, "tolerations": [OWN, SPOT]}


@pytest.fixture(autouse=True)
def repository(monkeypatch, isolated):
    monkeypatch.setenv("PLACER_HELM", tool("helm4"))
    Path(".git").mkdir()
    write("placer.yaml", POOLS + "rules: [{match: {name: db}, pool: system}, {pool: spot}]\n")
    studio()


@pytest.fixture
def placed(cli):
    def place(text, *more):
        command = ("--strict", *AT_HAND, write("r.yaml", text), *more)
        assert cli("check", *command).code == 1
        result = cli("apply", "-i", *command)
        assert result.code == 0, result.err
        assert (cli("apply", "--check", *command).code, cli("check", *command).code) == (0, 0)
        return Path("r.yaml").read_text()

    return place


def findings(cli, *args):
    report = json.loads(cli("check", "-o", "json", *args).out)
    return [each["id"] for each in report["findings"]], report


@pytest.mark.parametrize(
    "text",
    [flux(), flux(VALUES), argo(), argo(STRING), argo(OBJECT), argo(STRING).replace("\n", "\r\n")],
    ids=["flux", "flux-values", "argo", "argo-string", "argo-object", "argo-string-crlf"],
)
def test_a_release_is_placed_moved_and_restored(text, placed, cli):
    def web():
        spec = load_all(Path("r.yaml").read_text())[-1]["spec"]
        helm = spec.get("source", {}).get("helm", {})
        values = write("v.yaml", spec.get("values") or helm.get("valuesObject") or helm["values"])
        return pods(run("helm4", "template", "charts/studio", "-f", values).stdout)["web"]

    placed(text)
    assert Path("r.yaml").read_bytes().startswith(text.encode())
    assert ON_SPOT.items() <= web().items()
    assert cli("move", "spot", "system", "-i", *AT_HAND, "r.yaml").code == 0
    assert (web()["nodeSelector"], web()["tolerations"]) == ({"pool": "system"}, [OWN, SYSTEM])
    assert cli("remove", "system", "-i", *AT_HAND, "r.yaml").code == 0
    assert Path("r.yaml").read_bytes() == text.encode()


def test_a_pod_that_no_value_reaches_gets_a_patch_that_follows_it(placed, cli):
    studio(
        "charts/studio",
        deployment("db", "nodeSelector: {disk: ssd}", annotations='{sum: "{{ toJson .Values | sha256sum }}"}'),
    )
    write("placer.yaml", Path("placer.yaml").read_text().replace("}, taints", "}, otherLabels: {disk: ssd}, taints"))
    theirs = """\
postRenderers:
  - kustomize:
      patches:
        - patch: |
            {apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {template: {spec: {tolerations: [{key: own, operator: Exists}]}}}}
"""
    text = flux(VALUES + theirs)
    after = placed(text)
    db = flux_pods(after)["db"]
    assert (db["nodeSelector"], db["tolerations"]) == ({"disk": "ssd", "pool": "system"}, [OWN, SYSTEM])
    assert "annotations" not in after
    assert cli("move", "system", "spot", "-i", *AT_HAND, "r.yaml").code == 0
    moved = Path("r.yaml").read_text()
    assert (flux_pods(moved)["db"]["tolerations"], moved.count("placer keeps")) == ([OWN, SPOT], 1)
    assert cli("remove", "spot", "-i", *AT_HAND, "r.yaml").code == 0
    assert Path("r.yaml").read_text() == text


def test_a_patch_that_hides_the_values_is_seen(placed):
    patch = "- {op: add, path: /spec/template/spec/tolerations, value: [{key: x, operator: Exists}]}"
    after = placed(
        flux(f'postRenderers: [{{kustomize: {{patches: [{{target: {{name: "w.*"}}, patch: "{patch}"}}]}}}}]\n')
    )
    assert flux_pods(after)["web"]["tolerations"] == [{"key": "x", "operator": "Exists"}, SPOT]


def test_hooks_are_patched_only_where_flux_surely_does(placed, cli):
    test = deployment("probe", annotations="{helm.sh/hook: test}")
    studio("charts/studio", deployment("db", annotations="{helm.sh/hook: pre-install}"), test)
    cli("apply", "--strict", *AT_HAND, write("r.yaml", flux())).refused(1, "Deployment db", "postRenderStrategy")
    after = placed(flux("postRenderStrategy: combined\n"))
    assert ("name: db" in after, "probe" in after) == (True, False)
    assert "name: probe" in placed(flux("postRenderStrategy: combined\ntest: {enable: true}\n"))


def test_argo_cd_has_no_patches_so_the_pod_is_named(cli):
    studio("charts/studio", deployment("db"))
    cli("apply", "--strict", *AT_HAND, write("r.yaml", argo())).refused(1, "r.yaml:9: Deployment db", "placer policy")


def test_removing_one_pod_from_under_a_global_value(placed, cli):
    lines = "{{- $own := .Values.N | default dict }}\n" + "\n".join(
        f"{field}: {{{{ $own.{field} | default .Values.global.{field} | toJson }}}}" for field in ON_SPOT
    )
    names = ("a", "b", "c", "db")
    values = {name: {"nodeSelector": {}, "tolerations": []} for name in ("global", *names)}
    chart("charts/studio", values, [deployment(name, lines.replace(".N ", f".{name} ")) for name in names])
    assert list(load_all(placed(flux()))[1]["spec"]["values"]) == ["global", "db"]
    assert cli("remove", "system", "-i", "--strict", *AT_HAND, "r.yaml").code == 0
    after = flux_pods(text := Path("r.yaml").read_text())
    assert [after[name].get("tolerations") for name in names] == [[SPOT], [SPOT], [SPOT], None]
    assert "postRenderers" not in text


@pytest.mark.parametrize("name", ["argo-cd", "redis", "vault"])
def test_removal_takes_out_the_presets_that_were_copied(name, corpus, cli):
    write("placer.yaml", POOLS + "rules: [{pool: spot, mode: prefer}]\n")
    text = flux("values:\n  crds: {install: false}\n", version="*").replace("chart: studio", f"chart: {name}")
    options = ("-i", "--strict", "--charts", corpus / "charts", write("r.yaml", text))
    assert cli("apply", *options).code == 0
    assert "podAntiAffinity" in Path("r.yaml").read_text()
    assert cli("remove", "spot", *options).code == 0
    assert Path("r.yaml").read_text() == text


LOWER = "web: {tolerations: [{key: lower, operator: Exists}]}\n"
KEPT = [{"key": "lower", "operator": "Exists"}, SPOT]


def test_values_from_a_config_map_or_a_generator(placed, cli):
    text = flux("valuesFrom: [{kind: ConfigMap, name: more}]\n")
    assert findings(cli, *AT_HAND, write("r.yaml", text))[0] == ["chart-missing"]
    held = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "more"}, "data": {"values.yaml": LOWER}}
    assert flux_pods(placed(text, write("more.yaml", held)))["web"]["tolerations"] == KEPT
    assert flux_pods(placed(text))["web"]["tolerations"] == KEPT
    Path("more.yaml").unlink()
    write("kustomization.yaml", f"configMapGenerator: [{{name: more, files: [values.yaml={write('l.yaml', LOWER)}]}}]")
    assert flux_pods(placed(text))["web"]["tolerations"] == KEPT


def test_a_chart_and_values_files_in_the_repository(cli):
    write("env/prod.yaml", LOWER)
    git = "repoURL: https://git.example/shop.git\n"
    sources = [
        {"repoURL": "https://git.example/shop.git", "ref": "v"},
        {"repoURL": "https://charts.example", "chart": "studio", "helm": {"valueFiles": ["$v/env/*.yaml"]}},
    ]
    several = {**load(argo()), "spec": {"destination": {"namespace": "shop"}, "sources": sources}}
    in_git = "chart: ./charts/studio, valuesFiles: [charts/studio/values.yaml, env/prod.yaml], sourceRef: {kind: GitRepository"
    for text in (
        argo("helm: {valueFiles: [../../env/prod.yaml]}\n", where=git + "path: charts/studio\n"),
        json.dumps(several),
        flux().replace('chart: studio, version: "1.2.0", sourceRef: {kind: HelmRepository', in_git),
    ):
        result = cli("apply", "--strict", *AT_HAND, write("apps/r.yaml", text))
        assert (result.code, "lower" in result.out, "spot" in result.out) == (0, True, True), result.err


def test_parameters_count_and_cannot_be_overruled(cli):
    parameters = "helm:\n  parameters: [{name: '%s', value: %s}]\n"
    pinned = write("r.yaml", argo(parameters % ("web.nodeSelector.pool", "gone")))
    assert "unschedulable" in findings(cli, *AT_HAND, pinned)[0]
    cli("apply", "--strict", "--on-conflict", "replace", *AT_HAND, pinned).refused(
        1, "overrides the value web.nodeSelector"
    )
    tolerating = write("r.yaml", argo(parameters % ("web.tolerations[0].operator", "Exists")))
    write("placer.yaml", POOLS + "  hot: {taints: ['hot:NoExecute']}\n")
    assert "already placed" in cli("apply", "--pool", "hot", *AT_HAND, tolerating).err
    keyed = write("r.yaml", argo(parameters % ("web.tolerations[0].key", "a")))
    cli("apply", "--strict", "--pool", "hot", *AT_HAND, keyed).refused(1, "overrides the value web.tolerations")


def test_a_link_out_of_the_repository_is_not_followed(cli, tmp_path_factory):
    Path("charts/studio/more.txt").symlink_to(write(tmp_path_factory.mktemp("outside") / "x", ""))
    text = argo(where="repoURL: https://git.example/shop.git\npath: charts/studio\n")
    cli("apply", "--strict", write("r.yaml", text)).refused(1, "link out of the repository")


def test_rules_and_annotations_see_the_release(placed):
    write("placer.yaml", POOLS + "rules: [{match: {namespace: live, chart: studio}, pool: system}, {pool: spot}]\n")
    assert "pool: system" in placed(flux("targetNamespace: live\n"))
    assert "pool: spot" in placed(flux())
    assert "pool: system" in placed(flux(name="shop\n  annotations: {placer/pool: system}"))


def test_messages_and_patches_are_about_the_release(cli):
    path = write("r.yaml", flux(VALUES))
    assert "r.yaml:15: error[unschedulable]: Deployment web" in cli("check", *AT_HAND, path).out
    assert "Deployment web" in cli("explain", *AT_HAND, path).out
    (record,) = json.loads(cli("apply", "-o", "jsonpatch", *AT_HAND, path).out)
    after = load_all(cli("apply", *AT_HAND, path).out)[1]
    assert (record["kind"], jsonpatch.apply_patch(load_all(flux(VALUES))[1], record["patch"])) == ("HelmRelease", after)


def test_another_version_gets_a_warning(cli):
    result = cli("apply", *AT_HAND, write("r.yaml", flux(version="2.x")))
    assert "it asks for studio 2.x, but was rendered with version 1.2.0" in result.err


def test_an_app_of_apps_is_not_passed_over(cli):
    studio("charts/studio", argo())
    for _ in ("rendered", "cached"):
        assert findings(cli, *AT_HAND, write("r.yaml", flux()))[0] == ["unschedulable", "unschedulable", "not-placed"]


def test_an_app_of_apps_may_deploy_this_repositorys_folders(cli):
    inner = argo(where="repoURL: https://git.example/shop.git\npath: manifests\n")
    studio("charts/studio", inner)
    command = ("apply", "--strict", *AT_HAND, write("r.yaml", flux()))
    cli(*command).refused(1, "its folder, manifests, is not in this repository")
    Path("manifests").mkdir()
    assert cli(*command).code == 0


def test_a_chart_is_placed_beside_a_source_that_is_elsewhere(cli):
    app = load(argo())
    app["spec"]["sources"] = [{"repoURL": "https://git.example/x.git", "path": "far"}, app["spec"].pop("source")]
    result = cli("apply", *AT_HAND, write("r.json", app))
    assert "its folder, far, is not in this repository" in result.err
    assert json.loads(result.out)["spec"]["sources"][1]["helm"] == {"valuesObject": {"web": ON_SPOT}}


def test_rules_see_common_metadata(placed):
    write("placer.yaml", POOLS + "rules: [{match: {labels: {tier: core}}, pool: system}, {pool: spot}]\n")
    assert "pool: spot" in placed(flux())
    assert "pool: system" in placed(flux("commonMetadata: {labels: {tier: core}}\n"))


def test_a_literal_value_stays_text(placed):
    studio("charts/studio", '{{ if kindIs "string" .Values.mode }}\n' + deployment("db") + "{{ end }}")
    write("m.yaml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}, "data": {"k": "{a,b}"}})
    source = "valuesFrom: [{kind: ConfigMap, name: m, valuesKey: k, targetPath: mode, literal: %s}]\n"
    assert ["name: db" in placed(flux(source % each)) for each in ("true", "false")] == [True, False]


@pytest.mark.parametrize("text", [flux(VALUES), argo(STRING), argo(OBJECT)], ids=["flux", "argo-string", "argo-object"])
def test_the_python_functions_place_a_release(text, placed, monkeypatch):
    monkeypatch.setenv("PLACER_CHARTS", "charts")
    expected = placed(text)
    assert placer.apply(text, "placer.yaml") == expected
    given = listed(*load_all(text))
    assert placer.place(given, "placer.yaml") == listed(*load_all(expected))
    assert placer.place(given["items"][-1], "placer.yaml") == load_all(expected)[-1]
    assert given == listed(*load_all(text))


def test_the_python_functions_warn_of_a_missing_chart(caplog):
    assert placer.apply(argo(), "placer.yaml") == argo()
    assert placer.place(load(argo()), "placer.yaml") == load(argo())
    assert caplog.text.count("its chart, studio 1.2.0, is not at hand") == 2


def test_simulate_sees_the_pods_and_the_claims_of_a_release(cli):
    claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\nspec: {storageClassName: gone}"
    studio("charts/studio", deployment("db", "volumes: [{name: a, persistentVolumeClaim: {claimName: data}}]"), claim)
    classes = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"}}
    cluster = write("cluster.json", listed(node("a"), classes))
    first, second = (cli("simulate", "--cluster", cluster, *AT_HAND, write("r.yaml", flux())) for _ in range(2))
    assert (first.code, "gone" in first.out, first) == (1, True, second), first.out + first.err


def test_a_null_that_removes_nothing_is_not_written(placed):
    values = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\ndata: {values.yaml: '%s'}\n---\n"
    lower = write(".work/lower.yaml", "web: {nodeSelector: {old: a}}")
    write("placer.yaml", POOLS + "  old: {labels: {old: a}}\nonConflict: replace\nrules: [{pool: spot}]\n")
    text = placed(values % lower.read_text() + flux("valuesFrom: [{kind: ConfigMap, name: more}]\n"))
    assert flux_pods(text, lower=[lower])["web"]["nodeSelector"] == {"pool": "spot"}
    assert "null" not in text


def test_a_folder_that_kustomize_builds_gets_no_helm_key(fault, cli):
    fault("damage/argo-chart-beside-kustomization")
    before = Path("app.yaml").read_text()
    assert cli("apply", "-i", "app.yaml", "shop").code == 0
    built = pods(run("kustomize", "build", "shop").stdout)
    assert (Path("app.yaml").read_text(), ["nodeSelector" in each for each in built.values()]) == (before, [True] * 2)


def test_a_source_is_still_built_with_helm_when_its_values_go(cli):
    write("charts/studio/kustomization.yaml", "resources: []\n")
    values = "helm:\n  valuesObject: {web: {nodeSelector: {pool: spot}}}\n"
    text = argo(values, where="repoURL: https://git.example/shop.git\npath: charts/studio\n")
    result = cli("remove", "spot", write("r.yaml", text))
    assert load(result.out)["spec"]["source"]["helm"] == {"releaseName": "shop"}


def test_real_charts_are_judged_the_same_from_the_cache(corpus, cli):
    names = ("argo-cd", "kube-prometheus-stack", "nats", "prometheus", "redis", "vault")
    for name in names:
        write(f"apps/{name}.yaml", flux(name=name, version="*").replace("chart: studio", f"chart: {name}"))
    options = ("--charts", corpus / "charts", "apps")
    first = cli("check", "-o", "json", *options).out
    assert len(list(Path(os.environ["HOME"], ".cache/placer/renders").iterdir())) >= len(names)
    assert ("placer apply -i" in first, cli("check", "-o", "json", *options).out) == (True, first)
    assert cli("apply", "-i", "--strict", *options).code == 0
    assert "not-placed" not in findings(cli, *options)[0]


def test_edited_releases_are_valid_under_the_real_crds(placed, corpus, cluster):
    exported = run(TOOLS / "gitops/bin/flux", "install", "--export", "--components=source-controller,helm-controller")
    shown = ("--show-only", "templates/crds/crd-application.yaml")
    text = exported.stdout + run("helm4", "template", next((corpus / "charts").glob("argo-cd-*")), *shown).stdout
    lines = run("yq", "-o=json", "-I=0", 'select(.kind == "CustomResourceDefinition")', stdin=text).stdout
    crds = {each["spec"]["names"]["kind"]: each for each in map(json.loads, lines.splitlines())}
    edited = [load(placed(argo(each))) for each in ("", STRING, OBJECT)]
    studio("charts/studio", deployment("db"))
    edited.append(load_all(placed(flux(VALUES)))[1])
    assert "postRenderers" in edited[-1]["spec"]
    for kind in ("Application", "HelmRelease"):
        install(cluster, crds[kind])
    for obj in edited:
        stored = dry_run(cluster, crds[obj["kind"]], obj)
        assert obj["spec"].items() <= {**stored["spec"], "chart": obj["spec"].get("chart")}.items(), stored
    misspelt = load(argo(OBJECT.replace("valuesObject", "valueObject")))
    assert dry_run(cluster, crds["Application"], misspelt)["kind"] == "Status"
