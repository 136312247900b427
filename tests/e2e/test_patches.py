"""One table of patches goes through an overlay, a Flux post-renderer and the real kustomize, and all must agree."""

import json
import os
import random
from pathlib import Path

import pytest

from placer.core.errors import PlacerError
from placer.inventory.repository import Repositories
from placer.kube.objects import identify
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.renderer import RenderedId
from placer.sources.kustomize.builds import BuiltResources, Tree
from placer.sources.kustomize.kustomization import Library
from tests.e2e import random_overlays
from tests.e2e.tools import run, search_path
from tests.support.helpers import container, load_all, spec_of, workload, write

POD = "/spec/template/spec"
REFUSED = "refused"


def port(number, protocol=None, **more):
    return {"containerPort": number, **({"protocol": protocol} if protocol else {}), **more}


def spread(key, when, **more):
    return {"topologyKey": key, "whenUnsatisfiable": when, **more}


OBJECTS = [
    workload(
        name="web",
        metadata={"labels": {"gen": "3", "tier": "front"}, "annotations": {"team": "a"}},
        containers=[
            {**container("a"), "ports": [port(53, "TCP"), port(53, "UDP"), port(80)]},
            {**container("b"), "ports": [port(81), port(82)]},
        ],
        tolerations=[{"key": "a"}, {"key": "z"}],
        nodeSelector={"a": "b"},
        topologySpreadConstraints=[spread("zone", "DoNotSchedule", maxSkew=1), spread("rack", "DoNotSchedule")],
        volumes=[{"name": "v", "emptyDir": {}}],
        schedulingGates=[{"name": "first"}],
        resourceClaims=[{"name": "first"}],
    ),
    workload("StatefulSet", "payment-reconciliation-scheduler-service-api", {"namespace": "shop"}),
    {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "dns"},
        "spec": {"ports": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}]},
    },
]


def merge(metadata=None, kind="Deployment", api_version="apps/v1", **spec):
    body = {"spec": {"template": {"spec": spec}}}
    return {
        "patch": json.dumps({"apiVersion": api_version, "kind": kind, "metadata": metadata or {"name": "web"}, **body})
    }


def operation(op, path, **more):
    return {"target": {"name": "web"}, "patch": json.dumps([{"op": op, "path": path, **more}])}


def targeting(**target):
    return {"target": target, "patch": json.dumps([{"op": "add", "path": "/spec/picked", "value": True}])}


PAYMENT = OBJECTS[1]["metadata"]
TABLE = {
    "a list is replaced": merge(tolerations=[{"key": "b"}], nodeSelector={"a": None, "c": "d"}),
    "containers": merge(containers=[{"name": "b", "image": "new"}, {"name": "c", "image": "c"}]),
    "directives": merge(containers=[{"name": "a", "$patch": "delete"}], nodeSelector={"$patch": "replace", "c": "d"}),
    "a merged list is replaced": merge(volumes=[{"$patch": "replace"}, {"name": "w"}]),
    "lists newer than kustomize's schema": merge(schedulingGates=[{"name": "b"}], resourceClaims=[{"name": "b"}]),
    "another spread on one key": merge(topologySpreadConstraints=[spread("zone", "ScheduleAnyway", maxSkew=2)]),
    "the same spread": merge(topologySpreadConstraints=[spread("rack", "DoNotSchedule", maxSkew=2)]),
    "a spread is deleted": merge(topologySpreadConstraints=[spread("zone", "DoNotSchedule", **{"$patch": "delete"})]),
    "a spread with one key": merge(topologySpreadConstraints=[{"topologyKey": "zone", "maxSkew": 5}]),
    "one protocol of a port": merge(containers=[{"name": "a", "ports": [port(53, "UDP", hostPort=53)]}]),
    "a port gains a protocol": merge(containers=[{"name": "a", "ports": [port(80, "TCP", hostPort=80)]}]),
    "ports with no protocol": merge(containers=[{"name": "b", "ports": [port(82, hostPort=82), port(83)]}]),
    "a Service's ports": {
        "patch": json.dumps({**OBJECTS[2], "spec": {"ports": [{"port": 53, "protocol": "UDP", "name": "u"}]}})
    },
    "no target, and its namespace": merge(PAYMENT, "StatefulSet", hostname="x"),
    "no target, and the default namespace": merge({"name": "web", "namespace": "default"}, hostname="x"),
    "no target, and another namespace": merge({**PAYMENT, "namespace": "other"}, "StatefulSet", hostname="x"),
    "no target, and another version": merge(api_version="apps/v1beta1", hostname="x"),
    "no target for a JSON patch": {"patch": targeting()["patch"]},
    "append": operation("add", f"{POD}/tolerations/-", value={"key": "b"}),
    "add at -1": operation("add", f"{POD}/tolerations/-1", value={"key": "b"}),
    "add at -3": operation("add", f"{POD}/tolerations/-3", value={"key": "b"}),
    "add at -4": operation("add", f"{POD}/tolerations/-4", value={"key": "b"}),
    "add past the end": operation("add", f"{POD}/tolerations/3", value={"key": "b"}),
    "add under nothing": operation("add", f"{POD}/affinity/nodeAffinity", value={}),
    "add under a string": operation("add", "/kind/0", value="x"),
    "add without a first slash": operation("add", "x/spec/replicas", value=2),
    "remove at -1": operation("remove", f"{POD}/tolerations/-1"),
    "remove at 01": operation("remove", f"{POD}/tolerations/01"),
    "remove at -": operation("remove", f"{POD}/tolerations/-"),
    "remove nothing": operation("remove", f"{POD}/affinity"),
    "replace through -1": operation("replace", f"{POD}/containers/-1/image", value="new"),
    "replace at -1": operation("replace", f"{POD}/tolerations/-1", value={"key": "b"}),
    "replace a missing key": operation("replace", f"{POD}/priorityClassName", value="high"),
    "replace past the end": operation("replace", f"{POD}/tolerations/2", value={"key": "b"}),
    "replace the whole": operation("replace", "", value=workload(name="web")),
    "move": operation("move", f"{POD}/nodeSelector/x~1y", **{"from": f"{POD}/nodeSelector/a"}),
    "copy": operation("copy", f"{POD}/tolerations/0", **{"from": f"{POD}/tolerations/-1"}),
    "a test holds": operation("test", f"{POD}/nodeSelector", value={"a": "b"}),
    "a test fails": operation("test", f"{POD}/nodeSelector/a", value="c"),
    "a test for null": operation("test", f"{POD}/affinity", value=None),
    "an unknown op": operation("append", "/kind", value="x"),
    "an empty target": targeting(),
    "a class of letters": targeting(name="[[:alpha:]]+"),
    "a Unicode class": targeting(name=r"\pL{3}"),
    "repeats in repeats": targeting(name="([a-z]+-?)+-worker"),
    "a repeated group": targeting(name="web(-[a-z]+)*"),
    "alternatives are anchored": targeting(name="we|dns"),
    "a dot": targeting(name="w.b", group="apps", version="v1"),
    "a lookahead": targeting(name="(?!web).*"),
    "an open bracket": targeting(name="("),
    "the default namespace": targeting(namespace="default", kind="Deployment|Service"),
    "greater than": targeting(labelSelector="gen>2"),
    "a set": targeting(labelSelector="tier notin (back, batch), !canary", annotationSelector="team==a"),
    "a key in lower case": targeting(labelselector="tier=front"),
    "a comma at the end": targeting(labelSelector="tier=front,"),
    "a value that no label has": targeting(annotationSelector="team=a/b"),
}


