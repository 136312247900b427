"""`--live` against a real control plane."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.e2e.test_snapshot import user_who_lists
from tests.e2e.tools import placer, search_path
from tests.support.helpers import PLACER, container, load, node, spec_of, stream, workload, write
from tests.support.webhook import eventually

GROUP, GPU = "eks.amazonaws.com/nodegroup", "nvidia.com/gpu"
ON_GPUS = {"nodeSelector": {"card": "a10"}, "tolerations": [{"key": GPU, "operator": "Exists"}]}


@pytest.fixture
def busy(cluster):
    """A GPU stands idle under a Deployment that uses none, and a pod waits for it."""
    cluster.add_nodes(
        node("web-1", {GROUP: "web"}, cpu="4"),
        node("gpu-1", {GROUP: "ml", "card": "a10"}, [f"{GPU}=yes:NoSchedule"], cpu="4", **{GPU: "1"}),
    )
    cache = workload(name="cache", containers=[container(requests={"cpu": "3"})], **ON_GPUS)
    cluster.kubectl("create", "-f", write("../first.json", stream(cache, workload(name="web"))))
    assert cluster.bound("cache") == {"gpu-1"}
    train = workload(name="train", containers=[container(requests={"cpu": "2"}, limits={GPU: 1})], **ON_GPUS)
    cluster.kubectl("create", "-f", write("../second.json", train))
    eventually(lambda: "FailedScheduling" in cluster.kubectl("get", "events").stdout)
    return cluster


def alone(*args):
    command = ["/usr/bin/env", f"PATH={search_path()}", PLACER, *args]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


def test_each_command_answers_as_for_a_snapshot_and_needs_only_to_list(busy):
    saved = str(write("../cluster.json", placer("snapshot").stdout))
    reader = str(user_who_lists(busy, "lister", "*"))
    release = str(write("app.json", workload(containers=[container(requests={"cpu": "5"})])))
    for command in (
        ["check"],
        ["check", release],
        ["explain", release],
        ["simulate"],
        ["simulate", release],
        ["diagnose"],
    ):
        live, offline = alone(*command, "--kubeconfig", reader), alone(*command, "--cluster", saved)
        assert (live.returncode, live.stdout) == (offline.returncode, offline.stdout), live.stderr
        assert live.stdout
    assert alone("import", "--context", "test").stdout == placer("import", saved).stdout


def test_one_pod_is_explained_and_its_fix_works(busy):
    name = busy.kubectl("get", "pods", "-l", "app=train", "-o", "jsonpath={.items[0].metadata.name}").stdout
    text = alone("diagnose", "--live", "-n", busy.namespace, "--pod", name).stdout
    assert text.startswith(f"{busy.namespace}/{name}\nWhat decides:")
    assert f"Fix: move Deployment {busy.namespace}/cache, which uses no accelerator, off gpu-1" in text
    assert f"note[wastes-accelerator]: {busy.namespace}/deployment/cache: " in alone("check", "--live").stdout
    busy.kubectl("patch", "deployment", "cache", "--type=merge", "-p", '{"spec": {"replicas": 0}}')
    eventually(
        lambda: busy.kubectl("get", "replicasets", "-l", "app=cache", "-o", "jsonpath={..spec.replicas}").stdout == "0"
    )
    busy.kubectl("delete", "pods", "-l", "app=cache", "--force", "--wait=false")
    eventually(lambda: "has since been scheduled to gpu-1" in alone("diagnose", "--live", "--pod", name).stdout)


def test_init_changes_nothing_and_gives_a_pin_back(busy):
    assert alone("init", "--live").stdout.endswith("Next: placer check --live\n")
    assert load(Path("placer.yaml").read_text())["pools"]["ml"]["labels"] == {"card": "a10"}
    own = busy.kubectl("get", "deployments,replicasets,pods", "-o", "json").stdout
    assert "Would place 0 of" in placer("apply", "--check", stdin=own).stderr
    placed = json.loads(placer("apply", "-n", busy.namespace, stdin=stream(workload(name="cache"))).stdout)
    assert spec_of(placed)["nodeSelector"] == {"card": "a10"}
    assert alone("init", "--live").returncode == 2


def test_a_pool_is_taken_away_by_name(busy):
    done = alone("simulate", "--live", "--without", "ml")
    assert (done.returncode, f"{busy.namespace}/deployment/cache: 0 of 1 would run" in done.stdout) == (1, True)


def test_an_account_that_may_not_list_nodes_is_told_so(busy):
    done = alone("check", "--kubeconfig", str(user_who_lists(busy, "pod-lister", "pods")), "../first.json")
    assert (done.returncode, done.stdout, "Nodes could not be listed" in done.stderr) == (2, "", True)
