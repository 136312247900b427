"""Admission, `move` and real clusters, against the real API server and scheduler."""

import json
import lzma
import random
import tarfile

import pytest

from placer.kube.objects import identify
from placer.kube.pod_info import as_workload
from placer.kube.pod_security import ENFORCE, Level, breaches
from tests.e2e.control_plane import ControlPlane
from tests.e2e.tools import placer, run
from tests.support.helpers import ML, ROOT, container, load, node, pod, stream, workload, write
from tests.support.webhook import eventually

CASES = 240
GPU = "nvidia.com/gpu"
ANNOTATION = "scheduler.alpha.kubernetes.io/"
NFS = {"nfs": {"server": "nfs.example", "path": "/"}}
EKS = {"eks.amazonaws.com/nodegroup": "a"}


@pytest.fixture(scope="module")
def strict_cluster(tmp_path_factory):
    plugins = ("PodNodeSelector", "PodTolerationRestriction", "ExtendedResourceToleration")
    with ControlPlane(tmp_path_factory.mktemp("admission"), admission=plugins) as plane:
        yield plane


def random_case(rng, name):
    """Return a namespace, its LimitRanges, a RuntimeClass, a node, and a pod that only that node could run."""

    def maybe(chance, value):
        return value if rng.random() < chance else type(value)()

    def toleration():
        return {"key": rng.choice(["t", "u"]), "operator": "Exists"}

    def cpu():
        return {"cpu": rng.choice(["500m", "1", "2"])}

    # The API server adds tolerations of its own, which a list of allowed ones has to cover.
    own = [
        {"key": key, "operator": "Exists"}
        for key in (GPU, *(f"node.kubernetes.io/{each}" for each in ("not-ready", "unreachable", "memory-pressure")))
    ]
    annotations = {
        **maybe(0.3, {ANNOTATION + "node-selector": f"pool={rng.choice('aab')}"}),
        **rng.choice(
            [
                {},
                {ANNOTATION + "defaultTolerations": json.dumps([toleration()])},
                {ANNOTATION + "tolerationsWhitelist": json.dumps([toleration(), *own])},
            ]
        ),
    }
    bounds = rng.choice(
        [
            {"type": "Container", rng.choice(["default", "defaultRequest", "min", "max"]): cpu()},
            {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}},
            {"type": "Pod", rng.choice(["min", "max"]): cpu()},
        ]
    )
    scheduling = {"nodeSelector": maybe(0.5, {"pool": rng.choice("aab")}), "tolerations": maybe(0.5, [toleration()])}
    runtime = {
        "metadata": {"name": name},
        "handler": "x",
        "scheduling": scheduling,
        **maybe(0.5, {"overhead": {"podFixed": cpu()}}),
    }
    taints = maybe(0.6, [f"{rng.choice(['t', 'u', GPU])}=x:NoSchedule"])
    host = node(
        name, {"case": name, "pool": rng.choice("aaab"), **EKS}, taints, cpu=rng.choice(["2", "4"]), **{GPU: "1"}
    )
    sizes = [
        {},
        {"requests": cpu()},
        {"limits": cpu()},
        {"requests": {"cpu": "500m"}, "limits": cpu()},
        {"limits": {GPU: 1}},
    ]
    spec = {
        "containers": [container(each, **rng.choice(sizes)) for each in "ab"[: rng.randint(1, 2)]],
        "nodeSelector": {"case": name, **maybe(0.3, {"pool": rng.choice("aab")})},
        "tolerations": maybe(0.4, [toleration()]),
        **maybe(0.4, {"runtimeClassName": name}),
    }
    return annotations, maybe(0.5, [bounds]), runtime, host, pod(name, {"namespace": name}, **spec)


def test_verdicts_and_refusals_agree_with_admission(strict_cluster):
    cluster, rng = strict_cluster, random.Random(0)
    cases = {f"case-{number}": random_case(rng, f"case-{number}") for number in range(CASES)}
    for name, (annotations, limits, runtime, _, _) in cases.items():
        cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "annotations": annotations}})
        cluster.call(
            "POST", f"/api/v1/namespaces/{name}/limitranges", {"metadata": {"name": "l"}, "spec": {"limits": limits}}
        )
        cluster.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime)
    cluster.add_nodes(*(case[3] for case in cases.values()))
    # A pod that has been admitted shows that the plugins are on.
    shown = {ANNOTATION + "node-selector": "pool=none", ANNOTATION + "defaultTolerations": '[{"key": "shown"}]'}
    cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": "witness", "annotations": shown}})
    cluster.call("POST", "/api/v1/namespaces/witness/pods", pod("witness", {"namespace": "witness"}))
    saved = write(
        "cluster.json", cluster.kubectl("get", "nodes,ns,pods,limitranges,runtimeclasses", "-A", "-o", "json").stdout
    )
    pods = [case[4] for case in cases.values()]
    report = json.loads(placer("check", "--cluster", saved, "-o", "json", stdin=stream(*pods), check=False).stdout)
    refused = {each["name"] for each in report["findings"] if each["id"] == "invalid-field"}
    ours = {each["name"]: "refused" if each["name"] in refused else each["verdict"] for each in report["workloads"]}

    answers = {
        name: cluster.call("POST", f"/api/v1/namespaces/{name}/pods", case[4], check=False)
        for name, case in cases.items()
    }

    def decided():
        made = cluster.call("GET", "/api/v1/pods")["items"]
        return all(each["status"].get("conditions") for each in made) and made

    theirs = {name: "refused" for name, answer in answers.items() if answer["kind"] == "Status"}
    theirs |= {
        each["metadata"]["name"]: "fits" if each["spec"].get("nodeName") else "blocked"
        for each in eventually(decided, 180)
    }
    wrong = {
        name: (ours[name], theirs[name], answers[name].get("message"), cases[name])
        for name in cases
        if ours[name] != theirs[name]
    }
    assert not wrong, "\n".join(map(str, wrong.values()))
    counts = {outcome: list(theirs.values()).count(outcome) for outcome in ("fits", "blocked", "refused")}
    assert min(counts.values()) > CASES / 8
    print(counts)


