"""A pod reads the same from a manifest, from a cluster and from a snapshot."""

import random

import pytest
from msgspec.structs import asdict, replace

from placer.cluster import Cluster
from placer.cluster.redaction import redacted
from placer.kube import pod_fields
from placer.kube.objects import identify
from placer.kube.pod_info import LiveParts, PodInfo, as_workload
from placer.profile.model import Profile
from placer.scheduler.cluster_state import ClusterState
from tests.support.helpers import REQUIRED, expression, pod
from tests.support.simulating import claim_spec, spread, term

SEEDS = range(200)


def some(rng, **entries):
    return {key: value for key, value in entries.items() if rng.random() < 0.6}


def size(rng):
    return some(rng, cpu=rng.choice(["100m", 2, 0.5]), memory=rng.choice(["1Gi", "64Mi"]))


def random_container(rng, name):
    port = {"containerPort": 80, **some(rng, hostPort=8080, hostIP="10.0.0.1", protocol="UDP", name="web")}
    resources = some(rng, requests=size(rng), limits=size(rng))
    rest = some(rng, resources=resources, ports=[port], restartPolicy="Always", env=[{"name": "A"}], args=["-v"])
    return {"name": name, "image": "app:1", **rest}


def random_pod(rng):
    disk = {"volumeID": "v", "pdName": "p", "iqn": "i", "pool": "a", "image": "b", **some(rng, readOnly=True)}
    sources = some(
        rng,
        persistentVolumeClaim={"claimName": "data"},
        ephemeral={"volumeClaimTemplate": {"metadata": {"annotations": {"a": "b"}}, "spec": claim_spec()}},
        secret={"secretName": "s"},
        **dict.fromkeys(("awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd"), disk),
    )
    affinity = some(
        rng,
        nodeAffinity={REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [expression("env", "a", "b")]}]}},
        podAffinity={REQUIRED: [term("db", **some(rng, namespaces=["data"]))]},
        podAntiAffinity={REQUIRED: [term(**some(rng, matchLabelKeys=["env"], namespaceSelector={}))]},
    )
    spec = some(
        rng,
        initContainers=[random_container(rng, "init")],
        volumes=[{"name": key.lower(), key: source} for key, source in sources.items()],
        affinity=affinity,
        nodeSelector={"env": "a"},
        nodeName="n0",
        tolerations=[{"key": "spot", "operator": "Exists"}],
        hostNetwork=True,
        overhead=size(rng),
        resources={"requests": size(rng)},
        resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}],
        priority=7,
        priorityClassName="high",
        preemptionPolicy="Never",
        runtimeClassName="kata",
        schedulerName="volcano",
        schedulingGates=[{"name": "example.com/wait"}],
        serviceAccountName="app",
        **spread(**some(rng, minDomains=2, matchLabelKeys=["env"])),
    )
    metadata = {"namespace": "shop", **some(rng, labels={"app": "web", "env": "a"}, annotations={"a": "b"})}
    held = {"name": "app", "resources": {"requests": size(rng)}, "allocatedResources": size(rng), "ready": True}
    refused = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
    status = some(rng, containerStatuses=[held], initContainerStatuses=[{**held, "name": "init"}], conditions=[refused])
    return {**pod("web", metadata, containers=[random_container(rng, "app")], **spec), "status": status}


def read(data, *, is_live):
    return PodInfo.of(as_workload(data, identify(data)), LiveParts() if is_live else None)


@pytest.mark.parametrize("is_live", [False, True])
def test_a_trimmed_pod_reads_as_the_whole_one(is_live):
    seen = set()
    for seed in SEEDS:
        whole = random_pod(random.Random(seed))
        expected = read(whole, is_live=is_live)
        for trimmed in (redacted(whole), *Cluster.of([whole])):
            assert read(trimmed, is_live=is_live) == expected, seed
        seen |= {name for name, value in asdict(expected).items() if value}
    assert seen == set(PodInfo.__struct_fields__)


def test_the_table_has_every_field_that_is_read():
    asked = set()

    class Watched(dict):
        def get(self, key, default=None):
            asked.add(key)
            return super().get(key, default)

        def __getitem__(self, key):
            asked.add(key)
            return super().__getitem__(key)

    for seed in SEEDS:
        data = random_pod(random.Random(seed))
        read({**data, "spec": Watched(data["spec"])}, is_live=False)
    # A Pod has no claim templates, but the spec of a StatefulSet is asked for them in the same way.
    assert {"nodeName", "affinity"} <= asked <= {*pod_fields.SPEC, "nodeName", "volumeClaimTemplates"}


def test_a_live_pod_differs_from_its_manifest_only_in_its_node_and_admission():
    for seed in SEEDS:
        data = {**random_pod(random.Random(seed)), "status": {}}
        manifest, live = read(data, is_live=False), read(data, is_live=True)
        own = manifest.needs.tolerations[: len(data["spec"].get("tolerations", ()))]
        assert live == replace(manifest, needs=replace(manifest.needs, tolerations=own, node_name="", is_admitted=True))


def test_sharing_parts_among_a_clusters_pods_changes_none_of_them():
    pods = [random_pod(random.Random(seed // 2)) for seed in SEEDS]
    for index, each in enumerate(pods):
        each["metadata"] |= {"name": f"web-{index}", "ownerReferences": [{"kind": "Job", "controller": True}]}
    pod_sets = ClusterState(Cluster.of(pods), Profile()).existing_pods
    found = {member.name: each.pod for each in pod_sets for member in each.members}
    assert found == {each["metadata"]["name"]: read(each, is_live=True) for each in pods}
    assert len(pod_sets) == len(pods) // 2
