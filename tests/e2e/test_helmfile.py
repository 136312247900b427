"""helmfile's releases, judged by `helmfile template`."""

import json
from pathlib import Path

import pytest

from tests.e2e.rendering import pools
from tests.e2e.tools import run, tool
from tests.support.charts import chart
from tests.support.helpers import write

pytestmark = pytest.mark.usefixtures("repository")
SPOT, SYSTEM = ("spot", ["own", "spot"]), ("system", ["own", "CriticalAddonsOnly"])
RELEASE = "  - name: shop\n    namespace: prod\n    chart: ./charts/studio\n"
TEMPLATED = "helmfile.yaml.gotmpl"
ENVIRONMENTS = (
    "environments:\n  dev: {values: [{worker: {enabled: false}}]}\n  prod: {values: [{worker: {enabled: true}}]}\n---\n"
)


@pytest.fixture(autouse=True)
def helmfile(monkeypatch, isolated):
    monkeypatch.setenv("PLACER_HELMFILE", tool("helmfile"))


def rendered(*flags):
    command = (*flags, "template", "--skip-deps", "--skip-refresh")
    return pools(run("helmfile", *command, env={"HELMFILE_UPGRADE_NOTICE_DISABLED": "true"}).stdout)


@pytest.mark.parametrize(
    ("more", "changed"),
    [
        ("    values: [shared.yaml, own.yaml]\n", "own.yaml"),
        ("    values: [own.yaml, {web: {tolerations: [{key: own, operator: Exists}]}}]\n", "placer-shop.yaml"),
        ("    values:\n      - shared.yaml  # for all\n", "placer-shop.yaml"),
        ("", "placer-shop.yaml"),
    ],
    ids=["own", "overridden", "shared", "none"],
)
def test_a_plain_helmfile_is_placed_without_running_helmfile(more, changed, cli, monkeypatch):
    monkeypatch.setenv("PLACER_HELMFILE", "absent")
    write("own.yaml", "")
    write("shared.yaml", "replicas: 2\n")
    chart("charts/plain", "", [], name="plain")
    write(
        "helmfile.yaml", f"releases:\n{RELEASE}{more}  - {{name: other, chart: charts/plain, values: [shared.yaml]}}\n"
    )
    assert [cli(*each, "--strict", ".").code for each in (["apply", "-i"], ["check"])] == [0, 0]
    assert (rendered(), Path("shared.yaml").read_text()) == ({"web": SPOT}, "replicas: 2\n")
    assert cli("move", "spot", "system", "--strict", "-i", ".").code == 0
    assert rendered() == {"web": SYSTEM}
    assert [
        each.name for each in Path().glob("*.yaml") if "pool: system" in each.read_text() and each.name != "placer.yaml"
    ] == [changed]


def test_set_nested_files_and_uninstalled_releases_count(cli):
    write("helmfile.yaml", "helmfiles: [states/*.yaml]\nreleases: [{name: off, chart: far/off, installed: false}]\n")
    write(
        "states/a.yaml", f"releases:\n{RELEASE.replace('./', '../')}    set: [{{name: worker.enabled, value: true}}]\n"
    )
    assert cli("apply", "--strict", "-i", "helmfile.yaml").code == 0
    assert rendered() == {"web": SPOT, "worker": ("spot", ["spot"])}


def test_a_new_file_stays_out_of_helmfile_d(cli):
    write("helmfile.d/10-shop.yaml", f"releases:\n{RELEASE.replace('./', '../')}")
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert (rendered(), len(list(Path("helmfile.d").iterdir()))) == ({"web": SPOT}, 1)


