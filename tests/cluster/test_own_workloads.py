"""With a cluster and no input, the cluster is the subject. Parts of it can be named."""

import json
import subprocess
from itertools import product

import pytest

from tests.support.helpers import PLACER, REQUIRED, listed, stream, write
from tests.support.simulating import app, bare, made, nodes, record, running

GPU = "nvidia.com/gpu"
NODES = [
    *nodes(2, labels={"eks.amazonaws.com/nodegroup": "web"}),
    *nodes(1, labels={"eks.amazonaws.com/nodegroup": "ml", "card": "a10"}, prefix="g", **{GPU: "2"}),
]
WORKLOADS = [
    *running(app("cache", 1, "3", nodeSelector={"card": "a10"}, namespace="shop"), "g0"),
    *running(app("web", 2, "1", namespace="shop"), "n0", "g0"),
    *running(app("lost", nodeSelector={"card": "h100"}, namespace="ml"), None),
    *running(app("agent", kind="DaemonSet"), "n0", "n1", "g0"),
    bare("alone", "n1", "100m"),
]


@pytest.fixture
def saved():
    return "--cluster", write("cluster.json", listed(record(), *NODES, *WORKLOADS))


def test_check_judges_each_workload_once_and_names_it(cli, saved):
    result = cli("check", *saved)
    assert (result.code, "cluster.json" in result.out) == (1, False)
    assert result.out.startswith("error[unschedulable]: ml/deployment/lost: no node can run it\n")
    assert "Checked 5 workloads against 3 nodes" in result.err


@pytest.mark.parametrize("command", ["check", "simulate"])
def test_pods_that_hold_accelerator_nodes_in_vain_are_named(cli, saved, command):
    notes = [
        each
        for each in json.loads(cli(command, *saved, "-o", "json").out)["findings"]
        if each["id"] == "wastes-accelerator"
    ]
    assert [(each["name"], each["message"], each["fix"].split()[0]) for each in notes] == [
        ("cache", "it uses no accelerator, and holds cpu 3 with 1 pod on g0", "it"),
        ("web", "it uses no accelerator, and holds cpu 1 with 1 pod on g0", "taint"),
    ]
    assert "note[wastes-accelerator]: shop/deployment/cache: " in cli(command, *saved).out


@pytest.mark.parametrize(
    ("command", "form"),
    [*product(["check", "simulate"], ["text", "sarif", "github", "markdown"]), ("check", "gitlab")],
)
def test_every_format_names_the_object(cli, saved, command, form):
    result = cli(command, *saved, "-o", form)
    assert (result.code < 2, "shop/deployment/cache" in result.out) == (True, True)


def test_check_takes_one_namespace(cli, saved):
    shop, ml = (cli("check", *saved, "-n", each) for each in ("shop", "ml"))
    assert (shop.code, ml.code, "ml/" in shop.out, "shop/" in ml.out) == (0, 1, False, False)
    assert "Checked 2 workloads of the namespace shop against 3 nodes" in shop.err
    cli("check", *saved, "-n", "shpo").refused(2, "no workload in the namespace 'shpo'")


def test_an_operators_object_without_pods_is_judged_itself(cli, saved):
    idle = made("monitoring.coreos.com/v1", "Prometheus", "main", "shop", spec={"nodeSelector": {"card": "t4"}})
    result = cli("check", *saved, "--cluster", write("more.json", idle), "-n", "shop")
    assert (result.code, "error[unschedulable]: shop/prometheus/main" in result.out) == (1, True)


def test_pods_whose_nodes_are_missing_are_counted(cli, saved):
    assert "partial-cluster" not in cli("simulate", *saved).out
    text = cli("simulate", *saved, "--cluster", write("more.json", bare("stray", "gone"))).out
    assert "warning[partial-cluster]: the use leaves out 1 pod on nodes" in text


