"""Kinds that placer has no description of."""

import re

import pytest

from tests.support.helpers import (
    ML,
    ML_PROFILE,
    ML_TOLERATION,
    container,
    custom,
    expression,
    load,
    pod,
    required,
    stream,
    write,
)
from tests.support.operators import enter_case, placed

OTHER = {"key": "other", "operator": "Exists"}
DISK = required([expression("disk", "ssd")])


def thing(spec):
    return custom("example.com/v1", "Thing", spec)


def crd(spec):
    schema = {"openAPIV3Schema": {"properties": {"spec": {"properties": spec}}}}
    definition = {"group": "example.com", "names": {"kind": "Thing"}, "versions": [{"served": True, "schema": schema}]}
    return custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", definition, "things.example.com")


def as_yaml(obj):
    """Write an object in block style, which placer skims before it reads."""
    return (
        "".join(
            f"{key}: {stream(value).replace(chr(10), '') if isinstance(value, dict) else value}\n"
            for key, value in obj.items()
        )
        + "---\n"
    )


@pytest.mark.parametrize(
    "spec",
    [
        {"image": "a"},
        {"server": {"image": {"repository": "a"}}},
        {"replicas": 2},
        {"resources": {"limits": {"cpu": 1}}},
        {"nodeSelector": {"a": "b"}},
        {"tolerations": []},
        {"affinity": DISK},
        {"podTemplate": {}},
    ],
)
def test_any_sign_of_pods_is_reported(spec, cli):
    for text in (stream(thing(spec)), as_yaml(thing(spec))):
        cli("apply", *ML, "--strict", stdin=text).refused(1, "example.com/Thing seems to hold pods")
    assert "unknown-kind" in cli("check", stdin=stream(thing(spec))).out


def test_a_group_that_runs_pods_is_sign_enough(cli):
    cli("apply", *ML, "--strict", stdin=as_yaml(custom("k8s.mariadb.com/v1", "MariaDB", {}))).refused(
        1, "its operator runs pods"
    )
    assert cli("apply", *ML, "--strict", stdin=stream(custom("k8s.mariadb.com/v1", "User", {}))).code == 0


@pytest.mark.parametrize(
    "obj",
    [
        custom("v1", "PersistentVolumeClaim", {"resources": {"requests": {"storage": "1Gi"}}}),
        custom("kafka.strimzi.io/v1", "KafkaTopic", {"replicas": 3}),
        custom("tekton.dev/v1", "Task", {"steps": [container()]}),
        custom("monitoring.coreos.com/v1", "ServiceMonitor", {"selector": {}}),
    ],
    ids=lambda obj: obj["kind"],
)
def test_kinds_known_to_make_no_pods_are_not_mentioned(obj, cli):
    assert cli("apply", *ML, "--strict", stdin=stream(obj, pod())).err == "Placed 1 of 1 workload.\n"


def test_the_summary_names_the_other_custom_kinds(cli):
    policy = custom("cilium.io/v2", "Policy", {"nodeSelector": {"matchLabels": {"a": "b"}}})
    text = as_yaml(thing({"colour": "red"})) + as_yaml(policy) + as_yaml(pod())
    for command in (("apply", *ML), ("check",)):
        result = cli(*command, "--strict", stdin=text)
        assert result.code == 0
        assert "no sign of pods: cilium.io/Policy, example.com/Thing." in result.out + result.err


def following_the_hint(cli, spec):
    (hint,) = re.findall(r"kinds: \{.*\}", cli("apply", *ML, stdin=stream(thing(spec))).err)
    return placed(cli, thing(spec), options=("-p", write("p.yaml", ML_PROFILE + hint)))[0]


def test_a_hint_leads_only_to_fields_that_the_kind_surely_has(cli):
    spec = following_the_hint(cli, {"template": {"spec": {"containers": [container()]}}})
    assert spec["template"]["spec"]["nodeSelector"] == {"pool": "ml"}
    assert following_the_hint(cli, {"placement": {"tolerations": [OTHER], **DISK}})["placement"] == {
        "tolerations": [OTHER, ML_TOLERATION],
        **required([expression("disk", "ssd"), expression("pool", "ml")]),
    }


@pytest.mark.parametrize(
    "spec",
    [
        {"tolerations": [OTHER]},
        {"tolerations": [], "nodeSelector": {"nodeSelectorTerms": []}},
        {"containers": [container()]},
        {"image": "a"},
    ],
)
def test_with_too_little_to_go_by_the_advice_is_the_crd_or_to_pass_the_kind_by(spec, cli):
    assert "give its CRD" in cli("apply", *ML, stdin=stream(thing(spec))).err
    assert following_the_hint(cli, spec) == spec


def test_rooks_placement_never_gets_a_node_selector(cli):
    enter_case("suggested-kind-wrong-shape")
    for options in (("--label", "example.com/pool=kiln"), ("-p", "followed.yaml")):
        placement = load(cli("apply", *options, "--strict", "ceph.yaml").out)["spec"]["placement"]["all"]
        terms = required([expression("example.com/disk", operator="Exists"), expression("example.com/pool", "kiln")])
        assert (set(placement), placement["nodeAffinity"]) == ({"tolerations", "nodeAffinity"}, terms["nodeAffinity"])


def test_a_kind_is_placed_from_its_crd_wherever_that_is(cli):
    definition = crd({"scheduling": {"properties": {"tolerations": {"type": "array"}, "nodeAffinity": {}}}})
    expected = {"scheduling": {**required([expression("pool", "ml")]), "tolerations": [ML_TOLERATION]}}
    assert placed(cli, thing({}), definition)[0] == expected
    assert placed(cli, thing({}), options=(*ML, "--cluster", write("crd.json", stream(definition)))) == [expected]
    assert "only from its CRD" in cli("apply", *ML, stdin=as_yaml(thing({})) + as_yaml(definition)).err
    imported = write("p.yaml", ML_PROFILE + re.sub("version: 1", "", cli("import", "crd.json").out))
    assert placed(cli, thing({}), options=("-p", imported)) == [expected]


def test_a_wrapper_with_required_keys_is_not_created(cli):
    definition = crd(
        {"template": {"required": ["name"], "properties": {"tolerations": {"type": "array"}, "nodeSelector": {}}}}
    )
    cli("apply", *ML, "--strict", stdin=stream(thing({}), definition)).refused(1, "its CRD shows no place")
