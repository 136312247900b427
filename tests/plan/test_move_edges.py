"""`move`, `remove` and `replace` on pools that are hard to tell apart, and on operators' kinds."""

import pytest

from tests.support.helpers import (
    ARCH,
    PREFERRED,
    custom,
    expression,
    load,
    pod,
    required,
    spec_of,
    stream,
    workload,
    write,
)
from tests.support.operators import EXAMPLES

GROUP, KARPENTER = "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool"
OLD = {"labels": {GROUP: "old"}, "taints": ["old:NoSchedule"]}
NEW = {"labels": {KARPENTER: "new"}, "taints": ["new:NoSchedule"]}
REPLACE = ("apply", "--pool", "new", "--on-conflict", "replace")


def tolerating(*keys):
    return [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in keys]


def pools(old=OLD, new=NEW, **others):
    write("placer.yaml", {"pools": {"old": old, "new": new, **others}})


def on_old(**spec):
    return stream(pod(**{"nodeSelector": OLD["labels"], "tolerations": tolerating("old"), **spec}))


ON_NEW = pod(nodeSelector=NEW["labels"], tolerations=tolerating("new"))


@pytest.mark.parametrize(
    ("old", "selector"),
    [
        ({**OLD, "labels": {GROUP: "old", "tier": "x"}}, {GROUP: "old"}),
        ({**OLD, "labels": {GROUP: "old", "tier": "x"}}, {"tier": "x"}),
        ({**OLD, "otherLabels": {"alpha.eksctl.io/nodegroup-name": "old"}}, {"alpha.eksctl.io/nodegroup-name": "old"}),
    ],
)
def test_a_label_that_only_one_pool_has_selects_it(old, selector, cli):
    pools(old)
    text = on_old(nodeSelector=selector)
    assert load(cli("move", "old", "new", stdin=text).out) == ON_NEW
    assert load(cli(*REPLACE, stdin=text).out) == ON_NEW
    assert load(cli("remove", "old", stdin=text).out) == pod()


def test_a_label_that_two_pools_have_selects_neither(cli):
    pools({**OLD, "labels": {GROUP: "old", "tier": "x"}}, {**NEW, "otherLabels": {"tier": "x"}})
    moved = cli("move", "--strict", "old", "new", stdin=on_old(nodeSelector={"tier": "x"}))
    assert (moved.code, load(moved.out)) == (0, pod(nodeSelector={"tier": "x"}, tolerations=tolerating("new")))


@pytest.mark.parametrize("label", [{"role": "batch"}, {ARCH: "arm64"}])
def test_a_label_of_the_users_own_that_only_the_old_pool_has_is_reported(label, cli):
    new = {**NEW, "otherLabels": {ARCH: "amd64"}}
    pools({**OLD, "otherLabels": label, "retired": True}, new)
    text = on_old(nodeSelector=label)
    cli("move", "old", "new", stdin=text).refused(1, "conflict with pool new")
    cli("remove", "--strict", "old", stdin=text).refused(1, "or it stays Pending")
    assert "still selects and tolerates pool old" in cli("check", stdin=text).out


@pytest.mark.parametrize("command", [("move", "old", "new", "--on-conflict", "replace"), REPLACE])
def test_replace_frees_a_pod_that_such_a_label_holds(command, cli):
    pools({**OLD, "otherLabels": {"role": "batch"}})
    assert load(cli(*command, stdin=on_old(nodeSelector={"role": "batch"})).out) == ON_NEW


def test_a_pod_that_nothing_can_free_is_not_called_placed(cli):
    pools({"labels": OLD["labels"], "otherLabels": {"role": "batch"}})
    result = cli("remove", "old", stdin=stream(pod(nodeSelector={"role": "batch"})))
    assert "or it stays there" in result.err
    assert "already" not in result.err


def test_a_daemon_set_that_cannot_follow_is_reported(cli):
    pools()
    only_groups = required([expression(GROUP, operator="Exists")])
    text = stream(workload("DaemonSet", affinity=only_groups, tolerations=tolerating("old")))
    cli("move", "--strict", "old", "new", stdin=text).refused(1, "it could run on old, but cannot on new")


def test_pools_with_the_same_labels_are_told_apart_by_their_taints(cli):
    pools(twin={**OLD, "taints": ["twin:NoSchedule"]}, plain={"labels": OLD["labels"]})
    assert load(cli("move", "old", "new", stdin=on_old()).out) == ON_NEW
    assert cli("remove", "twin", stdin=on_old()).out == on_old()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"nodeSelector": {GROUP: "${POOL}"}}, "a placeholder decides"),
        ({"nodeSelector": "${SELECTOR}"}, "render the file first"),
        ({"nodeSelector": ["old"]}, "its nodeSelector cannot be read"),
        ({"nodeName": "n1"}, "nodeName fixes its node"),
    ],
)
def test_what_cannot_be_moved_whole_is_left_and_reported(spec, message, cli):
    pools()
    assert cli("move", "old", "new", stdin=on_old(**spec)).out == on_old(**spec)
    cli("move", "--strict", "old", "new", stdin=on_old(**spec)).refused(1, message)


