"""`placer simulate` as a command: its inputs, what-ifs, formats and exit codes; and `check`'s use of it."""

import json
import shlex
import shutil

import pytest

import placer
from placer.cluster import Cluster
from placer.profile.model import Profile
from placer.simulation.shortfalls import Explainer
from tests.support.helpers import ROOT, custom, listed, stream, write
from tests.support.simulating import (
    ZONE,
    apart,
    app,
    bare,
    bound,
    brief,
    finding_ids,
    made,
    mounts,
    near,
    nodes,
    on_port,
    record,
    running,
    spread,
)

CASES = ROOT / "tests" / "faults" / "releases"
THREE = nodes(3, "abc")


@pytest.fixture
def ask(cli):
    def run(cluster, *flags, release=()):
        write("cluster.json", listed(record(), *cluster))
        paths = [write("release.json", listed(*release))] if release else []
        result = cli("simulate", "--cluster", "cluster.json", "-o", "json", *flags, *paths)
        return result.code, json.loads(result.raw)

    return run


def run_case(cli, name, *flags):
    shutil.copytree(CASES / name, ".", dirs_exist_ok=True)
    result = cli(*shlex.split((CASES / name / "cmd").read_text())[1:], *flags)
    return result.code, json.loads(result.raw)


def test_thirteen_workloads(cli):
    whole = record()
    whole["listed"].append({"group": "karpenter.sh", "kind": "NodePool"})
    code, answer = run_case(cli, "thirteen-workloads", "-o", "json", "--cluster", write("pods.json", whole))
    assert (code, answer["verdict"]) == (1, "pending")
    assert {each["name"]: brief(answer, each["name"]) for each in answer["workloads"]} == {
        "ds-agent": ("at-risk", 1, "capacity"),
        "ds-overhead": ("at-risk", 0, "capacity"),
        "anti-affinity": ("pending", 2, "pod-anti-affinity"),
        "spread-tainted": ("pending", 2, "spread"),
        "spread-mindomains": ("pending", 2, "spread"),
        "spread-nokey": ("pending", 0, "spread"),
        "replicas": ("pending", 2, "capacity"),
        "pv-zone": ("pending", 0, "volume-zone"),
        "hostport": ("pending", 2, "host-port"),
        "quota": ("pending", 2, "quota"),
        "no-toleration": ("pending", 0, "taint"),
        "too-big": ("pending", 0, "capacity"),
        "ok": ("runs", 2),
    }


def test_gang_too_big(cli):
    code, report = run_case(cli, "gang-too-big", "-o", "json")
    (finding,) = report["findings"]
    assert (code, finding["id"], finding["severity"]) == (1, "cannot-all-run", "error")
    assert "starts 4 pods together, and only 1 can run" in finding["message"]


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        (app(replicas=12, cpu="1"), []),
        (app(replicas=13, cpu="1"), ["cannot-all-run"]),
        (app(replicas=4, **apart()), ["cannot-all-run"]),
        (app(replicas=4, **on_port()), ["cannot-all-run"]),
        (app(replicas=4, **spread(minDomains=4)), ["cannot-all-run"]),
        (app(replicas=10**9), ["cannot-all-run"]),
        (app(replicas=4, **near("db"), **mounts("data")), []),
        (app(replicas=4, cpu="9"), ["unschedulable"]),
    ],
)
def test_check_on_the_empty_cluster(cli, release, expected):
    write("cluster.json", listed(*THREE, bare("hog", "n0", "4")))
    result = cli("check", "--cluster", "cluster.json", "-o", "json", stdin=stream(release))
    assert finding_ids(json.loads(result.raw)) == expected


@pytest.mark.parametrize(
    ("bounds", "expected"), [({}, []), ({"maxNodes": 3}, []), ({"maxNodes": 2}, ["cannot-all-run"])]
)
def test_check_against_a_pools_bounds(cli, bounds, expected):
    write("placer.yaml", {"pools": {"main": {"labels": {"pool": "main"}, "capacity": {"cpu": "4"}, **bounds}}})
    result = cli("check", "-o", "json", stdin=stream(app(replicas=9, cpu="1", nodeSelector={"pool": "main"})))
    assert finding_ids(json.loads(result.raw)) == expected


def test_the_json_and_the_function_agree(ask):
    release = [app(replicas=4, **apart())]
    _, answer = ask(THREE, release=release)
    (web,) = answer["workloads"]
    assert list(answer) == ["version", "verdict", "workloads", "pools", "findings", "unchecked"]
    assert (web["file"], web["line"], web["namespace"], web["path"]) == (
        "release.json",
        5,
        "default",
        "spec.template.spec",
    )
    assert answer["pools"][0]["after"]["cpu"] == {"requested": 0.3, "allocatable": 12}
    web.update(file=None, line=None)
    assert placer.simulate(listed(*release), listed(record(), *THREE)) == answer


