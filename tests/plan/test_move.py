"""`move`, `remove` and retired pools."""

import itertools
import json
import random

import pytest

from tests.support.helpers import (
    ARCH,
    PREFERRED,
    REQUIRED,
    container,
    custom,
    expression,
    load,
    load_all,
    pod,
    required,
    spec_of,
    stream,
    workload,
    write,
)
from tests.support.styles import Writer

ZONE = "topology.kubernetes.io/zone"
POOLS = {
    "old": {
        "labels": {"eks.amazonaws.com/nodegroup": "old"},
        "taints": ["dedicated=old:NoSchedule", "site=ours:NoSchedule"],
        "workloadLabels": {"queue": "old"},
    },
    "twin": {"labels": {"eks.amazonaws.com/nodegroup": "twin"}, "taints": ["dedicated=twin:NoSchedule"]},
    "new": {
        "labels": {"karpenter.sh/nodepool": "new", "tier": "fresh"},
        "taints": ["fresh:NoSchedule", "site=ours:NoSchedule"],
    },
    "bare": {"labels": {"pool": "bare"}},
}
PLACEMENTS = [
    {"pool": "old"},
    {"pool": ["old", "twin"]},
    {"pool": ["bare", "old"]},
    {"pool": ["old", "new"]},
    {"pool": ["twin", "old"], "mode": "prefer"},
    {"pool": "old", "mode": "prefer"},
    {"pool": "old", "mode": "tolerate"},
]


@pytest.fixture(autouse=True)
def pools(isolated):
    write("placer.yaml", {"pools": POOLS})


def own_workload(rng):
    """A workload with constraints of its user's own, and none of a pool's."""
    zones = [[expression(ZONE, "east")], [expression(ZONE, "west"), expression(ARCH, "arm64")]]
    preference = {"weight": 7, "preference": {"matchExpressions": zones[0]}}
    fields = {
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"key": "mine", "operator": "Exists"}],
        "affinity": rng.choice(
            [required(zones[0]), required(*zones), {"nodeAffinity": {PREFERRED: [preference]}}, {"podAntiAffinity": {}}]
        ),
    }
    spec = {field: value for field, value in fields.items() if rng.random() < 0.5}
    made = rng.choice([pod(**spec), workload(metadata={"labels": {"app": "a"}}, **spec), workload("DaemonSet", **spec)])
    if rng.random() < 0.1:
        return custom("kibana.k8s.elastic.co/v1", "Kibana", {"count": 1})
    return json.loads(json.dumps(made))


def placed(cli, text, rule):
    return cli("apply", "-p", write("rule.json", {"pools": POOLS, "rules": [rule]}), stdin=text).out


def open_to(text):
    """Return the pools, zones and architectures that a pod's selector and required affinity allow."""
    obj = load(text)
    spec = obj["spec"].get("podTemplate", {}).get("spec", {}) if obj["kind"] == "Kibana" else spec_of(obj)
    terms = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", [{}])
    result = set()
    for name, zone, arch in itertools.product(POOLS, ["east", "west"], ["amd64", "arm64"]):
        labels = {**POOLS[name]["labels"], ZONE: zone, ARCH: arch, "kubernetes.io/os": "linux"}
        passes = (
            all(labels.get(each["key"]) in each["values"] for each in term.get("matchExpressions", []))
            for term in terms
        )
        if spec.get("nodeSelector", {}).items() <= labels.items() and any(passes):
            result.add((name, zone, arch))
    return result


@pytest.mark.parametrize("seed", range(3))
def test_a_move_leaves_no_trace_and_a_second_changes_nothing(seed, cli):
    rng = random.Random(seed)
    for _ in range(50):
        new = rng.choice(["new", "twin", "bare"])
        before = placed(cli, Writer(rng).document(own_workload(rng)), rng.choice(PLACEMENTS))
        result = cli("move", "old", new, stdin=before)
        assert result.code == 0, (result.err, before)
        assert "old" in before
        assert "old" not in result.out, before
        assert cli("move", "old", new, stdin=result.out).out == result.out
        was = open_to(before)
        is_pinned = len({name for name, *_ in was}) < len(POOLS)
        assert open_to(result.out) == (
            {(new if name == "old" else name, *rest) for name, *rest in was} if is_pinned else was
        )
        tolerated = cli(
            "apply",
            "-p",
            write("t.json", {"pools": POOLS, "rules": [{"pool": new, "mode": "tolerate"}]}),
            stdin=result.out,
        )
        assert tolerated.out == result.out