@pytest.mark.parametrize(
    "values",
    [
        "    values:\n    - values.yaml.gotmpl\n",
        "    values:\n      - values.yaml.gotmpl\n    {{- if .Values.worker.enabled }}\n      - replicas: {{ 1 }}\n    {{- end }}\n    wait: true",
        "    set:\n      - {name: worker.enabled, value: {{ .Values.worker.enabled }}}\n",
    ],
    ids=["list", "condition", "none"],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_a_template_is_built_only_on_request_and_placed_for_each_environment(values, ending, cli):
    write("values.yaml.gotmpl", "worker: {{ toJson .Values.worker }}\n")
    write(
        TEMPLATED,
        f'{ENVIRONMENTS}# {{{{ exec "touch" (list "ran") }}}}\nreleases:\n{RELEASE}{values}'.replace(
            "\n", ending
        ).encode(),
    )
    cli("apply", "--strict", "-i", ".").refused(1, f"pass `--helmfile {TEMPLATED}`")
    assert not Path("ran").exists()
    flags = ("--strict", "--helmfile", TEMPLATED, "--environment")
    assert cli("apply", "-i", *flags, "prod").code == 0
    assert rendered("-e", "prod") == {"web": SPOT, "worker": ("spot", ["spot"])}
    assert rendered("-e", "dev") == {"web": (None, ["own"])}
    assert [cli(*each, *flags, "dev").code for each in (["check"], ["apply", "-i"], ["check"])] == [1, 0, 0]
    assert cli("move", "spot", "system", "-i", *flags, "prod").code == 0
    assert [rendered("-e", each)["web"] for each in ("dev", "prod")] == [SPOT, SYSTEM]
    assert not Path("~/.cache/placer/renders").expanduser().exists() or "set:" in values


def test_a_build_neither_pulls_a_chart_nor_reaches_a_cluster(cli, monkeypatch):
    for name in ("kubectl", "helm"):
        write(f"bin/{name}", f"#!/bin/sh\ntouch {Path.cwd()}/reached\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}/bin:/usr/bin:/bin")
    hook = "hooks: [{events: [prepare], command: kubectl, args: [apply, -f, ns.yaml]}]\nhelmDefaults: {kubeContext: prod}\n"
    write(TEMPLATED, f"{hook}releases: [{{name: shop, chart: 'oci://127.0.0.1:1/studio', version: 1.2.0}}]\n")
    report = json.loads(cli("check", "-o", "json", "--charts", "charts", "--helmfile", TEMPLATED).out)
    assert ([each["name"] for each in report["workloads"]], report["unchecked"]) == (["web"], [])
    assert not Path("reached").exists()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("    secrets: [secrets.yaml]\n", "its `secrets` are encrypted"),
        ("    postRenderer: ./other.sh\n", "does not run its postRenderer"),
        ("    inherit: [{template: a}]\n", "it has `inherit`"),
        ("    values: [gone.yaml]\n", "gone.yaml does not exist"),
        ("    values: [{a: 'ref+vault://a'}]\n", "a store of secrets"),
        ("    jsonPatches: [a.yaml]\n", "does not model jsonPatches"),
        ("    invented: 1\n", "does not know invented"),
    ],
)
def test_what_a_plain_reading_cannot_follow_fails_strict(more, words, cli):
    write("helmfile.yaml", f"releases:\n{RELEASE}{more}")
    cli("apply", "--strict", "-i", ".").refused(1, "helmfile.yaml:2: Release shop", words)


def test_a_release_that_placer_post_renders_is_placed_already(cli):
    write("helmfile.yaml", f"helmDefaults: {{postRenderer: placer}}\nreleases:\n{RELEASE}")
    assert [cli(*each, "--strict", ".").code for each in (["check"], ["apply", "--check"])] == [0, 0]


def test_a_failed_build_quotes_no_value(cli):
    write("values.yaml.gotmpl", 'a: {{ fail (print "hunter" 2) }}\n')
    write(TEMPLATED, f"releases:\n{RELEASE}    values: [values.yaml.gotmpl]\n")
    result = cli("check", "--helmfile", TEMPLATED)
    result.refused(2, "helmfile cannot build this")
    assert "hunter2" not in result.err
    cli("check", "--environment", "prod", ".").refused(2, "add --helmfile FILE")
