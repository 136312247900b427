"""What the objects beside a workload add to its pods, and what they refuse."""

import json

import pytest

from tests.support.helpers import ML, container, custom, listed, node, pod, stream, workload, write

SPOT = node("spot", {"pool": "spot"}, ["spot=true:NoSchedule"])
PLAIN = node("plain", {"pool": "plain"}, cpu="2")
ANNOTATION = "scheduler.alpha.kubernetes.io/"
QUEUED = {"namespace": "team", "labels": {"kueue.x-k8s.io/queue-name": "q"}}


@pytest.fixture
def check(cli):
    def run(obj, *existing, options=()):
        cluster = write("cluster.json", listed(SPOT, PLAIN, *existing))
        return json.loads(cli("check", "--cluster", cluster, "-o", "json", *options, stdin=stream(obj)).out)

    return run


def namespace(**annotations):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "annotations": annotations}}


def showing(check, **spec):
    """Give the cluster a running pod in the namespace, which shows what admission does there."""
    witness = pod("witness", {"namespace": "team"}, nodeName="spot", **spec)
    return lambda obj, *existing: check(obj, *existing, witness)


def limit_range(space="team", **item):
    limits = custom("v1", "LimitRange", {"limits": [{"type": "Container", **item}]}, "bounds")
    return {**limits, "metadata": {"name": "bounds", "namespace": space}}


def queue(**flavors):
    group = {"coveredResources": ["cpu"], "flavors": [{"name": name} for name in flavors]}
    local = custom("kueue.x-k8s.io/v1beta2", "LocalQueue", {"clusterQueue": "all"})
    return [
        {**local, "metadata": {"name": "q", "namespace": "team"}},
        custom("kueue.x-k8s.io/v1beta2", "ClusterQueue", {"resourceGroups": [group]}, "all"),
        *(custom("kueue.x-k8s.io/v1beta2", "ResourceFlavor", spec, name) for name, spec in flavors.items()),
    ]


def in_team(**spec):
    return pod(metadata={"namespace": "team"}, **spec)


def fits(report):
    return report["workloads"][0]["fits"]


def errors(report):
    return [(each["id"], each["message"]) for each in report["findings"] if each["severity"] == "error"]


@pytest.mark.parametrize(
    ("nodes", "name", "verdicts"),
    [
        ("nodes", "gpu-pod", ["fits"]),
        ("nodes", "runtimeclass", ["fits"]),
        ("nodes", "namespace", ["fits"]),
        ("nodes", "spark", ["fits", "fits"]),
        ("spot-nodes", "queued", ["unknown"]),
    ],
)
def test_tolerations_that_come_at_admission(nodes, name, verdicts, cli, fault):
    fault("pods/added-at-admission")
    result = cli("check", "--nodes", f"{nodes}.yaml", "-o", "json", f"{name}.yaml")
    assert (result.code, [each["verdict"] for each in json.loads(result.out)["workloads"]]) == (0, verdicts)


def test_a_runtime_class_adds_its_overhead_and_an_absent_one_is_a_doubt(check):
    heavy = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "vm"}}
    asking = pod(runtimeClassName="vm", containers=[container(requests={"cpu": 2})])
    assert fits(check(asking, heavy)) == ["plain"]
    assert fits(check(asking, {**heavy, "overhead": {"podFixed": {"cpu": "1m"}}})) == []
    (unsure,) = check(asking)["workloads"]
    assert (unsure["unknown"], unsure["doubts"]) == (
        ["spot", "plain"],
        ["its RuntimeClass vm is not in the input or --cluster"],
    )


@pytest.mark.parametrize("key", [ANNOTATION + "node-selector", "openshift.io/node-selector"])
def test_a_namespace_selects_for_its_pods(key, check):
    anywhere, check = [{"operator": "Exists"}], showing(check, nodeSelector={"pool": "spot"})
    assert fits(check(in_team(tolerations=anywhere), namespace(**{key: "pool=spot"}))) == ["spot"]
    assert fits(check(pod(tolerations=anywhere), namespace(**{key: "pool=spot"}))) == ["spot", "plain"]
    refused = errors(check(in_team(nodeSelector={"pool": "plain"}), namespace(**{key: "pool=spot"})))
    assert any(id == "invalid-field" and "Namespace team adds pool=spot" in message for id, message in refused)


SELECTING = namespace(**{ANNOTATION + "node-selector": "pool=spot"})


def test_a_namespace_selector_has_no_effect_where_its_pods_lack_it(check):
    report = showing(check)(in_team(nodeSelector={"pool": "plain"}), SELECTING)
    assert (fits(report), report["findings"]) == (["plain"], [])


def test_a_namespace_selector_that_no_pod_shows_is_a_doubt_only_where_it_counts(check):
    cluster = (SELECTING, pod("elsewhere", {"namespace": "other"}))
    (only,) = check(in_team(tolerations=[{"operator": "Exists"}]), *cluster)["workloads"]
    assert (only["fits"], only["unknown"]) == (["spot"], ["plain"])
    (clash,) = check(in_team(nodeSelector={"pool": "plain"}), *cluster)["findings"]
    assert clash["severity"] == "warning"
    assert "unless the admission plugin PodNodeSelector is off" in clash["message"]


