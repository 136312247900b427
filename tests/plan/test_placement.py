"""Tolerations, modes, affinity and conflicts."""

import random
from collections import Counter

import pytest

import placer
from tests.support.helpers import (
    ARCH,
    ML,
    ML_PROFILE,
    ML_TOLERATION,
    REQUIRED,
    container,
    custom,
    expression,
    listed,
    pod,
    preferences,
    profile,
    required,
    spec_of,
    stream,
    workload,
    write,
)

POOLS = """\
pools:
  a: {labels: {pool: a}, taints: ["only-a:NoSchedule", "shared=a:NoSchedule"]}
  b: {labels: {pool: b, fast: "true"}, taints: ["shared=b:NoSchedule"], otherLabels: {kubernetes.io/arch: amd64}}
  c: {labels: {pool: c}}
"""
A, B, C = (expression("pool", name) for name in "abc")
FAST, ZONE = expression("fast", "true"), expression("zone", "east")


def placed(rule, obj=None, pools=POOLS, **spec):
    loaded = profile(f"{pools}rules: [{rule}]")
    result = placer.place(obj or pod(**spec), loaded)
    assert placer.place(result, loaded) == result
    return spec_of(result)


def conflict(rule, **spec):
    with pytest.raises(placer.PlacerError) as caught:
        placed(rule, **spec)
    assert caught.value.exit_code == 1
    return str(caught.value)


@pytest.mark.parametrize(
    ("taint", "toleration"),
    [
        ("k=v:NoSchedule", {"operator": "Equal", "value": "v", "effect": "NoSchedule"}),
        ("k:NoExecute", {"operator": "Exists", "effect": "NoExecute"}),
        ("k=:NoSchedule", {"operator": "Equal", "effect": "NoSchedule"}),
        ("k=v", {"operator": "Equal", "value": "v"}),
        ("k", {"operator": "Exists"}),
        ("k=v:PREFER_NO_SCHEDULE", {"operator": "Equal", "value": "v", "effect": "PreferNoSchedule"}),
        ("k=v: NoSchedule", {"operator": "Equal", "value": "v", "effect": "NoSchedule"}),
        ("{key: k, value: true, effect: noschedule}", {"operator": "Equal", "value": "true", "effect": "NoSchedule"}),
        ("{key: k, value: ''}", {"operator": "Equal"}),
    ],
)
def test_taints_in_every_spelling(taint, toleration):
    spec = placed("", pools=f"pools:\n  p:\n    taints:\n      - {taint}\n")
    assert spec["tolerations"] == [{"key": "k", **toleration}]


@pytest.mark.parametrize(
    ("taint", "present", "is_enough"),
    [
        ("k=v:NoSchedule", {"key": "k", "value": "v"}, True),
        ("k=v:NoSchedule", {"key": "k", "operator": "Exists"}, True),
        ("k=v:NoSchedule", {"operator": "Exists", "effect": "NoSchedule"}, True),
        ("k=v:NoSchedule", {"key": "k"}, False),
        ("k=v:NoSchedule", {"key": "k", "value": "v", "effect": "NoExecute"}, False),
        ("k:NoSchedule", {"key": "k", "value": "v"}, False),
        ("k=v", {"key": "k", "value": "v", "effect": "NoSchedule"}, False),
        ("k=:NoSchedule", {"key": "k"}, True),
    ],
)
def test_tolerations_merge_by_meaning(taint, present, is_enough):
    spec = placed("", pools=f"pools: {{p: {{taints: ['{taint}']}}}}\n", tolerations=[present])
    assert (spec["tolerations"][0], len(spec["tolerations"])) == (present, 1 if is_enough else 2)


def test_tolerate_exists_and_literal_tolerations():
    literal = "{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 60}"
    spec = placed("", pools=f"pools: {{p: {{taints: [k=v], tolerate: exists, tolerations: [{literal}]}}}}\n")
    assert spec["tolerations"] == [
        {"key": "k", "operator": "Exists"},
        {"key": "x", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60},
    ]


@pytest.mark.parametrize(
    ("kind", "mode", "fields"),
    [
        ("Deployment", "", {"tolerations", "nodeSelector"}),
        ("Deployment", "prefer", {"tolerations", "affinity"}),
        ("Deployment", "tolerate", {"tolerations"}),
        ("DaemonSet", "", {"tolerations"}),
        ("DaemonSet", "require", {"tolerations", "nodeSelector"}),
    ],
)
def test_modes(kind, mode, fields):
    assert set(placed(f"{{pool: a, mode: '{mode}'}}", workload(kind))) == {"containers", *fields}


