"""`placer diagnose`."""

import json

import pytest

from placer.diagnose.obstacles import Speaker
from placer.scheduler.reasons import Cause
from tests.support.helpers import ML_PROFILE, ML_TOLERATION, POD_TEXT, ROOT, SAMPLES, listed, load, node, stream, write

TAIL = " no new claims to deallocate, preemption: 0/5 nodes are available: 2 Insufficient memory, 3 Preemption is not helpful for scheduling."
MESSAGE = (
    "0/5 nodes are available: 2 node(s) had untolerated taint {a.io/k: v}, 3 node(s) didn't match Pod's node affinity/selector."
    + TAIL
)
UNNAMED = "0/3 nodes are available: 3 node(s) had untolerated taint(s)." + TAIL
EVENT = {"apiVersion": "v1", "kind": "Event", "reason": "FailedScheduling", "message": MESSAGE}


@pytest.fixture
def causes(cli):
    def run(text, *options):
        report = json.loads(cli("diagnose", "-o", "json", *options, stdin=text).out)
        return [(each["type"], each["nodes"], each["placement"]) for each in report["causes"]]

    return run


@pytest.fixture
def fixed(cli):
    def run(text, *options):
        profile = write("fix.yaml", cli("diagnose", "-o", "profile", *options, stdin=text).raw)
        return load(cli("apply", "-p", profile, stdin=POD_TEXT).out)["spec"]

    return run


@pytest.mark.parametrize(
    "text",
    [
        f"Name: web\nEvents:\n  Type Reason Age From Message\n  Warning  FailedScheduling  2m (x3 over 9m)  default-scheduler  {MESSAGE}\n"
        * 2,
        stream(listed(EVENT, EVENT)),
        json.dumps({"error": json.dumps({"events": [MESSAGE]})}).replace("'", "\\\\u0027"),
        "kind: Event\nnote: '" + MESSAGE.replace("'", "''").replace(" had ", "\n  had ") + "'\n",
        MESSAGE.replace(" taint ", " taint\r\n").replace("'", "\u2019").encode("utf-16"),
    ],
    ids=["describe", "json", "nested-json", "yaml", "pasted"],
)
def test_each_cause_once_from_any_source(text, causes):
    assert causes(text) == [("taint", 2, True), ("selector", 3, True)]


@pytest.mark.parametrize(
    ("reason", "kind", "is_placement"),
    [
        ("node(s) had taints that the pod didn't tolerate", "taint", True),
        ("node(s) had taint {k: v}, that the pod didn't tolerate", "taint", True),
        ("node(s) had untolerated taint {k: }", "taint", True),
        ("node(s) had untolerated taint(s)", "taint", True),
        ("node(s) didn't match node selector", "selector", True),
        ("node(s) didn't satisfy plugin(s) [NodeAffinity]", "selector", True),
        ("Insufficient nvidia.com/gpu", "resource", False),
        ("Too many pods", "resource", False),
        ("node(s) were unschedulable", "cordon", False),
        ("node(s) had volume node affinity conflict", "volume", False),
        ("node(s) didn't match pod anti-affinity rules", "other", False),
    ],
)
def test_every_wording(reason, kind, is_placement, causes):
    found = causes(f"0/9 nodes are available: 4 {reason}, 5 Insufficient cpu.{TAIL}")
    assert sorted(found) == sorted([(kind, 4, is_placement), ("resource", 5, False)])


def test_messages_without_a_list(causes):
    assert causes("no nodes available to schedule pods") == [("no-nodes", None, False)]
    assert causes('0/2 nodes are available: persistentvolumeclaim "data" not found.' + TAIL) == [("volume", 2, False)]
    assert causes("pod has unbound immediate PersistentVolumeClaims (repeated 3 times)") == [("volume", None, False)]
    run_on = "0/4 nodes are available: 4 Insufficient cpu\n4 pod has unbound immediate PersistentVolumeClaims"
    assert causes(run_on) == [("volume", 4, False), ("resource", 4, False)]
    assert causes(stream({"kind": "Error", "message": "failed", "detail": MESSAGE})) == causes(MESSAGE)
    scale_up = "\nNormal NotTriggerScaleUp pod didn't trigger scale-up: 1 Insufficient cpu, 1 node(s) had untolerated taint {x: y}"
    assert causes(MESSAGE + scale_up) == [("resource", 1, False), *causes(MESSAGE), ("taint", 1, True)]


def test_the_azureml_blob(causes, fixed):
    blob = (SAMPLES / "azureml" / "error.txt").read_text()
    assert causes(blob) == [("taint", 12, True), ("selector", 3, True), ("volume", 15, False)]
    assert fixed(blob)["tolerations"] == [{"key": "Workload", "operator": "Equal", "value": "MachineLearning"}]


def test_an_unnamed_taint_needs_nodes_or_a_profile(cli, fixed):
    assert "kubectl get nodes -o json" in cli("diagnose", stdin=UNNAMED).out
    cli("diagnose", "-o", "profile", stdin=UNNAMED).refused(2, "--nodes")
    master = node(
        "m", {"node-role.kubernetes.io/control-plane": ""}, ["node-role.kubernetes.io/control-plane:NoSchedule"]
    )
    nodes = write("nodes.json", listed(master, node("a", {"pool": "ml"}, ["dedicated=ml:NoSchedule"]), node("b")))
    for options in (("--nodes", nodes), ("-p", write("p.yaml", ML_PROFILE))):
        spec = fixed(UNNAMED, *options)
        assert (spec["nodeSelector"], spec["tolerations"]) == ({"pool": "ml"}, [ML_TOLERATION])
    assert "guards the control plane" in cli("diagnose", "--nodes", nodes, stdin=UNNAMED).out


def test_guarding_taints_are_explained_and_never_in_the_profile(cli, fixed):
    keys = ["node-role.kubernetes.io/control-plane", "node.kubernetes.io/not-ready", "one", "two"]
    message = (
        "0/4 nodes are available: " + ", ".join(f"1 node(s) had untolerated taint {{{key}: }}" for key in keys) + "."
    )
    assert [each["key"] for each in fixed(message)["tolerations"]] == ["one", "two"]
    assert cli("diagnose", "-v", stdin=message).out.count("Do not tolerate it unless you mean to") == 2


def test_other_text_is_refused(cli):
    cli("diagnose", stdin="Back-off pulling image").refused(2, "holds no FailedScheduling message")


def test_the_guide_lists_every_id_source_and_key(cli):
    page = (ROOT / "docs" / "pending.md").read_text(encoding="utf-8")
    report = json.loads(cli("diagnose", "-o", "json", stdin=MESSAGE).out)
    names = [*(each.value for each in (*Cause, *Speaker)), *report["causes"][0], *report["pods"][0]]
    assert [name for name in names if f"`{name}`" not in page] == []
