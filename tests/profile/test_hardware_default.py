"""Once any object names a hardware profile, those that name none get no pool by default."""

import json

import pytest

import placer
from tests.support.helpers import SAMPLES, custom, listed, load_all, stream, write

HARDWARE = SAMPLES / "openshift-ai" / "hardwareprofile.yaml"
NAMES_IT = {"opendatahub.io/hardware-profile-name": "a100"}


def model(name, annotations=None):
    spec = {"predictor": {"model": {"modelFormat": {"name": "onnx"}}}}
    result = custom("serving.kserve.io/v1beta1", "InferenceService", spec, name)
    result["metadata"]["annotations"] = annotations or {}
    return result


LARGE, SMALL = model("large", NAMES_IT), model("small")


def on_gpus(objects):
    return {each["metadata"]["name"] for each in objects if "nodeSelector" in each["spec"]["predictor"]}


def applied(cli, *objects, options=("-p", HARDWARE)):
    result = cli("apply", *options, stdin="\n---\n".join(map(json.dumps, objects)))
    assert result.code == 0, result.err
    return on_gpus(load_all(result.out))


@pytest.mark.parametrize("objects", [(LARGE, SMALL), (SMALL, LARGE)])
def test_only_the_model_that_names_it_gets_it(objects, cli):
    assert applied(cli, *objects) == {"large"}
    assert on_gpus(placer.place(listed(*objects), HARDWARE)["items"]) == {"large"}


@pytest.mark.parametrize("files", [("large.json", "small.json"), ("small.json", "large.json")])
def test_check_and_explain_agree_with_apply_across_files(files, cli):
    write("large.json", LARGE)
    before = stream(SMALL)
    write("small.json", before)
    findings = json.loads(cli("check", "-o", "json", "-p", HARDWARE, *files).out)["findings"]
    assert [each["file"] for each in findings if each["id"] == "not-placed"] == ["large.json"]
    rows = {
        name: line
        for line in cli("explain", "-p", HARDWARE, *files).out.splitlines()
        for name in ("large", "small")
        if f" {name} " in line
    }
    assert ("*" in rows["large"], "*" in rows["small"]) == (True, False)
    result = cli("apply", "-i", "-p", HARDWARE, *files)
    assert "small: note: left alone, as it names no hardware profile" in result.err
    assert "small.json: changed" not in result.err + result.out
    assert cli("apply", "--check", "-p", HARDWARE, *files).code == 0


def test_it_is_still_the_default_if_nothing_names_one(cli):
    assert applied(cli, SMALL, model("blank", dict.fromkeys(NAMES_IT, ""))) == {"small", "blank"}


def test_a_skipped_object_counts(cli):
    assert applied(cli, SMALL, model("large", {**NAMES_IT, "placer/skip": "later"})) == set()


def test_a_rule_or_a_flag_or_an_annotation_still_chooses(cli):
    ruled = write("ruled.yaml", {"extends": [str(HARDWARE)], "rules": [{"pool": "a100"}]})
    assert applied(cli, SMALL, LARGE, options=("-p", ruled)) == {"small", "large"}
    assert applied(cli, SMALL, LARGE, options=("-p", HARDWARE, "--pool", "a100")) == {"small", "large"}
    assert applied(cli, model("small", {"placer/pool": "a100"}), LARGE) == {"small", "large"}


def test_it_holds_for_several_profiles_and_for_an_imported_one(cli):
    other = write("l4.yaml", HARDWARE.read_text().replace("a100", "l4"))
    assert applied(cli, SMALL, LARGE, options=("-p", HARDWARE, "-p", other)) == {"large"}
    imported = write("imported.yaml", cli("import", HARDWARE).out)
    assert applied(cli, SMALL, LARGE, options=("-p", imported)) == {"large"}


def test_a_pool_that_is_no_hardware_profile_takes_everything(cli):
    assert applied(cli, SMALL, LARGE, options=("--label", "team=ml")) == {"small", "large"}
