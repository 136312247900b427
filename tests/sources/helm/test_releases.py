"""Flux and Argo CD releases, as far as they can be read without Helm."""

import io
import json
import random
import shutil
import tarfile
from pathlib import Path

import pytest

from placer.core.edits import applied
from placer.sources.helm import chart as charts
from placer.sources.helm.chart_store import satisfies
from placer.sources.helm.differences import edits_between
from placer.sources.helm.values import ValueLayers, overlaid, typed, with_parameter, without_nulls
from tests.support.charts import POOLS, argo, flux, studio
from tests.support.helpers import ROOT, load, write

IN_GIT = "repoURL: https://git.example/shop.git\npath: %s\nhelm: {releaseName: shop}\n"
FOLDER = "repoURL: https://git.example/shop.git\npath: %s\n"
BY_REFERENCE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop}
spec: {chartRef: {kind: OCIRepository, name: app}}
"""
REGISTRY = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: app}
spec: {url: "oci://me:hunter2@registry.example/charts/studio", ref: {tag: %s}}
"""


@pytest.fixture(autouse=True)
def repository(isolated, monkeypatch):
    monkeypatch.setenv("PLACER_HELM", "no-helm")
    Path(".git").mkdir()
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")


@pytest.fixture
def listed(cli):
    return lambda *args: json.loads(cli("charts", "-o", "json", *args).out)["releases"]


def archive(path, files):
    with tarfile.open(write(path, b""), "w:gz") as packed:
        for name, text in files.items():
            member = tarfile.TarInfo(f"any/{name}")
            member.size = len(text)
            packed.addfile(member, io.BytesIO(text.encode()))
    return path


def test_releases_unseen(cli):
    shutil.copytree(ROOT / "tests" / "faults" / "repositories" / "releases-unseen", ".", dirs_exist_ok=True)
    expected = ("hr.yaml:6: HelmRelease web: unchecked, as its chart", "2 more places: app.yaml:1; app-object.yaml:1")
    cli(*Path("cmd").read_text().split()[1:]).refused(1, *expected)
    report = json.loads(cli("check", "-o", "json", ".").out)
    assert ([each["id"] for each in report["findings"]], len(report["unchecked"])) == (["chart-missing"] * 3, 3)
    assert (cli("check", ".").code, cli("check", "--strict", ".").code) == (0, 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (argo().replace("kind: Application", "kind: ApplicationSet"), "it lacks `generators` or a `template`"),
        (flux() + "sops: {mac: x}\n", "encrypted with SOPS"),
        (BY_REFERENCE, "OCIRepository app is not in the input"),
        (flux("valuesFrom: [{kind: ConfigMap, name: more}]\n"), "ConfigMap more are encrypted, or not in the input"),
        (argo(where=IN_GIT % "../elsewhere"), "leads out of the repository"),
        (argo(where=IN_GIT % "link"), "leads out of the repository"),
        (argo(where=IN_GIT % "absent"), "it is not in this repository"),
        (
            argo(where=(IN_GIT % "charts/studio").replace("{releaseName: shop}", "{valueFiles: [../../../x]}")),
            "leads out of",
        ),
        (argo("helm: {valueFiles: ['https://values.example/v.yaml']}\n"), "is a URL"),
        (argo("helm: {valueFiles: [$values/v.yaml]}\n"), "$values/v.yaml is not in this repository"),
        (argo("helm: {valueFiles: [prod.yaml]}\n"), "prod.yaml is not in the chart"),
        (argo(where=FOLDER % "absent"), "its folder, absent, is not in this repository"),
        (
            argo(where=FOLDER.replace("https", "oci") % "." + "directory: {recurse: true}\n"),
            "its folder, ., is not in this",
        ),
        (argo(where=FOLDER % "charts/studio" + "plugin: {}\n"), "a plugin or Jsonnet makes its objects"),
        (argo(where=FOLDER % "generated"), "a plugin or Jsonnet makes its objects"),
        (argo().replace("chart:", "chrat:"), "its source names no chart or path"),
        (argo().replace("source:", "sourceHydrator:"), "does not follow its sourceHydrator"),
        (argo('helm: {values: "a: 1\\n---\\nb: 2"}\n'), "Helm 3 and 4 read differently"),
        (argo("helm: {valueFiles: [late.yaml]}\n"), "Helm 3 and 4 read differently"),
        (argo("helm: {valueFiles: [sealed.yaml]}\n"), "sealed.yaml is encrypted with SOPS"),
        (
            argo(
                where=(IN_GIT % "far/studio").replace(
                    "{releaseName: shop}", "{valueFiles: [../v], ignoreMissingValueFiles: true}"
                )
            ),
            "../v is in another repository",
        ),
        (flux(version="${VERSION}").replace("chart: studio", "chart: other"), "so pull it yourself"),
        (flux(), "no-helm is needed"),
    ],
    ids=lambda each: each[:25] if "\n" not in each else "",
)
def test_what_cannot_be_rendered_is_named_and_left_as_it_is(text, expected, cli, tmp_path_factory):
    studio()
    write("charts/studio/late.yaml", "---\n# nothing\n---\nreplicas: 2\n")
    write("charts/studio/sealed.yaml", "sops: {mac: x}\n")
    write("generated/main.jsonnet", "{}")
    Path("link").symlink_to(studio(tmp_path_factory.mktemp("outside")))
    result = cli("apply", "--charts", "charts", write("r.yaml", text))
    assert (result.code, result.out) == (0, text)
    assert expected in result.err
    cli("apply", "--strict", "--charts", "charts", "r.yaml").refused(1, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (flux("values: [a]\n"), "r.yaml:15: HelmRelease shop: spec.values is a list; make it a map"),
        (flux("valuesFrom: {a: b}\n"), "spec.valuesFrom is a map; make it a list"),
        (
            argo("helm:\n  values: |\n    a: 1\n    b: [hunter2\n"),
            "r.yaml:14: Application shop: in line 2 of the values",
        ),
    ],
    ids=["values", "valuesFrom", "string"],
)
def test_a_malformed_release_is_located(text, expected, cli):
    result = cli("apply", write("r.yaml", text))
    result.refused(2, expected)
    assert "hunter2" not in result.err


