"""`placer check`."""

import json

import pytest

from placer.core.words import is_typo
from tests.support.helpers import (
    ARCH,
    INPUTS,
    ML,
    POD_TEXT,
    SAMPLES,
    container,
    custom,
    expression,
    listed,
    load,
    node,
    pod,
    required,
    stream,
    workload,
    write,
    write_lock,
)

POOLS = """\
pools:
  web: {labels: {pool: web}, capacity: {cpu: 4, memory: 8Gi}, otherLabels: {kubernetes.io/arch: [amd64, arm64], gen: "5"}}
  gpu: {labels: {pool: gpu, card: a100}, taints: ["gpu=yes:NoSchedule", "soft:PreferNoSchedule"], capacity: {a.io/gpu: 2}}
"""
GPU = {"key": "gpu", "operator": "Exists"}


@pytest.fixture
def check(cli):
    def run(*objects, profile=POOLS, nodes=None):
        options = ("-p", write("p.yaml", profile)) if profile else ()
        options += ("--nodes", write("nodes.json", listed(*nodes))) if nodes else ()
        return json.loads(cli("check", *options, "-o", "json", stdin=stream(*objects)).out)

    return run


def ids(report):
    return [each["id"] for each in report["findings"]]


def verdicts(report):
    (only,) = report["workloads"]
    return {name: verdict for verdict in ("fits", "unknown", "blocked") for name in only[verdict]}


def asking(**requests):
    return {"containers": [container(limits=requests)]}


@pytest.mark.parametrize(
    ("spec", "web", "gpu"),
    [
        ({}, "fits", "fits"),
        ({"nodeSelector": {"card": "a100"}}, "blocked", "fits"),
        ({"nodeSelector": {"disk": "nvme"}}, "unknown", "unknown"),
        ({"nodeSelector": {"kubernetes.io/os": "linux"}}, "fits", "fits"),
        ({"nodeSelector": {"kubernetes.io/os": "windows"}}, "unknown", "unknown"),
        ({"nodeSelector": {"beta.kubernetes.io/arch": "arm64"}}, "fits", "unknown"),
        ({"nodeSelector": {ARCH: "s390x"}}, "blocked", "unknown"),
        ({"nodeSelector": {ARCH: "amd64"}, "affinity": required([expression(ARCH, "arm64")])}, "blocked", "blocked"),
        ({"affinity": required([expression("card", "a100", operator="NotIn")])}, "fits", "blocked"),
        (
            {"affinity": required([expression("gen", "4", operator="Gt")], [expression("card", "t4")])},
            "fits",
            "blocked",
        ),
        (
            {"affinity": required([expression("x", "4", operator="Gt"), expression("x", "6", operator="Lt")])},
            "unknown",
            "unknown",
        ),
        (
            {"affinity": required([expression("x", "4", operator="Gt"), expression("x", "5", operator="Lt")])},
            "blocked",
            "blocked",
        ),
        (asking(cpu="4000m"), "fits", "unknown"),
        (asking(cpu="4001m"), "blocked", "unknown"),
        (asking(**{"a.io/gpu": 2}), "blocked", "fits"),
        (asking(**{"b.io/fpga": 1}), "unknown", "unknown"),
        ({"nodeName": "n1"}, "unknown", "unknown"),
    ],
)
def test_a_written_pool_describes_its_nodes_in_part(spec, web, gpu, check):
    assert verdicts(check(pod(tolerations=[GPU], **spec))) == {"web": web, "gpu": gpu}


