import pytest

from tests.e2e.control_plane import ControlPlane
from tests.e2e.tools import run, tool
from tests.support.charts import POOLS, deployment, reading, studio
from tests.support.helpers import write


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def cluster(control_plane, monkeypatch):
    """A cluster with no nodes, and a namespace of the test's own."""
    control_plane.reset()
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    return control_plane


@pytest.fixture
def repository(monkeypatch, isolated):
    """A Git repository with a profile and the chart `charts/studio`."""
    monkeypatch.setenv("PLACER_HELM", tool("helm4"))
    run("git", "init", "-q", "-b", "main")
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    studio(
        "charts/studio", "{{ if (.Values.worker).enabled }}\n" + deployment("worker", reading(".worker")) + "{{ end }}"
    )
