"""What a workload gets does not depend on the rest of the stream."""

import random

import pytest

import placer
from tests.support.helpers import ML, POD_TEXT, container, custom, listed, pod, profile, spec_of, workload, write

POOLS = """
pools:
  a: {labels: {pool: a}, taints: ["a=1:NoSchedule"], tolerations: [{key: t, operator: Exists, tolerationSeconds: 030, effect: NoExecute}]}
  b: {labels: {pool: b}, taints: ["b:NoSchedule"]}
  c: {labels: {pool: c}}
"""
PROFILES = [
    'pools: {b: {labels: {pool: b}, taints: ["b:NoSchedule"]}}',
    POOLS + "rules: [{match: {name: x}, pool: [b, c]}, {pool: b}]",
    POOLS + "rules: [{match: {name: x}, pool: b, mode: prefer}, {match: {kind: Job}, pool: a}, {pool: b}]",
]
SPECS = [
    *({},) * 4,
    {"nodeSelector": None},
    {"nodeSelector": {"disk": "ssd"}},
    {"tolerations": [{"operator": "Exists"}]},
    {"affinity": {}},
    {"nodeName": "one"},
]
ANNOTATIONS = [*({},) * 4, {"placer/skip": "no"}, {"placer/pool": "b"}]


def random_object(rng):
    kind = rng.choice(["Deployment", "Job", "DaemonSet", "Prometheus", "Workflow"])
    name, spec = rng.choice("xy"), rng.choice(SPECS)
    if kind == "Prometheus":
        return custom("monitoring.coreos.com/v1", kind, {"replicas": 1}, name)
    if kind == "Workflow":
        templates = [{"name": "step", "container": container()}]
        return custom("argoproj.io/v1alpha1", kind, {"templates": templates}, name)
    return workload(kind, name, {"annotations": rng.choice(ANNOTATIONS)}, **spec)


@pytest.mark.parametrize("text", PROFILES, ids=["no-rules", "several-pools", "modes"])
def test_a_workload_is_placed_alike_whatever_came_before_it(text):
    rng, loaded = random.Random(0), profile(text)
    objects = [random_object(rng) for _ in range(150)]
    assert placer.place(listed(*objects), loaded)["items"] == [placer.place(each, loaded) for each in objects]


def test_workloads_that_get_the_same_fields_do_not_share_them():
    placed = placer.place(listed(*(pod(name) for name in "abc")), profile(PROFILES[0]))["items"]
    spec_of(placed[1])["tolerations"][0].clear()
    assert [bool(spec_of(each)["tolerations"][0]) for each in placed] == [True, False, True]


def test_large_and_small_pieces_of_the_output_keep_their_order(cli):
    text = "---\n".join(f"# {'x' * size}\n{POD_TEXT}" for size in (10, 70_000, 10, 30_000, 30_000, 30_000, 10))
    path = write("pods.yaml", text)
    printed = cli("apply", *ML, path).raw
    assert cli("apply", *ML, "-i", path).code == 0
    assert (printed, printed.count(b"nodeSelector")) == (path.read_bytes(), 7)