def test_preferences_halve_and_an_existing_one_stays():
    assert preferences(placed("{pool: [c, b, a], mode: prefer}")) == [(100, "c"), (50, "b"), (25, "a")]
    present = placed("{pool: a, mode: prefer}")["affinity"]
    next(iter(present["nodeAffinity"].values()))[0]["weight"] = 7
    assert preferences(placed("{pool: [a, c], mode: prefer}", affinity=present)) == [(7, "a"), (50, "c")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, required([A], [B, FAST])),
        (required([ZONE]), required([ZONE, A], [ZONE, B, FAST])),
        (required([ZONE], []), required([ZONE, A], [], [ZONE, B, FAST])),
        (required([C], [ZONE, A]), required([ZONE, A])),
        (required([B]), required([B, FAST])),
        (required([ZONE], [ZONE, A]), required([ZONE, B, FAST], [ZONE, A])),
        (required([A], [B, FAST]), required([A], [B, FAST])),
    ],
    ids=["none", "crossed", "empty-term", "contradiction", "completed", "duplicate", "implied"],
)
def test_several_pools_only_narrow_the_affinity(before, after):
    assert placed("{pool: [a, b]}", affinity=before)["affinity"] == after


def test_nothing_is_written_that_the_pod_implies():
    assert "nodeSelector" not in placed("{pool: c}", affinity=required([C], [C, ZONE]))
    assert "affinity" not in placed("{pool: [a, c]}", nodeSelector={"pool": "c"})
    either = required([expression("pool", "a", "c")])
    assert placed("{pool: [a, c]}", affinity=either)["affinity"] == either
    assert placed("{pool: c}", affinity=either)["nodeSelector"] == {"pool": "c"}


def test_a_conflict_names_both_sides():
    message = conflict("{pool: a}", nodeSelector={"pool": "b"})
    assert "pool a (pool=a), chosen by rule 1 (profile.yaml:5): nodeSelector needs pool=b" in message
    assert "--on-conflict replace" in message
    assert "lack that label" in conflict("{pool: a}", nodeSelector={"fast": "true"})
    assert "affinity needs pool NotIn [a]" in conflict("{pool: a}", affinity=required([{**A, "operator": "NotIn"}]))


def test_what_no_pool_declares_is_no_conflict():
    selector = {"disk": "nvme", "kubernetes.io/os": "windows", ARCH: "arm64"}
    assert placed("{pool: a}", nodeSelector=selector)["nodeSelector"] == {**selector, "pool": "a"}
    assert placed("{pool: a, mode: tolerate}", nodeSelector={"pool": "b"})["nodeSelector"] == {"pool": "b"}


def test_keep_leaves_the_pod_wholly_alone():
    before = pod(nodeSelector={"pool": "b", "broken": True})
    assert placed("{pool: a, onConflict: keep}", before) == before["spec"]


def test_replace_removes_only_what_belongs_to_the_pool_being_left():
    on_a = placed(
        "{pool: a}", nodeSelector={"disk": "nvme"}, tolerations=[{"key": "mine"}, {"key": "shared", "value": "z"}]
    )
    on_b = placed("{pool: b, onConflict: replace}", **on_a)
    assert on_b["nodeSelector"] == {"disk": "nvme", "pool": "b", "fast": "true"}
    assert [(each["key"], each.get("value")) for each in on_b["tolerations"]] == [
        ("mine", None),
        ("shared", "z"),
        ("shared", "b"),
    ]
    on_c = placed("{pool: c, onConflict: replace}", **placed("{pool: b}"))
    assert on_c == pod(nodeSelector={"pool": "c"})["spec"]


def test_replace_in_affinity():
    rule = "{pool: c, onConflict: replace}"
    assert placed(rule, affinity=required([A, ZONE]))["affinity"] == required([ZONE])
    assert "affinity" not in placed(rule, affinity=required([A, ZONE], [B]))
    assert placed(rule, affinity={**required([A]), "podAffinity": {}})["affinity"] == {"podAffinity": {}}


@pytest.mark.parametrize(
    "spec", [{"nodeSelector": {ARCH: "arm64"}}, {"affinity": required([expression(ARCH, "arm64")])}]
)
def test_an_architecture_is_never_replaced(spec):
    assert "never replaces" in conflict("{pool: b, onConflict: replace}", **spec)


def test_the_flag_beats_the_rule_which_beats_the_profile(cli):
    path = write("p.yaml", ML_PROFILE + "onConflict: replace\nrules: [{pool: ml, onConflict: keep}]")
    text = stream(pod(nodeSelector={"pool": "web"}))
    assert cli("apply", "-p", path, stdin=text).out == text
    cli("apply", "-p", path, "--on-conflict", "fail", stdin=text).refused(1, "conflict")


def test_placing_never_makes_a_pod_unschedulable():
    pools = "pools: {small: {labels: {size: s}, capacity: {cpu: 2}}, big: {labels: {size: l}, capacity: {cpu: 9}}}\n"
    message = conflict("{pool: small}", pools=pools, containers=[container(requests={"cpu": "4"})])
    assert "would stay Pending. small: it requests cpu 4, and a node has 2" in message


