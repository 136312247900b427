"""With -i, the real kustomize builds each overlay that an edit touches, and a wrong edit is not written."""

import json
import os
from pathlib import Path

import pytest

from placer.sources.kustomize import build_output, overlay_patches
from placer.sources.kustomize.patches import PatchTarget
from tests.e2e.tools import run, search_path, tool
from tests.support.helpers import load_all, spec_of, workload, write

TOLERATIONS = "/spec/template/spec/tolerations"
SELECTOR = "spec.template.spec.nodeSelector"
TRUSTED = {"annotations": {"placer/ignore": "overlay-overrides"}}


@pytest.fixture(autouse=True)
def repository(isolated, fault, monkeypatch):
    """A base, and an overlay `prod` whose patch replaces the tolerations."""
    monkeypatch.setenv("PATH", search_path())
    fault("repositories/patch-target-go-syntax")


@pytest.fixture
def built(monkeypatch):
    """The names of the folders that are built."""
    names, build = [], build_output.build_offline
    monkeypatch.setattr(build_output, "build_offline", lambda path: names.append(Path(path).name) or build(path))
    return names


@pytest.fixture
def blind_model(monkeypatch):
    """Have placer's model miss every patch that has a target."""
    monkeypatch.setattr(PatchTarget, "selects", lambda *_: False)


def overlay(name="one", resources=("../base",), **fields):
    write(f"{name}/kustomization.yaml", {"resources": resources, **fields})


def patch(*operations):
    return [{"target": {"name": "web"}, "patch": json.dumps(operations)}]


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def pod_of(folder):
    output = run("kustomize", "build", "--load-restrictor=LoadRestrictionsNone", folder).stdout
    return next(spec_of(each) for each in load_all(output) if each["kind"] == "Deployment")


def test_a_right_edit_is_written_and_a_base_is_judged_through_its_overlay(cli, built):
    before = files()
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert [each["key"] for each in pod_of("prod")["tolerations"]] == ["spot", "dedicated"]
    assert (built, files().keys()) == (["prod"] * 2, before.keys())


@pytest.mark.parametrize("program", ["kustomize", "kubectl"])
def test_an_edit_that_an_overlay_undoes_is_stopped(program, cli, blind_model, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder))
    (folder / program).symlink_to(tool(program))
    before = files()
    cli("apply", "-i", ".").refused(2, "prod/kustomization.yaml:1: Deployment web:", "spec.template.spec.tolerations")
    assert files() == before
    (folder / program).unlink()
    assert cli("apply", "-i", ".").code == 0


def test_an_edit_that_changes_anything_else_is_stopped(cli, monkeypatch):
    splices_for = overlay_patches.splices_for

    def damaged(drafts, tree):
        for text, (operations,) in drafts.changed.items():
            drafts = drafts.changing(text, 0, [*operations, {"op": "add", "path": "/spec/paused", "value": True}])
        return splices_for(drafts, tree)

    monkeypatch.setattr(overlay_patches, "splices_for", damaged)
    cli("apply", "-i", ".").refused(2, "Deployment web", "prod with other spec.paused")


def test_an_edit_that_breaks_a_build_is_stopped(cli, monkeypatch):
    assert cli("apply", "-i", ".").code == 0
    overlay("prod", patches=patch({"op": "add", "path": f"{TOLERATIONS}/-", "value": {"key": "x"}}))
    monkeypatch.setattr(PatchTarget, "selects", lambda *_: False)
    before = files()
    cli("remove", "ml", "-i", ".").refused(2, "prod would no longer build")
    assert files() == before


def test_a_skipped_overlay_and_a_dry_run_build_nothing(cli, built, blind_model):
    assert cli("apply", "--diff", ".").code == 0
    assert built == []
    overlay("prod", metadata={"annotations": {"placer/skip": "true"}})
    assert (cli("apply", "-i", ".").code, set(built)) == (0, {"base"})


def test_an_overlay_that_did_not_build_is_named_and_its_base_is_built(cli, built):
    overlay("prod", configMapGenerator=[{"name": "x", "files": ["missing.txt"]}])
    result = cli("apply", "--strict", "-i", ".")
    assert (result.code, set(built)) == (0, {"prod", "base"})
    assert "prod did not build before the edit" in result.err
    assert "dedicated" in Path("base/web.yaml").read_text()