@pytest.mark.parametrize("seed", range(3))
def test_remove_after_apply_restores_every_byte(seed, cli):
    rng, restored = random.Random(seed), 0
    for _ in range(60):
        before = Writer(rng).document(own_workload(rng))
        after = placed(cli, before, rng.choice([each for each in PLACEMENTS if each["pool"] == "old"]))
        back = cli("remove", "old", stdin=after).out
        assert load(back) == load(before), after
        rest = iter(after.splitlines())
        if all(line in rest for line in before.splitlines()):
            restored += 1
            assert back == before, after
    assert restored > 30


def test_removing_one_of_several_pools_leaves_the_others(cli):
    both = placed(cli, stream(pod(affinity=required([expression(ZONE, "east")]))), {"pool": ["old", "new"]})
    left = cli("remove", "old", stdin=both).out
    assert open_to(left) == {("new", "east", "amd64"), ("new", "east", "arm64")}
    assert sorted(each["key"] for each in load(left)["spec"]["tolerations"]) == ["fresh", "site"]


def test_each_workload_keeps_how_it_used_the_pool(cli, fault):
    fault("pools/move-leaves-traces")
    moved = cli("move", "old", "new", "in.yaml").out
    with open("in.yaml") as original:
        assert moved == original.read().replace("old, new", "new").replace("old", "new")
    assert "nodeSelector" not in spec_of(load_all(moved)[0])


def test_one_of_several_values_moves_to_another_key(cli):
    either = pod(
        affinity=required([expression("eks.amazonaws.com/nodegroup", "old", "twin"), expression(ZONE, "east")])
    )
    moved = cli("move", "old", "bare", stdin=stream(either)).out
    assert {(name, zone) for name, zone, _ in open_to(moved)} == {("twin", "east"), ("bare", "east")}


def test_a_pool_that_shares_labels_keeps_its_workloads(cli):
    write(
        "placer.yaml",
        "pools: {a: {labels: {p: a}, taints: [t]}, a-gpu: {labels: {p: a, card: x}, taints: [t]}, b: {labels: {p: b}}}",
    )
    on_gpu = cli("apply", "--pool", "a-gpu", stdin=stream(pod())).out
    result = cli("move", "a", "b", stdin=on_gpu)
    assert (result.out, result.err) == (on_gpu, "Moved 0 of 1 workload: 1 not in that pool.\n")


def test_resources_stay_and_annotations_and_rules_are_followed_up(cli):
    pools = {**POOLS, "old": {**POOLS["old"], "resources": {"limits": {"memory": "1Gi"}}}}
    write("placer.yaml", {"pools": pools, "rules": [{"pool": "old"}]})
    before = cli("apply", stdin=stream(pod(metadata={"annotations": {"placer/pool": "old"}}))).out
    result = cli("move", "old", "new", stdin=before)
    moved = load(result.out)
    assert moved["spec"]["containers"] == [container(limits={"memory": "1Gi"})]
    assert moved["metadata"]["annotations"] == {"placer/pool": "new"}
    assert "its resources stay as they are" in result.err
    assert "rule 1 still names old" in result.err


def test_a_constraint_of_the_users_own_against_the_new_pool_is_a_conflict(cli):
    avoiding = pod(affinity=required([expression("tier", "fresh", operator="NotIn")]))
    before = placed(cli, stream(avoiding), {"pool": "old"})
    cli("move", "old", "new", stdin=before).refused(1, "conflict with pool new")
    assert cli("move", "old", "new", "--on-conflict", "keep", stdin=before).out == before


