"""`placer policy` on a real API server, against `placer serve` behind the same server, and in the Kyverno CLI.

PLACER_POLICY_PROFILES sets how many random profiles are tried, each with 100 pods.
"""

import base64
import json
import os
import random
from contextlib import contextmanager
from pathlib import Path

import pytest

from placer.yamltext.render import dump
from tests.e2e.control_plane import ControlPlane
from tests.e2e.random_profiles import NAMESPACES, random_pod, random_profile
from tests.e2e.test_live import printed
from tests.e2e.tools import placer, run
from tests.support.helpers import ML, REQUIRED, SAMPLES, container, listed, load, load_all, node, pod, stream, write
from tests.support.webhook import Webhook, eventually

pytestmark = pytest.mark.xdist_group("policy")
GATES = ["--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"]
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
CANARY = {"metadata": {"annotations": {"placer/pool": "canary"}}, "spec": pod()["spec"]}
DAEMON = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "probe", "uid": "1", "controller": True}
PROBE = {**CANARY, "metadata": {"annotations": {"placer/pool": "probe"}, "ownerReferences": [DAEMON]}}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("policy"), flags={"kube-apiserver": GATES}) as own:
        for name in NAMESPACES:
            own.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": {"placer/enabled": "true"}}})
        yield own


def answers_the_canary(plane):
    plane.namespace = NAMESPACES[0]
    answer = plane.create_pod(CANARY, dry_run=True, check=False)
    return bool(plane.warnings) or answer["kind"] == "Status"


@contextmanager
def enforced(plane, *options, probe=PROBE):
    """The mutating policy comes into force by itself, and `probe` is a pod that shows it."""
    text = placer("policy", "--api-version", "v1beta1", *options).stdout
    plane.kubectl("apply", "--validate=strict", "-f", "-", stdin=text)

    def is_changed():
        return placement(plane.create_pod(probe, dry_run=True)) != before

    try:
        before = placement({**probe, "spec": {**probe["spec"], "tolerations": []}})
        eventually(lambda: answers_the_canary(plane) and is_changed(), 30)
        yield
    finally:
        plane.kubectl("delete", "-f", "-", stdin=text)
        eventually(lambda: not (answers_the_canary(plane) or is_changed()))


@contextmanager
def served(plane, *options):
    configuration = printed(*ML)[-1]
    with Webhook(*options) as hook:
        bundle = base64.b64encode(hook.authority.cert_pem.bytes()).decode()
        client = {"url": f"https://127.0.0.1:{hook.port}/mutate", "caBundle": bundle}
        configuration["webhooks"][0] |= {"clientConfig": client, "failurePolicy": "Fail"}
        plane.call("POST", WEBHOOKS, configuration)
        eventually(lambda: answers_the_canary(plane))
        yield
        plane.call("DELETE", WEBHOOKS)
        eventually(lambda: not answers_the_canary(plane))


def placement(admitted):
    """The order of required terms, and of the requirements in one, means nothing."""
    if admitted.get("kind") == "Status":
        return "refused"
    spec = admitted["spec"]
    affinity = dict(spec.get("affinity", {}).get("nodeAffinity", {}))
    terms = affinity.pop(REQUIRED, {}).get("nodeSelectorTerms", [])
    return {
        "labels": admitted.get("metadata", {}).get("labels", {}),
        "selector": spec.get("nodeSelector", {}),
        "tolerations": [each for each in spec.get("tolerations", []) if "tolerationSeconds" not in each],
        "terms": {
            frozenset(json.dumps(each, sort_keys=True) for part in own.values() for each in part) for own in terms
        },
        "preferences": affinity,
        "resources": [each.get("resources", {}) for each in spec["containers"]],
    }


def admit(plane, each):
    """Return a pod as admitted, and what placer says if it has left it unchanged."""
    path = f"/api/v1/namespaces/{each['metadata']['namespace']}/pods?dryRun=All"
    answer = plane.call("POST", path, each, check=False)
    said = [text for text in plane.warnings if "placer" in text]
    assert not [text for text in said if "did not place" in text or "resulted in error" in text], json.dumps(each)
    return answer, [text for text in said if "left this pod unchanged" in text]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLACER_POLICY_PROFILES", "4"))))