ADDRESS = "https://files.invalid/x.yaml"
PLUGIN = {"apiVersion": "example.com/v1", "kind": "Tolerate", "metadata": {"name": "x"}}
BUILT_IN = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "x"}, "path": ADDRESS}
NOT_LOCAL = {
    "a resource": {"resources": ["../base", ADDRESS]},
    "a repository": {"components": ["git@git.invalid:a/b.git"]},
    "a key in upper case": {"Components": ["github.com/a/b"]},
    "a patch": {"patches": [{"path": ADDRESS}]},
    "a generator's file": {"configMapGenerator": [{"name": "x", "files": [f"key={ADDRESS}"]}]},
    "a schema": {"openapi": {"path": ADDRESS}},
    "a transformer's patch": {"transformers": [json.dumps(BUILT_IN, indent=1)]},
    "a plugin": {"transformers": [json.dumps(PLUGIN, indent=1)]},
    "a folder of transformers": {"transformers": ["../base"]},
    "a chart": {"helmCharts": [{"name": "x"}]},
}


@pytest.mark.parametrize("part", NOT_LOCAL)
def test_nothing_with_a_remote_part_or_a_plugin_is_built(part, cli, monkeypatch):
    names = []
    monkeypatch.setattr(build_output, "build_offline", lambda path: names.append(Path(path).name) or b"")
    overlay("prod", **NOT_LOCAL[part])
    overlay("outer", ["../prod"])
    cli("apply", "-i", ".")
    assert set(names) == {"base"}


def test_what_placer_doubts_is_not_refused(cli):
    write(
        "one/pod.yaml",
        workload("StatefulSet", "other", {"annotations": {"placer/skip": "true"}}, tolerations=[{"key": "x"}]),
    )
    path = "spec.template.spec.tolerations"
    target = {"select": {"name": "web"}, "fieldPaths": [path], "options": {"create": True}}
    replacement = {"source": {"name": "other", "fieldPath": path}, "targets": [target]}
    overlay(resources=["../base", "pod.yaml"], replacements=[replacement])
    result = cli("apply", "-i", ".")
    assert (result.code, "one may not be placed" in result.err) == (0, True)
    assert pod_of("one")["tolerations"] == [{"key": "x"}]


def test_copies_and_name_hashes_may_follow_the_edit(cli):
    write("placer.yaml", "pools: {ml: {labels: {pool: ml}}, next: {labels: {pool: next}}}\nrules: [{pool: ml}]\n")
    assert cli("apply", "-i", ".").code == 0
    write("base/kustomization.yaml", {
        "resources": ["web.yaml"],
        "secretGenerator": [{"name": "manifest", "files": ["web.yaml"]}],
        "configMapGenerator": [{"name": "settings", "literals": ["pool=none"]}],
    })  # fmt: skip
    source = {"name": "web", "fieldPath": f"{SELECTOR}.pool"}
    targets = [{"select": {"name": "settings"}, "fieldPaths": ["data.pool"]}]
    volumes = [{"name": "a", "secret": {"secretName": "manifest"}}, {"name": "b", "configMap": {"name": "settings"}}]
    mounting = patch({"op": "add", "path": "/spec/template/spec/volumes", "value": volumes})
    overlay(metadata=TRUSTED, replacements=[{"source": source, "targets": targets}], patches=mounting)
    before = pod_of("one")["volumes"]
    result = cli("move", "ml", "next", "--strict", "-i", ".")
    assert (result.code, "did not build" in result.err) == (0, False), result.err
    assert all(old != new for old, new in zip(before, pod_of("one")["volumes"], strict=True))


def test_an_object_that_a_replacement_renames_is_still_judged(cli, monkeypatch):
    source = {"name": "web", "fieldPath": "spec.template.spec.containers.0.name"}
    overlay(replacements=[{"source": source, "targets": [{"select": {"name": "web"}}]}])
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert pod_of("one")["nodeSelector"] == {"pool": "ml"}


def test_links_lead_to_the_edited_text(cli, built):
    overlay(resources=["linked/web.yaml"])
    overlay("two", ["base"])
    os.mkdir("one/linked")
    os.symlink("../../base/web.yaml", "one/linked/web.yaml")
    os.symlink(os.path.abspath("base"), "two/base")
    result = cli("apply", "--strict", "-i", "base")
    assert (result.code, "did not build" in result.err, set(built)) == (0, False, {"one", "two", "prod"}), result.err