@pytest.mark.parametrize(
    ("release", "verdict", "codes"),
    [
        ([app()], "runs", (0, 0)),
        ([app("large", cpu="4"), app("small", 3, "1")], "at-risk", (0, 1)),
        ([app(schedulerName="mine")], "unknown", (0, 1)),
        ([app(), custom("x.example/v1", "Thing", {"containers": [{"image": "a"}]})], "unknown", (0, 1)),
        ([app(cpu="9")], "pending", (1, 1)),
    ],
)
def test_exit_codes(ask, release, verdict, codes):
    (lenient, answer), (strict, again) = ask(THREE, "--no-strict", release=release), ask(THREE, release=release)
    assert (answer["verdict"], (lenient, strict)) == (verdict, codes)
    assert answer == again


@pytest.mark.parametrize("form", ["text", "markdown", "github", "sarif"])
def test_each_format_gives_the_cause(cli, form):
    write("cluster.json", listed(*THREE))
    result = cli("simulate", "--cluster", "cluster.json", "-o", form, stdin=stream(app(replicas=4, **apart())))
    assert result.code == 1
    assert b"3 of 4 would run" in result.raw


def test_it_names_what_it_passed_by(cli):
    write("cluster.json", listed(record(), *THREE))
    release = stream(app(cpu="9"), app(), custom("x.example/v1", "Thing", {"colour": "red"}))
    result = cli("simulate", "--cluster", "cluster.json", stdin=release)
    assert result.code == 0
    assert "Deployment web: warning: not simulated, as it is given again at" in result.err
    assert "Not examined, as they show no sign of pods: " in result.err


def test_without_reschedules_the_nodes_pods(ask):
    cluster = [*THREE, *running(app(replicas=2, cpu="3"), "n0", "n1"), *running(app("agent", kind="DaemonSet"), "n0")]
    code, answer = ask(cluster, "--without", f"{ZONE}=a")
    assert (code, brief(answer), answer["pools"][0]["removed"]) == (0, ("runs", 2), 1)
    for flags in (
        ["--without", f"{ZONE} in (a, c)"],
        ["--without", f"{ZONE}!=b"],
        ["--without", f"{ZONE}=a", "--without", f"{ZONE}==c"],
    ):
        assert brief(ask(cluster, *flags)[1]) == ("pending", 1, "capacity")


def test_without_each_gives_the_worst(ask):
    code, answer = ask([*THREE, *bound("data", "b"), *running(app(**mounts("data")), "n1")], "--without-each", ZONE)
    assert (code, answer["verdict"], answer["without"], brief(answer)) == (
        1,
        "pending",
        f"{ZONE}=b",
        ("pending", 0, "volume-zone"),
    )
    assert [each["verdict"] for each in answer["scenarios"]] == ["runs", "pending", "runs"]


def test_a_what_if_and_a_release_together(ask):
    web = app(replicas=3, **apart())
    _, answer = ask([*THREE, *running(web, "n0", "n1", "n2")], "--without", f"{ZONE}=a", release=[web])
    assert brief(answer) == ("pending", 2, "pod-anti-affinity")


def test_a_what_if_reads_stdin_only_for_a_dash(cli):
    write("cluster.json", listed(record(), *THREE))
    flags = ("simulate", "--cluster", "cluster.json", "--without", f"{ZONE}=a")
    assert [cli(*flags, *path, stdin=stream(app(cpu="9"))).code for path in ([], ["-"])] == [0, 1]


def test_a_bare_pod_is_lost(ask):
    assert brief(ask([*THREE, bare("one", "n0")], "--without", f"{ZONE}=a")[1]) == ("pending", 0, "other")


def test_no_pool_adds_a_node_where_they_were_taken_away(ask):
    write("placer.yaml", {"pools": {"main": {"labels": {"pool": "main"}, "capacity": {"cpu": "4"}, "maxNodes": 2}}})
    cluster = [*nodes(2, "ab", labels={"pool": "main"}), *running(app(replicas=2, **apart()), "n0", "n1")]
    assert brief(ask(cluster, "--without", "kubernetes.io/hostname=n0")[1]) == ("runs", 2)
    assert ask(cluster, "--without", "pool=main")[1]["verdict"] == "pending"


@pytest.mark.parametrize(
    ("budgets", "is_blocked"),
    [
        ([{"minAvailable": 1}], False),
        ([{"minAvailable": 2}], True),
        ([{"minAvailable": "51%"}], True),
        ([{"maxUnavailable": "1%"}], False),
        ([{"maxUnavailable": 0}], True),
        ([{"minAvailable": 1}, {"maxUnavailable": 1}], True),
    ],
)
def test_a_budget_blocks_a_drain(ask, budgets, is_blocked):
    selector = {"selector": {"matchLabels": {"app": "web"}}}
    own = [
        made("policy/v1", "PodDisruptionBudget", f"b{i}", "default", spec={**selector, **each})
        for i, each in enumerate(budgets)
    ]
    code, answer = ask([*THREE, *own, *running(app(replicas=2), "n0", "n1")], "--without", f"{ZONE}=a")
    assert (code, finding_ids(answer)) == ((1, ["drain-blocked"]) if is_blocked else (0, []))