def test_what_is_no_chart_or_is_skipped_passes(cli):
    Path("manifests").mkdir()
    plain = argo(where=FOLDER % "manifests")
    skipped = flux(name="shop\n  annotations: {placer/skip: by hand}")
    assert cli("apply", "--strict", "--check", write("r.yaml", f"{plain}---\n{skipped}")).code == 0


def test_charts_are_matched_by_name_and_version(listed, monkeypatch):
    studio("shelf/deep/old", version="1.2.0")
    archive("shelf/renamed.tgz", {"Chart.yaml": "name: studio\nversion: 1.10.0\n"})
    write("shelf/broken.tgz", b"\x1f\x8b")
    monkeypatch.setenv("PLACER_CHARTS", "shelf")
    found = {each: listed(write("r.yaml", flux(version=each)))[0] for each in ("1.2.0", "1.x", "2.0.0")}
    assert {asked: (each["state"], each["path"]) for asked, each in found.items()} == {
        "1.2.0": ("folder", "shelf/deep/old"),
        "1.x": ("folder", "shelf/renamed.tgz"),
        "2.0.0": ("other-version", "shelf/renamed.tgz"),
    }


def test_the_nearest_source_counts_and_its_login_is_not_shown(listed, cli):
    for folder, tag in (("a", "1.0.0"), ("b", "2.0.0")):
        write(f"{folder}/release.yaml", BY_REFERENCE)
        write(f"{folder}/source.yaml", REGISTRY % tag)
    write("c/release.yaml", BY_REFERENCE)
    url = "oci://registry.example/charts"
    assert [(each["version"], each["url"]) for each in listed(".")] == [("1.0.0", url), ("2.0.0", url), (None, None)]
    assert listed("b/release.yaml")[0]["version"] == "2.0.0"
    result = cli("charts", ".")
    assert "several different OCIRepository" in result.err
    assert "at hand for 0 of 3 releases; --fetch can get it for 2 more" in result.err


def test_a_path_in_another_repository_is_not_taken_for_this_ones(listed):
    path = write("r.yaml", argo(where=IN_GIT % studio()))
    for remote, state in (("git@git.example:fork/shop.git", "repository"), ("https://git.example/other", "missing")):
        write(".git/config", f'[remote "origin"]\n\turl = {remote}\n')
        assert listed(path)[0]["state"] == state


def test_a_linked_work_tree_knows_its_remotes(cli):
    write(".git/config", '[remote "origin"]\n\turl = https://git.example/other\n')
    write(".git/worktrees/linked/commondir", "../..\n")
    write("linked/.git", "gitdir: ../.git/worktrees/linked\n")
    path = write("linked/r.yaml", argo(where=FOLDER % "."))
    cli("apply", "--strict", "-p", "placer.yaml", path).refused(1, "its folder, ., is not in this repository")


def test_an_archive_that_unpacks_too_large_is_refused(cli, monkeypatch):
    monkeypatch.setattr(charts, "MOST_BYTES", 1 << 20)
    path = archive("c.tgz", {"Chart.yaml": "name: c", "big": "0" * (2 << 20)})
    cli("values", "--chart", path).refused(2, "c.tgz: the chart holds more than")


