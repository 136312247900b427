"""`placer values --chart`, judged by rendering."""

import http.server
import json
import shutil
import threading
from pathlib import Path

import jsonpatch
import pytest

from tests.e2e.rendering import objects, pods
from tests.e2e.tools import run, tool
from tests.support.charts import OWN, POOLS, SPOT, SYSTEM, chart, deployment, reading, studio
from tests.support.helpers import ROOT, load, spec_of, write

CASES = ROOT / "tests" / "faults" / "repositories"
TWO_POOLS = """\
rules:
  - {match: {kind: DaemonSet}, pool: "*", mode: tolerate}
  - {match: {kind: [StatefulSet, Prometheus, Alertmanager]}, pool: system%s}
  - {pool: %s}
"""
CONTROLLERS = """\
controllers:
  web: {containers: &app {app: {image: {repository: registry.example/app, tag: "1"}}}}
  api: {containers: *app}
  db: {type: statefulset, containers: *app}
  agent: {type: daemonset, containers: *app}
"""
CHARTS = ("app-template", "argo-cd", "kube-prometheus-stack", "nats", "prometheus", "redis", "vault")


@pytest.fixture(autouse=True)
def helm(request, monkeypatch, isolated):
    name = getattr(request, "param", "helm4")
    monkeypatch.setenv("PLACER_HELM", tool(name))
    write("placer.yaml", POOLS + "rules: [{match: {name: db}, pool: system}, {pool: spot}]\n")
    return name


both_helms = pytest.mark.parametrize("helm", ["helm3", "helm4"], indirect=True)


def unordered(rendered):
    """Sort each pod's tolerations."""
    for obj in rendered.values():
        obj.get("spec", {}).get("template", {}).get("spec", {}).get("tolerations", []).sort(
            key=lambda each: sorted(each.items())
        )
    return rendered


@pytest.fixture
def placed(cli, helm):
    """Place a chart, prove that it renders as `apply` would have it, and return the values."""

    def place(path, values="", *options, compared=dict):
        write("values.yaml", values)
        render = (helm, "template", "shop", path, "-n", "shop", "-f", "values.yaml")
        before = run(*render).stdout
        expected = cli("apply", "--strict", *options, stdin=before)
        assert expected.code == 0, expected.err
        assert expected.out != before
        command = ("values", "--strict", "--chart", path, "values.yaml", *options)
        result = cli(*command, "-i")
        assert result.code == 0, result.err
        assert compared(objects(run(*render).stdout)) == compared(objects(expected.out))
        assert cli(*command, "--check").code == 0
        return Path("values.yaml").read_text()

    return place


@both_helms
@pytest.mark.parametrize("rules", [("", "spot"), (", mode: prefer", "[spot, system]")], ids=["selectors", "affinity"])
@pytest.mark.parametrize("name", CHARTS)
def test_real_charts_are_placed_with_no_paths(name, rules, corpus, placed):
    write("placer.yaml", POOLS + TWO_POOLS % rules)
    (path,) = (corpus / "charts").glob(f"{name}-[0-9]*.tgz")
    # One value serves app-template's DaemonSet and Deployments, to which `apply` gives the same two in opposite orders.
    shares_an_order = name == "app-template" and rules[1] == "[spot, system]"
    placed(path, CONTROLLERS if name == "app-template" else "", compared=unordered if shares_an_order else dict)


def test_pods_whose_only_value_is_shared_get_its_order(placed):
    write(
        "placer.yaml",
        POOLS
        + "rules: [{match: {name: db}, pool: [system, spot], mode: tolerate}, {pool: [spot, system], mode: tolerate}]\n",
    )
    path = chart("c", "", [deployment(name, reading("")) for name in ("db", "web")])
    assert load(placed(path, compared=unordered)) in ({"tolerations": [SYSTEM, SPOT]}, {"tolerations": [SPOT, SYSTEM]})


def test_a_global_value_serves_the_many(corpus, placed):
    write("placer.yaml", POOLS + TWO_POOLS % ("", "spot"))
    values = load(placed(next((corpus / "charts").glob("argo-cd-*")), "crds: {install: false}\n"))
    assert list(values) == ["crds", "global", "controller"]
    assert values["controller"]["nodeSelector"] == {"kubernetes.io/os": "linux", "pool": "system"}


