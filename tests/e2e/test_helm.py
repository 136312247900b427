"""Helm 3 and Helm 4, against a real API server and scheduler."""

import fcntl
import json
import os
import pty
import subprocess
import termios
from pathlib import Path

import pytest

from tests.e2e.tools import placer, run, search_path, tool
from tests.support.helpers import SAMPLES, load, load_all, node, spec_of, write

CHART = SAMPLES / "chart"
THROUGH = ("--post-renderer", "placer")
INTENDED = {"web": "general-1", "db": "storage-1", "ranker": "gpu-1"}


@pytest.fixture(params=["helm3", "helm4"])
def helm(request):
    if request.param == "helm4":
        placer("helm-plugin", "plugin")
        run("helm4", "plugin", "install", "plugin")
    write("placer.yaml", (SAMPLES / "placer.yaml").read_text())
    return request.param


def by_name(text):
    return {each["metadata"]["name"]: each for each in load_all(text)}


def add_sample_nodes(cluster):
    """Add the sample's nodes, and a spare one that the scheduler likes better than `general`."""
    nodes = load((SAMPLES / "nodes.yaml").read_text())["items"]
    nodes[0]["spec"] = {"taints": [{"key": "busy", "effect": "PreferNoSchedule"}]}
    cluster.add_nodes(*nodes, node("spare"))


def test_template(helm, cluster):
    add_sample_nodes(cluster)
    plain, placed = (by_name(run(helm, "template", CHART, *flags).stdout) for flags in ((), THROUGH))
    assert cluster.schedule(*(placed[name]["spec"]["template"] for name in INTENDED)) == list(INTENDED.values())
    assert cluster.schedule(*(plain[name]["spec"]["template"] for name in INTENDED)) == ["spare", "spare", None]
    # Helm 3 does not send hooks to a post-renderer.
    assert cluster.schedule(placed["seed"]["spec"]["template"]) == ["storage-1" if helm == "helm4" else "spare"]


def test_install_and_upgrade(helm, cluster):
    add_sample_nodes(cluster)
    release = ("shop", CHART, "-n", cluster.namespace, "--set", "seed=false")
    run(helm, "install", *release, *THROUGH)
    assert {name: cluster.bound(name) for name in INTENDED} == {name: {each} for name, each in INTENDED.items()}

    Path("placer.yaml").rename("other.yaml")
    run(helm, "upgrade", *release, "--set", "tag=2", *THROUGH, "--post-renderer-args=--profile=other.yaml")
    live = {
        each["metadata"]["name"]: each
        for each in json.loads(cluster.kubectl("get", "deploy,sts", "-o", "json").stdout)["items"]
    }
    assert spec_of(live["web"])["containers"][0]["image"].endswith(":2")
    assert cluster.schedule(*({"spec": spec_of(live[name])} for name in INTENDED)) == list(INTENDED.values())

    run(helm, "upgrade", *release)
    assert "nodeSelector" not in spec_of(json.loads(cluster.kubectl("get", "deploy/web", "-o", "json").stdout))


def on_a_terminal(*command):
    ours, theirs = pty.openpty()
    done = subprocess.run(
        list(map(str, command)),
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, "PATH": search_path()},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        check=False,
    )
    text = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return done.returncode, text


@pytest.mark.parametrize(
    ("profile", "argument", "expected"),
    [
        (None, "-q", "no profile"),
        ("pools: {a: }\nrules: [{match: {expr: 'length(no)'}, pool: a}]", "-q", "(from shop/templates/shop.yaml)"),
        ("extends: [azureml]", "--check", "cannot be used in a Helm post-renderer"),
        ("extends: [azureml]", "placer.yaml", "cannot be used in a Helm post-renderer"),
    ],
    ids=["missing-profile", "failing-rule", "no-output", "other-output"],
)
def test_a_failure_leaves_the_release_untouched_and_says_why(profile, argument, expected, helm, cluster, monkeypatch):
    def state():
        items = json.loads(cluster.kubectl("get", "deploy,sts,cm,secret", "-o", "json").stdout)["items"]
        return [(each["metadata"]["uid"], each.get("spec"), each.get("data")) for each in items]

    release = ("shop", CHART, "-n", cluster.namespace, "--set", "seed=false", *THROUGH)
    run(helm, "install", *release)
    before = state()
    Path("placer.yaml").unlink()
    if profile:
        write("placer.yaml", profile)
    monkeypatch.setenv("PLACER_LOG", "placer.log")
    code, screen = on_a_terminal(tool(helm), "upgrade", *release, "--set", "tag=2", f"--post-renderer-args={argument}")
    assert (code, state()) == (1, before)
    assert expected in screen
    assert expected in Path("placer.log").read_text()


def test_values_for_wallaroo(helm, cluster):
    site, reserved = SAMPLES / "wallaroo", "wallaroo.ai/reserved=true:NoSchedule"
    cluster.add_nodes(
        node("general", {"wallaroo.ai/node-purpose": "general"}, [reserved]),
        node("storage", {"example.com/pool": "storage"}, [reserved, "example.com/storage=true:NoSchedule"]),
        node(
            "pipelines", {"wallaroo.ai/node-purpose": "pipelines"}, [reserved, "wallaroo.ai/pipelines=true:NoSchedule"]
        ),
    )

    def nodes(*options, stdin=""):
        values = write(
            "values.yaml",
            placer("values", "-p", site / "placer.yaml", site / "values.yaml", *options, stdin=stdin).stdout,
        )
        pods = by_name(run(helm, "template", site / "chart", "-f", values).stdout)
        return dict(zip(pods, cluster.schedule(*pods.values()), strict=True))

    expected = {
        "dashboard": "general",
        "engine": "pipelines",
        **dict.fromkeys(("lab", "minio", "nats", "postgres"), "storage"),
    }
    assert nodes("--defaults", "-", stdin=run(helm, "show", "values", site / "chart").stdout) == expected
    # The chart's default selector for postgres has another key, and Helm merges it in.
    assert nodes() == {**expected, "postgres": None}
