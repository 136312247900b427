"""Reading what `--cluster` names."""

import bz2
import copy
import gzip
import io
import json
import lzma
import random
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from placer import PlacerError
from placer.cluster import Cluster
from placer.yamltext.json_stream import JsonStream
from placer.yamltext.render import dump
from tests.support.helpers import container, listed, node, pod, stream, workload, write

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"key": "hunter2"}}
NODES = [node("a"), node("b", {"note": "café ☕"})]
PODS = [pod(name, {"namespace": "shop"}, nodeName="a") for name in ("web-0", "web-1")]
OBJECTS = [*NODES, *PODS, SECRET]
JSON = json.dumps(listed(*OBJECTS), indent=4, ensure_ascii=False)


def typed(kind, items, api_version="v1"):
    """A List as the API server gives it, whose items name no kind."""
    bare = [{key: value for key, value in each.items() if key not in ("apiVersion", "kind")} for each in items]
    return {"kind": f"{kind}List", "apiVersion": api_version, "items": bare}


def read(content, name="cluster"):
    return Cluster.load([str(write(name, content))])


def held(snapshot):
    return sorted(snapshot, key=lambda each: (each["kind"], each["metadata"]["name"]))


FORMS = {
    "json": JSON,
    "compact": json.dumps(listed(*OBJECTS)),
    "crlf and a mark": b"\xef\xbb\xbf" + JSON.replace("\n", "\r\n").encode(),
    "utf-16": JSON.encode("utf-16"),
    "utf-16 with no mark": JSON.encode("utf-16-le"),
    "yaml": dump(listed(*OBJECTS)),
    "yaml in utf-16": dump(listed(*OBJECTS)).encode("utf-16"),
    "yaml documents": "---\n".join(map(dump, OBJECTS)),
    "json documents": "\n---\n".join(map(json.dumps, OBJECTS)),
    "json, then yaml": f"{json.dumps(listed(*NODES))}\n---\n{dump(listed(*PODS))}",
    "one after another": stream(*OBJECTS),
    "array": json.dumps(OBJECTS),
    "lists in a list": json.dumps(listed(listed(*NODES), typed("Pod", PODS))),
    "raw": stream(typed("Node", NODES), typed("Pod", PODS)),
    "raw with sorted keys": "".join(
        json.dumps(each, sort_keys=True) for each in (typed("Node", NODES), typed("Pod", PODS))
    ),
    "gzip": gzip.compress(JSON.encode()),
    "xz": lzma.compress(JSON.encode()),
    "bzip2": bz2.compress(JSON.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_objects(form, monkeypatch):
    expected = held(Cluster.of(OBJECTS))
    assert [each["metadata"]["name"] for each in expected] == ["a", "b", "web-0", "web-1"]
    assert held(read(FORMS[form])) == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("cluster").read_bytes())))
    assert held(Cluster.load(["-"])) == expected


def test_objects_are_found_and_located():
    snapshot = Cluster.load(
        [str(write("c.json", JSON)), str(write("d.yaml", "# later\n" + dump(node("a", {"new": "1"}))))]
    )
    found = snapshot.find("", "Pod", "shop", "web-1")
    where = snapshot.where(found)
    assert (where.file, where.subject) == ("c.json", "Pod web-1")
    assert '"web-1"' in JSON.splitlines()[where.line + 3]
    assert snapshot.find("", "Pod", "other", "web-1") is None
    assert [snapshot.where(each).file for each in snapshot.all("", "Node")] == ["d.yaml", "c.json"]


@pytest.mark.parametrize("seed", range(20))
def test_json_cut_into_any_blocks_reads_the_same(seed):
    rng, items = random.Random(seed), [*OBJECTS, -12.5e10, True, 'a "\\ \U0001f600', [], {}]
    text = json.dumps({"count": 123456789, "items": items, "kind": "List"}, indent=rng.choice([None, 1]))
    size = rng.randint(1, 40)
    *values, whole = JsonStream("x", (text[at : at + size] for at in range(0, len(text), size)))
    assert [each.data for each in values] == items
    assert whole.data == {"count": 123456789, "items": [], "kind": "List"}