@pytest.mark.parametrize(
    ("effect", "spec", "verdict", "findings"),
    [
        ("NoExecute", {}, "runs", ["evicted"]),
        ("NoExecute", {"nodeSelector": {"pool": "ml"}}, "pending", ["evicted"]),
        ("NoExecute", {"tolerations": [{"key": "ml", "operator": "Exists"}]}, "runs", []),
        (
            "NoExecute",
            {"tolerations": [{"key": "ml", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9}]},
            "runs",
            ["evicted"],
        ),
        ("NoExecute", {"kind": "DaemonSet"}, "runs", ["daemon-evicted"]),
        ("NoSchedule", {}, "runs", ["stranded"]),
        ("NoSchedule", {"nodeSelector": {"pool": "ml"}}, "pending", ["stranded"]),
        ("PreferNoSchedule", {}, "runs", []),
    ],
)
def test_retaint(ask, effect, spec, verdict, findings):
    write("placer.yaml", {"pools": {"ml": {"labels": {"pool": "ml"}, "taints": [f"ml=true:{effect}"]}}})
    _, answer = ask([*nodes(1), *nodes(1, labels={"pool": "ml"}, prefix="m"), *running(app(**spec), "m0")], "--retaint")
    assert (answer["verdict"], finding_ids(answer)) == (verdict, findings)


def test_a_what_if_on_nodes_alone_is_unknown(cli):
    write("nodes.json", listed(*THREE))
    result = cli("simulate", "--nodes", "nodes.json", "--without-each", ZONE, "-o", "json")
    assert json.loads(result.raw)["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("cluster", "flags", "stdin", "said"),
    [
        (None, [], stream(app()), "no nodes to simulate on"),
        ([bare("a", "n0")], [], stream(app()), "there are no Nodes"),
        ([record("Node")], [], stream(app()), "Nodes could not be listed"),
        (THREE, [], "# Nothing was rendered.\n", "holds no Kubernetes objects"),
        (THREE, ["--without", f"{ZONE}=d"], None, "selects no node"),
        (THREE, ["--without", "a b"], None, "is not a label selector"),
        (THREE, ["--without", ""], None, "is not a label selector"),
        (THREE, ["--without-each", "topology.kubernetes.io/zon"], None, f"'{ZONE}'"),
        (THREE, ["--without-each", ""], None, "needs a label"),
        (THREE, ["--retaint"], None, "--retaint needs a profile"),
        (None, ["--cluster", "-", "-"], stream(*THREE), "stdin cannot hold both"),
    ],
)
def test_what_cannot_be_answered(cli, cluster, flags, stdin, said):
    given = ["--cluster", write("cluster.json", listed(*cluster))] if cluster else []
    cli("simulate", *given, *flags, stdin=stdin).refused(2, said)


@pytest.mark.parametrize("name", ["openshift-aws.json.xz", "support-bundle.tar.xz"])
def test_a_real_clusters_own_workloads_run_again(corpus, name):
    cluster = list(Cluster.load([str(corpus / "clusters" / name)]))
    own = [each for each in cluster if each["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob")]
    answer = placer.simulate(own, cluster)
    assert (answer["verdict"], len(answer["workloads"])) == ("runs", len(own))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (on_port(), "host port 80/TCP on n0 is held by pod default/holder"),
        ({"cpu": "4"}, "it requests cpu 4, and n0 has 3 free of 4"),
        (mounts("data"), f"volume pv-data of claim data needs {ZONE}=b, which n0 does not have"),
        ({}, None),
    ],
)
def test_a_pending_pod_is_explained(spec, message):
    holder = bare("holder", "n0", **on_port())
    holder["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}}
    snapshot = Cluster.of([*nodes(1, "a"), *bound("data", "b"), holder, bare("stuck", **spec)])
    reasons = Explainer(snapshot, Profile()).explain(snapshot.find("", "Pod", "default", "stuck"))
    assert [each.message for each in reasons] == ([message] if message else [])


@pytest.mark.parametrize(
    ("replicas", "cpu", "expected"), [(4, "1", []), (5, "1", ["cannot-all-run"]), (500, "1m", ["cannot-all-run"])]
)
def test_check_when_all_replicas_must_share_one_node(cli, replicas, cpu, expected):
    write("cluster.json", listed(THREE[0]))
    result = cli("check", "--cluster", "cluster.json", "-o", "json", stdin=stream(app(replicas=replicas, cpu=cpu)))
    assert finding_ids(json.loads(result.raw)) == expected