def test_a_narrower_toleration_than_the_pool_describes_is_unknown(check):
    narrow = pod(tolerations=[{"key": "k", "value": "v"}])
    assert verdicts(check(narrow, profile="pools: {p: {taints: ['k:NoSchedule']}}")) == {"p": "unknown"}


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ({"containers": [container(requests={"cpu": 1}), container(limits={"cpu": 2})]}, 3),
        ({**asking(cpu=1), "initContainers": [container(limits={"cpu": 5})]}, 5),
        (
            {
                **asking(cpu=1),
                "initContainers": [
                    {**container(limits={"cpu": 2}), "restartPolicy": "Always"},
                    container(limits={"cpu": 4}),
                ],
            },
            6,
        ),
        ({**asking(cpu=1), "overhead": {"cpu": 1}}, 2),
        ({**asking(cpu=1), "resources": {"requests": {"cpu": 7}}}, 7),
        ({**asking(cpu=2), "resources": {"limits": {"cpu": 7}}}, 2),
        ({"resources": {"limits": {"cpu": 7}}}, 7),
    ],
)
def test_a_pods_real_request(spec, cpu, check):
    nodes = [node("enough", cpu=str(cpu)), node("short", cpu=f"{cpu * 1000 - 1}m")]
    assert verdicts(check(pod(**spec), profile=None, nodes=nodes)) == {"enough": "fits", "short": "blocked"}


def test_cordons_node_names_and_daemon_sets(check):
    cordoned = node("cordoned", taints=["k=v:NoSchedule"])
    cordoned["spec"]["unschedulable"] = True
    nodes, key = [cordoned, node("evicting", taints=["k=v:NoExecute"])], [{"key": "k", "value": "v"}]

    def fits(obj):
        return check(obj, profile=None, nodes=nodes)["workloads"][0]["fits"]

    assert fits(pod(tolerations=key)) == ["evicting"]
    assert fits(workload("DaemonSet", tolerations=key)) == ["cordoned", "evicting"]
    assert fits(pod(nodeName="cordoned")) == ["cordoned"]
    assert fits(pod(nodeName="evicting")) == []


def test_the_api_servers_default_tolerations_yield_to_the_pods_own(check):
    sick = [node("n", taints=["node.kubernetes.io/not-ready=x:NoExecute"])]
    own = pod(tolerations=[{"key": "node.kubernetes.io/not-ready"}])
    assert [verdicts(check(each, profile=None, nodes=sick))["n"] for each in (pod(), own)] == ["fits", "blocked"]


def test_pod_level_resources_that_the_api_server_takes_or_refuses(check):
    pages = {"limits": {"hugepages-2Mi": "2Mi"}}
    assert ids(check(pod(resources=pages, **asking(cpu=1)), profile=None)) == []
    for resources in (pages, {"requests": {"cpu": -1}}):
        assert ids(check(pod(resources=resources), profile=None)) == ["invalid-field"]


def test_gke_adds_its_own_gpu_toleration(check):
    def on(labels):
        gpu = node("n", labels, ["nvidia.com/gpu=present:NoSchedule"], **{"nvidia.com/gpu": "1"})
        return check(pod(**asking(**{"nvidia.com/gpu": 1})), profile=None, nodes=[gpu])["workloads"][0]["verdict"]

    assert (on({"cloud.google.com/gke-nodepool": "gpu"}), on({})) == ("fits", "blocked")


def test_nodes_that_the_pods_cannot_tell_apart_form_one_group(check):
    nodes = [node(f"n{i}", {"zone": "ab"[i % 2], "rack": str(i)}, cpu=str(8 + i)) for i in range(6)]
    assert check(pod(), profile=None, nodes=nodes)["groups"] == {"n0+5": [f"n{i}" for i in range(6)]}
    report = check(pod(nodeSelector={"zone": "a"}, **asking(cpu=10)), profile=None, nodes=nodes)
    assert [report["groups"][name] for name in report["workloads"][0]["fits"]] == [["n2", "n4"]]


def test_unschedulable_gives_each_reason_and_a_fix_that_works(check):
    broken = pod(nodeSelector={"card": "a100"})
    (finding,) = check(broken)["findings"]
    assert finding["message"].splitlines() == [
        "no pool can run it, taking these pools for the whole cluster",
        "gpu: taint gpu=yes:NoSchedule is not tolerated",
    ]
    advice, _, snippet = finding["fix"].partition("\n")
    assert advice == "to run on gpu, add to spec:"
    assert ids(check(pod(**broken["spec"], **load(snippet)))) == []