def test_resources_keep_the_charts_preset(corpus, placed):
    write("placer.yaml", POOLS + "rules: [{pool: spot, resources: {requests: {example.com/disk: 1}}}]\n")
    values = load(placed(next((corpus / "charts").glob("redis-*"))))
    assert {"cpu", "memory", "example.com/disk"} <= values["master"]["resources"]["limits"].keys()


def case(name, cli, helm):
    """Run a case's command, whose first half is placer's."""
    shutil.copytree(CASES / name, ".", dirs_exist_ok=True)
    first, _, second = Path("cmd").read_text().partition(" > out.yaml && helm ")
    result = cli(*first.split()[1:])
    assert result.code == 0, result.err
    write("out.yaml", result.out)
    return result, spec_of(load(run(helm, *second.split()).stdout))


@both_helms
def test_subchart_default_lost(cli, helm):
    assert case("subchart-default-lost", cli, helm)[1]["tolerations"] == [
        {"effect": "NoSchedule", "operator": "Exists"}
    ]
    added = load(cli("values", "--taint", "a=b:NoExecute", "--chart", "chart").out)["agent"]["tolerations"]
    assert [each["effect"] for each in added] == ["NoSchedule", "NoExecute"]


@both_helms
def test_values_hides_chart_default(cli, helm, placed):
    assert "turns off podAntiAffinityPreset (now: hard)" in case("values-hides-chart-default", cli, helm)[0].err
    write("placer.yaml", POOLS + "rules: [{pool: spot, mode: prefer}]\n")
    assert list(load(placed("chart"))["affinity"]) == ["podAntiAffinity", "nodeAffinity"]


@both_helms
def test_values_string_fields(cli, helm, placed):
    result, spec = case("values-string-fields", cli, helm)
    assert "  tolerations: |\n" in result.out
    assert (spec["nodeSelector"], spec["tolerations"][0]["value"]) == ({"example.com/pool": "kiln"}, "hot")
    assert "  nodeSelector: |\n    pool: spot\n" in placed("chart")


@pytest.mark.parametrize(
    ("values", "lines"),
    [
        ("tolerations:\nnodeSelector:\n", "{{- with .Values.F }}\nF: {{ tpl . $ | nindent 8 }}\n{{- end }}"),
        ('tolerations: ""\nnodeSelector: ""\n', "{{- with .Values.F }}\nF: {{ toYaml . | nindent 8 }}\n{{- end }}"),
        ("", "F: {{ toJson .Values.F }}"),
        ("web: {image: x}\n", "{{- $part := .Values.web }}\nF: {{ toJson $part.F }}"),
    ],
    ids=["text-that-is-null", "data-that-is-text", "only-in-the-template", "named-nowhere"],
)
def test_forms_that_the_defaults_do_not_show(values, lines, placed):
    placed(chart("c", values, [deployment("web", *(lines.replace("F", f) for f in ("nodeSelector", "tolerations")))]))


def test_a_packed_subchart_under_two_aliases(placed):
    inner = "tolerations: [{key: own, operator: Exists}]\n"
    chart("inner", inner, [deployment('"{{ .Chart.Name }}"', reading(""))], name="inner")
    aliases = "dependencies: [{name: inner, version: 1.2.0, alias: db}, {name: inner, version: 1.2.0, alias: web}]"
    chart("c", "", [], more=aliases)
    run("helm4", "package", "inner", "-d", "c/charts")
    values = load(placed("c"))
    assert (values["db"]["tolerations"], values["web"]["tolerations"]) == ([OWN, SYSTEM], [OWN, SPOT])
    write("placer.yaml", POOLS + "rules: [{match: {chart: db}, pool: spot}, {pool: system}]\n")
    assert load(placed("c"))["db"]["nodeSelector"] == {"pool": "spot"}


def test_random_output_and_checksums_are_allowed_for(cli):
    marks = '{roll: "x{{ randAlphaNum 8 }}", config: "{{ toJson .Values | sha256sum }}"}'
    path = chart("c", "", [deployment("web-{{ randAlpha 5 | lower }}", reading(""), annotations=marks)])
    result = cli("values", "--strict", "--chart", path)
    assert load(result.out) == {"nodeSelector": {"pool": "spot"}, "tolerations": [SPOT]}, result.err


