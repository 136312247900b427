"""The public Python names."""

import copy
import datetime
import subprocess
import sys
from types import SimpleNamespace

import pytest

import placer
from tests.support.helpers import ML, ML_PROFILE, ML_TOLERATION, POD_TEXT, custom, listed, pod, profile, write


def test_apply_gives_what_the_command_gives(cli):
    assert placer.apply(POD_TEXT, profile(ML_PROFILE)) == cli("apply", *ML, stdin=POD_TEXT).out
    assert placer.apply("", profile(ML_PROFILE)) == ""


def test_place_returns_a_copy_that_shares_nothing():
    first = pod("first", {"creationTimestamp": datetime.date(2026, 1, 1)})
    objects = listed(first, {**pod("second"), "spec": first["spec"]})
    before = copy.deepcopy(objects)
    result = placer.place(objects, profile(ML_PROFILE + "rules: [{match: {name: first}, pool: ml}]"))
    result["items"][0]["spec"]["containers"].clear()
    assert objects == before
    assert result["items"][1] == before["items"][1]
    assert result["items"][0]["metadata"] == first["metadata"]
    assert result["items"][0]["spec"]["tolerations"] == [ML_TOLERATION]


def test_a_path_object_is_always_a_file():
    assert placer.place(pod(), placer.load_profile(write("wallaroo", ML_PROFILE)))["spec"]["nodeSelector"] == {
        "pool": "ml"
    }


@pytest.mark.parametrize(
    "call",
    [
        lambda: placer.apply("a: [", "azureml"),
        lambda: placer.apply(pod(), "azureml"),
        lambda: placer.apply("\ud800", "azureml"),
        lambda: placer.place(POD_TEXT, "azureml"),
        lambda: placer.place(pod(), "azureml", pool="nope"),
        lambda: placer.load_profile("./gone.yaml"),
        lambda: placer.torchx.place(object(), "torchx"),
    ],
)
def test_every_failure_is_a_placer_error(call):
    with pytest.raises(placer.PlacerError):
        call()


def test_torchx_requests_hold_models_and_know_their_namespace():
    spec = SimpleNamespace(
        attribute_map={"node_selector": "nodeSelector", "host_pid": "hostPID"}, node_selector={"a": "b"}, host_pid=None
    )
    job = custom("batch.volcano.sh/v1alpha1", "Job", {"tasks": [{"template": {"spec": spec}}]})
    info = SimpleNamespace(request=SimpleNamespace(resource=job), _cfg={"namespace": "research"})
    placer.torchx.place(info, profile(ML_PROFILE + "rules: [{match: {namespace: research}, pool: ml}]"))
    assert info.request.resource["spec"]["tasks"][0]["template"]["spec"] == {
        "nodeSelector": {"a": "b", "pool": "ml"},
        "tolerations": [ML_TOLERATION],
    }


def test_a_plain_run_imports_nothing_heavy():
    code = (
        "import sys; from placer.cli.app import run; run(sys.argv[1:]);"
        "print(sorted({'rich', 'jmespath', 'urllib3', 'uvicorn', 'pydantic', 'asyncio', 'ssl'} & sys.modules.keys()))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "apply", *ML], input=POD_TEXT, capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("effect: NoSchedule\n[]\n")
