"""`placer snapshot`, with set answers in place of kubectl's."""

import json
import shutil
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.helpers import node, pod, workload, write

SECRET = "hunter2"
GROUPS = [{"name": name, "versions": [{"groupVersion": f"{name}/v1"}]} for name in ("apps", "scheduling.k8s.io")]


@pytest.fixture
def take(cli, monkeypatch):
    def run(tokens=None, **items):
        calls = []

        def answer(command, **_):
            calls.append(command)
            assert len(calls) < 100
            url = urlsplit(command[-1])
            following = (tokens or {}).get(parse_qs(url.query).get("continue", [""])[0])
            page = {"items": items.get(url.path.rpartition("/")[2]), "metadata": {"continue": following}}
            return subprocess.CompletedProcess(command, 0, json.dumps({"kind": "List", "groups": GROUPS, **page}))

        monkeypatch.setattr(shutil, "which", str)
        monkeypatch.setattr(subprocess, "run", answer)
        return cli("snapshot")

    return run


@pytest.mark.parametrize("tokens", [{"": "a", "a": "a"}, {"": "a", "a": "b", "b": "a"}])
def test_a_continue_token_that_repeats_is_refused(tokens, take):
    take(tokens, nodes=[node("a")]).refused(2, "the list of nodes never ends")


def test_free_text_is_left_out_and_diagnose_loses_nothing(take, cli):
    def waiting(name, message):
        statuses = [{"name": "app", "state": {"waiting": {"reason": "RunContainerError", "message": message}}}]
        status = {"phase": "Pending", "containerStatuses": statuses, "initContainerStatuses": statuses}
        return {**pod(name, nodeName="a"), "status": status}

    def saying(obj, *messages):
        conditions = [{"type": "ReplicaFailure", "status": "True", "message": each} for each in messages]
        return {**obj, "status": {**obj.get("status", {}), "message": SECRET, "conditions": conditions}}

    claim = {"volumeClaimTemplate": {"metadata": {"annotations": {"key": SECRET}}, "spec": {}}}
    quota = 'pods "app-1" is forbidden: exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2'
    result = take(
        nodes=[saying(node("a"), SECRET)],
        pods=[
            waiting("typo", f'exec: "login {SECRET}": executable file not found in $PATH'),
            waiting("arm", f"exec /bin/{SECRET}: exec format error"),
            saying(pod("evicted", nodeName="a", volumes=[{"name": "v", "ephemeral": claim}])),
        ],
        deployments=[saying(workload(), SECRET, quota)],
        priorityclasses=[{"metadata": {"name": "high"}, "value": 5, "description": SECRET}],
    )
    assert (result.code, SECRET in result.out, '"value":5' in result.out) == (0, False, True)
    causes = json.loads(cli("diagnose", "-o", "json", "--cluster", write("cluster.json", result.raw)).out)["causes"]
    assert {(each["pod"], each["id"]) for each in causes} == {("arm", "image-platform"), ("deployment/app", "quota")}