def test_the_policy_places_random_pods_as_the_webhook_does(seed, plane):
    rng = random.Random(seed)
    options = ("-p", write("placer.yaml", random_profile(rng)))
    pods = [random_pod(rng) for _ in range(100)]
    with served(plane, *options):
        expected = [admit(plane, each) for each in pods]
    with enforced(plane, *options):
        actual = [admit(plane, each) for each in pods]
        placed = [each for each, _ in actual if each["kind"] == "Pod"]
        again = [admit(plane, without_generated_name(each))[0] for each in placed]
    for each, (wanted, told), (got, said) in zip(pods, expected, actual, strict=True):
        assert (placement(got), bool(said)) == (placement(wanted), bool(told)), json.dumps([said, told, each])
    assert list(map(placement, again)) == list(map(placement, placed))
    assert (len(placed) > 85, len({repr(placement(each)) for each in placed}) > 30) == (True, True)


def without_generated_name(admitted):
    metadata = {key: each for key, each in admitted["metadata"].items() if key not in ("managedFields", "uid")}
    return {**admitted, "metadata": {**metadata, **({"name": ""} if "generateName" in metadata else {})}}


def test_the_kyverno_cli_agrees(plane):
    rng = random.Random(1)
    options = ("-p", write("placer.yaml", random_profile(rng)))
    # The CLI applies no defaults, and tells pods apart by their names.
    pods = [random_pod(rng) for _ in range(40)]
    for number, each in enumerate(pods):
        each["metadata"]["name"] = f"web-{number}"
    pods = [answer for answer, _ in (admit(plane, each) for each in pods) if answer["kind"] == "Pod"]
    with enforced(plane, *options):
        expected = [admit(plane, without_generated_name(each))[0] for each in pods]
    policy = write("policy.yaml", placer("policy", "--for", "kyverno", *options).stdout.partition("\n---\n")[0] + "\n")
    namespaces = [{"name": name, "labels": {"placer/enabled": "true"}} for name in NAMESPACES]
    values = {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Values", "namespaceSelector": namespaces}
    resources = (
        "--resource",
        write("pods.yaml", "---\n".join(map(dump, pods))),
        "--values-file",
        write("values.yaml", values),
    )
    run("kyverno", "apply", policy, *resources, "--output", "out", env={"KUBECONFIG": os.devnull})
    mutated = {
        each["metadata"]["name"]: each for path in Path("out").iterdir() for each in load_all(path.read_text()) if each
    }
    # A dry run fills in the requests that follow from new limits.
    actual = [admit(plane, without_generated_name(mutated.get(each["metadata"]["name"], each)))[0] for each in pods]
    assert list(map(placement, actual)) == list(map(placement, expected))
    assert sum(placement(new) != placement(old) for new, old in zip(actual, pods, strict=True)) > 15


def test_a_conflict_is_refused_and_other_namespaces_are_left_alone(plane):
    clashing = pod(nodeSelector={"pool": "other"})
    plane.kubectl("label", "namespace", "kube-system", "placer/enabled=true")
    with enforced(plane, *ML, "--deny-conflicts", probe=pod()):
        assert "rules out pool" in plane.create_pod(clashing, dry_run=True, check=False)["message"]
        for plane.namespace in ("default", "kube-system"):
            assert placement(plane.create_pod(pod(), dry_run=True))["selector"] == {}
            assert plane.create_pod(clashing, dry_run=True)["kind"] == "Pod"


def test_simulate_knows_the_policy_from_a_snapshot(plane):
    plane.reset()
    plane.add_nodes(node("ml", {"pool": "ml"}, ["dedicated=ml:NoSchedule"], cpu="1"), node("other", cpu="8"))
    with enforced(plane, *ML, probe=pod()):
        saved = write("cluster.json", placer("snapshot", "--kubeconfig", plane.kubeconfig).stdout)
        for cpu, expected, home in (("1", "runs", "ml"), ("2", "pending", None)):
            release = pod(containers=[container(requests={"cpu": cpu})])
            flags = ("-o", "json", "-n", plane.namespace, "--cluster", saved, *ML)
            assert (
                json.loads(placer("simulate", *flags, stdin=stream(release), check=False).stdout)["verdict"] == expected
            )
            assert plane.schedule(release) == [home]


def test_hardware_profiles_of_one_name_are_told_apart_as_the_webhook_does(plane):
    sample = load((SAMPLES / "openshift-ai" / "hardwareprofile.yaml").read_text())
    twins = [
        json.loads(json.dumps(sample).replace('": "a100"}, "tol', f'": "{each}"}}, "tol')) for each in NAMESPACES[:2]
    ]
    for twin, namespace in zip(twins, NAMESPACES, strict=False):
        twin["metadata"]["namespace"] = namespace
    options, name = ("-p", write("hardware.json", listed(*twins))), "opendatahub.io/hardware-profile-name"
    marks = [{name: "a100"}, {name: "a100", f"{name}space": "ml-1"}, {name: "other"}, {}]
    pods = [pod(metadata={"namespace": namespace, "annotations": each}) for namespace in NAMESPACES for each in marks]
    with served(plane, *options):
        expected = [admit(plane, each) for each in pods]
    with enforced(plane, *options, probe=pod()):
        actual = [admit(plane, each) for each in pods]
    assert [(placement(each), bool(said)) for each, said in actual] == [
        (placement(each), bool(said)) for each, said in expected
    ]
    assert len({repr(placement(each)["selector"]) for each, _ in actual}) == 3


def test_an_azureml_deployment_binds(plane):
    plane.reset()
    labels = {"kubernetes.azure.com/agentpool": "ml"}
    plane.add_nodes(node("ml", labels, ["Workload=MachineLearning:NoSchedule"]), node("system"))
    with enforced(plane, "-p", "azureml", probe=pod()):
        plane.kubectl("create", "-f", SAMPLES / "azureml" / "deployment.yaml")
        assert plane.bound("churn-model") == {"ml"}


def test_a_model_gets_its_hardware_profile(plane):
    plane.reset()
    room = {"nvidia.com/gpu": "4", "cpu": "8", "memory": "32Gi"}
    plane.add_nodes(node("a100", {"example.com/accelerator": "a100"}, ["nvidia.com/gpu:NoSchedule"], **room), node("x"))
    model = load((SAMPLES / "openshift-ai" / "isvc.yaml").read_text())["metadata"]
    # KServe passes a model's annotations on to its pods.
    labels = {"serving.kserve.io/inferenceservice": model["name"], "component": "predictor"}
    containers = [{"name": name, "image": "a"} for name in ("agent", "kserve-container")]
    template = {"metadata": {"labels": labels, "annotations": model["annotations"]}, "spec": {"containers": containers}}
    with enforced(plane, "-p", SAMPLES / "openshift-ai" / "hardwareprofile.yaml", probe=pod()):
        assert plane.schedule(template) == ["a100"]
        agent, server = plane.create_pod(template, dry_run=True)["spec"]["containers"]
    assert (agent["resources"], server["resources"]["limits"]["nvidia.com/gpu"]) == ({}, "1")


def test_the_pods_of_a_real_torchx_job_bind(plane):
    plane.reset()
    labels = {"karpenter.sh/nodepool": "training", "karpenter.sh/capacity-type": "on-demand"}
    plane.add_nodes(node("training", labels, ["nvidia.com/gpu:NoSchedule"], **{"nvidia.com/gpu": "8"}), node("other"))
    options = ("--workspace", "", "-s", "kubernetes", "-cfg", "queue=default")
    text = run("torchx", "run", "--dryrun", *options, "dist.ddp", "-j", "2x1", "--gpu", "1", "--script", "a.py").stdout
    templates = [task["template"] for task in load(text.partition("=== SCHEDULER REQUEST ===")[2])["spec"]["tasks"]]
    probe = {"metadata": {"labels": {"app.kubernetes.io/managed-by": "torchx.pytorch.org"}}, "spec": pod()["spec"]}
    with enforced(plane, "-p", "torchx", probe=probe):
        assert plane.schedule(*templates) == ["training"] * 2