def test_a_skipped_workload_stays(cli):
    skipped = stream(pod(metadata={"annotations": {"placer/skip": "true"}}, nodeSelector=POOLS["old"]["labels"]))
    assert cli("remove", "old", stdin=skipped).out == skipped


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("move", "olld", "new"), "did you mean 'old'"),
        (("move", "old", "old"), "name two pools"),
        (("remove", "*"), "name one pool"),
    ],
)
def test_pools_must_be_named_rightly(args, message, cli):
    cli(*args, stdin=stream(pod())).refused(2, message)


def test_a_pool_within_a_node_group_is_no_rival_of_that_group(cli):
    group = {"karpenter.sh/nodepool": "a"}
    pools = {"all": {"labels": group, "otherLabels": {}}, "new": {"labels": {**group, "example.com/gen": "5"}}}
    options = ("apply", "-p", write("nested.yaml", {"pools": pools}), "--pool", "new")
    once = cli(*options, stdin=stream(pod())).out
    again = cli(*options, stdin=once)
    assert (again.code, again.out, spec_of(load(once))["nodeSelector"]) == (0, once, pools["new"]["labels"])


def test_another_pools_selector_is_a_conflict_under_any_key(cli, fault):
    on_old = placed(cli, stream(pod()), {"pool": "old"})
    cli("apply", "--pool", "bare", stdin=on_old).refused(1, "it selects pool old")
    assert "old" not in cli("apply", "--pool", "bare", "--on-conflict", "replace", stdin=on_old).out
    fault("pools/move-across-label-keys")
    cli("apply", "in.yaml").refused(1, "conflict with pool new")
    assert "old" not in cli("apply", "--strict", "--on-conflict", "replace", "in.yaml").out


@pytest.mark.parametrize("cloud", ["eks", "gke", "aks"])
def test_pools_that_overlap_on_purpose_combine(cloud, cli):
    on_arm = cli("apply", "-p", f"{cloud}-arm", stdin=stream(pod())).out
    assert len(load(cli("apply", "-p", f"{cloud}-spot", stdin=on_arm).out)["spec"]["nodeSelector"]) == 2


def test_replace_takes_the_old_pools_workload_labels(cli, fault):
    fault("pools/move-leaves-queue-label")
    queued = cli("apply", "--pool", "queue", "pod.yaml").out
    moved = load(cli("apply", "--pool", "plain", "--on-conflict", "replace", stdin=queued).out)
    assert (moved["metadata"], moved["spec"]["nodeSelector"]) == ({"name": "a"}, {"pool": "plain"})


@pytest.mark.parametrize(
    ("mode", "verbs"), [("require", "selects and"), ("prefer", "prefers and"), ("tolerate", "still")]
)
def test_a_retired_pool_is_reported_until_it_is_left(mode, verbs, cli):
    before = placed(cli, stream(pod()), {"pool": "old", "mode": mode})
    write("placer.yaml", {"pools": {**POOLS, "old": {**POOLS["old"], "retired": "going in May"}}})
    assert f"{verbs} tolerates pool old, which is retired: going in May" in cli("check", stdin=before).out
    assert "retired-pool" not in cli("check", stdin=cli("move", "old", "new", stdin=before).out).out
    cli("move", "new", "old", stdin=before).refused(2, "pool old is retired")
    cli("apply", "--pool", "old", stdin=before).refused(2, "pool old is retired")
    cli("apply", stdin=stream(pod(metadata={"annotations": {"placer/pool": "old"}}))).refused(1, "is retired")


def test_a_daemonset_need_not_tolerate_a_retired_pool(cli):
    moved = placed(cli, stream(workload("DaemonSet")), {"pool": [name for name in POOLS if name != "old"]})
    assert "daemonset-gap" in cli("check", stdin=moved).out
    write("placer.yaml", {"pools": {**POOLS, "old": {**POOLS["old"], "retired": True}}})
    assert "daemonset-gap" not in cli("check", stdin=moved).out
