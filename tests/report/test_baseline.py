"""Baselines, and the formats for CI."""

import json
import subprocess
from pathlib import Path

import pytest

from placer.yamltext.render import dump
from tests.support.charts import POOLS, chart, flux
from tests.support.helpers import workload, write

WEB, API = (dump(workload(name=each)) for each in ("web", "api"))


@pytest.fixture(autouse=True)
def repository(isolated):
    subprocess.run(["git", "init", "-q"], check=True)
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    write("k8s/app.yaml", WEB)


def names(cli, *flags):
    return [each["name"] for each in json.loads(cli("check", "-o", "json", *flags).out)["findings"]]


def test_a_baseline_hides_only_what_it_records(cli, monkeypatch):
    assert cli("check", "--strict", "--write-baseline", "known.json", ".").code == 0
    write("k8s/app.yaml", f"# Moved.\n\n{WEB}")
    write("placer.yaml", f"# Moved too.\n{POOLS}rules:\n  - {{match: {{kind: Job}}, skip: true}}\n  - pool: spot\n")
    result = cli("check", "--strict", "--baseline", "known.json", ".")
    assert (result.code, result.out, "1 in the baseline" in result.err) == (0, "", True)
    write("k8s/app.yaml", f"{API}---\n{WEB}---\n{WEB}")
    monkeypatch.chdir("k8s")
    assert names(cli, "--baseline", "../known.json", ".") == ["api", "web"]
    assert cli("check", "--baseline", "../known.json", ".").code == 1


def test_every_format_has_the_same_fingerprints(cli):
    write("k8s/app.yaml", f"{WEB}---\n{dump(workload(tolerations=[{'operator': 'Exists'}]))}")
    cli("check", "--write-baseline", "known.json", "k8s")
    recorded = {each["fingerprint"] for each in json.loads(Path("known.json").read_text())["findings"]}
    results = json.loads(cli("check", "-o", "sarif", "k8s").out)["runs"][0]["results"]
    quality = json.loads(cli("check", "-o", "gitlab", "k8s").out)
    assert len(recorded) == 2
    assert {each["partialFingerprints"]["placer/v1"] for each in results} == recorded
    assert {each["fingerprint"] for each in quality} == recorded
    assert [(each["check_name"], each["severity"], each["location"]["path"]) for each in quality] == [
        ("unschedulable", "major", "k8s/app.yaml"),
        ("not-placed", "minor", "k8s/app.yaml"),
    ]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"version": 2, "findings": []}', '{"version": 1, "findings": [1]}', "[" * 9999]
)
def test_a_wrong_baseline_is_an_error(text, cli):
    cli("check", "--baseline", write("known.json", text), "k8s").refused(2, "known.json", "--write-baseline")


def test_a_baseline_is_written_whole_or_not_at_all(cli):
    cli("check", "--write-baseline", "k8s/app.yaml", "k8s").refused(2, "is not a baseline")
    write("k8s/broken.yaml", "apiVersion: v1\nkind: [")
    assert cli("check", "--write-baseline", "known.json", "k8s").code == 2
    assert (Path("known.json").exists(), Path("k8s/app.yaml").read_text()) == (False, WEB)


def test_markdown_keeps_names_as_text(cli):
    out = cli("check", "-o", "markdown", write("odd.json", workload(name="@all `[a](b)`"))).out
    assert out.startswith("### placer check\n\nChecked 1 workload")
    assert "**error** `` Deployment @all `[a](b)` `` at `odd.json:" in out


@pytest.mark.parametrize(("template", "place"), [("0.yaml", "file=deploy/templates/0.yaml,line=1,"), ("9.yaml", "")])
def test_piped_helm_output_is_annotated_at_its_template(template, place, cli):
    chart("deploy", "", [WEB])
    out = cli("check", "-o", "github", stdin=f"---\n# Source: studio/templates/{template}\n{WEB}").out
    assert out.startswith(f"::error {place}title=")


def test_a_reason_for_unchecked_is_given_once_with_a_count(cli):
    for number in range(8):
        write(f"releases/{number}.yaml", flux(name=f"r{number}", version=f"1.{number}.0"))
    checked = cli("check", "releases")
    assert (checked.out.count("warning"), "its chart is not at hand in 7 more places" in checked.out) == (1, True)
    assert "8 as its chart is not at hand" in checked.err
    assert cli("check", "-v", "releases").out.count("warning") == len(names(cli, "releases")) == 8
    for flags in ((), ("--strict",)):
        assert cli("apply", "--check", *flags, "releases").err.count("unchecked") == 1


def test_a_search_leaves_out_what_git_ignores_and_the_profile_excludes(cli):
    write(".gitignore", "build/\n*.gen.yaml\n")
    write("placer.yaml", f'{POOLS}rules: [{{pool: spot}}]\nexclude: [vendor, "docs/**"]\n')
    for path in ("build/a.yaml", "k8s/a.gen.yaml", "vendor/x/a.yaml", "docs/x/a.yaml"):
        write(path, API)
    write("build/kustomization.yaml", "resources: [../k8s/app.yaml, gone]\n")
    assert set(names(cli, ".")) == {"web"}
    assert [set(names(cli, each)) for each in ("build/a.yaml", "vendor", "docs/x/a.yaml")] == [{"api"}] * 3
    assert names(cli, "--only-manifests", "vendor/x/a.yaml") == []
