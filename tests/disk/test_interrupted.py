"""A base and its overlays are replaced together: wherever `-i` is cut short, the same command finishes the job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from placer.disk import journal
from tests.support.helpers import workload, write

PROFILE = """\
pools:
  system: {labels: {group: system}, taints: ["system=true:NoSchedule"]}
  general: {labels: {group: general}, taints: ["apps=true:NoSchedule"]}
  next: {labels: {nodepool: next}, taints: ["next=true:NoSchedule"]}
rules:
  - {match: {namespace: monitoring}, pool: system}
  - pool: general
"""
APPLY = ("apply", "-i", "-n", "shop", ".")
COMMANDS = {
    "apply": APPLY,
    "move": ("move", "general", "next", *APPLY[1:]),
    "remove": ("remove", "general", *APPLY[1:]),
}
CUT = """\
import os, signal, sys
from placer import cli
real, calls = os.{function}, []
def hooked(*args):
    calls.append(1)
    if len(calls) == {number}: {action}
    return real(*args)
os.{function} = hooked
cli.main()
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
FAIL = "raise OSError(5, 'Input/output error')"


@pytest.fixture(autouse=True)
def repository(isolated):
    write("placer.yaml", PROFILE)
    write("base/web.yaml", workload(name="web"))
    write("base/kustomization.yaml", "resources: [web.yaml]\n")
    write("shop/kustomization.yaml", "namespace: shop\nresources: [../base]\n")
    write("mon/kustomization.yaml", "namespace: monitoring\nresources: [../base]\n")
    tolerating = '[{"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": "x"}]}]'
    write("eu/patch.json", tolerating)
    write("eu/kustomization.yaml", "resources: [../shop]\npatches: [{path: patch.json, target: {name: web}}]\n")


def files(pattern="*"):
    return {path: path.read_bytes() for path in Path().rglob(pattern) if path.is_file()}


def restore(saved):
    for path in files():
        path.unlink()
    for path, content in saved.items():
        write(path, content)


def cut(command, number, action=KILL, function="replace"):
    code = CUT.format(function=function, number=number, action=action)
    return subprocess.run([sys.executable, "-c", code, *command], capture_output=True, text=True, check=False)


def records():
    return list(Path(journal.folder()).glob("*"))


@pytest.mark.parametrize("verb", COMMANDS)
@pytest.mark.parametrize(
    ("function", "action"), [("replace", KILL), ("replace", FAIL), ("fsync", KILL), ("unlink", KILL)]
)
def test_the_same_command_finishes_from_every_cut_point(verb, function, action, cli):
    command = COMMANDS[verb]
    assert verb == "apply" or cli(*APPLY).code == 0
    before = files()
    assert cli(*command).code == 0
    whole = files()
    changed = sum(before.get(path) != content for path, content in whole.items())
    assert changed == {"apply": 4, "move": 3, "remove": 2}[verb]
    # The record is synced after the staged files, and is the first thing to be deleted.
    for number in range(1, {"replace": changed, "fsync": changed + 1, "unlink": 1}[function] + 1):
        restore(before)
        assert cut(command, number, action, function).returncode == (-9 if action == KILL else 2)
        assert cli(*command).code == 0
        assert (files("[!.]*" if function == "fsync" else "*"), records()) == (whole, [])


def test_a_signal_waits_and_a_second_kill_is_survived(cli):
    before = files()
    assert cut(APPLY, 1, "os.kill(os.getpid(), signal.SIGTERM)").returncode == 130
    whole = files()
    assert (cli("apply", "--check", ".").code, records()) == (0, [])
    restore(before)
    assert [cut(APPLY, 2).returncode for _ in range(2)] == [-9, -9]
    result = cli(*APPLY)
    assert (result.code, "to finish an interrupted run" in result.err, files()) == (0, True, whole)


@pytest.mark.parametrize("edited", ["base/web.yaml", "mon/kustomization.yaml", "mon/.placer-*.tmp"])
def test_a_file_changed_in_between_is_never_overwritten(edited, cli):
    before = files()
    assert "Run the same command again" in cut(APPLY, 3, FAIL).stderr
    (path,) = Path().glob(edited)
    write(path, path.read_text() + "\n# mine\n")
    left = files()
    for _ in range(2):
        cli(*APPLY).refused(2, f"{path}: changed after a run was interrupted", "base/web.yaml")
        assert files() == left
    write("base/web.yaml", before[Path("base/web.yaml")])
    Path("mon/placer-patches.yaml").unlink()
    assert (cli(*APPLY).code, cli("apply", "--check", ".").code, records(), files(".*")) == (0, 0, [], {})


def test_only_a_record_written_here_counts_and_only_in_its_repository(cli, monkeypatch, tmp_path_factory):
    cut(APPLY, 2)
    (record,), waiting = records(), files(".*")
    assert b"nodeSelector" not in record.read_bytes()
    elsewhere = write(tmp_path_factory.mktemp("other") / "web.yaml", workload())
    assert (cli("apply", "-i", "-n", "shop", elsewhere).code, files(".*")) == (0, waiting)
    shutil.copytree(record.parent, "state/placer/unfinished")
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("state"))
    assert "interrupted" not in cli("apply", "-i", "-n", "shop", "base").err
    assert files(".*") == waiting


def test_a_record_that_cannot_be_kept_is_warned_of(cli, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("placer.yaml"))
    result = cli(*APPLY)
    assert (result.code, "set XDG_STATE_HOME" in result.err, cli("apply", "--check", ".").code) == (0, True, 0)
