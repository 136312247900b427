"""`placer serve`, as a real process."""

import json
import socket
import ssl
import threading
from pathlib import Path

import pytest

import placer
from placer.plan.planner import Planner
from placer.profile.choice import Options
from placer.webhook import admission
from tests.support.helpers import (
    ML,
    ML_PROFILE,
    ML_TOLERATION,
    container,
    load_all,
    pod,
    preferences,
    write,
    write_lock,
)
from tests.support.mock_registry import MockRegistry
from tests.support.webhook import Webhook, eventually, review

RULES = """\
pools:
  ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"]}
rules:
  - {match: {kind: DaemonSet}, pool: ml, mode: require, architectures: [arm64]}
  - {match: [{kind: Deployment, name: web}, {namespace: research}, {kind: MPIJob, component: worker}], pool: ml}
"""


def owned(kind, name, labels=None, api_version="apps/v1"):
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "controller": True}
    return {**pod(), "metadata": {"generateName": f"{name}-", "labels": labels, "ownerReferences": [owner]}}


def test_pods_are_matched_by_owner_and_the_requests_namespace():
    with Webhook("-p", write("p.yaml", RULES)) as hook:

        def fields(obj, **request):
            return set(hook.admit(obj, **request)[0]["spec"]) - {"containers"}

        both = {"nodeSelector", "tolerations"}
        assert fields(owned("ReplicaSet", "web-5d9c", {"pod-template-hash": "5d9c"})) == both
        assert fields(owned("ReplicaSet", "web")) == set()
        assert (fields(pod(), namespace="research"), fields(pod())) == (both, set())
        assert fields(pod(), namespace="research", operation="UPDATE") == set()
        assert (
            fields(owned("MPIJob", "pi", {"training.kubeflow.org/job-role": "worker"}, "kubeflow.org/v2beta1")) == both
        )
        assert fields(owned("DaemonSet", "agent")) == {"tolerations"}
        placed, _ = hook.admit(pod(), namespace="research")
        assert hook.admit(placed, namespace="research")[1] == {"uid": "u1", "allowed": True}
        metrics = hook.request("GET", "/metrics")[1]
        assert 'placer_reviews_total{outcome="patched"} 5\n' in metrics
        assert "placer_review_seconds_count 9\n" in metrics


@pytest.mark.parametrize("flags", [(), ("--deny-conflicts",)])
def test_trouble_admits_the_pod_unchanged_unless_told_otherwise(flags):
    with Webhook(*ML, *flags) as hook:
        for obj, word in (
            (pod(nodeSelector={"pool": "web"}), "conflict"),
            (pod(tolerations=7), "is a number"),
            ({}, "no spec"),
        ):
            result, response = hook.admit(obj)
            assert (result, response["allowed"]) == (obj, not flags)
            assert word in (response["status"]["message"] if flags else response["warnings"][0])


def test_a_bug_admits_the_pod_and_quotes_none_of_it(monkeypatch):
    monkeypatch.setattr(admission, "at_admission", lambda *_: {}["hunter2"])
    answer = admission.decide(review(pod()), Planner(placer.load_profile("azureml"), Options()), {}, deny=False)
    warning = "placer left this pod unchanged: internal error (KeyError)"
    assert json.loads(answer.body)["response"] == {"uid": "u1", "allowed": True, "warnings": [warning]}


def test_requests_that_are_not_reviews():
    with Webhook(*ML) as hook:
        for body in (
            b"",
            b"{",
            b"[]",
            b"\xff",
            b"[" * 100_000,
            review(pod()).replace(b"/v1", b"/v0"),
            review(pod(), uid=None),
        ):
            assert hook.request("POST", "/mutate", body)[0] == 400
        assert hook.request("POST", "/mutate", b" " * ((4 << 20) + 1))[0] == 413
        assert [hook.request("GET", path)[0] for path in ("/healthz", "/mutate", "/")] == [200, 405, 404]


def test_images_come_only_from_the_lock_and_allowed_registries():
    write_lock({"locked": ["amd64", "arm"]})
    with (
        MockRegistry() as allowed,
        MockRegistry() as other,
        Webhook("-p", "multi-arch", "--allow-registry", allowed.host) as hook,
    ):

        def admit(image):
            return hook.admit(pod(containers=[container(image=image)]))

        for tag in ("1", "slow"):
            allowed.images.index("app", ["linux/amd64", "linux/arm64"], tag)
        assert preferences(admit("locked")[0]["spec"]) == [(100, "arm"), (50, "amd64")]
        for _ in range(2):
            assert preferences(admit(f"{allowed.host}/app:1")[0]["spec"]) == [(100, "arm64"), (50, "amd64")]
        assert "--allow-registry" in admit(f"{other.host}/app:1")[1]["warnings"][0]
        assert (len(allowed.requests), other.connections) == (1, 0)

        released = threading.Event()
        allowed.intercept = lambda *_: not released.wait(30)
        assert "no answer in time" in admit(f"{allowed.host}/app:slow")[1]["warnings"][0]
        released.set()
        assert "patch" in admit(f"{allowed.host}/app:slow")[1]