def test_a_namespace_selector_that_is_in_force_leaves_a_gap_in_a_daemon_set(check):
    agent = workload("DaemonSet", metadata={"namespace": "team"}, tolerations=[{"operator": "Exists"}])
    (gap,) = showing(check, nodeSelector={"pool": "spot"})(agent, SELECTING)["findings"]
    assert (gap["id"], gap["message"]) == (
        "daemonset-gap",
        "admission adds the selector pool=spot, so its pods stay Pending in plain",
    )
    assert showing(check)(agent, SELECTING)["findings"] == []


def test_openshifts_default_selector_yields_to_an_empty_annotation(check):
    default = custom("config.openshift.io/v1", "Scheduler", {"defaultNodeSelector": "pool=spot"}, "cluster")
    assert fits(check(in_team(), namespace(), default)) == []
    assert fits(check(in_team(), namespace(**{"openshift.io/node-selector": ""}), default)) == ["plain"]


def test_an_annotation_that_cannot_be_read_is_a_doubt(check):
    (only,) = check(in_team(), namespace(**{ANNOTATION + "defaultTolerations": "[{"}))["workloads"]
    assert only["doubts"] == [f"the annotation {ANNOTATION}defaultTolerations of Namespace team cannot be read"]


def test_a_limit_range_gives_defaults_in_its_own_namespace(check):
    assert fits(check(in_team(), limit_range(default={"cpu": 3}))) == []
    assert fits(check(in_team(), limit_range("other", default={"cpu": 3}))) == ["plain"]
    assert fits(check(in_team(containers=[container(limits={"cpu": 1})]), limit_range(default={"cpu": 3}))) == ["plain"]


def test_a_queue_gives_the_labels_and_tolerations_of_a_flavor(check):
    job = workload("Job", metadata=QUEUED, containers=[container(requests={"cpu": 1})])
    spot = {"nodeLabels": {"pool": "spot"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    assert fits(check(job, *queue(spot=spot))) == ["spot"]
    assert fits(check(job, *queue(spot=spot, plain={"nodeLabels": {"pool": "plain"}}))) == ["spot", "plain"]
    ((id, message),) = errors(check(job, *queue(kept={"nodeTaints": [{"key": "k", "effect": "NoSchedule"}]})))
    assert (id, "Kueue never admits it" in message) == ("unschedulable", True)
    assert check(job, *queue(spot=spot)[:2])["workloads"][0]["doubts"] == [
        "Kueue's ResourceFlavor spot is not in the input or --cluster"
    ]


def test_apply_writes_nothing_that_would_be_refused(cli, fault):
    fault("pods/refused-at-admission")
    fault("pods/namespace-selector-conflict")
    cli("apply", "--label", "sandbox=gvisor", "runtimeclass.yaml").refused(1, "RuntimeClass kata adds sandbox=kata")
    cli("apply", "-p", "sized.yaml", "limitrange.yaml", "pod.yaml").refused(
        1, "default limit of 500m from LimitRange l"
    )
    cli("apply", "--label", "example.com/pool=kiln", "app.yaml").refused(
        1, "Namespace studio adds example.com/pool=wheel"
    )
    allowed = write(
        "ns.json", namespace(**{ANNOTATION + "tolerationsWhitelist": '[{"key": "a", "operator": "Exists"}]'})
    )
    cli("apply", *ML, "--cluster", allowed, stdin=stream(in_team())).refused(
        1, "does not allow a toleration of dedicated"
    )
    assert cli("apply", *ML, "--cluster", allowed, "--on-conflict", "keep", stdin=stream(in_team())).code == 0


def test_the_cluster_is_never_judged_printed_or_edited(cli):
    before = write("cluster.json", listed(PLAIN, workload(name="theirs", nodeSelector={"a": True}))).read_bytes()
    for command in (("apply", *ML), ("check", "-o", "json"), ("explain",)):
        result = cli(*command, "--cluster", "cluster.json", stdin=stream(pod("ours")))
        assert (result.code, "ours" in result.out, "theirs" in result.out + result.err) == (0, True, False)
    assert open("cluster.json", "rb").read() == before  # noqa: SIM115


def test_an_unknown_size_is_no_real_doubt(cli):
    write("placer.yaml", "pools: {a: {labels: {pool: a}}}")
    sized = pod(nodeSelector={"pool": "a"}, containers=[container(requests={"cpu": 1})])
    result = cli("check", "--require-verdict", stdin=stream(sized))
    assert (result.code, "Fits by taints and labels; size not checked: 1 workload" in result.err) == (0, True)
    sized["spec"]["nodeSelector"]["topology.kubernetes.io/zone"] = "east"
    assert cli("check", "--strict", stdin=stream(sized)).code == 0
    result = cli("check", "--require-verdict", "-q", stdin=stream(sized))
    assert (result.code, "Pod app: no verdict: nodeSelector needs topology" in result.err) == (1, True)
    unknown = custom("example.com/v1", "Trainer", pod()["spec"])
    assert cli("check", "--require-verdict", stdin=stream(unknown)).code == 1
