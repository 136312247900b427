"""What `check` and `simulate` know of a cluster's webhooks and policies."""

import json

import pytest

from placer.cluster.redaction import redacted
from placer.kube.resources import POLICIES
from tests.support.helpers import container, listed, load_all, profile, write
from tests.support.simulating import app, bare, made, nodes, reason, record, running, simulate

GROUP = "admissionregistration.k8s.io/v1"
RULES = [{"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}]
TOLERATION = {"key": "batch", "operator": "Exists"}
PROFILE = "pools: {batch: {labels: {pool: batch}, taints: [batch:NoSchedule]}}\nrules: [{match: {kind: Deployment}, pool: batch}]"
NODES = [*nodes(1), *nodes(1, cpu="1", labels={"pool": "batch"}, taints=["batch:NoSchedule"], prefix="b")]
WHOLE = {**record(), "listed": [*record()["listed"], dict(zip(("group", "kind"), POLICIES, strict=True))]}


def namespace(**labels):
    return {**made("v1", "Namespace", "default"), "metadata": {"name": "default", "labels": labels}}


def webhook(name, **more):
    return made(GROUP, "MutatingWebhookConfiguration", name, webhooks=[{"name": name, "rules": RULES, **more}])


OPTED_IN = namespace(**{"placer/enabled": "true"})
OWN = webhook("placer", namespaceSelector={"matchLabels": {"placer/enabled": "true"}})


def verdict(release, *cluster, own=None):
    return simulate([release], [*NODES, *cluster], own and profile(own))["verdict"]


def live(obj, **added):
    """Return a Deployment, its ReplicaSet, and a pod that has some more than their template."""
    deployment, pod = running(obj, "b0")
    owner = [{"apiVersion": "apps/v1", "kind": "Deployment", "name": obj["metadata"]["name"], "controller": True}]
    metadata = {"name": f"{owner[0]['name']}-abc", "namespace": "default", "ownerReferences": owner}
    return [deployment, {**obj, "kind": "ReplicaSet", "metadata": metadata}, {**pod, "spec": {**pod["spec"], **added}}]


@pytest.mark.parametrize(
    ("case", "cluster", "expected"),
    [
        ("admission-adds-toleration", "cluster.json", "runs"),
        ("own-webhook-ignored", "cluster.json", "pending"),
        ("sidecar-injection", "cluster.yaml", "unknown"),
    ],
)
def test_reported_faults(case, cluster, expected, fault, cli):
    fault(f"hidden-pods/{case}")
    assert json.loads(cli("simulate", "-o", "json", "--cluster", cluster, "release.yaml").out)["verdict"] == expected


@pytest.mark.parametrize(
    ("cluster", "own", "expected"),
    [
        ([WHOLE, OPTED_IN, OWN], PROFILE, "pending"),
        ([WHOLE, OPTED_IN, OWN], None, "unknown"),
        ([WHOLE, namespace(), OWN], PROFILE, "runs"),
        ([WHOLE, OPTED_IN], PROFILE, "runs"),
        ([record("MutatingWebhookConfiguration"), OPTED_IN], PROFILE, "unknown"),
        ([WHOLE, OPTED_IN, webhook("placer", matchConditions=[{"name": "a"}])], PROFILE, "unknown"),
    ],
)
def test_placers_own_webhook(cluster, own, expected):
    assert verdict(app(cpu="2"), *cluster, own=own) == expected


@pytest.mark.parametrize("flags", [(), ("--for", "kyverno")])
def test_placers_own_policy_as_a_snapshot_keeps_it(flags, cli):
    write("placer.yaml", PROFILE)
    policy = list(map(redacted, load_all(cli("policy", *flags).out)[:-2]))
    assert "expression" not in repr(policy)
    assert verdict(app(cpu="2"), WHOLE, OPTED_IN, *policy, own=PROFILE) == "pending"
    # At admission a CronJob's pod is a Job's, and no rule holds for that.
    assert verdict(app(cpu="2", kind="Job"), WHOLE, OPTED_IN, *policy, own=PROFILE) == "runs"
    cluster = write("cluster.json", listed(WHOLE, OPTED_IN, *policy, NODES[1]))
    assert cli("check", "--strict", "--cluster", cluster, write("app.json", app())).code == 0


def test_a_conflict_may_be_refused():
    answer = simulate([app(nodeSelector={"pool": "other"})], [*NODES, WHOLE, OPTED_IN, OWN], profile(PROFILE))
    assert (answer["verdict"], "--deny-conflicts" in str(reason(answer))) == ("unknown", True)


def test_a_snapshot_keeps_no_address_of_a_webhook():
    hook = webhook(
        "a", clientConfig={"url": "https://a/hunter2"}, matchConditions=[{"name": "n", "expression": "hunter2"}]
    )
    assert redacted(hook)["webhooks"] == [{"name": "a", "rules": RULES, "matchConditions": [{"name": "n"}]}]


@pytest.mark.parametrize(("others", "expected"), [([webhook("other")], "runs"), ([], "unknown")])
def test_what_running_pods_have_is_added_while_something_can_add_it(others, expected):
    old, new = (app(nodeSelector={"pool": "batch"}, image=each) for each in ("app:1", "app:2"))
    assert verdict(new, WHOLE, namespace(), *others, *live(old, tolerations=[TOLERATION])) == expected


def test_a_learned_selector_and_sidecar_count():
    old, new = app(), app(replicas=3, cpu="300m")
    added = {"nodeSelector": {"pool": "batch"}, "tolerations": [TOLERATION]}
    containers = [*old["spec"]["template"]["spec"]["containers"], container("proxy", requests={"cpu": "100m"})]
    cluster = [WHOLE, namespace(), webhook("other")]
    assert verdict(new, *cluster, *live(old, **added)) == "runs"
    assert verdict(new, *cluster, *live(old, **added, containers=containers)) == "pending"


def test_a_pod_of_an_earlier_template_teaches_nothing():
    selecting = app(kind="StatefulSet", nodeSelector={"pool": "batch"})
    stateful_set, pod = running(selecting, "b0", tolerations=[TOLERATION])
    stateful_set = {**stateful_set, "status": {"updateRevision": "newer"}}
    new = app(kind="StatefulSet", nodeSelector={"pool": "batch"}, image="app:2")
    assert verdict(new, WHOLE, namespace(), webhook("other"), stateful_set, pod) == "pending"


PEER = bare("peer", "n0", containers=[container(), container("istio-proxy", requests={"cpu": "500m"})])


@pytest.mark.parametrize("peers", [[PEER], []])
@pytest.mark.parametrize(("cpu", "expected"), [("100m", "runs"), ("850m", "unknown"), ("2", "pending")])
def test_a_guessed_sidecar_gives_unknown_only_if_it_decides(cpu, expected, peers):
    cluster = [WHOLE, namespace(**{"istio-injection": "enabled"}), webhook("istio"), *peers]
    assert verdict(app(replicas=4, cpu=cpu), *cluster) == expected


def test_a_workload_can_opt_out_and_a_label_alone_injects_nothing():
    labelled, release = namespace(**{"istio-injection": "enabled"}), app(replicas=4, cpu="850m")
    assert verdict(release, WHOLE, labelled, PEER) == "runs"
    release["spec"]["template"]["metadata"]["labels"]["sidecar.istio.io/inject"] = "false"
    assert verdict(release, WHOLE, labelled, webhook("istio"), PEER) == "runs"