@pytest.mark.parametrize(
    ("wanted", "taken", "refused"),
    [
        ("", "0.1.0 9.0.0", "1.0.0-rc.1"),
        ("v1.2.3", "1.2.3 v1.2.3 1.2.3+build", "1.2.4"),
        ("1.2.x", "1.2.0 1.2.10", "1.3.0 1.2.1-rc.1"),
        ("~1.2.3", "1.2.9", "1.2.2 1.3.0"),
        ("^1.2.3", "1.10.0", "2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        (">= 1.0, < 2 || 3", "1.0.0 3.4.0", "0.9.0 2.0.0"),
        (">1.2", "1.3.0", "1.2.5"),
        ("1.2 - 1.4", "1.4.9", "1.5.0"),
        (">=1.0.0-rc.2", "1.0.0-rc.10 1.0.0", "1.0.0-rc.1"),
        ("${VERSION}", "", "1.0.0"),
    ],
)
def test_version_ranges(wanted, taken, refused):
    assert [each for each in f"{taken} {refused}".split() if satisfies(each, wanted)] == taken.split()


def test_parameters_are_read_as_set_reads_them():
    lower = {"list": [{"a": 1}]}
    assert with_parameter({}, lower, "list[0].b", typed("2")) == {"list": [{"a": 1, "b": 2}]}
    assert with_parameter({}, lower, r"s.x\.io/p", typed("007")) == {"s": {"x.io/p": "007"}}


def random_value(rng, depth=3):
    if depth and (kind := rng.choice([dict, dict, list, None])):
        items = [random_value(rng, depth - 1) for _ in range(rng.randint(1, 4))]
        return items if kind is list else dict(zip(rng.sample("abcd", 4), items, strict=False))
    return rng.choice("xyz")


def test_edits_turn_one_value_into_the_other():
    rng = random.Random(1)
    for _ in range(2000):
        old, new = random_value(rng), random_value(rng)
        assert applied(old, edits_between(old, new)) == new


def test_a_setting_gives_the_chart_exactly_the_value():
    rng = random.Random(2)
    for _ in range(2000):
        default, own, wanted = ({"k": {"a": random_value(rng), rng.choice("bc"): "x"}} for _ in range(3))
        layers = ValueLayers(own=own).setting(("k",), wanted["k"], default)
        assert without_nulls(overlaid(default, layers.own)) == wanted


@pytest.mark.parametrize(
    ("files", "settings", "is_chart"),
    [
        ({}, "", True),
        ({}, "kustomize: {}\ndirectory: {recurse: false}\n", True),
        ({}, "plugin: {}\n", False),
        ({}, "directory: {include: '*.yaml'}\n", False),
        ({"kustomization.yaml": "{}"}, "", False),
        ({"Kustomization": "{}"}, "helm: {}\n", False),
        ({"kustomization.yml": "{}"}, "helm: {releaseName: shop}\n", True),
        ({".argocd-source.yaml": "plugin: {name: vault}"}, "", False),
    ],
)
def test_a_folder_is_a_chart_only_if_argo_cd_builds_it_with_helm(files, settings, is_chart, listed, cli):
    for name, text in files.items():
        write(f"{studio()}/{name}", text)
    write("r.yaml", argo(settings, where=FOLDER % studio()))
    assert len(listed("r.yaml")) == is_chart
    assert cli("values", "--pool", "spot", "--at", "web", "r.yaml").code == (0 if is_chart else 2)


def test_a_charts_own_values_get_no_null_over_themselves(cli):
    own = write(f"{studio()}/values.yaml", "nodeSelector: {old: a}\n")
    write("placer.yaml", POOLS + "  old: {labels: {old: a}}\nonConflict: replace\n")
    result = cli("values", "--pool", "spot", "--at", ".", "--defaults", own, own)
    assert load(result.out)["nodeSelector"] == {"pool": "spot"}


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@charts.example:8443/a",
        "https://hunter2@charts.example:8443/a/",
        "https://me:hunter/2@charts.example:8443/a",
        "https://charts.example:8443/a?token=hunter2",
        "https://charts.example:8443/a/#hunter2",
    ],
)
def test_no_token_in_a_url_is_printed(url, listed, cli):
    write("flux.yaml", flux(url=url))
    write("argo.yaml", argo(where=f"repoURL: '{url}'\npath: .\nhelm: {{releaseName: shop}}\n"))
    assert [each["url"] for each in listed(".")] == ["https://charts.example:8443/a"] * 2
    for command in (("charts",), ("charts", "-o", "json"), ("check",)):
        assert "hunter" not in str(cli(*command, "."))


def test_folders_of_a_chart_that_link_to_each_other_are_refused(cli):
    for here, there in ("xy", "yx"):
        Path(studio(), here).mkdir()
        for name in "ab":
            Path(studio(), here, name).symlink_to(f"../{there}")
    cli("values", "--chart", studio()).refused(2, "is a link to a folder that holds it")


def test_links_that_multiply_without_a_loop_are_refused(cli):
    for depth in range(30):
        Path(studio(), f"d{depth}").mkdir()
        for name in "ab":
            Path(studio(), f"d{depth}", name).symlink_to(f"../d{depth + 1}")
    cli("values", "--chart", studio()).refused(2, "its links repeat more than 2,000")
