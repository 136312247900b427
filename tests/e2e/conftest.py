import pytest

from tests.e2e.control_plane import ControlPlane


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
