"""A chart's pods that a plain `helm template` does not show are placed, or else named."""

import json
from pathlib import Path

import pytest

from placer.kube.api_versions import SERVED
from tests.e2e.rendering import pods
from tests.e2e.tools import run, tool
from tests.support.charts import OWN, POOLS, SPOT, argo, chart, deployment, flux, reading, studio
from tests.support.helpers import write

AT_HAND = ("--charts", "charts", "r.yaml")
LOOKUP = 'lookup "v1" "Namespace" "" "default"'
VALUES = "web: {}\nworker: {}\n"


@pytest.fixture(autouse=True, params=["helm3", "helm4"])
def helm(request, monkeypatch, isolated):
    monkeypatch.setenv("PLACER_HELM", tool(request.param))
    Path(".git").mkdir()
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    write("values.yaml", "")
    return request.param


def guarded(condition, *more, folder="charts/studio"):
    worker = f"{{{{ if {condition} }}}}\n{deployment('worker', reading('.worker'))}{{{{ end }}}}"
    return chart(folder, VALUES, [deployment("web", reading(".web")), worker, *more])


@pytest.mark.parametrize(
    ("condition", "flag"),
    [
        (".Release.IsUpgrade", "--is-upgrade"),
        ("not .Release.IsInstall", "--is-upgrade"),
        ('include "later" .', "--is-upgrade"),
        ('.Capabilities.APIVersions.Has "apps/v1/Deployment"', "--api-versions=apps/v1/Deployment"),
    ],
)
@pytest.mark.parametrize("refuses", [False, True])
def test_a_pod_that_only_a_cluster_would_get_is_placed(condition, flag, refuses, helm, cli):
    folder = guarded(condition, '{{ if .Release.IsUpgrade }}{{ fail "give the password" }}{{ end }}' * refuses)
    write(f"{folder}/templates/_helpers.tpl", '{{ define "later" }}{{ if .Release.IsUpgrade }}yes{{ end }}{{ end }}')
    result = cli("values", "--strict", "--chart", folder, "-i", "values.yaml")
    assert (result.code, "2 of 2" in result.err) == (0, True), result.err
    write(f"{folder}/templates/2.yaml", "")
    rendered = pods(run(helm, "template", folder, "-f", "values.yaml", flag).stdout)
    assert {name: spec["tolerations"] for name, spec in rendered.items()} == {"web": [SPOT], "worker": [SPOT]}


@pytest.mark.parametrize("condition", [".Release.IsUpgrade", LOOKUP])
def test_argo_cd_neither_upgrades_nor_looks_up(condition, cli):
    guarded(condition)
    write("r.yaml", argo())
    result = cli("apply", "--strict", *AT_HAND)
    assert (result.code, "worker" in result.out) == (0, False)


@pytest.mark.parametrize("folder", ["charts/studio", "charts/studio/charts/inner"])
@pytest.mark.parametrize(("condition", "is_named"), [(LOOKUP, True), (f"and .Values.worker.on ({LOOKUP})", False)])
def test_a_template_that_lookup_may_turn_on_is_named(folder, condition, is_named, cli):
    chart("charts/studio", "", [])
    write(
        f"{guarded(condition, folder=folder)}/Chart.yaml", f"apiVersion: v2\nname: {Path(folder).name}\nversion: 1.2.0"
    )
    write("r.yaml", flux())
    for command in (("apply", *AT_HAND), ("values", "--chart", "charts/studio", "values.yaml")):
        result = cli(*command, "--strict")
        assert (result.code, "templates/1.yaml calls `lookup`" in result.err) == (is_named, is_named), result.err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (flux(version="1.0.0"), "was rendered with version 1.2.0"),
        (
            argo(
                where="repoURL: https://git.example/far.git\npath: studio\ntargetRevision: v2\nhelm: {releaseName: a}\n"
            ),
            "revision v2",
        ),
    ],
    ids=["version", "revision"],
)
def test_another_version_is_a_guess(text, words, cli):
    studio()
    write("r.yaml", text)
    cli("apply", "--strict", *AT_HAND).refused(1, "its pods are a guess", words)
    write("r.yaml", text.replace("1.0.0", "1.2.0").replace(": v2", ": studio-1.2.0"))
    assert cli("apply", "--strict", *AT_HAND).code == 0


@pytest.mark.parametrize("source", ["ConfigMap", "defaults"])
def test_a_copied_list_must_not_hide_a_later_entry(source, cli):
    def give(*tolerations):
        values = json.dumps({"web": {"tolerations": tolerations}})
        holder = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "base"}}
        write("base.yaml", {**holder, "data": {"values.yaml": values if source == "ConfigMap" else "{}"}})
        write("charts/studio/values.yaml", values if source == "defaults" else "web: {}")

    studio()
    give(OWN)
    write("r.yaml", flux("valuesFrom: [{kind: ConfigMap, name: base}]\n"))
    assert [cli(*command, "--strict", *AT_HAND).code for command in (("apply", "-i"), ("check",))] == [0, 0]
    give(OWN, {"key": "later", "operator": "Exists"})
    cli("apply", "--strict", *AT_HAND).refused(1, "web.tolerations hides the entry for later")
    assert cli("check", "--strict", *AT_HAND).code == 1


def test_a_list_that_replaces_the_defaults_on_purpose_is_no_copy(cli):
    studio()
    write("r.yaml", flux("values: {web: {tolerations: [{key: other, operator: Exists}]}}\n"))
    assert [cli(*command, "--strict", *AT_HAND).code for command in (("apply", "-i"), ("check",))] == [0, 0]


@pytest.mark.xdist_group("field-tables")
def test_the_built_in_kinds_are_those_that_the_api_server_serves(control_plane):
    paths = {"v1": "/api/v1"} | {
        each["groupVersion"]: f"/apis/{each['groupVersion']}"
        for group in control_plane.call("GET", "/apis")["groups"]
        for each in group["versions"]
        if each["version"] in ("v1", "v2") and (group["name"].endswith(".k8s.io") or "." not in group["name"])
    }
    listed = (
        (version, each) for version, path in paths.items() for each in control_plane.call("GET", path)["resources"]
    )
    served = {f"{version}/{each['kind']}" for version, each in listed if "/" not in each["name"]}
    assert served == set(SERVED) - {"v1/Eviction"}
