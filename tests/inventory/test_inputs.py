"""Inputs that broke other tools, through `apply`. test_check.py has the ones for `check`."""

import difflib

import pytest

from tests.support.helpers import (
    INPUTS,
    ML,
    ML_PROFILE,
    ML_TOLERATION,
    SAMPLES,
    load,
    load_all,
    spec_of,
    write,
    write_lock,
)


def changed_lines(name, after, sign):
    lines = difflib.ndiff((INPUTS / name).read_text().splitlines(), after.splitlines())
    return [line[2:] for line in lines if line.startswith(sign)]


def test_a_covered_taint_gets_no_second_toleration(cli):
    path = INPUTS / "toleration-duplicated.yaml"
    expected = load_all(path.read_text())
    expected[1]["spec"]["tolerations"].append({**ML_TOLERATION, "key": "example.com/pool", "value": "batch"})
    assert load_all(cli("apply", "--taint", "example.com/pool=batch:NoSchedule", path).out) == expected


def test_null_and_empty_fields_are_filled(cli):
    after = cli("apply", *ML, INPUTS / "null-or-empty-fields.yaml").out
    assert [(each["spec"]["nodeSelector"], each["spec"]["tolerations"]) for each in load_all(after)] == [
        ({"pool": "ml"}, [ML_TOLERATION])
    ] * 3
    assert "  tolerations:  # none yet\n" in after


def test_the_last_duplicate_key_is_edited(cli):
    result = cli("apply", *ML, INPUTS / "duplicate-keys.yaml")
    assert result.out.endswith(
        "        - {key: example.com/second, operator: Exists}\n"
        "        - {key: dedicated, operator: Equal, value: ml, effect: NoSchedule}\n"
        "      nodeSelector:\n        example.com/disk: nvme\n        pool: ml\n"
    )
    assert "'tolerations' is given twice, on lines 14 and 21" in result.err


def test_new_lines_copy_the_style(cli):
    path = INPUTS / "formatting-lost.yaml"
    assert cli("apply", *ML, path).out == path.read_text() + (
        "    nodeSelector:\n        pool: ml\n    tolerations:\n    -   key: dedicated\n"
        "        operator: Equal\n        value: ml\n        effect: NoSchedule\n"
    )


@pytest.mark.parametrize("name", ["east", "west"])
def test_an_edit_does_not_leak_through_an_anchor(name, cli):
    profile = write("p.yaml", ML_PROFILE + f"rules: [{{match: {{name: {name}}}, pool: ml}}]")
    items = load(cli("apply", "-p", profile, INPUTS / "list-shared-anchor.yaml").out)["items"]
    assert [each["metadata"]["name"] for each in items if set(each["spec"]) != {"containers"}] == [name]
    assert items[0]["spec"]["containers"] == items[1]["spec"]["containers"]


def test_an_alias_across_documents_is_explained(cli):
    cli("apply", *ML, INPUTS / "alias-across-documents.yaml").refused(2, ".yaml:14:", "has no anchor", "Helm 4 splits")


def test_the_oci_preamble_is_dropped(cli):
    result = cli("apply", *ML, INPUTS / "oci-pull-preamble.yaml")
    assert result.out.startswith("---\n# Source: orchard")
    assert "dropped Helm's `Pulled:`" in result.err


def test_hooks_are_placed(cli):
    after = load_all(cli("apply", *ML, INPUTS / "hooks-skipped.yaml").out)
    assert [spec_of(each)["nodeSelector"] for each in after] == [{"pool": "ml"}] * 2


def test_replace_swaps_the_pool_and_keeps_lines_added_by_hand(cli):
    pool = "{labels: {example.com/accelerator: model-?}, taints: ['example.com/model-?:NoSchedule']}"
    profile = write("p.yaml", f"pools: {{a: {pool.replace('?', 'a')}, b: {pool.replace('?', 'b')}}}")
    name = "profile-switch-leftovers.yaml"
    after = cli("apply", "-p", profile, "--pool", "b", "--on-conflict", "replace", INPUTS / name).out
    assert changed_lines(name, after, "+") == [each.replace("-a", "-b") for each in changed_lines(name, after, "-")]
    assert "model-a" not in after
    assert after.count("# added by hand") == 2


def test_a_custom_resource_gets_its_fields_at_its_own_paths(cli):
    profile = SAMPLES / "openshift-ai" / "hardwareprofile.yaml"
    predictor = load(cli("apply", "-p", profile, INPUTS / "custom-resource-path.yaml").out)["spec"]["predictor"]
    assert set(predictor) == {"model", "nodeSelector", "tolerations"}
    assert predictor["model"]["resources"] == {
        "requests": {"cpu": "2", "memory": "8Gi", "nvidia.com/gpu": "1"},
        "limits": {"cpu": "4", "memory": "16Gi", "nvidia.com/gpu": "1"},
    }


def test_resources_go_to_the_container_with_the_workloads_name(cli):
    profile = write("p.yaml", "pools: {gpu: {resources: {limits: {nvidia.com/gpu: 1}}}}")
    spec = spec_of(load(cli("apply", "-p", profile, INPUTS / "resources-on-sidecars.yaml").out))
    assert [each["name"] for each in spec["initContainers"] + spec["containers"] if "resources" in each] == ["vision"]


def test_an_image_with_tag_and_digest_is_known_by_its_digest(cli):
    write_lock({"registry.example:5443/orchard/bottler@sha256:" + "cd" * 32: ["arm64"]})
    after = cli("apply", "-p", "multi-arch", "--offline", INPUTS / "image-tag-and-digest.yaml").out
    assert changed_lines("image-tag-and-digest.yaml", after, "-") == []
    assert after.endswith("- arm64\n")


@pytest.mark.parametrize("policy", ["fail", "replace"])
def test_an_empty_term_is_a_conflict(policy, cli):
    result = cli("apply", *ML, "--on-conflict", policy, INPUTS / "empty-affinity-term.yaml")
    result.refused(1, "Pod misspelt: conflict", ":24: Pod blank", "only empty terms")
