"""Releases of which a part is known only in the cluster."""

import json
from pathlib import Path

import pytest

from tests.e2e.tools import tool
from tests.support.charts import POOLS, argo, deployment, flux, reading, studio
from tests.support.helpers import write

AT_HAND = ("--charts", "charts", "r.yaml")
SEALED = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sealed"}, "sops": {"mac": "x"}}
PATCH = 'postRenderers: [{kustomize: {patches: [{target: {name: "${APP}"}, patch: "[]"}]}}]\n'


@pytest.fixture(autouse=True)
def repository(monkeypatch, isolated):
    monkeypatch.setenv("PLACER_HELM", tool("helm4"))
    Path(".git").mkdir()
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    write("sealed.yaml", {**SEALED, "stringData": {"values.yaml": "ENC[AES256_GCM,data:x]"}})
    studio("charts/studio", deployment("api", reading(".web")).replace(":1", ":{{ .Values.tag | default 1 }}"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (flux("valuesFrom: [{kind: Secret, name: far}]\n"), "its values in Secret far are encrypted, or not in"),
        (flux("valuesFrom: [{kind: Secret, name: sealed}]\n"), "its values in Secret sealed are encrypted"),
        (flux("valuesFrom: [{kind: ConfigMap, name: far, targetPath: db.enabled}]\n"), "ConfigMap far"),
        (flux('values: {db: {enabled: "${DB:=hunter2}"}}\n'), "a variable in its values, at db.enabled;"),
        (flux('values: {db: {"${KEY}": 1}}\n'), "a variable in its values, at db;"),
        (flux('values: {db: {nodeSelector: {zone: "eu-${ZONE}"}}}\n'), "at db.nodeSelector.zone;"),
        (flux('values: {tag: "v${TAG}"}\n'), "image or placement of Deployment api"),
        (flux("targetNamespace: shop-${STAGE}\nreleaseName: shop\n"), "image or placement of Deployment web"),
        (flux(PATCH), "a variable in its postRenderers"),
        (
            flux(version="${VERSION}"),
            "a variable in its chart, studio ${VERSION}, so it was rendered with version 1.2.0",
        ),
        (argo("helm: {fileParameters: [{name: db, path: db.txt}]}\n"), "does not read its file parameter db"),
    ],
    ids=lambda each: each[-25:] if "\n" not in each else "",
)
def test_a_guess_is_placed_with_a_warning_and_fails_strict(text, expected, cli):
    write("r.yaml", text)
    result = cli("apply", "-i", *AT_HAND)
    assert (result.code, expected in result.err, "hunter2" in result.err) == (0, True, False), result.err
    assert "NoSchedule" in Path("r.yaml").read_text()
    cli("apply", "--strict", *AT_HAND).refused(1, "its pods are a guess", expected)
    checked = cli("check", "--strict", "-o", "json", *AT_HAND)
    report = json.loads(checked.out)
    assert (checked.code, [each["id"] for each in report["findings"]]) == (1, ["chart-missing"])
    assert expected.rstrip(";") in report["unchecked"][0]["reason"]
    vouched = "  name: shop\n  annotations: {placer/ignore: chart-missing}\n"
    write("r.yaml", Path("r.yaml").read_text().replace("  name: shop\n", vouched))
    assert [cli(command, "--strict", *AT_HAND).code for command in ("apply", "check")] == [0, 0]


@pytest.mark.parametrize(
    "text",
    [
        flux('values: {host: "shop.${DOMAIN}", env: {TZ: "${ZONE}"}, script: "$${HOME}"}\n'),
        flux('values: {db: "${DB}"}\n', name="shop\n  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}"),
        argo('helm: {valuesObject: {db: "${DB}"}}\n'),
    ],
    ids=["text", "turned-off", "argo"],
)
def test_a_variable_that_decides_nothing_stays_as_it_is(text, cli):
    write("r.yaml", text)
    result = cli("apply", "--strict", *AT_HAND)
    assert (result.code, "warning" in result.err, result.out.count("${")) == (0, False, text.count("${")), result.err


def test_optional_values_only_get_a_warning(cli):
    studio("charts/studio", '{{ $_ := required "a password" .Values.password }}')
    write("r.yaml", flux("valuesFrom: [{kind: Secret, name: far, targetPath: password, optional: true}]\n"))
    result = cli("apply", "--strict", *AT_HAND)
    assert (result.code, "Secret far" in result.err, "pool: spot" in result.out) == (0, True, True), result.err


def test_values_that_an_overlay_generates_anew_are_followed(cli):
    generator = {"name": "more", "literals": ["values.yaml=tag: 2"]}
    write("base/kustomization.yaml", {"resources": ["r.yaml"], "configMapGenerator": [generator]})
    write("base/r.yaml", flux("valuesFrom: [{kind: ConfigMap, name: more}]\n"))
    assert cli("apply", "--strict", "-i", "--charts", "charts", "base").code == 0
    anew = {"name": "more", "behavior": "merge", "literals": ["values.yaml=web: {nodeSelector: {disk: ssd}}"]}
    write("prod/kustomization.yaml", {"resources": ["../base"], "configMapGenerator": [anew]})
    assert "disk" in cli("check", "--strict", "--charts", "charts", "base", "prod").out


def test_the_overlays_of_a_guess_are_still_kept_placed(cli):
    write("base/r.yaml", flux("valuesFrom: [{kind: Secret, name: far}]\n"))
    write("base/kustomization.yaml", {"resources": ["r.yaml"]})
    head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop, namespace: shop}\n"
    patch = write("prod/p.yaml", head + "spec: {values: {web: {tolerations: [{key: prod, operator: Exists}]}}}\n")
    write("prod/kustomization.yaml", {"resources": ["../base"], "patches": [{"path": "p.yaml"}]})
    result = cli("apply", "-i", "--charts", "charts", "base", "prod")
    assert (result.code, "key: spot" in patch.read_text()) == (0, True), result.err


def test_parameters_beside_the_chart_are_named(cli):
    write("charts/studio/.argocd-source-shop.yaml", "helm: {parameters: [{name: tag, value: '2'}]}")
    write("r.yaml", argo(where="repoURL: https://git.example/shop.git\npath: charts/studio\n"))
    cli("apply", "--strict", "r.yaml").refused(1, ".argocd-source-shop.yaml")


@pytest.mark.parametrize("form", ["upper", "trunc 6", "substr 1 7", "b32enc"])
@pytest.mark.parametrize(("content", "target"), [("token: hunter2", ""), ("hunter2", ", targetPath: token")])
def test_no_form_of_a_secret_is_shown_when_a_render_fails(form, content, target, cli):
    studio("charts/studio", f'{{{{ fail (printf "refused %s" ({form} .Values.token)) }}}}')
    write(
        "open.yaml",
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "open"}, "stringData": {"values.yaml": content}},
    )
    write("r.yaml", flux(f"valuesFrom: [{{kind: Secret, name: open{target}}}]\n"))
    result = cli("apply", "--strict", *AT_HAND)
    result.refused(1, "it fails at studio/templates/1.yaml:1", "run `helm template` by hand")
    assert "refused" not in result.err
