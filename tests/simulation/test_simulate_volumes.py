"""The state of claims and volumes, inline disks, and what is not modelled in the objects behind a claim."""

import json

import pytest
from ruamel.yaml import YAML

from tests.support.helpers import listed, write
from tests.support.simulating import (
    HOST,
    app,
    attachment,
    bare,
    bound,
    brief,
    claim_spec,
    csi_node,
    made,
    mounts,
    nodes,
    reason,
    record,
    running,
    simulate,
    storage_class,
    volume,
)

USER = app(**mounts("data"))
DELETED = {"deletionTimestamp": "2026-12-01T12:00:00Z"}


def changed(obj, **parts):
    return {**obj, **{key: {**obj.get(key, {}), **value} for key, value in parts.items()}}


def unbound(**spec):
    return made("v1", "PersistentVolumeClaim", "data", "default", spec=claim_spec(**spec))


def driver(**spec):
    return made("storage.k8s.io/v1", "CSIDriver", "disk.example", spec=spec)


@pytest.mark.parametrize(("tied", "expected"), [("n0", ("runs", 1)), ("n1", ("unknown", 0, "volume-unbound"))])
def test_a_claim_that_is_tied_to_a_node(tied, expected):
    claim = changed(unbound(), metadata={"annotations": {"volume.kubernetes.io/selected-node": tied}})
    answer = simulate([app(nodeSelector={HOST: "n0"}, **mounts("data"))], [*nodes(2), storage_class(), claim])
    assert brief(answer) == expected
    if tied == "n1":
        assert "claim data is tied to node n1, so the pod cannot go to n0" in json.dumps(answer)


@pytest.mark.parametrize(
    ("claim", "disk", "verdict", "words"),
    [
        ({}, {"spec": {"claimRef": {"namespace": "default", "name": "data", "uid": "1"}}}, "runs", ""),
        ({}, {"spec": {"claimRef": {"namespace": "default", "name": "other"}}}, "pending", "kept for another claim"),
        (
            {"metadata": {"uid": "2"}},
            {"spec": {"claimRef": {"namespace": "default", "name": "data", "uid": "1"}}},
            "pending",
            "kept for another claim",
        ),
        (
            {},
            {"spec": {"claimRef": {"namespace": "default", "name": "data"}}, "status": {"phase": "Released"}},
            "pending",
            "kept for another claim",
        ),
        ({"status": {"phase": "Lost"}}, {"metadata": {"name": "other"}}, "pending", "claim data has lost its volume"),
        ({"metadata": DELETED}, {}, "pending", "claim data is being deleted"),
        ({}, {"metadata": DELETED}, "unknown", "PersistentVolume pv-data: it is being deleted"),
        ({"spec": {"dataSource": {"kind": "VolumeSnapshot", "name": "old"}}}, {}, "runs", ""),
        ({"status": {"healthStatus": {"healthConditions": [{}, {"status": "Degraded"}]}}}, {}, "unknown", "a fault"),
        ({"metadata": {"annotations": {"pv.kubernetes.io/invented": "1"}}}, {}, "unknown", "pv.kubernetes.io/invented"),
        ({"metadata": {"annotations": {"example.com/invented": "1"}}}, {}, "runs", ""),
    ],
)
def test_the_state_of_a_bound_claim_and_its_volume(claim, disk, verdict, words):
    own, own_disk = bound("data")
    answer = simulate([USER], [*nodes(1, "a"), changed(own, **claim), changed(own_disk, **disk)])
    assert answer["verdict"] == verdict
    assert verdict == "runs" or words in reason(answer)["message"]


def test_a_new_claim_with_a_source_or_an_exported_binding():
    cluster = [*nodes(1), storage_class()]
    restored = unbound(dataSource={"kind": "VolumeSnapshot", "name": "old"})
    exported = changed(unbound(), metadata={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}})
    verdicts = [simulate([USER, each], cluster)["verdict"] for each in (unbound(), restored, exported)]
    assert verdicts == ["runs", "unknown", "pending"]


def test_a_stateful_set_makes_a_deleted_claim_again():
    top = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}
    release, (claim, disk) = app(kind="StatefulSet", top=top), bound("data-web-0")
    cluster = [*nodes(1, "a"), storage_class(), *running(release), changed(claim, metadata=DELETED), disk]
    assert brief(simulate([release], cluster)) == ("unknown", 0, "volume-unbound")


