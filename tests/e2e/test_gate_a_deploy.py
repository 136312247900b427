"""The commands of the guide and of the page on snapshots, typed against a real copy of the sample cluster."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from placer.cluster import Cluster
from tests.e2e.control_plane import ControlPlane
from tests.e2e.stand_ins import StandIns
from tests.e2e.test_snapshot import changed_config, take
from tests.e2e.tools import TOOLS, placer, run
from tests.e2e.trials import Trials, is_complete
from tests.support.helpers import ROOT, SAMPLES, load_all
from tests.support.webhook import eventually
from tests.test_docs import blocks

FOLDER = SAMPLES / "simulate"


@pytest.fixture
def sample(tmp_path_factory, monkeypatch):
    """A control plane of the test's own that holds what samples/simulate/cluster.json does."""
    shutil.copytree(SAMPLES, "samples")
    plane = ControlPlane(tmp_path_factory.mktemp("sample"))
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    saved = Cluster.load([str(FOLDER / "cluster.json")])
    objects = [*saved.all("", "Node"), saved.find("", "Namespace", "", "shop")]
    objects += [*saved.all("apps", "DaemonSet"), *saved.all("apps", "Deployment")]
    with plane, StandIns(plane) as stand_ins:
        trials = Trials(plane, stand_ins)
        kept = ("name", "namespace", "labels")
        trials.apply({**each, "metadata": {key: each["metadata"].get(key) for key in kept}} for each in objects)
        eventually(lambda: [each["status"]["phase"] for each in trials.list("Pod")] == ["Running"] * 7)
        yield trials


def type_in(page):
    return [
        run("/bin/sh", "-e", stdin=block) for block in blocks((ROOT / "docs" / page).read_text(encoding="utf-8"), "sh")
    ]


def shop(trials):
    deployments = [each for each in trials.list("Deployment") if each["metadata"]["namespace"] == "shop"]
    return {each["metadata"]["name"]: each for each in deployments}


def test_the_guide(sample):
    assert "deployment.apps/worker created" in type_in("gate-a-deploy.md")[0].stdout
    assert Path("summary.md").read_text(encoding="utf-8").startswith("### placer simulate: runs")
    eventually(lambda: all(map(is_complete, shop(sample).values())))


def test_the_release_that_the_guide_stops_really_falls_short(sample):
    sample.apply(load_all((FOLDER / "release.yaml").read_text()))
    sample.settle(3)
    web, worker = (each["status"] for each in shop(sample).values())
    assert (web["replicas"], web["updatedReplicas"], web["readyReplicas"]) == (4, 1, 3)
    assert (worker["replicas"], worker["readyReplicas"]) == (5, 3)


def test_the_page_on_snapshots(sample):
    assert "runs: " in type_in("snapshot.md")[-1].stdout
    snapshot, _ = take(changed_config(sample.plane, user={"as": "ci"}))
    assert (list(snapshot.gaps.values()), len(snapshot.all("", "Pod"))) == ([], 7)


@pytest.mark.parametrize("asked", [[FOLDER / "release.yaml"], ["--without-each", "topology.kubernetes.io/zone"]])
def test_sarif_validates(asked):
    (schema,) = (TOOLS / "sarif").rglob("sarif-2.1.0*.json")
    log = json.loads(
        placer("simulate", "--cluster", FOLDER / "cluster.json", "-o", "sarif", *asked, check=False).stdout
    )
    jsonschema.Draft7Validator(json.loads(schema.read_text())).validate(log)
    assert len(log["runs"][0]["results"]) >= 2
    assert all(each["locations"] for each in log["runs"][0]["results"])
