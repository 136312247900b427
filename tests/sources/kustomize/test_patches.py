"""Targets and patches, with no kustomize at hand. tests/e2e/test_patches.py compares them with the real one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from placer.kube.objects import identify
from placer.sources.kustomize.patches import PatchFails, PatchTarget, patched
from tests.support.helpers import listed, load, node, workload, write
from tests.support.simulating import record


def test_patch_merges_by_one_key(fault, cli):
    fault("repositories/patch-merges-by-one-key")
    result = cli("check", "--strict", "--nodes", "nodes.json", "base", "prod")
    assert (result.code, "2 of" in result.out) == (1, True), result.out


@pytest.mark.parametrize(("case", "keys"), [("go-syntax", ["spot", "dedicated"]), ("hangs", ["spot"])])
def test_a_pattern_is_matched_as_in_go(case, keys, fault, cli):
    fault(f"repositories/patch-target-{case}")
    assert cli("apply", "--strict", "-i", ".").code == 0
    (entry,) = load(Path("prod/kustomization.yaml").read_text())["patches"]
    assert [each["key"] for each in load(entry["patch"])[0]["value"]] == keys
    assert "dedicated" in Path("base/web.yaml").read_text()


@pytest.mark.parametrize(("selector", "holds"), [("gen>2", True), ("gen < 3", False), ("gen in (3), !a", True)])
def test_a_rule_and_a_target_read_a_selector_alike(selector, holds, cli):
    obj = workload(metadata={"labels": {"gen": "3"}})
    write(
        "placer.yaml",
        {"pools": {"a": {"labels": {"pool": "a"}}}, "rules": [{"match": {"labels": selector}, "pool": "a"}]},
    )
    assert ("nodeSelector" in cli("apply", stdin=json.dumps(obj)).out) == holds
    assert PatchTarget(label_selector=selector).selects(obj, [identify(obj)]) == holds


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "test", "path": "/data/key", "value": "hunter3"},
        {"op": "add", "path": "/data/missing/key", "value": "hunter3"},
        {"op": "add", "path": "/data/key/0", "value": "hunter3"},
        {"op": "move", "from": "/data/missing", "path": "/data/other"},
        {"op": "hunter3", "path": "/data"},
        {"op": ["hunter3"], "path": 5},
    ],
)
def test_a_failure_quotes_no_value(operation):
    with pytest.raises(PatchFails) as caught:
        patched({"apiVersion": "v1", "kind": "Secret", "data": {"key": "hunter2"}}, [operation])
    assert "hunter" not in str(caught.value)


def test_a_json_patch_changes_one_of_two_aliases_and_not_its_input():
    shared = [1]
    assert patched({"a": shared, "b": shared}, [{"op": "add", "path": "/a/-", "value": 2}]) == {"a": [1, 2], "b": [1]}
    assert shared == [1]


def test_plain_targets_and_merges_load_neither_library(fault):
    fault("repositories/patch-merges-by-one-key")
    target = {"group": "apps", "name": r"web\.v2"}
    write("prod/kustomization.yaml", {"resources": ["../base"], "patches": [{"path": "patch.yaml", "target": target}]})
    code = "import sys; from placer.cli.app import run; run(['check', 'base', 'prod']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "placer.sources.kustomize.patches" in loaded
    assert {"re2", "jsonpatch"}.isdisjoint(loaded)


def test_without_compares_numbers_too(cli):
    write("nodes.json", listed(record(), node("old", {"gen": "2"}), node("new", {"gen": "3"})))
    command = ("simulate", write("app.json", workload(nodeSelector={"gen": "3"})), "--nodes", "nodes.json", "--without")
    assert [cli(*command, each).code for each in ("gen<3", "gen>2")] == [0, 1]
    cli(*command, "gen>x").refused(2, "a whole number")
