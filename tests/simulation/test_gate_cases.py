"""Questions on which `simulate` once blocked a good deploy, passed a bad one, or named the wrong cause."""

import json

import pytest

from tests.support.helpers import load_all, spec_of
from tests.support.simulating import brief, finding_ids

RELEASE, CONTROL = ("cluster.yaml", "release.yaml"), ("control-cluster.yaml", "release.yaml")


def answer(cli, *args):
    return json.loads(cli("simulate", "-o", "json", "--cluster", *args).out)


@pytest.mark.parametrize(
    ("case", "args", "verdict"),
    [
        ("dra-extended-resource", RELEASE, "runs"),
        ("dra-extended-resource", CONTROL, "pending"),
        ("drain-fails-job", ("cluster.json", "--without", "kubernetes.io/hostname=n1"), "pending"),
        ("drain-fails-job", ("retries.json", "--without", "kubernetes.io/hostname=n1"), "runs"),
        ("hook-job-never-ends", RELEASE, "runs"),
        ("karpenter-ebs-zone-key", RELEASE, "runs"),
        ("karpenter-ebs-zone-key", CONTROL, "runs"),
        ("karpenter-zone-without-nodes", RELEASE, "runs"),
        ("karpenter-zone-without-nodes", CONTROL, "pending"),
        ("kueue-flavor-by-affinity", RELEASE, "runs"),
        ("pre-hook-shares-room", ("cluster.json", "release.yaml"), "runs"),
        ("sure-failure-under-autoscaler", RELEASE, "pending"),
    ],
)
def test_the_verdict(case, args, verdict, cli, fault):
    fault(f"gate/{case}")
    assert answer(cli, *args)["verdict"] == verdict


def test_an_upgrade_frees_the_room_of_what_it_renames(cli, fault):
    fault("gate/helm-upgrade-renames")
    release = ("-n", "ml", "release.yaml")
    named, unnamed = (
        answer(cli, "cluster.json", "--release-name", "serve", *release),
        answer(cli, "cluster.json", *release),
    )
    assert (named["verdict"], finding_ids(named)) == ("runs", ["deleted"])
    assert (unnamed["verdict"], unnamed["findings"][0]["fix"]) == ("pending", "if it is, pass --release-name serve")
    assert answer(cli, "other.json", "--release-name", "serve", *release)["verdict"] == "pending"


def test_a_planned_pool_brings_its_minimum(cli, fault):
    fault("gate/planned-pool-ignored")
    found = answer(cli, "cluster.json", "--without", "example.com/pool=old")
    added = {each["name"]: each["added"] for each in found["pools"]}
    assert (found["verdict"], finding_ids(found), added["successor"]) == ("runs", ["planned-pool"], 3)


def test_a_type_that_is_too_small_is_a_matter_of_capacity(cli, fault):
    fault("gate/small-type-blamed-on-selector")
    assert brief(answer(cli, "cluster.json", "release.yaml")) == ("pending", 0, "capacity")


def test_a_claim_goes_to_the_pool_that_publishes_its_device(cli, fault):
    fault("gate/dra-pool-inverted")
    flags = ("--cluster", "cluster.json", "app.yaml")
    cli("apply", "--strict", *flags).refused(1, "one-gpu")
    placed = cli("apply", "--strict", "--pool", "dra", *flags)
    assert (placed.code, spec_of(load_all(placed.out)[1])["nodeSelector"]) == (0, {"example.com/pool": "dra"})
    assert "needs-accelerator" in cli("check", *flags).out
    assert cli("check", "--strict", "--pool", "dra", "--cluster", "cluster.json", stdin=placed.out).code == 0