def test_avoiding_the_old_pool_is_reported(cli):
    pools()
    text = stream(pod(affinity=required([expression(GROUP, "old", operator="NotIn")])))
    assert "keeps it off old but not off new" in cli("move", "old", "new", stdin=text).err


def test_an_annotation_alone_moves(cli):
    pools()
    moved = cli("move", "old", "new", stdin=stream(pod(metadata={"annotations": {"placer/pool": "old"}})))
    assert load(moved.out) == pod(metadata={"annotations": {"placer/pool": "new"}})


def test_a_preference_keeps_its_zone(cli):
    def preferring(*term):
        entry = {"weight": 5, "preference": {"matchExpressions": list(term)}}
        return pod(affinity={"nodeAffinity": {PREFERRED: [entry]}})

    pools()
    zone = expression("topology.kubernetes.io/zone", "east")
    left = cli("remove", "old", stdin=stream(preferring(expression(GROUP, "old"), zone)))
    assert load(left.out) == preferring(zone)


def test_a_value_that_another_pool_needs_stays_in_its_list(cli):
    labelled = {name: {"labels": {"tier": tier, GROUP: name}} for name, tier in (("old", "x"), ("b", "x"), ("c", "z"))}
    pools(**labelled)
    text = stream(pod(affinity=required([expression("tier", "x", "z"), expression(GROUP, "old", "b", "c")])))
    left = load(cli("remove", "old", stdin=text).out)
    assert left["spec"]["affinity"] == required([expression("tier", "x", "z"), expression(GROUP, "b", "c")])


def test_replace_drops_the_tolerations_of_each_pool_in_a_list(cli):
    pools(twin={"labels": {GROUP: "twin"}, "taints": ["twin:NoSchedule"]})
    text = stream(pod(affinity=required([expression(GROUP, "old", "twin")]), tolerations=tolerating("old", "twin")))
    assert load(cli(*REPLACE, stdin=text).out) == ON_NEW


def test_replace_keeps_a_pool_that_overlaps_with_the_new_one(cli):
    pools(arm={"labels": {ARCH: "arm64"}, "taints": ["arm:NoSchedule"]})
    text = on_old(nodeSelector={GROUP: "old", ARCH: "arm64"}, tolerations=tolerating("old", "arm"))
    assert spec_of(load(cli(*REPLACE, stdin=text).out))["tolerations"] == tolerating("arm", "new")


@pytest.mark.parametrize("command", [("move", "old", "new"), REPLACE])
def test_roles_under_a_shared_selector_leave_no_trace(command, cli):
    def spark(name, pool):
        role = {"tolerations": tolerating(name)}
        spec = {"nodeSelector": pool["labels"], "driver": role, "executor": role}
        return custom("sparkoperator.k8s.io/v1beta2", "SparkApplication", spec)

    pools()
    assert load(cli(*command, stdin=stream(spark("old", OLD))).out) == spark("new", NEW)


def test_a_step_that_moves_does_not_fall_back_on_its_workflows_pool(cli):
    def workflow(name, pool):
        step = {"name": "a", "container": {"image": "a"}, "nodeSelector": pool["labels"]}
        spec = {"nodeSelector": {GROUP: "base"}, "tolerations": tolerating("base")}
        return custom(
            "argoproj.io/v1alpha1", "Workflow", {**spec, "templates": [{**step, "tolerations": tolerating(name)}]}
        )

    pools(base={"labels": {GROUP: "base"}, "taints": ["base:NoSchedule"]})
    assert load(cli("move", "old", "new", stdin=stream(workflow("old", OLD))).out) == workflow("new", NEW)


@pytest.mark.parametrize("mode", ["require", "prefer"])
def test_remove_takes_away_all_that_apply_built_in_an_operators_object(mode, cli):
    pools()
    write("rule.json", {"pools": {"old": OLD}, "rules": [{"pool": "old", "mode": mode}]})
    placed = cli("apply", "-p", "rule.json", stdin=stream({"apiVersion": "v1", "kind": "List", "items": EXAMPLES})).out
    assert placed.count('"old"') > len(EXAMPLES)
    assert "old" not in cli("move", "old", "new", stdin=placed).out
    for example, restored in zip(EXAMPLES, load(cli("remove", "old", stdin=placed).out)["items"], strict=True):
        assert with_empties(restored, example) == example


def with_empties(value, original):
    """Put back the empty maps of the original, which nothing tells from those that `apply` made."""
    if isinstance(value, dict) and isinstance(original, dict):
        empty = {key: each for key, each in original.items() if each == {}}
        return {**empty, **{key: with_empties(each, original.get(key)) for key, each in value.items()}}
    return value
