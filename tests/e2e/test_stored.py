"""The patches that version 0.1.0 wrote are still known as placer's own."""

import shutil
from pathlib import Path

import pytest

from tests.e2e.rendering import flux_pods, pods
from tests.e2e.tools import run, search_path
from tests.support.charts import SYSTEM
from tests.support.helpers import ROOT

ON_SYSTEM = {"nodeSelector": {"pool": "system"}, "tolerations": [SYSTEM]}


@pytest.fixture(autouse=True)
def stored(isolated, monkeypatch):
    monkeypatch.setenv("PATH", search_path())
    shutil.copytree(ROOT / "tests" / "released" / "stored", ".", dirs_exist_ok=True)


def test_an_overlays_patches(cli):
    assert cli("apply", "--strict", "--check", "-k", "overlay").code == 0
    assert cli("move", "spot", "system", "--strict", "-i", "-k", "overlay").code == 0
    assert pods(run("kustomize", "build", "overlay").stdout)["web"].items() >= ON_SYSTEM.items()
    assert "spot" not in Path("overlay/placer-patches.yaml").read_text()


def test_a_releases_post_renderer(cli):
    options = ("--strict", "--charts", "charts", "release.yaml")
    assert cli("apply", "--check", *options).code == 0
    assert cli("move", "spot", "system", "-i", *options).code == 0
    assert flux_pods(Path("release.yaml").read_text())["web"].items() >= ON_SYSTEM.items()
    assert cli("remove", "system", "-i", *options).code == 0
    assert "postRenderers" not in Path("release.yaml").read_text()
