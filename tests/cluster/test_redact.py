"""What a snapshot leaves out. That the digest ignores the real API server's defaults is tested in tests/e2e."""

import json

import pytest

from placer.cluster.redaction import DIGEST, redacted
from tests.support.helpers import container, custom, pod, workload

SECRET = "hunter2"
PRIVATE = {
    "env": [{"name": "PASSWORD", "value": SECRET}],
    "command": ["login", SECRET],
    "args": [SECRET],
    "lifecycle": {"preStop": {"exec": {"command": [SECRET]}}},
    "readinessProbe": {"httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": SECRET}]}},
}
SPEC = {
    "containers": [container() | PRIVATE],
    "initContainers": [container("init") | PRIVATE],
    "volumes": [{"name": "v", "csi": {"driver": "d", "volumeAttributes": {"key": SECRET}}}],
}
NOTES = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "token": SECRET}}


def digest(obj):
    return redacted(obj)["spec"]["template"]["metadata"]["annotations"][DIGEST]


@pytest.mark.parametrize(
    "obj",
    [
        pod(metadata=NOTES, **SPEC),
        workload(metadata=NOTES, **SPEC),
        custom("batch/v1", "CronJob", {"jobTemplate": {"metadata": NOTES, "spec": workload(**SPEC)["spec"]}}),
        custom("serving.kserve.io/v1alpha1", "ServingRuntime", SPEC | NOTES),
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {}, "parameters": {"key": SECRET}},
        custom("v1", "PersistentVolume", {"mountOptions": [f"password={SECRET}"]}),
    ],
    ids=lambda obj: obj["kind"],
)
def test_nothing_private_is_left_and_a_second_pass_changes_nothing(obj):
    once = redacted(obj)
    assert SECRET in json.dumps(obj)
    assert SECRET not in json.dumps(once)
    assert redacted(once) == once


def test_labels_are_kept_whatever_they_are_called():
    labels = {"env": "prod", "lifecycle": "spot"}
    kept = redacted(workload(metadata={"labels": labels}, nodeSelector=labels))
    assert kept["metadata"]["labels"] == kept["spec"]["template"]["spec"]["nodeSelector"] == labels


def test_each_change_to_what_is_left_out_changes_the_digest():
    variants = [workload(), *(workload(containers=[container() | {key: value}]) for key, value in PRIVATE.items())]
    for key in ("checksum/config", "kubectl.kubernetes.io/restartedAt"):
        variants.append(workload())
        variants[-1]["spec"]["template"]["metadata"]["annotations"] = {key: "1"}
    *different, restarted = map(digest, variants)
    assert len(set(different)) == len(different)
    assert restarted == digest(workload()) == digest(workload(containers=[container() | {"env": [], "args": None}]))