def test_controllers_that_were_not_saved_are_known_by_their_pods(cli):
    def tied(pod):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [pod["spec"]["nodeName"]]}]}
        return {**pod, "spec": {**pod["spec"], "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}}

    pods = [
        tied(each) if each["metadata"]["name"].startswith("agent") else each
        for each in WORKLOADS
        if each["kind"] == "Pod"
    ]
    report = json.loads(cli("check", "--cluster", write("c.json", listed(*NODES, *pods)), "-o", "json").out)
    fits = {
        each["name"]: (each["kind"], sum(len(report["groups"][name]) for name in each["fits"]))
        for each in report["workloads"]
    }
    assert fits == {
        "cache": ("Deployment", 1),
        "web": ("Deployment", 3),
        "lost": ("Deployment", 0),
        "agent": ("DaemonSet", 3),
        "alone": ("Pod", 3),
    }
    assert [each["id"] for each in report["findings"] if each["severity"] == "error"] == ["unschedulable"]


def test_simulate_shows_each_pools_use(cli, saved):
    result = cli("simulate", *saved)
    rows = [line.split() for line in result.out.splitlines()]
    assert result.code == 0
    assert ["Pool", "Nodes", "Resource", "Requested", "Free"] in rows
    assert [GPU, "░░░░░░░░░░", "0%", "2"] in rows
    assert "1 pod is Pending, and not counted" in result.out


@pytest.mark.parametrize("command", ["check", "simulate"])
def test_an_empty_pipe_is_a_failure_before_placer_and_not_a_question_about_the_cluster(saved, command):
    piped = subprocess.run([PLACER, command, *saved], input="", capture_output=True, text=True, check=False)
    assert (piped.returncode, piped.stdout, "add </dev/null" in piped.stderr) == (2, "", True)
    alone = subprocess.run(
        [PLACER, command, *saved], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert "shop/deployment/cache" in alone.stdout


def test_the_cluster_may_be_piped_in(cli):
    assert "ml/deployment/lost" in cli("check", "--cluster", "-", stdin=stream(*NODES, *WORKLOADS)).out


@pytest.mark.parametrize(
    ("command", "objects", "said"),
    [
        ("check", NODES, "holds no workloads"),
        ("check", [record("StatefulSet"), *NODES], "StatefulSet was not listed"),
        ("simulate", [record("Pod"), *NODES], "Pods could not be listed"),
        ("simulate", [record()], "no Nodes"),
    ],
)
def test_a_cluster_that_lacks_the_answer_is_refused(cli, command, objects, said):
    cli(command, "--cluster", write("c.json", listed(*objects))).refused(2, said)


@pytest.mark.parametrize(
    ("name", "selector"),
    [("ml", "eks.amazonaws.com/nodegroup=ml"), ("n0", "kubernetes.io/hostname=n0"), ("card", "card=a10")],
)
def test_without_takes_a_pool_or_a_node(cli, saved, name, selector):
    named, selected = (
        json.loads(cli("simulate", *saved, "--without", each, "-o", "json").out) for each in (name, selector)
    )
    assert named == {**selected, "without": name}
    assert named["workloads"]


def test_without_takes_a_pool_of_the_profile(cli, saved):
    write("placer.yaml", "pools: {cards: {labels: {card: a10}}, rest: {}}")
    assert "pending[selector]: shop/deployment/cache: 0 of 1" in cli("simulate", *saved, "--without", "cards").out
    cli("simulate", *saved, "--without", "crads").refused(2, "did you mean 'cards'?")
    write("placer.yaml", "pools: {card: {labels: {eks.amazonaws.com/nodegroup: web}}}")
    cli("simulate", *saved, "--without", "card").refused(2, "is both a pool and a label")


def test_diagnose_takes_one_pod_or_one_namespace(cli, saved):
    assert cli("diagnose", *saved, "--pod", "lost-0").out == cli("diagnose", *saved, "-n", "ml").out
    assert cli("diagnose", *saved, "-n", "ml", "--pod", "lost-0").out.startswith("ml/lost-0\nWhat decides:")
    assert cli("diagnose", *saved, "-n", "shop").out == "No pod is Pending.\n"
    assert "shop/web-0 has since been scheduled to n0" in cli("diagnose", *saved, "--pod", "web-0").out
    cli("diagnose", *saved, "-n", "shpo").refused(2, "no namespace 'shpo'", "shop")
    cli("diagnose", *saved, "-n", "ml", "--pod", "lost-9").refused(2, "did you mean 'lost-0'?")
    cli("diagnose", "--pod", "lost-0", stdin="0/1 nodes are available: 1 Insufficient cpu.").refused(2, "--live")
    twins = write("twins.json", listed(bare("a"), bare("a", namespace="shop")))
    cli("diagnose", "--cluster", twins, "--pod", "a").refused(2, "choose one with -n")


@pytest.mark.parametrize("command", ["check", "explain", "simulate", "diagnose", "import", "init"])
def test_only_a_flag_makes_a_command_ask_kubectl(cli, command, monkeypatch, tmp_path):
    write("bin/kubectl", '#!/bin/sh\necho "$@" >> asked; exit 1\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    cli(command, stdin=stream(app()))
    assert not (tmp_path / "asked").exists()
    for flags in (["--live"], ["--context", "a"], ["--kubeconfig", "b"]):
        cli(command, *flags).refused(2, "kubectl get --raw")
    assert (tmp_path / "asked").read_text().splitlines() == [
        f"{each}get --raw /apis" for each in ("", "--context=a ", "--kubeconfig=b ")
    ]
    cli(command, "--live", *(["nodes.json"] if command == "import" else ["--cluster", "c.json"])).refused(2, "drop")