def test_an_edit_that_changes_the_winning_rule_is_refused(cli):
    path = write("p.yaml", POOLS + "rules:\n- {match: {expr: spec.tolerations}, pool: c}\n- {pool: a}\n")
    cli("apply", "-p", path, stdin=stream(pod())).refused(2, "rule 2 (p.yaml:7) would make rule 1 (p.yaml:6) win")
    assert placed("{match: {expr: '!(spec.nodeSelector)'}, pool: c}")["nodeSelector"] == {"pool": "c"}


def test_bound_and_owned_pods_are_left_alone(cli):
    def owned(name, owner):
        return pod(
            name, {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": owner, "controller": True}]}
        )

    objects = listed(owned("child", "app"), owned("orphan", "gone"), pod("bound", nodeName="n1"), workload("Job"))
    result = placer.place(objects, profile(ML_PROFILE))
    assert [spec_of(each).get("tolerations") for each in result["items"]] == [
        None,
        [ML_TOLERATION],
        None,
        [ML_TOLERATION],
    ]
    notes = cli("apply", *ML, stdin=stream(*objects["items"])).err
    assert "Pod child: note: left alone, as its controller, Job app, is in the same input" in notes
    assert "Pod bound: note: left alone, as nodeName" in notes


def test_an_unknown_kind_is_reported_with_a_line_that_covers_it(cli):
    text = stream(custom("example.com/v1", "Trainer", {"workers": [{"template": {"spec": pod()["spec"]}}]}))
    result = cli("apply", *ML, stdin=text)
    line = result.err.splitlines()[0].partition("add to the profile: ")[2]
    assert (result.out, line) == (text, 'kinds: {example.com/Trainer: ["spec.workers[*].template.spec"]}')
    cli("apply", *ML, "--strict", stdin=text).refused(1, "example.com/Trainer")
    assert '"pool": "ml"' in cli("apply", "-p", write("p.yaml", ML_PROFILE + line), "--strict", stdin=text).out


def test_a_lone_pool_without_labels_gets_a_note(cli):
    assert "has no labels, so its workloads get no selector" in cli("apply", "--taint", "a", stdin=stream(pod())).err


def admits(spec, labels):
    """Whether a node passes a pod's selector and required affinity, worked out without placer."""

    def holds(each):
        is_in = labels.get(each["key"]) in each.get("values", ())
        answers = {"In": is_in, "NotIn": not is_in, "Exists": each["key"] in labels}
        return answers.get(each["operator"], each["key"] not in labels)

    affinity = (spec.get("affinity") or {}).get("nodeAffinity", {}).get(REQUIRED)
    terms = [term.get("matchExpressions") for term in affinity["nodeSelectorTerms"]] if affinity else None
    is_selected = (spec.get("nodeSelector") or {}).items() <= labels.items()
    return is_selected and (terms is None or any(term and all(map(holds, term)) for term in terms))


@pytest.mark.parametrize("policy", ["fail", "replace"])
def test_random_pods_end_up_on_just_the_nodes_of_their_pools(policy):
    rng, outcomes = random.Random(policy), Counter()
    values = {"pool": ["a", "b", "c"], "fast": ["true"], "zone": ["east", "west"]}
    pools = {"a": {"pool": "a"}, "b": {"pool": "b", "fast": "true"}, "c": {"pool": "c"}}
    nodes = [
        {**labels, **zone}
        for labels in pools.values()
        for zone in ({}, {"zone": "east"}, {"zone": "west"}, {"zone": "z"})
    ]

    def requirement():
        key, operator = rng.choice(list(values)), rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        return expression(
            key, *sorted({rng.choice(values[key]) for _ in range(2 * operator.endswith("In"))}), operator=operator
        )

    for _ in range(300):
        spec = {"nodeSelector": {key: rng.choice(each) for key, each in values.items() if rng.random() < 0.2}}
        if rng.random() < 0.8:
            spec["affinity"] = required(
                *([requirement() for _ in range(rng.randint(0, 3))] for _ in range(rng.randint(1, 3)))
            )
        targets = rng.sample(list(pools), rng.randint(1, 3))
        wanted = [each for each in nodes if each["pool"] in targets and admits(spec, each)]
        try:
            after = placed(f"{{pool: [{', '.join(targets)}], onConflict: {policy}}}", **spec)
        except placer.PlacerError:
            outcomes["conflict"] += 1
            assert not wanted, spec
            assert policy == "fail" or not any(spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]), spec
            continue
        reached = [each for each in nodes if admits(after, each)]
        outcomes["narrowed" if wanted else "moved"] += 1
        assert reached == wanted or (
            policy == "replace" and not wanted and {each["pool"] for each in reached} <= set(targets)
        ), spec
        assert reached, spec
    assert min(outcomes["narrowed"], outcomes["conflict" if policy == "fail" else "moved"]) > 50
