"""Messages stay text, and ordinary mishaps are not called bugs."""

import json
import os
import re
import subprocess

import pytest

from placer.core.errors import Failures, PlacerError
from placer.core.locations import Location
from tests.support.helpers import ML, PLACER, POD_TEXT, listed, node, pod, stream, workload, write

FORGED = "a\x1b[31m\n::error::x ::warning file=a::y ##[error]z ##vso[task.complete]"
COMMAND = re.compile(r"\x1b|::error::x|::warning |##\[|##vso\[")


@pytest.mark.parametrize(
    "line",
    [
        "apply -v --check",
        "apply -o kubectl",
        "apply -o jsonpatch",
        "check -v",
        "check -o json",
        "check -o sarif",
        "check -o github",
        "explain",
        "remove pool -v --check",
    ],
)
def test_a_name_cannot_forge_output(line, cli):
    profile = write("p.json", {"pools": {"pool": {"labels": {"a": "b"}, "taints": ["t:NoSchedule"]}}})
    path = write(FORGED.replace("/", "") + ".json", workload(name=FORGED, nodeSelector={"a": "b"}))
    result = cli(*line.split(), "-p", profile, path)
    assert result.code in (0, 1)
    assert "31m" in result.out + result.err
    assert not COMMAND.search((result.out + result.err).replace("::warning file=a", ""))


def test_escaped_json_still_holds_the_name(cli):
    assert json.loads(cli("check", "-o", "json", stdin=stream(pod(FORGED))).out)["workloads"][0]["name"] == FORGED


def test_control_characters_in_kubectl_commands(cli, fault):
    fault("files/control-characters")
    commands = cli("apply", "-o", "kubectl", "pod.json").out
    assert commands.count("\n") == 1
    assert not COMMAND.search(commands + cli("check", "hashes.yaml").out)
    script = 'kubectl() { printf %s "${@: -1}"; }\n' + commands
    name = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout
    assert (name, os.path.exists("PWN")) == ("pod/a'$(touch PWN)`touch PWN`\x1b[31m\n::error::forged\n", False)


def test_an_expression_that_overflows(cli, fault):
    fault("files/expression-overflows")
    cli("apply", "-p", "profile.json", "pod.yaml").refused(2, "the expr at profile.json:1 failed", "too large")


def test_a_deleted_working_folder(cli, tmp_path, monkeypatch):
    path = write("pod.yaml", POD_TEXT).absolute()
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir("gone")
    (tmp_path / "gone").rmdir()
    cli("apply", path).refused(2, "the working folder no longer exists")


@pytest.mark.parametrize("args", [("apply", *ML), ("--help",), ("check", "--help"), ("--version",)])
def test_a_full_stdout(args):
    with open("/dev/full", "w") as full:
        done = subprocess.run([PLACER, *args], input=POD_TEXT, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("no space left on device\n")


def test_a_pipe_in_a_folder_is_passed_over(cli):
    write("k8s/pod.yaml", POD_TEXT)
    os.mkfifo("k8s/x.yaml")
    result = cli("apply", *ML, "--check", "k8s")
    assert "k8s/x.yaml: warning: skipped, as it is not a regular file" in result.err
    assert "Would place 1 of 1" in result.err


def test_a_name_in_sarif_is_neither_a_link_nor_a_placeholder(cli):
    text = POD_TEXT.replace("name: app", r"name: '\[a](https://a.example){0}'", 1) + "  nodeSelector: 1\n"
    (result,) = json.loads(cli("check", "-o", "sarif", stdin=text).out)["runs"][0]["results"]
    assert r"Pod \\\[a\](https://a.example){{0}}: " in result["message"]["text"]


def test_every_sarif_result_has_a_location(cli):
    nodes = write("nodes.json", listed(node("n", {"pool": "ml"}, ["other=x:NoSchedule"])))
    log = json.loads(cli("check", *ML, "--nodes", nodes, "-o", "sarif", write("pod.yaml", POD_TEXT)).out)
    places = {each["ruleId"]: each["locations"][0]["physicalLocation"] for each in log["runs"][0]["results"]}
    assert places["pool-drift"] == {"artifactLocation": {"uri": "pod.yaml"}, "region": {"startLine": 1}}


def test_a_repeated_error_is_given_once_with_a_count(cli):
    write("placer.yaml", "pools: {a: {}}\nrules: [{match: {namespace: x}, pool: a}]")
    result = cli("apply", stdin=stream(*(pod(f"app-{number}") for number in range(9))))
    result.refused(2, "Pod app-0: it has no namespace", "the same in 8 more places: <stdin>:16: Pod app-1;")
    assert result.err.count("it has no namespace") == 1


def test_one_bad_file_does_not_hide_the_rest(cli, fault):
    fault("pods/one-bad-file-hides-the-rest")
    result = cli("check", "--nodes", "nodes.yaml", "-o", "json", "k8s", "gone.yaml")
    report = json.loads(result.out)
    assert (result.code, [(each["file"], each["id"]) for each in report["findings"]]) == (
        2,
        [("k8s/good.yaml", "unschedulable")],
    )
    assert [each["file"] for each in report["unchecked"]] == ["gone.yaml", "k8s/bad.yaml"]
    assert "k8s/bad.yaml:6: not valid YAML" in result.err


@pytest.mark.parametrize("placeholder", ["$POOL", "${POOL}", "{{ pool }}"])
def test_placeholders_are_reported_once_for_a_file(placeholder, cli):
    spec = {"nodeSelector": {"pool": placeholder}, "tolerations": [{"key": placeholder}]}
    result = cli("check", *ML, "-o", "json", "--strict", stdin=stream(pod("a", **spec), pod("b", **spec)))
    report = json.loads(result.out)
    assert (result.code, [each["id"] for each in report["findings"]]) == (1, ["needs-rendering"])
    assert [each["verdict"] for each in report["workloads"]] == ["unknown"] * 2
    applied = cli("apply", *ML, stdin=stream(pod("a", **spec), pod("b", **spec)))
    assert (applied.code, applied.err.count("the file needs rendering")) == (1, 1)


def test_a_live_statefulset_needs_its_pending_pod_deleted(cli, fault):
    fault("pods/live-statefulset-stays-pending")
    result = cli("apply", "--taint", "example.com/kiln=hot:NoSchedule", "-o", "kubectl", "live.yaml")
    assert result.out.startswith("kubectl patch")
    assert "delete ledger-0 after patching" in result.err
    assert "delete" not in cli("apply", *ML, "-o", "kubectl", stdin=stream(workload("StatefulSet"))).err


def test_an_error_met_twice_in_one_place_is_one_error():
    error = PlacerError("it is wrong", Location("a.yaml", 3))
    assert str(Failures([error, PlacerError(error.message, error.where)])) == "a.yaml:3: it is wrong"