def by_name(objects):
    return {each["metadata"]["name"]: each for each in objects}


def by_kustomize():
    done = run("kustomize", "build", "k", check=False)
    return REFUSED if done.returncode else by_name(load_all(done.stdout))


def by_overlay():
    tree = Tree(Repositories(), [], ["k"], Library({}))
    layer, resources = tree.kustomization_in(os.path.realpath("k")), BuiltResources(tree, {})
    traces = [each.before for build in tree.builds_by(layer) for each in resources.of(build)]
    if any(each.obstacle for each in traces) or list(resources.strays(layer, bool)):
        return REFUSED
    return by_name(each.obj for each in traces if each.obj)


def by_post_renderer(objects, entries):
    rendered = {RenderedId("all.yaml", each["kind"], identify(each).name): each for each in objects}
    try:
        return by_name(
            PostRenderers([{"kustomize": {"patches": entries}}], sees_hooks=True, metadata={})(rendered).values()
        )
    except PlacerError:
        return REFUSED


def assert_all_agree(objects, entries):
    write("k/all.yaml", "\n---\n".join(map(json.dumps, objects)))
    write("k/kustomization.yaml", {"resources": ["all.yaml"], "patches": entries})
    real = by_kustomize()
    assert by_overlay() == real
    assert by_post_renderer(objects, entries) == real
    return real


@pytest.mark.parametrize("name", TABLE)
def test_a_patch_is_applied_as_kustomize_does(name):
    assert_all_agree(OBJECTS, [TABLE[name]])


def test_random_lists_with_two_merge_keys():
    rng = random.Random(0)

    def fields(deletes):
        ports = [
            {**each, "$patch": "delete"} if rng.random() < deletes else each for each in random_overlays.ports(rng)
        ]
        return {
            "containers": [{"name": "app", "ports": ports}],
            "topologySpreadConstraints": random_overlays.spread(rng),
        }

    objects = [workload(name=f"w{number}", **fields(0)) for number in range(120)]
    entries, followed = [merge(each["metadata"], **fields(0.15)) for each in objects], []
    for entry in entries:
        (app,) = spec_of(json.loads(entry["patch"]))["containers"]
        deleted = {each["containerPort"] for each in app["ports"] if "$patch" in each and "protocol" in each}
        # kustomize's answer to a patch that contradicts itself is an accident, and placer says that it cannot follow.
        if any(each["containerPort"] in deleted and "protocol" not in each for each in app["ports"]):
            assert by_post_renderer(objects, [entry]) == REFUSED
        else:
            followed.append(entry)
    assert len(followed) > 100
    assert assert_all_agree(objects, followed) != REFUSED


def test_post_renderer_target_pattern(fault, cli, monkeypatch):
    monkeypatch.setenv("PATH", search_path())
    fault("repositories/post-renderer-target-pattern")
    assert cli("apply", "--strict", "-i", "release.yaml").code == 0
    assert "dedicated" in Path("release.yaml").read_text()
