"""A pod's own constraints follow it to a pool with other labels for them, or are named when they are dropped."""

import pytest

from tests.support.helpers import PREFERRED, expression, load, pod, required, stream, write
from tests.support.pooling import NODE_POOL, TYPE, ZONE

GROUP, EKS, KARPENTER = "eks.amazonaws.com/nodegroup", "eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type"
OLD_ZONE, OLD_TYPE = "failure-domain.beta.kubernetes.io/zone", "beta.kubernetes.io/instance-type"
EBS_ZONE, GKE_SPOT = "topology.ebs.csi.aws.com/zone", "cloud.google.com/gke-spot"
OLD, NEW = {GROUP: "old"}, {NODE_POOL: "new"}
MOVE, APPLY = ("move", "old", "new", "--on-conflict", "replace"), ("apply", "--pool", "new", "--on-conflict", "replace")
both = pytest.mark.parametrize("command", [MOVE, APPLY], ids=["move", "apply"])


def pools(old=OLD, new=NEW, **more):
    write("placer.yaml", {"pools": {"old": {"labels": old}, "new": {"labels": new, **more}}})


def buying(*types):
    return {"requirements": [expression(KARPENTER, *types)]}


def placed(cli, command, **spec):
    """Return the pod's new spec and the warnings, having seen that a second run changes nothing."""
    result = cli(*command, "-q", stdin=stream(pod(**spec)))
    assert result.code == 0, result.err
    assert cli(*command, "-q", stdin=result.out).out == result.out
    return load(result.out)["spec"], result.err


@both
@pytest.mark.parametrize(
    ("new", "asked", "carried"),
    [
        (buying("spot", "on-demand"), {EKS: "ON_DEMAND"}, {KARPENTER: "on-demand"}),
        ({}, {EKS: "SPOT"}, {KARPENTER: "spot"}),
        ({}, {EKS: "SPOT", KARPENTER: "spot"}, {KARPENTER: "spot"}),
        ({"otherLabels": {OLD_ZONE: [None]}}, {OLD_ZONE: "us-east-1a"}, {ZONE: "us-east-1a"}),
        ({"otherLabels": {EBS_ZONE: [None]}}, {EBS_ZONE: "us-east-1a"}, {ZONE: "us-east-1a"}),
        ({"otherLabels": {OLD_TYPE: [None]}}, {OLD_TYPE: "m5.large"}, {TYPE: "m5.large"}),
    ],
)
def test_a_selector_is_carried_over(command, new, asked, carried, cli):
    pools(**new)
    spec, said = placed(cli, command, nodeSelector={**OLD, **asked})
    assert (spec["nodeSelector"], said) == ({**NEW, **carried}, "")


@both
def test_it_is_carried_from_karpenter_to_a_node_group(command, cli):
    pools(old={NODE_POOL: "old"}, new={GROUP: "new"})
    spec, _ = placed(cli, command, nodeSelector={NODE_POOL: "old", KARPENTER: "on-demand"})
    assert spec["nodeSelector"] == {GROUP: "new", EKS: "ON_DEMAND"}


@both
def test_required_and_preferred_terms_are_carried_over(command, cli):
    def affinity(key, on_demand, spot):
        result = required([expression(ZONE, "a"), expression(key, on_demand, spot)])
        preference = {"matchExpressions": [expression(key, spot)]}
        result["nodeAffinity"][PREFERRED] = [{"weight": 7, "preference": preference}]
        return result

    pools()
    spec, said = placed(cli, command, nodeSelector=OLD, affinity=affinity(EKS, "ON_DEMAND", "SPOT"))
    assert (spec["affinity"], said) == (affinity(KARPENTER, "on-demand", "spot"), "")


@pytest.mark.parametrize("command", [MOVE, APPLY, MOVE[:3]])
@pytest.mark.parametrize(
    "never_spot", [expression(EKS, "SPOT", operator="NotIn"), expression(GKE_SPOT, operator="DoesNotExist")]
)
def test_never_spot_still_holds_on_nodes_without_the_old_label(command, never_spot, cli):
    pools(**buying("spot", "on-demand"))
    spec, _ = placed(cli, command, nodeSelector=OLD, affinity=required([never_spot]))
    assert spec["affinity"] == required([never_spot, expression(KARPENTER, "spot", operator="NotIn")])


@both
def test_never_spot_is_named_if_the_pool_has_nothing_else(command, cli):
    pools(**buying("spot"))
    _, said = placed(cli, command, nodeSelector=OLD, affinity=required([expression(EKS, "SPOT", operator="NotIn")]))
    assert said.count("does not hold in pool new") == 1


@both
@pytest.mark.parametrize("in_affinity", [False, True])
@pytest.mark.parametrize(("key", "value"), [(EKS, "ON_DEMAND"), ("disk", "ssd"), (ZONE, "a")])
def test_what_cannot_be_carried_is_named(command, in_affinity, key, value, cli):
    pools(otherLabels={ZONE: "b"}, **buying("spot"))
    own = {"affinity": required([expression(key, value)])} if in_affinity else {"nodeSelector": {**OLD, key: value}}
    spec, said = placed(cli, command, **{"nodeSelector": OLD, **own})
    assert (spec["nodeSelector"], spec.get("affinity")) == (NEW, None)
    (warning,) = said.splitlines()
    assert f"it no longer requires {key}={value}" in warning


@both
def test_the_old_pools_own_labels_are_neither_carried_nor_named(command, cli):
    pools(old={**OLD, EKS: "SPOT"})
    spec, said = placed(cli, command, nodeSelector={**OLD, EKS: "SPOT"})
    assert (spec["nodeSelector"], said) == (NEW, "")


def test_values_carry_and_name_too(cli):
    described = {"new": {"labels": NEW, **buying("spot", "on-demand")}}
    write("placer.yaml", {"pools": described, "values": [{"pool": "new", "at": "."}]})
    write("values.yaml", {"nodeSelector": {**OLD, EKS: "ON_DEMAND", "disk": "ssd"}})
    result = cli("values", "--on-conflict", "replace", "values.yaml")
    assert load(result.out)["nodeSelector"] == {**NEW, KARPENTER: "on-demand"}
    assert "it no longer requires disk=ssd" in result.err