def test_the_file_keeps_its_bytes_and_its_lower_layers_count(cli):
    text = "\ufeff# mine\r\nreplicas: 2   # two\r\n"
    lower = write("lower.yaml", "web: {tolerations: [{key: lower, operator: Exists}]}")
    command = ("values", "--chart", studio(), "-f", lower, write("v.yaml", text))
    result = cli(*command).out
    assert result.startswith(text + "web:\r\n")
    assert [each["key"] for each in load(result[1:])["web"]["tolerations"]] == ["lower", "spot"]
    (record,) = json.loads(cli(*command, "-o", "jsonpatch").out)
    assert jsonpatch.apply_patch({"replicas": 2}, record["patch"]) == load(result[1:])


@both_helms
def test_a_file_of_several_documents(placed):
    text = "web: {tolerations: [{key: first, operator: Exists}]}\n---\nreplicas: 2\n"
    assert placed(studio(), text).endswith("\n---\nreplicas: 2\n")


@both_helms
@pytest.mark.parametrize("file", ["v.yaml", "lower.yaml"])
def test_later_documents_count_as_the_users_helm_counts_them(file, helm, cli):
    path = studio("c", "{{ if .Values.on_ }}\n" + deployment("db", reading("")) + "{{ end }}")
    for name in ("v.yaml", "lower.yaml"):
        write(name, "on_: true\n---\non_: false\n" if name == file else "")
    assert cli("values", "--strict", "-i", "--chart", path, "-f", "lower.yaml", "v.yaml").code == 0
    rendered = pods(run(helm, "template", path, "-f", "lower.yaml", "-f", "v.yaml").stdout)
    pools = {name: each["nodeSelector"]["pool"] for name, each in rendered.items()}
    assert pools == ({"web": "spot", "db": "system"} if helm == "helm3" else {"web": "spot"})


CONFIG = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {t: {{ len (.Values.tolerations | default list) | quote }}}"


@pytest.mark.parametrize(
    ("templates", "expected"),
    [
        ([deployment("db")], "no value of the chart sets its nodeSelector; use placer as Helm's post-renderer"),
        ([deployment("db", reading("", ["nodeSelector"]))], "no value of the chart sets its tolerations"),
        (
            [deployment("db", reading("")), deployment("api", reading(""))],
            "it shares the value nodeSelector with Deployment api, which needs something else; give both the same",
        ),
        ([deployment("db", reading("")), CONFIG], "setting the value tolerations would also change ConfigMap c"),
    ],
    ids=["no-value", "half", "shared", "side-effect"],
)
def test_a_pod_that_values_cannot_place_is_named_and_left_whole(templates, expected, cli):
    path = studio("c", *templates)
    result = cli("values", "--chart", path)
    assert "c: Deployment db (from studio/templates/1.yaml): warning: not placed: " + expected in result.err
    rendered = pods(run("helm4", "template", path, "-f", write("v.yaml", result.out)).stdout)
    assert (list(rendered["db"]), rendered["web"]["tolerations"]) == (["containers"], [OWN, SPOT])
    cli("values", "--strict", "--chart", path).refused(1, expected)


def test_a_value_that_the_schema_refuses_is_not_written(cli):
    write("c/values.schema.json", {"properties": {"web": {"properties": {"tolerations": {"maxItems": 1}}}}})
    cli("values", "--strict", "--chart", studio("c")).refused(1, "refuses what web.tolerations would have to hold")


def test_a_copied_preset_never_holds_a_made_up_name(cli):
    preset = (
        "{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: {{ .Release.Name }} }]}}"
    )
    line = "affinity: {{ if .Values.affinity }}{{ toJson .Values.affinity }}{{ else }}" + preset + "{{ end }}"
    path = chart("c", "", [deployment("web", reading("", ["tolerations"]), line)])
    write("placer.yaml", POOLS + "rules: [{pool: spot, mode: prefer}]\n")
    cli("values", "--chart", path).refused(2, "pass --release-name")
    assert "topologyKey: shop" in cli("values", "--chart", path, "--release-name", "shop").out


def test_a_rule_on_the_namespace_asks_for_it(cli):
    write("placer.yaml", POOLS + "rules: [{match: {namespace: default}, pool: system}, {pool: spot}]\n")
    text = deployment("web", reading("")).replace("  name: web", "  name: web\n  namespace: {{ .Release.Namespace }}")
    path = chart("c", "", [text])
    cli("values", "--chart", path).refused(2, "-n")
    assert "pool: system" in cli("values", "--chart", path, "-n", "default").out


