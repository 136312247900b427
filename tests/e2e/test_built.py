"""-k, with the real kustomize and kubectl. No kustomization here has a remote base."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.e2e.tools import run, search_path, tool
from tests.support.helpers import (
    ML,
    ML_PROFILE,
    ML_TOLERATION,
    container,
    custom,
    listed,
    load_all,
    node,
    spec_of,
    workload,
    write,
)
from tests.support.simulating import record


@pytest.fixture(autouse=True)
def overlay(isolated, monkeypatch):
    monkeypatch.setenv("PATH", search_path())
    write("placer.yaml", ML_PROFILE)
    write("vendor/web.yaml", workload(name="web.v1"))
    write(
        "vendor/kustomization.yaml", "resources: [web.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]\n"
    )
    write("prod/kustomization.yaml", "# Ours.\nnamespace: prod\nnamePrefix: prod-\nresources:\n  - ../vendor\n")


def built():
    return load_all(run("kustomize", "build", "prod").stdout)


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*.yaml")}


@pytest.mark.parametrize("program", ["kustomize", "kubectl"])
def test_in_place_writes_patches_and_leaves_the_base(program, cli, monkeypatch):
    Path("bin").mkdir()
    Path("bin", program).symlink_to(tool(program))
    monkeypatch.setenv("PATH", os.path.abspath("bin"))
    before, printed = files(), load_all(cli("apply", "-k", "prod").out)
    assert spec_of(printed[-1])["tolerations"] == [ML_TOLERATION]
    assert (cli("apply", "-k", "prod", "--check").code, files()) == (1, before)
    assert cli("apply", "-k", "prod", "-i").code == 0
    after = files()
    assert after.pop("prod/placer-patches.yaml").startswith(b"# placer keeps this file.")
    listing = before["prod/kustomization.yaml"] + b"transformers:\n  - placer-patches.yaml\n"
    assert after == {**before, "prod/kustomization.yaml": listing}
    assert built() == printed
    assert (cli("apply", "-k", "prod", "--check").code, cli("check", "--strict", "-k", "prod").code) == (0, 0)
    assert cli("apply", "--strict", "--check", "prod").code == 0
    assert "you can delete it" in cli("remove", "ml", "-k", "prod", "-i").err
    assert files()["prod/kustomization.yaml"] == before["prod/kustomization.yaml"]


def test_a_patch_holds_no_copy_of_a_custom_kinds_list(cli):
    group = {"groupName": "workers", "template": {"spec": {"containers": [container(image="registry.example/ray:1")]}}}
    write("vendor/web.yaml", custom("ray.io/v1", "RayCluster", {"workerGroupSpecs": [group]}))
    printed = load_all(cli("apply", "-k", "prod").out)
    assert cli("apply", "-k", "prod", "-i").code == 0
    assert built() == printed
    assert "registry.example" not in Path("prod/placer-patches.yaml").read_text()


def test_findings_point_into_the_files(cli):
    (finding,) = (
        each
        for each in json.loads(cli("check", "-k", "prod", "-o", "json").out)["findings"]
        if each["id"] == "unschedulable"
    )
    line = Path(finding["file"]).read_text().splitlines()[finding["line"] - 1]
    assert (finding["file"], line.strip()) == ("vendor/web.yaml", '"spec": {')
    assert "Deployment prod-web.v1" in cli("explain", "-k", "prod").out


def test_flux_gives_a_build_its_namespace(cli):
    write("placer.yaml", ML_PROFILE + "rules: [{match: {namespace: shop}, pool: ml}]\n")
    assert "nodeSelector" not in cli("apply", "-k", "prod").out
    spec = {"path": "./prod", "targetNamespace": "shop", "sourceRef": {"kind": "GitRepository", "name": "home"}}
    write("apps.yaml", custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec))
    assert "nodeSelector" in cli("apply", "-k", "prod").out


def test_simulate_takes_a_build(cli):
    write("cluster.json", listed(record(), node("a", {"pool": "ml"}, ["dedicated=ml:NoSchedule"])))
    assert cli("simulate", "--cluster", "cluster.json", "-k", "prod").code == 1
    cli("apply", "-k", "prod", "-i")
    assert cli("simulate", "--cluster", "cluster.json", "-k", "prod").code == 0
    assert "pass `-k prod`" in cli("simulate", "--cluster", "cluster.json", ".").err


def test_a_failed_build_is_explained_without_a_secret(cli):
    shutil.rmtree("vendor")
    cli("check", "-k", "prod").refused(2, "prod: `kustomize build` failed", "../vendor")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"key": "hunter2"}}
    for fields in (
        {"patches": [{"patch": json.dumps(secret) + " ["}]},
        {"secretGenerator": [{"name": "a", "literals": ["hunter2"]}]},
    ):
        write("prod/kustomization.yaml", fields)
        result = cli("apply", *ML, "-k", "prod")
        result.refused(2, "`kustomize build` failed")
        assert "hunter2" not in result.err


def test_a_patch_that_hides_what_its_base_has_gained_is_reported(cli):
    assert cli("apply", "-k", "prod", "-i").code == 0
    gained = {"key": "x", "operator": "Exists"}
    write("vendor/web.yaml", workload(name="web.v1", tolerations=[gained]))
    assert spec_of(built()[-1])["tolerations"] == [ML_TOLERATION]
    for command in (["apply"], ["apply", "-i"], ["check"]):
        result = cli(*command, "--strict", "-k", "prod")
        assert (result.code, "hides the toleration of x" in result.out + result.err) == (1, True)
    write("prod/kustomization.yaml", Path("prod/kustomization.yaml").read_text().partition("transformers")[0])
    assert cli("apply", "--strict", "-k", "prod", "-i").code == 0
    assert spec_of(built()[-1])["tolerations"] == [gained, ML_TOLERATION]
    assert cli("check", "--strict", "-k", "prod").code == 0


def test_such_a_patch_is_reported_from_an_overlay_above_it_and_with_no_profile(cli):
    assert cli("apply", "-k", "prod", "-i").code == 0
    write("vendor/web.yaml", workload(name="web.v1", tolerations=[{"key": "x", "operator": "Exists"}]))
    write("top/kustomization.yaml", "resources: [../prod]\n")
    cli("apply", "--strict", "--check", "-k", "top").refused(1, "prod/placer-patches.yaml:", "toleration of x")
    Path("placer.yaml").unlink()
    nodes = write("nodes.json", listed(node("one", {"pool": "ml"})))
    assert "hides the toleration of x" in cli("check", "--nodes", nodes, "-k", "top").out
