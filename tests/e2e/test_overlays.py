"""After an edit, the real kustomize builds what the command would have made of its old output."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from tests.e2e import random_overlays
from tests.e2e.tools import run, search_path
from tests.support.helpers import ML, ROOT, container, load, load_all, spec_of, workload, write

SEEDS = range(int(os.environ.get("OVERLAY_FIRST_SEED", "0")), int(os.environ.get("OVERLAY_SEEDS", "28")))
COMMANDS = [("apply",), ("move", "system", "next"), ("remove", "next"), ("remove", "spot")]


def build(folder):
    return run("kustomize", "build", folder).stdout


def can_build(folder):
    return run("kustomize", "build", folder, check=False).returncode == 0


def meaning(value, key=""):
    """Leave out empty fields, and the order of the lists that are sets."""
    if isinstance(value, dict):
        entries = {name: meaning(each, name) for name, each in value.items()}
        return {name: each for name, each in entries.items() if each not in (None, {}, [])}
    if not isinstance(value, list):
        return value
    items = [meaning(each) for each in value]
    if key in ("tolerations", "nodeSelectorTerms", "preferredDuringSchedulingIgnoredDuringExecution"):
        return sorted({json.dumps(each, sort_keys=True) for each in items})
    return items


def files():
    return {path: path.read_bytes() for path in Path().rglob("*.yaml")}


def expect(cli, command, overlays):
    """Return what a command makes of each overlay's output; None where it refuses."""
    results = {each: cli(*command, stdin=build(each)) for each in overlays}
    return {each: None if result.code else meaning(load_all(result.out)) for each, result in results.items()}


@pytest.mark.parametrize("is_generated", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_overlays_build_to_what_the_command_makes_of_their_output(seed, is_generated, cli, monkeypatch):
    monkeypatch.setenv("PATH", search_path())  # So a trial build that refuses a good edit fails this too.
    rng = random.Random(seed)
    overlays = random_overlays.generate(rng, can_build)
    bases = [each for each in Path("base").iterdir() if is_generated and each.name != "kustomization.yaml"]
    generated = {each: b"# Generated. DO NOT EDIT.\n" + each.read_bytes() for each in bases}
    for path, content in generated.items():
        path.write_bytes(content)
    policy = ("--on-conflict", rng.choice(["replace", "replace", "keep", "fail"]))
    for verb in COMMANDS:
        command = (*verb, "--strict", "-n", "shop", *(policy if verb[0] != "remove" else ()))
        before, expected = files(), expect(cli, command, overlays)
        result = cli(*command, "-i", ".")
        if result.code:
            # It may refuse only what it would refuse in some build's output.
            builds = filter(os.path.isdir, ("base", "one", "two", "three"))
            assert result.code in {cli(*command, stdin=build(each)).code for each in builds}, result.err
            assert files() == before
            return
        assert {each: meaning(load_all(build(each))) for each in overlays} == expected
        after = files()
        assert generated.items() <= after.items()
        assert (cli(*command, "-i", ".").code, files()) == (0, after)
        if verb == ("apply",):
            findings = json.loads(cli("check", "-n", "shop", *policy, "-o", "json", ".").out)["findings"]
            assert [each for each in findings if each["id"] in ("overlay-overrides", "not-placed")] == []


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_random_overlays_are_placed_from_their_real_build(seed, cli, monkeypatch):
    monkeypatch.setenv("PATH", search_path())
    overlay = random_overlays.generate(random.Random(seed), can_build)[-1]
    original = files()
    for verb in COMMANDS:
        command = (*verb, "-n", "shop", *(("--on-conflict", "replace") if verb[0] != "remove" else ()))
        expected = expect(cli, command, [overlay])[overlay]
        result = cli(*command, "-k", overlay, "-i")
        assert result.code == 0, result.err
        assert meaning(load_all(build(overlay))) == expected
        assert cli(*command, "-k", overlay, "--check").code == 0
    changed = {str(path) for path, content in files().items() if content != original.get(path)}
    assert changed <= {f"{overlay}/kustomization.yaml", f"{overlay}/placer-patches.yaml"}


def test_overlay_replaces_tolerations(cli):
    shutil.copytree(ROOT / "tests/faults/repositories/overlay-replaces-tolerations", ".", dirs_exist_ok=True)
    assert cli("apply", "--strict", "-i", ".").code == 0
    own = {"prod": ["node.kubernetes.io/unreachable"], "jsonpatch": ["x"], "staging": []}
    for overlay, keys in own.items():
        built = build(overlay)
        spec = load_all(built)[0]["spec"]["template"]["spec"]
        assert spec["nodeSelector"] == {"pool": "system"}
        assert [each["key"] for each in spec["tolerations"]] == [*keys, "CriticalAddonsOnly"]
        assert cli("check", "--strict", stdin=built).code == 0


@pytest.mark.parametrize("how", [("-k", "."), (".",)])
@pytest.mark.parametrize(
    "fields",
    [
        {"ports": [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53}]},
        {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "$(A)2"}]},
    ],
)
def test_placers_own_patch_drops_no_item_that_kustomize_takes_for_a_repeat(fields, how, cli, monkeypatch):
    monkeypatch.setenv("PATH", search_path())
    containers = [{**container(), **fields}]
    write("web.yaml", "# Generated. DO NOT EDIT.\n" + json.dumps(workload(containers=containers)))
    write("kustomization.yaml", "resources: [web.yaml]\n")
    assert cli("apply", "--strict", *ML, "-i", *how).code == 0
    built = spec_of(load(build(".")))
    assert (built["containers"], built["nodeSelector"]) == (containers, {"pool": "ml"})