def test_the_profile_reloads_and_a_broken_one_changes_nothing():
    write("base.yaml", ML_PROFILE)
    with Webhook("-p", write("p.yaml", "extends: [base.yaml]")) as hook:
        write("base.yaml", "pools: [")
        eventually(lambda: "the old one stays in force" in hook.log.read_text())
        assert hook.admit(pod())[0]["spec"]["tolerations"] == [ML_TOLERATION]
        write("base.yaml", ML_PROFILE.replace("pool: ml", "pool: new"))
        assert eventually(lambda: hook.admit(pod())[0]["spec"]["nodeSelector"] == {"pool": "new"})


def test_the_certificate_reloads():
    with Webhook(*ML) as hook:
        write("tls.key", "damaged")
        eventually(lambda: "the old one stays in force" in hook.log.read_text())
        assert hook.request("GET", "/healthz")[0] == 200
        old = hook.tls
        hook.new_certificate()
        eventually(lambda: "Reloaded the certificate" in hook.log.read_text())
        assert hook.request("GET", "/healthz")[0] == 200
        hook.tls = old
        with pytest.raises(ssl.SSLCertVerificationError):
            hook.request("GET", "/healthz")


def test_sigterm_finishes_the_review_in_hand():
    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", hook.port)) != 0

    with Webhook(*ML) as hook:
        body, connection = review(pod()), hook.connect()
        connection.request("POST", "/mutate", body[:10], {"Content-Length": str(len(body))})
        assert hook.request("GET", "/healthz")[0] == 200
        hook.process.terminate()
        eventually(is_closed)
        connection.send(body[10:])
        assert b'"patch"' in connection.getresponse().read()
        connection.close()
        assert hook.process.wait() == 0


def test_it_does_not_start_without_what_it_needs(cli):
    cli("serve", *ML).refused(2, "--cert")
    cli("serve", *ML, "--cert", write("a", "x"), "--key", "a").refused(2, "not a PEM certificate")
    cli("serve", "--cert", "a", "--key", "a").refused(2, "no profile")
    cli("serve", *ML, "--print-manifests").refused(2, "--image")


@pytest.mark.parametrize("key", ["match", "exclude"])
def test_a_rule_on_the_path_is_refused(key, cli):
    write("placer.yaml", f"{ML_PROFILE}rules:\n  - {{{key}: {{path: 'ml/*'}}, pool: ml}}\n")
    printing = ("serve", "-p", "placer.yaml", "--print-manifests", "--image", "a.io/placer:1")
    cli(*printing).refused(2, "placer.yaml:3", "rule 1 depends on `path`")
    cli("serve", "-p", "placer.yaml", "--cert", "a", "--key", "a").refused(2, "rule 1 depends on `path`")
    assert cli(*printing, "--pool", "ml").code == 0


def test_the_printed_manifests_carry_the_whole_profile(cli):
    write("base/pools.yaml", "# pools\n" + ML_PROFILE)
    write("site/placer.yaml", "extends: [../base/pools.yaml]")
    write_lock({"app": ["amd64"]}, "site/placer.lock")
    text = cli(
        "serve", "-p", "site/placer.yaml", "--allow-registry", "a.io", "--print-manifests", "--image", "a.io/placer:1"
    ).out
    objects = {each["kind"]: each for each in load_all(text)}
    spec = objects["Deployment"]["spec"]["template"]["spec"]
    for item in spec["volumes"][0]["configMap"]["items"]:
        mounted = write(Path("mount", item["path"]), objects["ConfigMap"]["data"][item["key"]])
        assert mounted.read_text() == Path(item["path"]).read_text()
    assert spec["containers"][0]["args"][-2:] == [
        "--profile=/etc/placer/profile/site/placer.yaml",
        "--allow-registry=a.io",
    ]
    assert placer.place(pod(), "mount/site/placer.yaml")["spec"]["tolerations"] == [ML_TOLERATION]
    assert Path("mount/site/placer.lock").exists()
    assert (objects["Deployment"]["spec"]["replicas"], spec["securityContext"]["runAsNonRoot"]) == (2, True)
    (webhook,) = objects["MutatingWebhookConfiguration"]["webhooks"]
    assert webhook["failurePolicy"] == "Ignore"
    assert webhook["namespaceSelector"]["matchExpressions"][0]["values"] == ["kube-system", "placer-system"]
    assert {"Service", "PodDisruptionBudget", "Issuer", "Certificate"} < objects.keys()
