"""The stream, diffs, patches, and the command line itself."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import jsonpatch
import pytest

import placer
from placer.cli.app import COMMANDS
from placer.report import progress
from tests.conftest import Terminal
from tests.support.helpers import (
    ML,
    ML_PROFILE,
    PLACER,
    POD_TEXT,
    ROOT,
    SAMPLES,
    listed,
    load_all,
    pod,
    stream,
    workload,
    write,
)

CASES = sorted((ROOT / "tests" / "cases").iterdir())
HOSTILE = "a'b\"c $(touch owned) `touch owned`; [red]::x"


def git_apply(diff):
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff, check=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_git_applies_the_diff(case, cli):
    options = ("-p", case / "profile.yaml") if (case / "profile.yaml").exists() else ML
    path = write("k8s/a.yaml", (case / "before.yaml").read_bytes())
    git_apply(cli("apply", *options, "--diff", path).raw)
    assert path.read_bytes() == (case / "after.yaml").read_bytes()


@pytest.mark.parametrize("name", ["with space.yaml", 'quo"te\n.yaml', "é.yaml"])
def test_a_diff_of_several_hunks_and_files(name, cli):
    paths = [write(name, (SAMPLES / "shop.yaml").read_bytes()), write("b.yaml", "Pulled: x\n---\n" + POD_TEXT)]
    expected = [cli("apply", *ML, path).raw for path in paths]
    git_apply(cli("apply", *ML, "--diff", *(path.absolute() for path in paths)).raw)
    assert [path.read_bytes() for path in paths] == expected


def test_a_diff_shows_no_line_of_a_secret(cli):
    path = write("a.yaml", POD_TEXT + "---\nstringData:\n  password: hunter2\napiVersion: v1\nkind: Secret\n")
    diff = cli("apply", *ML, "--diff", path).raw
    assert b"hunter2" not in diff
    git_apply(diff)


def test_a_diff_is_coloured_only_on_a_terminal(cli, monkeypatch):
    path = write("a.yaml", POD_TEXT)
    assert b"\x1b" not in cli("apply", *ML, "--diff", path).raw
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = pty.openpty()
    subprocess.run([PLACER, "apply", *ML, "--diff", path], stdout=theirs, check=True)
    assert b"\x1b[32m+  nodeSelector:\x1b[0m" in os.read(ours, 4096)


def test_check_exits_1_until_the_file_is_placed(cli):
    path = write("a.yaml", POD_TEXT)
    cli("apply", *ML, "--check", path).refused(1, "a.yaml: would change")
    assert path.read_text() == POD_TEXT
    assert cli("apply", *ML, "-i", path)[:2] == (0, b"")
    assert cli("apply", *ML, "--check", "--diff", path)[:2] == (0, b"")


@pytest.mark.parametrize(
    "flags", [("-i", "--check", "a.yaml"), ("-i",), ("--diff", "-o", "kubectl"), ("-o", "xml"), ("--nope",)]
)
def test_flags_that_make_no_sense(flags, cli):
    cli("apply", *ML, *flags, stdin=POD_TEXT).refused(2, flags[0])


def test_files_are_joined_into_one_stream(cli):
    write("k8s/a.json", stream(pod("a"), pod("b")))
    write("k8s/sub/c.yml", POD_TEXT.replace("name: app\nspec", "name: c\nspec").rstrip().encode("utf-16"))
    write("k8s/values.yaml", "replicas: {{ broken\n")
    write("k8s/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n")
    write("k8s/.hidden/d.yaml", POD_TEXT)
    result = cli("apply", *ML, "k8s", "k8s/a.json", "-", stdin=POD_TEXT)
    assert result.out.startswith("---\n{")
    assert [(each["metadata"]["name"], each["spec"]["nodeSelector"]) for each in load_all(result.out)] == [
        (name, {"pool": "ml"}) for name in ("a", "b", "c", "app")
    ]
    assert "---" not in cli("apply", *ML, "k8s/a.json", write("e.json", pod())).out


def test_jsonpatch_is_relative_to_each_object(cli):
    objects = listed(
        pod("done", nodeSelector={"pool": "ml"}, tolerations=[{"operator": "Exists"}]), workload(nodeSelector={})
    )
    (record,) = json.loads(cli("apply", *ML, "-n", "shop", "-o", "jsonpatch", write("a.json", objects)).out)
    patch = record.pop("patch")
    assert record == {
        "file": "a.json",
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "namespace": "shop",
        "name": "app",
    }
    assert (
        jsonpatch.apply_patch(objects["items"][1], patch)
        == placer.place(objects, write("p.yaml", ML_PROFILE))["items"][1]
    )


def test_kubectl_commands_are_guarded_and_quoted(cli):
    live = workload(name=HOSTILE, metadata={"namespace": HOSTILE, "resourceVersion": "41"})
    script = cli("apply", *ML, "-o", "kubectl", stdin=stream(live)).out
    echoed = subprocess.run(
        ["sh", "-c", f"kubectl() {{ printf '%s\\n' \"$@\"; }}\n{script}"], capture_output=True, text=True, check=True
    )
    *_, namespace, patch, _, target = echoed.stdout.splitlines()
    assert (namespace, target) == (f"--namespace={HOSTILE}", f"deployment.v1.apps/{HOSTILE}")
    assert json.loads(patch.removeprefix("--patch="))[0] == {
        "op": "test",
        "path": "/metadata/resourceVersion",
        "value": "41",
    }
    assert not Path("owned").exists()


def test_a_newline_in_a_name_stays_inside_its_quotes(cli):
    result = cli("apply", *ML, "-o", "kubectl", "-v", stdin=stream(workload(name="a\n::error::x")))
    script = 'kubectl() { printf %s "${@: -1}"; }\n' + result.out
    last = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout
    assert last == "deployment.v1.apps/a\n::error::x"
    assert "::error" not in result.out + result.err


def test_kubectl_notes_what_is_immutable(cli):
    waiting = workload("Job", "waiting")
    waiting["spec"]["suspend"] = True
    notes = cli("apply", *ML, "-o", "kubectl", stdin=stream(pod(), workload("Job"), waiting)).err
    assert [line.split(": ")[1] for line in notes.splitlines() if "immutable" in line] == ["Pod app", "Job app"]
    assert "immutable" not in cli("apply", "--taint", "a", "-o", "kubectl", stdin=stream(pod())).err


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example(command, cli):
    assert f"placer {command}" in cli(command, "--help").out.partition("Example")[2]


def test_version_help_and_typos(cli):
    assert cli("--version").out == f"placer {placer.__version__}\n"
    cli().refused(2, "Place workloads:")
    cli("aply", stdin=POD_TEXT).refused(2, "'apply'")


def test_shell_completion():
    env = {**os.environ, "_PLACER_COMPLETE": "complete_bash", "COMP_WORDS": "placer profiles wal", "COMP_CWORD": "2"}
    assert (
        subprocess.run([PLACER], env=env, input="", capture_output=True, text=True, check=True).stdout == "wallaroo\n"
    )


def test_progress_shows_only_on_a_terminal(cli, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert "Placing" not in cli("apply", *ML, stdin=POD_TEXT).err
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    assert "pool: ml" in cli("apply", *ML, stdin=POD_TEXT).out
    assert "Placing" in terminal.getvalue()


def test_a_closed_pipe_is_quiet():
    path = write("big.yaml", POD_TEXT + "#" * 500_000)
    with subprocess.Popen([PLACER, "apply", *ML, path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_is_quiet():
    os.mkfifo("input.yaml")
    with (
        subprocess.Popen([PLACER, "apply", *ML, "input.yaml"], stderr=subprocess.PIPE) as process,
        open("input.yaml", "w"),
    ):
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_a_bug_shows_no_traceback_and_no_data(cli, monkeypatch):
    monkeypatch.delenv("PLACER_DEBUG")
    monkeypatch.setattr("placer.pipeline.stages.edit", lambda *_: {}["hunter2"])
    result = cli("apply", *ML, stdin=POD_TEXT)
    result.refused(2, "placer hit a bug (KeyError)")
    assert "hunter2" not in result.err
