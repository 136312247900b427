"""`-o kubectl` on live objects, TorchX, and the webhook behind a real API server."""

import base64
import json
import os
import sysconfig

import pytest

from tests.e2e.tools import TOOLS, placer, run
from tests.support.helpers import (
    ARCH,
    ML,
    ML_TOLERATION,
    ROOT,
    SAMPLES,
    container,
    load,
    load_all,
    node,
    pod,
    spec_of,
    stream,
    workload,
    write,
    write_lock,
)
from tests.support.webhook import Webhook, eventually

MATCHED_AT_ADMISSION = """\
pools:
  a: {labels: {pool: a}, taints: ["a=1:NoSchedule"]}
  b: {labels: {pool: b}, taints: ["b:NoExecute"]}
  c: {labels: {pool: c}}
onConflict: replace
rules:
  - {match: {kind: StatefulSet}, pool: a}
  - {match: {name: ["*-server", "redis*", "*controller"]}, pool: [a, b]}
  - {match: {namespace: "*-1", kind: [Job, Deployment]}, pool: [c, a], mode: prefer}
  - {match: {image: ["*nginx*", "quay.io/*"]}, pool: b}
  - {match: {labels: only-on-templates}, pool: b, mode: tolerate}
  - {match: {kind: Pod}, pool: c}
"""


def test_kubectl_commands_patch_a_live_object_once(cluster):
    def script(manifest):
        return placer("apply", *ML, "-o", "kubectl", "-n", cluster.namespace, stdin=manifest).stdout

    def live(name):
        return cluster.kubectl("get", f"deploy/{name}", "-o", "yaml").stdout

    own = {"key": "own", "operator": "Exists"}
    for name in ("got", "filed"):
        cluster.kubectl("create", "-f", "-", stdin=stream(workload(name=name, tolerations=[own])))
    eventually(lambda: "unavailableReplicas" in live("got") and "\n  replicas: 1\n  unav" in live("got"))
    stale = script(live("got"))
    cluster.kubectl("label", "deploy/got", "changed=meanwhile")
    assert run("sh", "-c", stale, check=False).returncode == 1
    assert "nodeSelector" not in live("got")
    # A manifest from a file has no resourceVersion, so the edited fields guard the patch.
    for name, commands in (
        ("got", script(live("got"))),
        ("filed", script(stream(workload(name="filed", tolerations=[own])))),
    ):
        run("sh", "-c", commands)
        assert run("sh", "-c", commands, check=False).returncode == 1
        spec = spec_of(load(live(name)))
        assert (spec["nodeSelector"], spec["tolerations"]) == ({"pool": "ml"}, [own, ML_TOLERATION])
        assert script(live(name)) == ""


DRY_RUN = """
import json, placer.torchx
from torchx.components.dist import ddp
from torchx.runner import get_runner
info = get_runner().dryrun(ddp(script="train.py", j="2x1", gpu=1), "kubernetes", {"queue": "default"})
placer.torchx.place(info, "torchx")
assert "tolerations" in str(info)
print(json.dumps(info.request.resource))
"""


def test_real_torchx_jobs_bind_to_the_tainted_pool(cluster):
    labels = {"karpenter.sh/nodepool": "training", "karpenter.sh/capacity-type": "on-demand"}
    cluster.add_nodes(node("training", labels, ["nvidia.com/gpu:NoSchedule"], **{"nvidia.com/gpu": "8"}), node("other"))
    options = ("--workspace", "", "-s", "kubernetes", "-cfg", "queue=default")
    text = run(
        "torchx", "run", "--dryrun", *options, "dist.ddp", "-j", "2x1", "--gpu", "1", "--script", "train.py"
    ).stdout
    path = os.pathsep.join([str(ROOT / "src"), sysconfig.get_path("purelib")])
    from_python = json.loads(run(TOOLS / "python" / "bin" / "python", "-c", DRY_RUN, env={"PYTHONPATH": path}).stdout)
    unplaced = load(text.partition("=== SCHEDULER REQUEST ===")[2])
    for job, expected in (
        (load(placer("-p", "torchx", stdin=text).stdout), "training"),
        (from_python, "training"),
        (unplaced, None),
    ):
        assert cluster.schedule(*(task["template"] for task in job["spec"]["tasks"])) == [expected] * 2


def printed(*options):
    return load_all(placer("serve", *options, "--print-manifests", "--image", "registry.example/placer:1").stdout)


def register(cluster, hook):
    """Register the printed configuration, by URL, and opt the test's namespace in."""
    configuration = printed(*ML)[-1]
    bundle = base64.b64encode(hook.authority.cert_pem.bytes()).decode()
    configuration["webhooks"][0]["clientConfig"] = {"url": f"https://127.0.0.1:{hook.port}/mutate", "caBundle": bundle}
    cluster.kubectl("create", "-f", "-", stdin=stream(configuration))
    cluster.kubectl("label", "namespace", cluster.namespace, "placer/enabled=true")
    eventually(
        lambda: cluster.create_pod(pod(), dry_run=True) and "seconds_count 0" not in hook.request("GET", "/metrics")[1]
    )


