"""Finding, reading and combining profiles."""

import json
import textwrap
from pathlib import Path

import jsonschema
import pytest

import placer
from placer import loader
from placer.kube.requests import SIDES
from placer.profile import conditions
from placer.profile.reader import (
    POOL_KEYS,
    PROFILE_KEYS,
    RELEASE_KEYS,
    REQUIREMENT_KEYS,
    RULE_KEYS,
    SITE_KEYS,
    TAINT_KEYS,
    TOLERATION_KEYS,
    VALUES_KEYS,
)
from tests.support.helpers import ML, ML_PROFILE, POD_TEXT, ROOT, SAMPLES, load, pod, profile, write

BUNDLED = sorted(path.stem for path in (ROOT / "profiles").glob("*.yaml"))
EVERYTHING = """\
version: 1
extends: [azureml]
onConflict: keep
exclude: [vendor, "docs/**"]
releases:
  - {name: a, namespace: b, chart: c, values: [d.yaml], set: {e.f: 1}, edit: d.yaml, postRenderer: false}
  - {name: g, chart: {repo: "oci://registry.example", name: h, version: 1.10}, annotations: {placer/pool: a}}
pools:
  a:
    labels: {a: true, b: 12.10}
    otherLabels: {c: [x, null]}
    taints: ["k=v:NoSchedule", {key: l, value: w, effect: NO_EXECUTE, timeAdded: null}]
    tolerate: exists
    capacity: {cpu: 2, memory: 1Gi}
    tolerations: [{key: m, operator: Equal, value: x, effect: NoExecute, tolerationSeconds: 5}]
    resources: {requests: {cpu: 1}, limits: {cpu: 2}}
    workloadLabels: {queue: q}
  b:
    instanceTypes: [m5.large, c5.large]
    capacity: [{cpu: 2}, {cpu: 1}]
    requirements: [{key: a, operator: Gte, values: [1], minValues: 1}]
    minNodes: 0
    maxNodes: 3
    limits: {cpu: 100}
    kubelet: {maxPods: 20, podsPerCore: 8, kubeReserved: {cpu: 100m}, evictionHard: {memory.available: 5%}}
    retired: too old
allPools: {labels: {site: a}, taints: ["site=a:NoSchedule"]}
extendedResourceToleration: false
rules:
  - match: {kind: Job, name: a, namespace: b, component: c, image: d, labels: e=f, annotations: {g: h}}
    exclude: [{requests: cpu, storage: true, expr: spec}, {path: "a/*", chart: b, accelerator: true}]
    pool: [a]
    mode: require
    resources: {limits: {memory: 1Gi}}
    container: main
    architectures: [arm64]
    onConflict: replace
  - skip: not ours
values: [{pool: a, at: [., x.y], nodeSelector: s, tolerations: t, affinity: null, mode: tolerate, onConflict: fail}]
kinds: {example.com/T: [spec, {path: spec.a, nodeSelector: null, tolerations: t, affinity: a, containers: c, component: d}]}
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pool: {}", ":1: unknown key 'pool'; did you mean 'pools'?"),
        ("pools:\n  a:\n    taint: []", ":3: unknown key 'taint' in pools.a; did you mean 'taints'?"),
        (
            "pools:\n  a:\n    taints: [k=v:NoSchedul]",
            ":3: pools.a.taints[0]: unknown effect 'NoSchedul'; did you mean 'NoS",
        ),
        ("pools: {a: {taints: [{key: k, efect: x}]}}", "did you mean 'effect'?"),
        ("pools: {a: {labels: {Bad.Domain/x: y}}}", "lower-case DNS name"),
        ("pools: {a: {labels: {x: two words}}}", "not a valid value"),
        ("pools: {a: {labels: [x]}}", "is a list; make it a map"),
        ("pools: {a: {capacity: {memory: 1GB}}}", "'1GB' is not a quantity"),
        ("pools: {a: {capacity: {gpu: 1}}}", "use nvidia.com/gpu"),
        ("pools: {a: {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}}", "above its limit"),
        ("pools: {a: {resources: {limits: {a.io/gpu: 0.5}}}}", "not a whole number"),
        ("pools: {a: {tolerations: [{operator: Exists, value: x}]}}", "must be empty with Exists"),
        ("pools:\n  a: {}\n  a: {}", ":3: 'a' is given twice, first on line 2"),
        ("pools: {gpu: }\nrules:\n- pool: gpus", ":3: unknown pool 'gpus'; did you mean 'gpu'?"),
        ("pools: {a: , b: {labels: {x: y}}}\nrules: [{pool: [a, b]}]", "pool a has no labels"),
        ("rules: [{match: {nmae: x}, skip: true}]", "did you mean 'name'?"),
        ("rules: [{match: {name: }, skip: true}]", "is empty"),
        ("rules: [{match: {kind: Deploymnet}, skip: true}]", "did you mean 'Deployment'?"),
        ("rules: [{match: {labels: 'a in b'}, skip: true}]", "is not a label selector"),
        ("rules: [{match: {expr: 'a['}, skip: true}]", "not valid JMESPath"),
        ("rules: [{match: {name: x}}]", "this rule does nothing"),
        ("rules: [{mode: required}]", "did you mean 'require'?"),
        ("rules: [{architectures: [arn64]}]", "did you mean 'arm64'?"),
        ("kinds: {Trainer: [spec]}", "with its group"),
        ("kinds: {a.io/T: ['spec[0]']}", "is not a path"),
        ("values: [{at: x}]", "needs `pool`"),
        ("version: 2\nnovelty: 1", "upgrade placer"),
        ("extends: [walaroo]", "did you mean 'wallaroo'?"),
        ("extends: [gone.yaml]", ":1: the profile gone.yaml does not exist"),
        ("extends: [profile.yaml]", "extends itself"),
        ("# nothing", "this profile is empty"),
        ("pools: {}\n---\nrules: []", ":3: a profile is one document"),
        (POD_TEXT, "this is not a profile"),
    ],
)
def test_mistakes_are_located(text, expected):
    with pytest.raises(placer.PlacerError, match=r"^profile\.yaml:\d") as caught:
        profile(text)
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        ML_PROFILE.encode("utf-16"),
        b"\xef\xbb\xbf---\r\n# caf\xe9\r\n" + ML_PROFILE.encode().replace(b"\n", b"\r\n"),
        json.dumps(load(ML_PROFILE)),
        "version: '1'\nrules:\nvalues:\npools:\n  ml:\n    labels: {pool: ' ml '}\n    taints: dedicated = ml :NoSchedule\n",
        "pools: {ml: {labels: {pool: ml}, taints: [dedicated=ml:noschedule]}}\nrules: [{pool: ml, mode: Require}]",
        "apiVersion: placer/v1\nkind: Placer\nspec:\n  " + ML_PROFILE,
    ],
)
def test_a_profile_as_people_type_it(text, cli):
    assert cli("apply", "-p", write("p.yaml", text), stdin=POD_TEXT).out == cli("apply", *ML, stdin=POD_TEXT).out


def test_later_profiles_replace_pools_and_go_first(cli):
    write("base/base.yaml", "pools: {a: {labels: {pool: old}}, b: {labels: {pool: b}}}\nrules: [{pool: b}]")
    own = "pools: {a: {labels: {pool: new}}}\nrules: [{match: {name: app}, pool: a}]\n"
    for options in (
        ("-p", "base/base.yaml", "-p", write("own.yaml", own)),
        ("-p", write("site/own.yaml", own + "extends: ../base/base.yaml")),
    ):
        assert "pool: new" in cli("apply", *options, stdin=POD_TEXT).out
        assert "pool: b" in cli("apply", *options, stdin=POD_TEXT.replace("app", "db")).out


def test_discovery_stops_at_the_repository_root(cli, monkeypatch):
    write("placer.yaml", "pools: {a: {labels: {pool: outside}}}")
    Path("repo/deep").mkdir(parents=True)
    monkeypatch.chdir("repo/deep")
    cli("apply", stdin=POD_TEXT).refused(2, "no profile")
    Path("../.git").mkdir()
    cli("apply", stdin=POD_TEXT).refused(2, "no profile")
    write("../placer.yaml", "pools: {a: {labels: {pool: root}}}")
    assert "pool: root" in cli(stdin=POD_TEXT).out
    assert "pool: ml" in cli(*ML, stdin=POD_TEXT).out
    monkeypatch.setenv("PLACER_PROFILE", "azureml")
    assert "MachineLearning" in cli(stdin=POD_TEXT).out
    assert "wallaroo" in cli("-p", "wallaroo", stdin=POD_TEXT).out


def test_flags_that_describe_a_pool(cli):
    cli("apply", "-p", "azureml", *ML, stdin=POD_TEXT).refused(2, "drop them or -p")
    cli("apply", "--label", "pool", stdin=POD_TEXT).refused(2, "key=value")
    cli("apply", "--label", "a=1", "--label", "a=2", stdin=POD_TEXT).refused(2, "already 1")
    cli("apply", "--taint", "a=b:Never", stdin=POD_TEXT).refused(2, "--taint a=b:Never: unknown effect")
    cli("apply", "-p", write("p.yaml", "version: 1"), stdin=POD_TEXT).refused(2, "no pools and no rules")


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_profiles_load_and_print(name, cli):
    loaded = placer.load_profile(name)
    assert loaded.pools or loaded.rules
    assert cli("profiles", name).raw == Path(loader.bundled()[name]).read_bytes()
    assert f"\n{name} " in "\n" + cli("profiles").out


@pytest.mark.parametrize("name", ["wallaroo", "azureml", "multi-arch"])
def test_the_examples_in_bundled_profiles_load(name, cli):
    example = [line[1:] for line in cli("profiles", name).out.splitlines() if line.startswith("#   ")]
    extended, base = profile(textwrap.dedent("\n".join(example))), placer.load_profile(name)
    assert (extended.pools, extended.rules) != (base.pools, base.rules)


def test_the_azureml_profile_gives_the_toleration_from_the_message():
    tolerations = placer.place(pod(), "azureml")["spec"]["tolerations"]
    assert tolerations == [{"key": "Workload", "operator": "Equal", "value": "MachineLearning"}]


def test_the_schema_has_the_loaders_keys(cli):
    schema = json.loads(cli("profiles", "--schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    keys = {name: set(each["properties"]) for name, each in schema["$defs"].items() if "properties" in each}
    assert set(schema["properties"]) == set(PROFILE_KEYS)
    assert keys == {
        "allPools": {"labels", "taints"},
        "requirement": set(REQUIREMENT_KEYS),
        "release": set(RELEASE_KEYS),
        "pool": set(POOL_KEYS),
        "taint": set(TAINT_KEYS),
        "toleration": set(TOLERATION_KEYS),
        "resources": set(SIDES),
        "rule": set(RULE_KEYS),
        "match": set(conditions.CONDITIONS),
        "values": set(VALUES_KEYS),
        "site": set(SITE_KEYS),
    }
    assert all(f"{key}:" in EVERYTHING for each in keys.values() for key in each)


def test_the_schema_and_the_loader_agree(cli):
    validator = jsonschema.Draft202012Validator(json.loads(cli("profiles", "--schema").out))
    for path in [write("all.yaml", EVERYTHING), *SAMPLES.rglob("placer.yaml"), *map(Path, loader.bundled().values())]:
        placer.load_profile(path)
        validator.validate(load(path.read_text()))
    for word in ("keep", "exists", "require", "arm64", "NO_EXECUTE", "Equal", "container", "capacity"):
        wrong = EVERYTHING.replace(word, word + "x")
        assert not validator.is_valid(load(wrong))
        with pytest.raises(placer.PlacerError):
            profile(wrong)