@both_helms
def test_a_remote_schema_is_not_fetched(cli, helm):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        write("c/values.schema.json", {"$ref": f"http://127.0.0.1:{server.server_port}/schema.json"})
        result = cli("values", "--strict", "--chart", studio("c"))
        seen = list(asked)
        run(helm, "template", "c", check=False)
        server.shutdown()
    assert (result.code, seen, asked) == (0, [], ["/schema.json"])


@both_helms
def test_a_failing_render_shows_no_value(cli):
    path = studio("c", '{{ fail (printf "bad login %s, %s" .Values.password (b64enc .Values.password)) }}')
    result = cli("values", "--chart", path, write("v.yaml", "password: hunter2-secret"))
    result.refused(2, "helm cannot render studio", "studio/templates/1.yaml:1", "bad login ***, ***")


@both_helms
@pytest.mark.parametrize(
    "template", ["kind: A\nx: {{ .Values.star }}", "{{ .Values.long }}", "kind: A\nx: {{ .Values.map }}"]
)
def test_a_value_that_breaks_the_yaml_is_not_shown_in_part(template, cli):
    values = write("v.yaml", {"star": "*hunter2!x", "long": "hunter2-and-more", "map": "{{hunter2}}"})
    result = cli("values", "--chart", studio("c", template), values)
    assert (result.code, "hunter" in result.err) == (2, False), result.err


def test_values_stay_off_the_command_line(cli, monkeypatch):
    spy = write("spy", f'#!/bin/sh\necho "$@" >> seen; env >> seen; exec {tool("helm4")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PLACER_HELM", str(spy.resolve()))
    assert cli("values", "--chart", studio(), write("v.yaml", "password: hunter2-secret")).code == 0
    assert "template" in Path("seen").read_text()
    assert "hunter2" not in Path("seen").read_text()


def test_a_slow_render_is_stopped(cli, monkeypatch):
    monkeypatch.setenv("PLACER_HELM_TIMEOUT", "0.5")
    path = studio("c", "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}")
    cli("values", "--chart", path).refused(2, "did not render studio within 0.5 s", "PLACER_HELM_TIMEOUT")


@both_helms
@pytest.mark.parametrize("more", [(), ("-f", "wrapper/values.yaml"), ("-f", "values-prod.yaml")])
def test_a_charts_own_values_get_no_null(more, helm, fault, cli):
    fault("damage/null-in-own-values")
    result = cli(
        "values", "--strict", "--on-conflict", "replace", "--chart", "wrapper", *more, "-i", "wrapper/values.yaml"
    )
    assert result.code == 0, result.err
    assert load(Path("wrapper/values.yaml").read_text())["web"]["nodeSelector"] == {"example.com/group": "new"}
    rendered = load(run(helm, "template", "shop", "wrapper", "-f", "values-prod.yaml").stdout)
    assert spec_of(rendered)["nodeSelector"] == {"example.com/group": "new"}


def test_a_charts_own_values_keep_its_default_toleration(cli):
    assert cli("values", "--strict", "--chart", studio(), "-i", "charts/studio/values.yaml").code == 0
    assert pods(run("helm4", "template", "charts/studio").stdout)["web"]["tolerations"] == [OWN, SPOT]


def test_a_subcharts_values_are_not_taken_for_its_parents(fault, cli):
    fault("damage/null-in-own-values")
    cli("values", "--chart", "wrapper", "-i", "wrapper/charts/web/values.yaml").refused(2, "pass that as --chart")


@both_helms
def test_a_null_that_would_reach_the_pod_is_not_written(helm, cli):
    write("placer.yaml", POOLS + "  old: {labels: {old: a}}\nonConflict: replace\nrules: [{pool: spot}]\n")
    lower, own = write("lower.yaml", "web: {nodeSelector: {old: a}}"), write("own.yaml", "replicas: 1\n")
    result = cli("values", "--strict", "--chart", studio(), "-f", lower, "-i", own)
    selector = spec_of(load(run(helm, "template", "charts/studio", "-f", lower, "-f", own).stdout))["nodeSelector"]
    assert (result.code, selector) in [(0, {"pool": "spot"}), (1, {"old": "a"})]