def random_security(rng):
    """Return a pod that complies with `restricted`, but for a slip or two."""
    own = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    shared = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    main = {**container(), "securityContext": own}
    spec = {"containers": [main], "securityContext": shared}
    either = rng.choice([own, shared])
    slips = [
        *((spec, key, rng.random() < 0.7) for key in ("hostNetwork", "hostPID", "hostIPC")),
        (spec, "volumes", [{"name": "v", **rng.choice([{"hostPath": {"path": "/"}}, {"emptyDir": {}}, NFS])}]),
        (spec, "initContainers", [container("first")]),
        (main, "ports", [{"containerPort": 80, "hostPort": rng.choice([0, 80])}]),
        (main, "securityContext", {"privileged": rng.random() < 0.5}),
        (own, "allowPrivilegeEscalation", rng.choice([True, None])),
        (own, "capabilities", {"add": [rng.choice(["NET_BIND_SERVICE", "CHOWN", "NET_RAW"])], "drop": ["ALL"]}),
        (own, "capabilities", {"drop": ["NET_RAW"]}),
        (either, "runAsNonRoot", rng.choice([False, None])),
        (either, "runAsUser", rng.choice([0, 1000])),
        (either, "seccompProfile", rng.choice([{"type": "Unconfined"}, None])),
        (either, "appArmorProfile", {"type": rng.choice(["Unconfined", "RuntimeDefault"])}),
        (either, "seLinuxOptions", rng.choice([{"type": "spc_t"}, {"type": "container_engine_t"}, {"user": "u"}])),
        (shared, "sysctls", [{"name": rng.choice(["net.ipv4.tcp_rmem", "kernel.msgmax"]), "value": "1"}]),
    ]
    for holder, key, value in rng.sample(slips, rng.randint(0, 2)):
        holder[key] = value
    return pod(**spec)


def test_pod_security_refuses_what_the_api_server_does(strict_cluster):
    rng, levels = random.Random(0), {}
    for name in ("baseline", "restricted"):
        for version in ("latest", "v1.22", "v1.30"):
            labels = {ENFORCE: name, f"{ENFORCE}-version": version}
            space = f"{name}-{version}".replace(".", "-")
            strict_cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": space, "labels": labels}})
            levels[space] = Level.of(labels)
    refused = 0
    for _ in range(400):
        space, made = rng.choice(list(levels)), random_security(rng)
        answer = strict_cluster.call("POST", f"/api/v1/namespaces/{space}/pods?dryRun=All", made, check=False)
        found = list(breaches(as_workload(made, identify(made)), levels[space]))
        assert bool(found) is ("violates PodSecurity" in answer.get("message", "")), (space, made, found, answer)
        refused += bool(found)
    assert 100 < refused < 300


def test_a_moved_deployment_binds_to_the_new_pool(cluster):
    write("placer.yaml", (ROOT / "tests" / "faults" / "pools" / "move-across-label-keys" / "placer.yaml").read_text())
    cluster.add_nodes(
        node("old", {"eks.amazonaws.com/nodegroup": "old"}, ["dedicated=old:NoSchedule"]),
        node("new", {"karpenter.sh/nodepool": "new"}, ["dedicated=new:NoSchedule"]),
        node("other"),
    )
    on_old = placer("apply", "--pool", "old", stdin=stream(workload())).stdout
    cluster.kubectl("apply", "-f", "-", stdin=on_old)
    assert cluster.bound("app") == {"old"}
    moved = placer("move", "old", "new", stdin=on_old).stdout
    cluster.kubectl("apply", "-f", "-", stdin=moved)
    assert eventually(lambda: cluster.bound("app") - {"old"}) == {"new"}
    assert "old" not in json.dumps(load(moved))


def test_healthy_clusters_have_no_error(corpus):
    write("openshift.json", lzma.decompress((corpus / "clusters" / "openshift-aws.json.xz").read_bytes()))
    with tarfile.open(corpus / "clusters" / "support-bundle.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            write(member.name, archive.extractfile(member).read())
    for path, workloads in (("openshift.json", 137), ("support-bundle", 40)):
        report = json.loads(placer("check", "--cluster", path, "-o", "json", path).stdout)
        assert [each for each in report["findings"] if each["severity"] == "error"] == []
        assert len(report["workloads"]) >= workloads


@pytest.mark.parametrize("chart", ["crds-only", "hooks-only"])
def test_helm_3_installs_a_chart_that_gives_the_post_renderer_nothing(chart, cluster, fault):
    fault("files/chart-without-templates")
    options = ("--post-renderer", "placer", "--post-renderer-args=--label=pool=a")
    assert (
        run("helm3", "template", "x", chart, *options).stdout
        == run("helm3", "template", "x", chart, "--post-renderer", "cat").stdout
    )
    run("helm3", "install", "x", chart, "--no-hooks", "-n", cluster.namespace, *options)
    assert "no input" in placer("apply", *ML, check=False).stderr