def test_a_control_plane_taint_is_the_last_resort_and_is_explained(check):
    master = node("master", {"disk": "ssd"}, ["node-role.kubernetes.io/control-plane:NoSchedule"])
    picky = pod(nodeSelector={"disk": "ssd"})
    assert check(picky, profile=None, nodes=[master, node("worker")])["findings"][0]["fix"].startswith(
        "to run on worker, remove disk"
    )
    assert "guards the control plane" in check(picky, profile=None, nodes=[master])["findings"][0]["fix"]


def found(cli, name, *options):
    report = json.loads(cli("check", "-o", "json", *options, INPUTS / f"{name}.yaml").out)
    return [(each["id"], each["name"], each["line"]) for each in report["findings"] if each["id"] != "not-placed"]


def test_inputs_that_broke_other_tools(cli):
    assert found(cli, "boolean-label-value") == [("invalid-field", "scale", line) for line in (10, 11, 12, 13, 16)]
    assert found(cli, "gpu-request-not-limit") == [
        ("invalid-field", "unequal", 10),
        ("invalid-field", "request-only", 22),
    ]
    assert found(cli, "misindented-fields") == [
        ("misplaced-field", "too-shallow", 18),
        ("misplaced-field", "too-deep", 39),
        ("misplaced-field", "too-deep", 41),
    ]
    assert found(cli, "empty-affinity-term", "--label", "a=b") == [
        ("unschedulable", "misspelt", 9),
        ("misplaced-field", "misspelt", 13),
        ("unschedulable", "blank", 24),
    ]
    assert found(cli, "duplicate-keys") == [("duplicate-key", "sorter", 21), ("duplicate-key", "sorter", 23)]
    name = "daemonset-misses-tainted-nodes"
    assert [each[:2] for each in found(cli, name, "--nodes", INPUTS / f"{name}.yaml")] == [
        ("daemonset-gap", "log-agent"),
        ("unschedulable", "gpu-meter"),
    ]


@pytest.mark.parametrize(
    ("spec", "fix"),
    [
        ({"nodeselector": {}}, "rename it to nodeSelector"),
        ({"toleration": []}, "rename it to tolerations"),
        ({"nodeAffinity": {}}, "move it to spec.template.spec.affinity.nodeAffinity"),
        ({"nodeSelector": None, "disk": "ssd"}, "indent it under spec.template.spec.nodeSelector"),
        ({"securityContext": {"tolerations": []}}, "move it to spec.template.spec"),
        ({"tolerations": [{**GPU, "efect": "NoSchedule"}]}, "rename it to effect"),
        (
            {"affinity": {"nodeAffinity": {"requiredDuringSchedulingRequiredDuringExecution": {}}}},
            "rename it to requiredDuringSchedulingIgnoredDuringExecution",
        ),
        ({"containers": [container(limit={})]}, "rename it to limits"),
        ({"containers": [{**container(), "limits": {}}]}, "move it under `resources`"),
    ],
)
def test_misplaced_fields(spec, fix, check):
    assert [(each["id"], each["fix"]) for each in check(workload(**spec), profile=None)["findings"]] == [
        ("misplaced-field", fix)
    ]


def test_fields_that_only_look_misplaced(check):
    labelled = workload(
        metadata={"labels": {"affinity": "x"}}, volumes=[{"csi": {"volumeAttributes": {"affinity": "x"}}}]
    )
    cluster = custom("postgresql.cnpg.io/v1", "Cluster", {"affinity": {"topologyKey": "zone", "nodeSelector": {}}})
    assert ids(check(labelled, cluster, profile=None)) == []
    labelled["spec"]["nodeSelector"] = {}
    assert ids(check(labelled, profile=None)) == ["misplaced-field"]


