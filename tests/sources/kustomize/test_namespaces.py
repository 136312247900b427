"""Namespaces that come from a kustomization, Flux or Argo CD, and profiles that are not in use."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, custom, load, load_all, spec_of, workload, write

CASES = ROOT / "tests" / "faults" / "repositories"


@pytest.fixture(autouse=True)
def base(isolated):
    """The profile sends `staging` to spot, and every other namespace to system."""
    shutil.copy(CASES / "namespace-from-kustomization" / "placer.yaml", ".")
    write("base/web.yaml", workload(name="web"))
    write("base/kustomization.yaml", "resources: [web.yaml]\n")


def overlay(name, namespace, base="../base"):
    write(f"{name}/kustomization.yaml", {"resources": [base], "namespace": namespace})


def flux(path, **spec):
    source = {"kind": "GitRepository", "name": "home"}
    return custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization", {"path": path, "sourceRef": source, **spec})


def argo(path, namespace, **source):
    spec = {"source": {"path": path, **source}, "destination": {"namespace": namespace}}
    return custom("argoproj.io/v1alpha1", "Application", spec)


def pool(cli, *args):
    result = cli("apply", *args, "base/web.yaml")
    assert result.code == 0, result.err
    return spec_of(load(result.out))["nodeSelector"]["pool"]


def test_namespace_from_kustomization(cli):
    shutil.copytree(CASES / "namespace-from-kustomization", "case")
    result = cli("apply", "--diff", "case")
    assert (result.code, "+        pool: spot\n" in result.out) == (0, True)


def test_a_kustomization_overrides_the_objects_namespace_and_the_flag(cli):
    write("base/web.yaml", workload(name="web", metadata={"namespace": "prod"}))
    overlay("one", "staging")
    assert (pool(cli), pool(cli, "-n", "prod")) == ("spot", "spot")


def test_an_overlay_overrides_its_bases_namespace(cli):
    write("base/kustomization.yaml", "namespace: default\nresources: [web.yaml]\n")
    overlay("one", "staging")
    assert pool(cli) == "spot"


@pytest.mark.parametrize("has_kustomization", [True, False])
@pytest.mark.parametrize("deployer", [flux("./base", targetNamespace="staging"), argo("base", "staging")])
def test_flux_and_argo_cd_give_a_namespace(deployer, has_kustomization, cli):
    if not has_kustomization:
        Path("base/kustomization.yaml").unlink()
    cli("apply", "base/web.yaml").refused(2, "pass -n")
    write("clusters/app.yaml", deployer)
    assert pool(cli) == "spot"


def test_a_destination_is_only_a_default(cli):
    write("base/web.yaml", workload(name="web", metadata={"namespace": "prod"}))
    write("app.yaml", argo("base", "staging"))
    assert pool(cli) == "system"


def test_a_patch_may_give_flux_its_target_namespace(cli):
    write("clusters/app.yaml", flux("./base"))
    patch = json.dumps([{"op": "add", "path": "/spec/targetNamespace", "value": "staging"}])
    entry = {"patch": patch, "target": {"kind": "Kustomization"}}
    write("clusters/kustomization.yaml", {"resources": ["app.yaml"], "patches": [entry]})
    assert pool(cli) == "spot"


def test_a_path_in_another_repository_says_nothing_of_this_one(cli):
    write(".git/config", '[remote "origin"]\n\turl = https://git.example/shop/gitops.git\n')
    write("app.yaml", argo("base", "staging", repoURL="https://git.example/vendor/tools.git"))
    cli("apply", "base/web.yaml").refused(2, "pass -n")


def test_a_variable_is_no_namespace(cli):
    overlay("one", "${NAMESPACE}")
    cli("apply", "-i", ".").refused(2, "pass -n")
    assert pool(cli, "-n", "staging") == "spot"


def test_fluxs_own_patches_are_kept_placed(cli):
    patch = json.dumps([{"op": "add", "path": "/spec/template/spec/tolerations", "value": []}])
    write("app.yaml", flux("./base", targetNamespace="staging", patches=[{"patch": patch, "target": {"name": "web"}}]))
    assert cli("apply", "--strict", "-i", ".").code == 0
    (operation,) = load(load(Path("app.yaml").read_text())["spec"]["patches"][0]["patch"])
    assert [each["key"] for each in operation["value"]] == ["spot"]


def test_namespaces_that_decide_alike_need_no_flag(cli):
    overlay("one", "eu")
    overlay("two", "us")
    assert pool(cli) == "system"
    assert cli("apply", "--strict", "-i", ".").code == 0


def test_namespaces_that_decide_differently_need_the_flag_once(cli):
    overlay("one", "staging")
    overlay("two", "prod")
    for args in (["-i", "."], ["base/web.yaml"]):
        cli("apply", *args).refused(2, "base/web.yaml:1: Deployment web", "(staging, prod)", "pass -n")
    report = json.loads(cli("check", "-o", "json", ".").out)
    assert [each["id"] for each in report["findings"]] == ["not-placed"] * 2
    assert cli("apply", "-n", "prod", "-i", ".").code == 0
    assert pool(cli) == "system"
    (patch,) = load_all(Path("one/placer-patches.yaml").read_text())
    assert spec_of(load(patch["patch"]))["nodeSelector"] == {"pool": "spot"}
    assert (cli("apply", "--strict", "--check", ".").code, cli("check", "--strict", ".").code) == (0, 0)
    assert cli("move", "spot", "general", "-i", ".").code == 0
    assert "pool: general" in Path("one/placer-patches.yaml").read_text()


def test_two_flux_kustomizations_that_disagree_get_a_conflict(cli):
    write("a.yaml", flux("./base", targetNamespace="staging"))
    write("b.yaml", flux("./base", targetNamespace="prod"))
    cli("apply", "-n", "prod", "-i", ".").refused(1, "a.yaml:1", "conflict", "Give it a patch")


def test_nested_profile(cli):
    shutil.copytree(CASES / "nested-profile", ".", dirs_exist_ok=True)
    warning = "clusters/dev/placer.yaml: warning: this is not the profile in use"
    for args in (["apply", "--diff", "clusters/dev"], ["check", "clusters/dev/deploy.yaml"], ["explain", "clusters"]):
        assert cli(*args).err.count(warning) == 1
    assert warning in cli("apply", "--label", "a=b", "clusters").err
    assert "warning" not in cli("apply", "-p", "clusters/dev/placer.yaml", "clusters").err
    assert "warning" not in cli("apply", "--label", "a=b", "clusters/dev/deploy.yaml").err


def test_a_manifest_named_placer_is_no_profile(cli):
    write("apps/placer.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: placer}\n")
    assert "warning" not in cli("apply", "apps").err


def test_a_flux_kustomization_of_another_repository_is_named(cli):
    write("app.yaml", flux("./elsewhere"))
    cli("apply", "--strict", "app.yaml").refused(1, "app.yaml:8", "not in this repository")


def test_a_path_in_a_generated_artifact_is_traced_to_its_folder(cli):
    spec = {
        "sources": [{"alias": "all", "kind": "GitRepository", "name": "home"}],
        "artifacts": [{"name": "apps", "copy": [{"from": "@all/base/**", "to": "@artifact/shop/"}]}],
    }
    write("artifacts.yaml", custom("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", spec))
    write("app.yaml", flux("./shop", targetNamespace="staging", sourceRef={"kind": "ExternalArtifact", "name": "apps"}))
    assert pool(cli) == "spot"