@pytest.mark.parametrize(
    ("disk", "verdict"),
    [
        ({}, "runs"),
        ({"spec": {"volumeAttributesClassName": "fast"}}, "pending"),
        ({"metadata": {"annotations": {"volume.beta.kubernetes.io/storage-class": "other"}}}, "pending"),
    ],
)
def test_a_free_volume_must_have_the_claims_classes(disk, verdict):
    cluster = [*nodes(1, "a"), storage_class("kubernetes.io/no-provisioner"), changed(volume("free"), **disk)]
    assert simulate([USER, unbound()], cluster)["verdict"] == verdict


def test_a_claim_that_is_being_deleted_stays_attached():
    claim, disk = bound("old")
    cluster = [*nodes(1, "a"), csi_node("n0", 1), *bound("data"), changed(claim, metadata=DELETED), disk]
    assert brief(simulate([USER], [*cluster, bare("user", "n0", **mounts("old"))])) == ("pending", 0, "volume-limit")


@pytest.mark.parametrize(
    ("kind", "key", "name"),
    [
        ("awsElasticBlockStore", "volumeID", "ebs.csi.aws.com"),
        ("gcePersistentDisk", "pdName", "pd.csi.storage.gke.io"),
        ("azureDisk", "diskURI", "disk.csi.azure.com"),
        ("cinder", "volumeID", "cinder.csi.openstack.org"),
        ("portworxVolume", "volumeID", "pxd.portworx.com"),
    ],
)
def test_inline_disks_count_in_attach_limits(kind, key, name):
    def verdict(limit, own):
        held = bare("user", "n0", volumes=[{"name": "disk", kind: {key: "one"}}])
        release = app(volumes=[{"name": "disk", kind: {key: own}}])
        return simulate([release], [*nodes(1), csi_node("n0", limit, name), held])["verdict"]

    is_exclusive = kind in ("awsElasticBlockStore", "gcePersistentDisk")
    assert [verdict(1, "two"), verdict(2, "two")] == ["pending", "runs"]
    assert verdict(1, "one") == ("pending" if is_exclusive else "runs")


@pytest.mark.parametrize(
    ("is_strict", "home", "verdict"), [(True, "n0", "runs"), (True, "other", "pending"), (False, "other", "runs")]
)
def test_a_driver_may_keep_pods_off_nodes_without_it(is_strict, home, verdict):
    cluster = [*nodes(1, "a"), *bound("data"), csi_node(home, 5), driver(preventPodSchedulingIfMissing=is_strict)]
    answer = simulate([USER], cluster)
    assert answer["verdict"] == verdict
    assert verdict == "runs" or reason(answer)["message"] == "n0 does not have the driver disk.example"


def test_a_volume_that_could_not_be_attached():
    cluster = [*nodes(1, "a"), *bound("data"), attachment("pv-data", status={"attachError": {}})]
    assert "could not be attached" in reason(simulate([USER], cluster))["message"]


def test_attachments_that_could_not_be_listed():
    answer = simulate([USER, app("plain")], [record("VolumeAttachment"), *nodes(1, "a"), *bound("data")])
    assert [each["verdict"] for each in answer["workloads"]] == ["unknown", "runs"]


@pytest.mark.parametrize(
    "kind", ["PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode", "CSIDriver", "VolumeAttachment"]
)
def test_an_invented_field_counts_for_the_pods_that_use_its_object(cli, tmp_path, kind):
    fresh = changed(unbound(), metadata={"name": "fresh"})
    storage = [*bound("data"), storage_class(), csi_node("n0", 5), driver(), attachment("pv-data")]
    (odd,) = (each for each in storage if each["kind"] == kind)
    odd.get("spec", odd)["invented"] = True
    YAML().dump_all([record(), *nodes(1, "a"), *storage, fresh], tmp_path / "cluster.yaml")
    lines = (tmp_path / "cluster.yaml").read_text().splitlines()
    line = 1 + next(index for index, each in enumerate(lines) if "invented" in each)
    user = app(**mounts("fresh" if kind == "StorageClass" else "data"))

    def ask(release):
        result = cli(
            "simulate", "--strict", "--cluster", "cluster.yaml", "-o", "json", write("r.json", listed(release))
        )
        return result.code, json.loads(result.raw)

    code, answer = ask(user)
    assert (code, answer["verdict"]) == (1, "unknown")
    message = reason(answer)["message"]
    assert message.startswith(f"cluster.yaml:{line}: {kind} ")
    assert message.endswith(f"placer does not know {'spec.' * ('spec' in odd)}invented")
    code, answer = ask(app("plain"))
    assert (code, answer["verdict"]) == (0, "runs")