def test_not_placed_and_not_pinned(check):
    loose = pod(tolerations=[GPU])
    assert ids(check(loose)) == ["wastes-accelerator", "not-pinned"]
    assert set(load(check(loose)["findings"][1]["fix"].partition("\n")[2])["nodeSelector"].items()) <= {
        ("pool", "gpu"),
        ("card", "a100"),
    }
    assert ids(check(loose, profile=POOLS + "rules: [{pool: gpu}]")) == [
        "not-placed",
        "wastes-accelerator",
        "not-pinned",
    ]
    soft = pod(tolerations=[GPU, {"key": "soft", "operator": "Exists"}])
    assert ids(check(soft, profile=POOLS + "rules: [{pool: gpu, mode: tolerate}]")) == ["wastes-accelerator"]
    quiet = [
        workload("DaemonSet", tolerations=[GPU]),
        pod(tolerations=[{"operator": "Exists"}]),
        pod(tolerations=[GPU], **asking(**{"a.io/gpu": 1})),
    ]
    assert ids(check(*quiet)) == ["wastes-accelerator"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (
            {
                "nodeSelector": {
                    "disk": "ssd",
                    "topology.kubernetes.io/zone": "a",
                    "cloud.google.com/machine-family": "n2",
                }
            },
            ["unknown-label"],
        ),
        ({"affinity": required([expression("disk", "hdd", operator="NotIn")])}, []),
        ({"nodeSelector": {"Pool": "web"}}, ["near-miss"]),
        ({"nodeSelector": {"kubernetes.io/os": "Linux"}}, ["near-miss"]),
        ({"affinity": required([expression("pool", "web", "gup")])}, ["near-miss"]),
        ({"tolerations": [{"key": "GPU", "operator": "Exists"}]}, ["near-miss"]),
        ({"tolerations": [{"key": "gpu", "value": "Yes"}]}, ["near-miss"]),
    ],
)
def test_unknown_labels_and_near_misses(spec, expected, check):
    assert ids(check(pod(**spec))) == expected


def test_similar_names_are_not_typos():
    assert all(
        is_typo(*pair)
        for pair in [("dedciated", "dedicated"), ("node_pool", "node-pool"), ("a.io/storag", "a.io/storage")]
    )
    assert not any(
        is_typo(*pair)
        for pair in [("a100", "h100"), ("zone-a", "zone-b"), ("cpu", "gpu"), ("1.10", "11.0"), ("east", "west")]
    )


def test_pool_drift(check):
    def drift(*taints, labels=None):
        nodes = [node("w", {"pool": "web"}), node("g", labels or {"pool": "gpu", "card": "a100"}, taints)]
        return [(each["severity"], each["line"], each["message"]) for each in check(pod(), nodes=nodes)["findings"]]

    assert drift("gpu=yes:NoSchedule", "soft=any:PreferNoSchedule", "node.kubernetes.io/not-ready:NoExecute") == []
    assert drift("gpu=no:NoSchedule") == [
        ("error", 3, "pool gpu does not list the taint gpu=no:NoSchedule, which is on 1 node such as g")
    ]
    assert drift(labels={"pool": "other"}) == [
        ("warning", 3, "pool gpu has no nodes: none is labelled pool=gpu, card=a100")
    ]


def test_arch_mismatch_comes_from_the_lock(check):
    assert ids(check(pod())) == []
    write_lock({"registry.example/app:1": ["amd64", "windows/arm64"]})
    (finding,) = check(pod())["findings"]
    assert (finding["id"], finding["path"]) == ("arch-mismatch", "spec.containers[0].image")
    assert finding["message"] == "it can land on arm64 nodes in web, but registry.example/app:1 has only amd64"
    assert ids(check(pod(nodeSelector={ARCH: "amd64"}))) == []
    assert ids(check(pod(nodeSelector={ARCH: "arm64"}), profile=None)) == ["arch-mismatch"]
    assert ids(check(pod(), profile=None, nodes=[node("a", {ARCH: "amd64"}), node("b", {ARCH: "arm64"})])) == [
        "arch-mismatch"
    ]


def test_what_an_operator_or_a_parameter_supplies_is_unknown(check):
    def service(**predictor):
        return verdicts(check(custom("serving.kserve.io/v1beta1", "InferenceService", {"predictor": predictor})))

    assert service(nodeSelector={"pool": "gpu"}) == {"web": "blocked", "gpu": "unknown"}
    assert service(tolerations=[{"key": "x"}]) == {"web": "unknown", "gpu": "blocked"}
    template = {
        "apiVersion": "template.openshift.io/v1",
        "kind": "Template",
        "objects": [pod(nodeSelector={"pool": "${POOL}"})],
    }
    assert (ids(check(template)), set(verdicts(check(template)).values())) == ([], {"unknown"})