def test_the_webhook_places_a_plain_deployment_and_fails_open(cluster):
    cluster.add_nodes(
        node("ml", {"kubernetes.azure.com/agentpool": "ml"}, ["Workload=MachineLearning:NoSchedule"]), node("system")
    )
    with Webhook("-p", "azureml") as hook:
        register(cluster, hook)
        cluster.kubectl("create", "-f", SAMPLES / "azureml" / "deployment.yaml")
        assert cluster.bound("churn-model") == {"ml"}
    assert cluster.schedule(pod()) == ["system"]


def test_the_webhook_keeps_the_preferred_architecture_and_strands_no_daemon(cluster):
    cluster.add_nodes(*(node(name, {ARCH: name}) for name in ("amd64", "arm", "arm64")))
    write_lock({"registry.example/app:1": ["amd64", "arm64"], "all": ["amd64", "arm64", "arm"]})
    with Webhook("-p", "multi-arch") as hook:
        register(cluster, hook)
        assert cluster.schedule(pod(), pod(containers=[container(image="all")])) == ["arm64", "arm"]
        cluster.call("POST", "/apis/apps/v1/{ns}/daemonsets", workload("DaemonSet"))
        assert eventually(lambda: len(cluster.bound("app")) == 3)


def scheduling(spec):
    given = [
        {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for name in ("not-ready", "unreachable")
    ]
    return (
        spec.get("nodeSelector") or {},
        spec.get("affinity") or {},
        [each for each in spec.get("tolerations") or [] if each not in given],
    )


def runnable(corpus):
    """Yield the corpus's workloads, less what would need other objects in the cluster."""
    for path in sorted([*(corpus / "manifests").iterdir(), *(corpus / "rendered").iterdir()]):
        text = run("kubectl", "label", "--local", "-f", path, "none-", "-o", "json", check=False).stdout
        for index, obj in enumerate(json.loads("[" + text.replace("\n}\n{", "\n},{") + "]")):
            if obj.get("kind") in ("Pod", "Deployment", "StatefulSet", "Job") and obj["apiVersion"] in (
                "v1",
                "apps/v1",
                "batch/v1",
            ):
                for key in ("priorityClassName", "runtimeClassName"):
                    spec_of(obj).pop(key, None)
                obj["metadata"].pop("namespace", None)
                if obj["kind"] in ("Deployment", "StatefulSet"):
                    obj["spec"]["replicas"] = 1
                if obj["kind"] != "Pod" and index % 2:
                    obj["spec"]["template"].setdefault("metadata", {}).setdefault("labels", {})["only-on-templates"] = (
                        "x"
                    )
                yield obj


COLLECTIONS = {"Pod": "/api/v1/{ns}/pods", "Job": "/apis/batch/v1/{ns}/jobs"}


def test_admission_gives_what_placing_the_manifest_gives(cluster, corpus):
    profile, created = write("placer.yaml", MATCHED_AT_ADMISSION), {}
    with Webhook("-p", profile) as hook:
        register(cluster, hook)
        for index, obj in enumerate(runnable(corpus)):
            namespace = cluster.namespace = f"corpus{index}-{index % 3}"
            cluster.call(
                "POST", "/api/v1/namespaces", {"metadata": {"name": namespace, "labels": {"placer/enabled": "true"}}}
            )
            path = COLLECTIONS.get(obj["kind"], f"/apis/apps/v1/{{ns}}/{obj['kind'].lower()}s")
            if cluster.call("POST", path, obj, check=False)["kind"] != "Status":
                created[namespace] = {**obj, "metadata": {**obj["metadata"], "namespace": namespace}}
        placed = json.loads(
            placer("apply", stdin=stream({"apiVersion": "v1", "kind": "List", "items": list(created.values())})).stdout
        )["items"]
        outcomes = set()
        for namespace, obj in zip(created, placed, strict=True):
            cluster.namespace = namespace
            admitted = eventually(cluster.pods)[0]
            assert scheduling(admitted["spec"]) == scheduling(spec_of(obj)), obj["metadata"]
            assert "patch" not in hook.admit(admitted, namespace=namespace)[1]
            outcomes.add(json.dumps(scheduling(admitted["spec"]), sort_keys=True))
            cluster.reset()
    assert (len(created) > 60, len(outcomes) > 6) == (True, True)
    print(f"{len(created)} workloads")


@pytest.mark.parametrize("options", [ML, ("-p", SAMPLES / "multi-arch" / "placer.yaml")], ids=["flags", "files"])
def test_the_printed_objects_pass_strict_validation(options, cluster):
    namespace, *rest = printed(*options, "-n", cluster.namespace)
    built_in = [each for each in rest if not each["apiVersion"].startswith("cert-manager.io")]
    cluster.kubectl("apply", "--server-side", "--validate=strict", "-f", "-", stdin=stream(namespace))
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/warn=restricted")
    done = cluster.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", stdin=stream(*built_in))
    assert (done.stdout.count("created"), done.stderr) == (5, "")
