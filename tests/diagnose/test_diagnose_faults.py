"""The messages in tests/faults/messages, each held to its `expected`."""

import json

import pytest

from tests.support.helpers import ROOT

CASES = ROOT / "tests" / "faults" / "messages"
KILN = "- {key: example.com/kiln, operator: Equal, value: hot"


@pytest.fixture
def run(cli, request):
    """Diagnose a file of the case that the test is named after, and return the text and the causes."""
    folder = CASES / request.node.name.removeprefix("test_").replace("_", "-")

    def invoke(name="message.txt", *options):
        text, data = (cli("diagnose", folder / name, *options, "-o", form) for form in ("text", "json"))
        assert (text.code, data.code) == (0, 0)
        return text.out, json.loads(data.out)["causes"]

    invoke.profile = lambda name="message.txt": cli("diagnose", folder / name, "-o", "profile")
    return invoke


def brief(causes, *keys):
    return [tuple(each[key] for key in keys) for each in causes]


def test_every_case_has_a_test():
    assert [each.name for each in CASES.iterdir() if f"test_{each.name.replace('-', '_')}" not in globals()] == []


def test_autoscaler_message(run):
    text, causes = run()
    assert ("taint", "cluster-autoscaler", True) in brief(causes, "id", "source", "deciding")
    assert "scaled to zero" in text
    assert KILN in text
    assert "example.com/kiln=hot" in run.profile().out


def test_k9s_frame(run):
    text, causes = run()
    assert brief(causes, "cause", "nodes", "of", "placement") == [
        ("Insufficient cpu", 2, 5, False),
        ("the taint example.com/kiln=hot is not tolerated", 3, 5, True),
    ]
    assert KILN in text


def test_karpenter_message(run):
    text, causes = run()
    assert brief(causes, "source", "pool", "placement", "deciding") == [
        ("karpenter", "kiln", True, True),
        ("kube-scheduler", None, False, False),
    ]
    assert "NodePool kiln: the taint example.com/kiln=hot:NoSchedule" in text
    assert f"{KILN}, effect: NoSchedule}}" in text


def test_node_side_failure_unread(run):
    text, causes = run()
    assert brief(causes, "id", "pod", "source") == [("image-platform", "seed-4kq2x", "kubelet")]
    for part in ("OS or architecture that the image lacks", "`placer images`", "selector"):
        assert part in text


def test_other_schedulers(run):
    expected = {
        "autoscaler.txt": ["autoscaler-limit", "taint"],
        "gang.txt": ["gang"],
        "karpenter-old.txt": ["taint", "capacity"],
        "karpenter.txt": ["taint", "capacity"],
        "kueue.txt": ["taint", "selector"],
        "volcano.txt": ["host-port", "taint"],
    }
    for name, ids in expected.items():
        causes = run(name)[1]
        assert [each["id"] for each in causes] == ids
        assert len({each["fix"] for each in causes}) == len(ids)


def test_resource_not_offered(run):
    text, causes = run("message.txt", "--nodes", CASES / "resource-not-offered" / "nodes.yaml")
    assert brief(causes, "id", "type") == [("resource-not-offered", "resource")]
    for part in ("no node offers nvidia.com/gpu at all", "device plugin", "tolerates their taints"):
        assert part in text
    assert "Lower" not in text
    assert "large" not in text


def test_stale_events(run):
    text, causes = run()
    assert causes == []
    assert "glaze-0 has since been scheduled to wheel-1" in text
    assert "tolerat" not in text
    run.profile().refused(2, "has since been scheduled")


def test_startup_taint_advised(run):
    text, causes = run()
    assert brief(causes, "type", "id", "placement") == [("taint", "node-not-ready", False)]
    assert "Do not tolerate it" in text
    assert "tolerations:" not in text
    run.profile().refused(2, "no profile")


def test_volcano_message(run):
    text, causes = run()
    assert brief(causes, "id", "source") == [("gang", "volcano")]
    for part in ("gang is not ready", "PodGroup's events", "its queue"):
        assert part in text


def test_wrong_or_no_advice(run):
    text, causes = run("anti-affinity.txt")
    assert brief(causes, "id", "deciding") == [("pod-anti-affinity", True), ("taint", False)]
    assert text.index("make the anti-affinity preferred") < text.index("Only if the pod is meant for")
    run.profile("anti-affinity.txt").refused(2, "no profile")
    text, causes = run("pod-limit.txt")
    assert (causes[0]["id"], "maxPods" in text, "request" in text) == ("too-many-pods", True, False)
    assert "hostPort" in run("ports.txt")[0]
    assert brief(run("predicates.txt")[1], "id", "nodes") == [("taint", 3), ("selector", 2)]
    assert brief(run("summary.txt")[1], "id", "nodes") == [("capacity", 2), ("node-not-ready", 1)]