def test_ignore_silences_by_id(cli):
    def run(annotation):
        return cli(
            "check", *ML, "--strict", stdin=stream(workload(metadata={"annotations": {"placer/ignore": annotation}}))
        )

    assert run("not-placed").code == 1
    assert run("unschedulable, not-placed")[:2] == (0, b"")
    assert "2 silenced" in run("unschedulable,not-placed").err
    assert "did you mean 'unschedulable'?" in run("unschedulabel").err


def test_exit_codes_and_the_summary(cli):
    placed = cli("apply", "-p", SAMPLES / "placer.yaml", SAMPLES / "shop.yaml").out
    unknown = "---\n" + stream(custom("a.io/v1", "T", pod()["spec"]))
    result = cli("check", "-p", SAMPLES / "placer.yaml", "--nodes", SAMPLES / "nodes.yaml", stdin=placed + unknown)
    assert (result.code, result.out.count("warning[unknown-kind]")) == (0, 1)
    assert result.err.startswith(
        "Checked 3 workloads against 3 nodes: 0 errors, 1 warning.\nNot checked: 1 (1 as its kind is not known)"
    )
    assert cli("check", "--strict", stdin=placed + unknown).code == 1
    assert "Not checked: whether they can be scheduled" in cli("check", stdin=placed).err


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (POD_TEXT, "holds no Node"),
        (
            "kind: Node\napiVersion: v1\nmetadata: {name: a}\nspec:\n  taints: [a=b]",
            ":5: Node a: spec.taints[0] is a string",
        ),
        ("kind: Node\napiVersion: v1\nmetadata: {name: a}\nspec: {taints: [{key: a}]}", "needs a key and an effect"),
        ("kind: Node\napiVersion: v1\nmetadata: {name: a}\nstatus: {allocatable: {memory: 1GB}}", "is not a quantity"),
    ],
)
def test_a_bad_node_list_is_located(nodes, expected, cli):
    cli("check", "--nodes", write("nodes.yaml", nodes), stdin=POD_TEXT).refused(2, "nodes.yaml:", expected)


def test_a_node_list_as_people_type_it(cli):
    text = (
        "kind: Node\napiVersion: v1\nmetadata:\n  name: a\n  labels: {v: 1.10, spot: true, role: }\nspec:\n  taints:\n"
    )
    picky = pod(nodeSelector={"v": "1.10", "spot": "true", "role": ""})
    assert cli("check", "--nodes", write("n.yaml", text.replace("\n", "\r\n").encode("utf-16")), stdin=stream(picky))[
        :2
    ] == (0, b"")


def test_the_json_shape(check):
    report = check(pod(metadata={"namespace": "shop"}, nodeSelector={"pool": "gpu"}))
    place = {"file": "<stdin>", "line": 1, "kind": "Pod", "namespace": "shop", "name": "app", "path": "spec"}
    blocked = {
        "web": ["nodeSelector needs pool=gpu, but the nodes have web"],
        "gpu": ["taint gpu=yes:NoSchedule is not tolerated"],
    }
    assert report["workloads"] == [
        {
            **place,
            "verdict": "blocked",
            "fits": [],
            "unknown": [],
            "blocked": blocked,
            "doubts": [],
            "afterScalingUp": False,
        }
    ]
    assert (report["version"], set(report["findings"][0])) == (1, {*place, "id", "severity", "message", "fix", "edits"})


def test_names_stay_text_in_every_format(cli):
    path = write("a,b::c%.json", pod("x\n::error::[red]$(id)%0A##[error]", nodeSelector={"a": True}))
    (line,) = cli("check", "-o", "github", path).out.splitlines()
    assert line.startswith(
        "::error file=a%2Cb%3A%3Ac%25.json,line=15,title=placer invalid-field::Pod x\\n\\x3a:error::[red]$(id)%250A#\\x23["
    )
    assert "\n::" not in cli("check", path).out
    (result,) = json.loads(cli("check", "-o", "sarif", path).out)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2Cb%3A%3Ac%25.json"},
        "region": {"startLine": 15},
    }