def test_json_cut_short_anywhere_is_refused():
    text = json.dumps(listed(*NODES))
    for end in range(2, len(text), 3):
        with pytest.raises(PlacerError, match=r"^cluster:1: the JSON stops in the middle"):
            read(text[:end])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "cluster: holds no Kubernetes objects"),
        ("NAME   STATUS\nnode-1 Ready\n", "holds no Kubernetes objects"),
        (JSON.replace('"name": "b",', '"name": "b"'), "cluster:31: not valid JSON"),
        ('{"items": ' + "[" * 100_000, "nesting is deeper"),
        (listed(NODES[0], 7), "this is not a Kubernetes object"),
        (listed(NODES[0], {"metadata": {"name": "x"}}), "this item has no kind"),
        (dump(listed(NODES[0], {"metadata": {"name": "x"}})), "this item has no kind"),
        (dump(listed(NODES[0], "x")), "this is not a Kubernetes object"),
        ("apiVersion: v1\n" + dump({"items": NODES}), "probably cut short"),
        (listed({**NODES[0], "metadata": {}}), "Node: has no metadata.name"),
        (listed({**PODS[0], "spec": []}), "Pod web-0: spec is a list"),
        ({**typed("Node", NODES), "metadata": {"continue": "abc"}}, "only the first page"),
        ({"kind": "Status", "apiVersion": "v1", "metadata": {}, "code": 403}, "an error from the API server"),
        (gzip.compress(JSON.encode())[:-20], "damaged or cut short"),
        (lzma.compress(JSON.encode())[:-20], "damaged or cut short"),
        (b"\x28\xb5\x2f\xfd", "zstd -dc"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_broken_snapshot_gets_a_located_error(content, message):
    with pytest.raises(PlacerError, match=r"^cluster") as raised:
        read(content)
    assert message in str(raised.value)


def test_the_objects_inside_a_template_do_not_exist():
    template = {
        "apiVersion": "template.openshift.io/v1",
        "kind": "Template",
        "metadata": {"name": "t"},
        "objects": PODS,
    }
    assert [each["kind"] for each in read(dump(template))] == ["Template"]


def test_a_missing_file_is_named():
    with pytest.raises(PlacerError, match=r"^absent\.json: cannot be read: no such file"):
        Cluster.load(["absent.json"])


def test_a_kind_is_listed_refused_or_not_mentioned():
    record = {
        "apiVersion": "placer/v1",
        "kind": "Snapshot",
        "listed": [{"group": "", "kind": "LimitRange"}],
        "unlisted": [{"group": "", "kind": "Pod", "reason": "forbidden"}],
    }
    objects = [record, *OBJECTS, typed("DaemonSet", [], "apps/v1")]
    for snapshot in (read(stream(*objects)), read("---\n".join(map(dump, objects))), Cluster.of(objects)):
        kinds = [("", "Node"), ("", "LimitRange"), ("apps", "DaemonSet"), ("", "Pod"), ("", "ResourceQuota")]
        assert [snapshot.listed(*each) for each in kinds] == [True, True, True, False, False]
        assert list(snapshot.gaps.values()) == [("", "Pod", "forbidden")]


def test_pods_keep_only_what_scheduling_needs_and_share_it():
    def live(name, node_name):
        main = {**container(requests={"cpu": "1"}), "env": [{"name": "KEY", "value": "hunter2"}]}
        volumes = [
            {"name": f"token-{name}", "projected": {}},
            {"name": "d", "persistentVolumeClaim": {"claimName": "c"}},
        ]
        metadata = {"labels": {"app": "web"}, "annotations": {"config": "hunter2"}, "managedFields": [{}]}
        return pod(name, metadata, containers=[main], volumes=volumes, nodeName=node_name, priority=5)

    pods = [live("x", "a"), live("y", "b")]
    untouched = copy.deepcopy(pods)
    first, second = Cluster.of(pods).all("", "Pod")
    assert first["metadata"] == {"name": "x", "labels": {"app": "web"}}
    assert first["spec"] == {
        "containers": [container(requests={"cpu": "1"})],
        "volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "c"}}],
        "nodeName": "a",
        "priority": 5,
    }
    assert second["spec"]["nodeName"] == "b"
    assert first["spec"]["containers"] is second["spec"]["containers"]
    assert pods == untouched


def support_bundle():
    for name, content in {
        "version.yaml": "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\nspec: {}\n",
        "host/broken.json": "{{{",
        "secrets/shop/s.json": '{"hunter2',
        "cluster-resources/nodes.json": typed("Node", NODES)["items"],
        "cluster-resources/pods/shop.json": typed("Pod", PODS),
        "cluster-resources/pods/logs/shop/web-0/app.json": "not JSON",
        "cluster-resources/groups.json": [{"name": "apps", "versions": []}],
        "cluster-resources/resources.json": [{"kind": "APIResourceList", "groupVersion": "v1", "resources": []}],
        "cluster-resources/pvs-errors.json": ["persistentvolumes is forbidden"],
        "cluster-resources/limitranges/shop.json": '{"kind": "LimitRangeList", "items": [{',
    }.items():
        write(f"bundle/{name}", content)
    return "bundle"


@pytest.mark.parametrize("packing", ["", "tar", "gztar", "xztar", "zip"])
def test_a_support_bundle_says_what_it_lacks(packing):
    folder = support_bundle()
    snapshot = Cluster.load([shutil.make_archive("packed", packing, ".", folder) if packing else folder])
    assert held(snapshot) == held(Cluster.of(OBJECTS))
    assert sorted(gap.kind for gap in snapshot.gaps.values()) == ["LimitRange", "PersistentVolume"]
    (note,) = snapshot.notes
    assert "limitranges/shop.json:1: warning: skipped" in str(note)


@pytest.mark.parametrize("packing", ["tar", "gztar", "zip"])
def test_an_archive_that_is_cut_short_is_refused(packing):
    archive = Path(shutil.make_archive("packed", packing, ".", support_bundle()))
    content, ends = archive.read_bytes(), [archive.stat().st_size // 2]
    if packing == "tar":
        with tarfile.open(archive) as opened:
            ends = [opened.getmembers()[-1].offset + extra for extra in (0, 100, 512, 520, 1100)]
    for end in ends:
        with pytest.raises(PlacerError, match="damaged or cut short"):
            read(content[:end])


def test_a_must_gather_holds_each_pod_twice_and_only_some_namespaces():
    top = "must-gather.local.1/quay-io-image"
    for each in NODES:
        write(f"{top}/cluster-scoped-resources/core/nodes/{each['metadata']['name']}.yaml", "---\n" + dump(each))
    write(f"{top}/namespaces/logs/core/pods.yaml", dump({"apiVersion": "v1", "items": PODS, "kind": "PodList"}))
    write(f"{top}/namespaces/logs/pods/web-0/web-0.yaml", dump(PODS[0]))
    write(f"{top}/namespaces/logs/apps/daemonsets.yaml", "apiVersion: apps/v1\nitems: null\nkind: DaemonSetList\n")
    write(f"{top}/namespaces/logs/core/secrets.yaml", dump(listed(SECRET)))
    snapshot = Cluster.load(["must-gather.local.1"])
    assert held(snapshot) == held(Cluster.of(OBJECTS))
    assert snapshot.listed("apps", "DaemonSet")
    assert ["only the namespaces" in str(each) for each in snapshot.notes] == [True]


@pytest.mark.parametrize(("content", "message"), [("a: [", "not valid YAML"), ("NAME STATUS\n", "holds no Kubernetes")])
def test_in_a_plain_folder_a_broken_file_is_an_error(content, message):
    write("dump/deployments.json", workload())
    write("dump/pods.yaml", content)
    with pytest.raises(PlacerError, match=rf"^dump/pods\.yaml.*{message}"):
        Cluster.load(["dump"])


@pytest.mark.parametrize(
    ("name", "nodes", "pods"), [("openshift-aws.json.xz", 6, 239), ("support-bundle.tar.xz", 3, 58)]
)
def test_real_clusters(name, nodes, pods, corpus):
    snapshot = Cluster.load([str(corpus / "clusters" / name)])
    assert (len(snapshot.all("", "Node")), len(snapshot.all("", "Pod"))) == (nodes, pods)
    assert (snapshot.gaps, snapshot.notes) == ({}, ())
