"""What a release offered keeps working. The files in released/ were written by version 0.1.0."""

import json
import shutil

import pytest

import placer
from tests import surface
from tests.support.helpers import ROOT

FOLDER = ROOT / "tests" / "released"
RELEASED = json.loads((FOLDER / "surface.json").read_text())
CHANGED = {("simulate", "--strict"): {"default": True}}
"""Each has its upgrade step in the changelog."""


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_commands_keep_their_options(command):
    now, released = surface.commands()[command], RELEASED["commands"][command]
    for spelling, then in released.items():
        then = {**then, **CHANGED.get((command, spelling), {})}
        assert {**now[spelling], "choices": None} == {**then, "choices": None}, spelling
        assert set(now[spelling]["choices"]) >= set(then["choices"]), spelling
    assert [spelling for spelling, each in now.items() if each["required"] and spelling not in released] == []


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_functions_keep_their_parameters(name):
    now, released = surface.functions()[name], RELEASED["functions"][name]
    assert now[: len(released)] == released
    assert [each for each in now[len(released) :] if "_empty" in each] == []


def test_a_failure_is_an_exception_with_an_exit_code():
    assert issubclass(placer.PlacerError, Exception)
    assert placer.PlacerError("no").exit_code == 2


def test_json_keeps_its_keys_and_their_types():
    now = surface.outputs(FOLDER)
    assert {name: sorted(set(keys) - set(now[name])) for name, keys in RELEASED["json"].items()} == {
        name: [] for name in surface.JSON_OUTPUTS
    }


def test_a_version_1_profile_and_lock_mean_what_they_did(cli):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)
    assert cli("apply", "--offline", "manifests.yaml").raw == (FOLDER / "placed.yaml").read_bytes()
    assert cli("values").raw == (FOLDER / "values.yaml").read_bytes()
    assert "is up to date, with 1 image" in cli("images", "--offline", "--lock", "manifests.yaml").err


def test_a_snapshot_gives_what_it_did(cli):
    shutil.copytree(FOLDER / "stored", ".", dirs_exist_ok=True)
    report = json.loads(cli("simulate", "-o", "json", "--cluster", "cluster.json", "workloads.yaml").out)
    assert [(each["name"], each["scheduled"]) for each in report["workloads"]] == [("web", 0), ("worker", 3)]
    assert [(each["nodes"], each["before"]["pods"]["requested"]) for each in report["pools"]] == [(3, 6), (1, 1)]
