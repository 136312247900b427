"""Seeded profiles, and pods as admission meets them, from few enough words that rules match and pools clash."""

from tests.e2e.random_pods import some
from tests.support.helpers import PREFERRED, REQUIRED

NAMESPACES = ["shop", "ml-1", "ml-2"]
GROUP, KARPENTER, ARCH = "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool", "kubernetes.io/arch"
TYPE, ZONE = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"
LABELS = {
    "pool": ["a", "b", "c"],
    "example.com/gen": ["3", "5", "x"],
    GROUP: ["a", "b"],
    KARPENTER: ["a", "b"],
    ARCH: ["amd64", "arm64"],
    ZONE: ["z1", "z2"],
}
ASKED = {**LABELS, "disk": ["ssd"], TYPE: ["m5.large", "m6g.large"], "beta.kubernetes.io/arch": ["arm64"]}
TAINTS = ["t=1:NoSchedule", "t=2:NoSchedule", "t:NoSchedule", "t=1", "u=:NoExecute", "u", "v=1:PreferNoSchedule"]
GPU, QUEUE = "nvidia.com/gpu", "kueue.x-k8s.io/queue-name"
DEVICES = [GPU, "amd.com/gpu", "rdma/hca", "squat.ai/video", "squat.ai/gpu", "example.com/FUSE"]
NAMES = ["web", "web-2", "db", "a.b", "trainer"]
OWNERS = [
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("batch.volcano.sh/v1alpha1", "Job"),
    ("kubeflow.org/v1", "PyTorchJob"),
    ("ray.io/v1", "RayCluster"),
]
CONDITIONS = {
    "kind": ["Deployment", "job", "batch.volcano.sh/Job", "apps/v1/*Set", "Pod", "core/Pod", "Rollout"],
    "name": ["web", "web*", "[a-d]?", "[!w]*", "a.b", "*-[0-9]"],
    "namespace": ["shop", "ml-*", "ml-[!1]"],
    "component": ["worker", "launcher", "PRED*", "transformer"],
    "image": ["app", "*/app", "*:2", "registry.example:5000/app", "*@sha256:*"],
    "labels": ["tier", "!tier", "tier in (a, b)", "tier!=a", "gen>3", "gen<5,tier", {"tier": "a"}, QUEUE],
    "annotations": ["note", {"note": 'it\'s "$x" \\ é'}],
    "requests": [GPU, "*.com/*", "memory"],
    "accelerator": [True, False],
    "storage": [True, False],
}
SIZES = [
    {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "2Gi"}},
    {"limits": {"cpu": "1500m"}},
    {"requests": {GPU: 1}},
    {"requests": {"cpu": "100m"}, "limits": {GPU: 2}},
]
PROBE = {"labels": {"pool": "probe"}, "taints": ["probe:NoSchedule"]}


def maybe(rng, chance, **entries):
    return entries if rng.random() < chance else {}


def labels(rng, known, *counts):
    return {key: rng.choice(known[key]) for key in rng.sample(sorted(known), rng.choice(counts))}


def random_pool(rng):
    own = labels(rng, LABELS, 1, 1, 1, 2)
    others = {
        key: [value, rng.choice([None, "y"])] for key, value in labels(rng, LABELS, 0, 1).items() if key not in own
    }
    requirement = {"key": "example.com/gen", "operator": "Gt", "values": ["2"]}
    is_open = not {*own, *others} & {"example.com/gen", ARCH}
    return {
        "labels": own,
        "otherLabels": others,
        "taints": list(
            {each.partition("=")[0].partition(":")[0]: each for each in rng.sample(TAINTS, rng.randrange(3))}.values()
        ),
        **maybe(rng, 0.3, tolerate="exists"),
        **maybe(rng, 0.2, tolerations=[{"key": rng.choice("tw"), "operator": "Exists"}]),
        **maybe(rng, 0.2, resources=rng.choice(SIZES)),
        **maybe(rng, 0.2, workloadLabels={QUEUE: rng.choice("ab")}),
        **maybe(rng, 0.2 * is_open, requirements=rng.choice([[], [requirement]])),
    }


def random_match(rng):
    def group():
        return {key: rng.choice(CONDITIONS[key]) for key in rng.sample(sorted(CONDITIONS), rng.choice([1, 1, 2]))}

    return some(rng, group, 1, 1, 2)


def random_profile(rng):
    pools = {name: random_pool(rng) for name in ["a", "b", "c-1", "d.e", "f"]}

    def rule():
        choices = [{"pool": rng.sample(sorted(pools), count)} for count in (1, 1, 1, 2, 3)]
        choice = rng.choice([*choices, {"pool": "*"}, {"skip": True}, {"onConflict": "keep"}])
        if "skip" not in choice:
            choice |= maybe(rng, 0.4, mode=rng.choice(["require", "prefer", "tolerate"]))
        if "skip" not in choice and choice.get("mode") in (None, "require"):
            choice |= maybe(rng, 0.3, resources=rng.choice(SIZES), **maybe(rng, 0.3, container="side"))
        return {"match": random_match(rng), **maybe(rng, 0.3, exclude=random_match(rng)), **choice}

    last = {"pool": rng.sample(sorted(pools), rng.choice([1, 2]))}
    return {
        "pools": {**pools, "old": {"labels": {"pool": "old"}, "retired": True}, "probe": PROBE},
        "rules": [*some(rng, rule, 4, 7, 24), last],
        **maybe(rng, 0.3, allPools={"taints": ["all=1:NoSchedule"]}),
        **maybe(rng, 0.3, onConflict="keep"),
    }


def requirement(rng):
    key, operator = rng.choice(sorted(ASKED)), rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("Gt", "Lt"):
        return {"key": "example.com/gen", "operator": operator, "values": [rng.choice("2345")]}
    values = rng.sample(ASKED[key], rng.randint(1, len(ASKED[key]))) if "In" in operator else []
    return {"key": key, "operator": operator, **({"values": values} if values else {})}


def term(rng):
    field = {"key": "metadata.name", "operator": "In", "values": ["n1"]}
    return {
        "matchExpressions": some(rng, lambda: requirement(rng), 0, 1, 1, 1, 2, 3),
        **maybe(rng, 0.1, matchFields=[field]),
    }


def toleration(rng):
    spelling = rng.choice([{"operator": "Exists"}, {"value": rng.choice("12")}, {"operator": "Equal"}])
    key = {} if spelling.get("operator") == "Exists" and rng.random() < 0.1 else {"key": rng.choice("tuvw")}
    return {**key, **spelling, **maybe(rng, 0.5, effect=rng.choice(["NoSchedule", "NoExecute"]))}


def container(rng, name):
    sizes = [{}, {}, {"requests": {"cpu": "2"}}, {"limits": {"cpu": "500m", "memory": "512Mi"}}]
    sizes += [{"requests": {"memory": "3Gi"}}, {"limits": {rng.choice(DEVICES): rng.choice([0, 1, 4])}}]
    image = rng.choice(["app", "app:2", "registry.example:5000/app", "r.example/app:1@sha256:" + "0" * 64, "other"])
    return {"name": name, "image": image, "resources": rng.choice(sizes)}


def random_pod(rng):
    name, marks = rng.choice(NAMES), labels(rng, {"tier": "abc", "gen": "35x", QUEUE: "ab"}, 0, 1, 2)
    components = {"training.kubeflow.org/replica-type": ["Worker", "launcher"], "volcano.sh/task-spec": ["worker"]}
    marks |= labels(rng, components, 0, 0, 1)
    if rng.random() < 0.15:
        marks |= {"serving.kserve.io/inferenceservice": name, "component": rng.choice(["predictor", "transformer"])}
    notes = {
        "note": ["x", 'it\'s "$x" \\ é'],
        "placer/pool": ["a", " b ", "f", "old", "none"],
        "placer/skip": ["false", "yes"],
        "opendatahub.io/hardware-profile-name": ["a", "none"],
        "kubectl.kubernetes.io/default-container": ["side"],
    }
    metadata = {rng.choice(["name", "generateName"]): name, "annotations": labels(rng, notes, 0, 0, 0, 1, 2)}
    if rng.random() < 0.8:
        version, kind = rng.choice(OWNERS)
        if kind == "ReplicaSet":
            marks[rng.choice(["pod-template-hash", "rollouts-pod-template-hash", "tier"])], name = "h1", f"{name}-h1"
        owner = {"apiVersion": version, "kind": kind, "name": name, "uid": "1", "controller": rng.random() < 0.9}
        metadata["ownerReferences"] = [owner]
    names = rng.sample(["web", "side", "pytorch", "kserve-container"], rng.choice([1, 1, 2]))
    affinity = {
        **maybe(rng, 0.4, **{REQUIRED: {"nodeSelectorTerms": some(rng, lambda: term(rng), 1, 2, 3)}}),
        **maybe(rng, 0.2, **{PREFERRED: [{"weight": 5, "preference": term(rng)}]}),
    }
    volume = rng.choice([{"emptyDir": {}}, {"persistentVolumeClaim": {"claimName": "c"}}])
    spec = {
        "containers": [container(rng, each) for each in names],
        "initContainers": some(rng, lambda: container(rng, "init"), 0, 0, 1),
        "nodeSelector": labels(rng, ASKED, 0, 0, 0, 1, 2),
        "tolerations": some(rng, lambda: toleration(rng), 0, 0, 1, 3),
        "volumes": [{"name": "v", **volume}],
        **maybe(rng, bool(affinity), affinity={"nodeAffinity": affinity}),
        **maybe(rng, 0.03, nodeName="n1"),
        **maybe(rng, 0.03, resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
        **maybe(rng, 0.05, resources={rng.choice(["requests", "limits"]): {"cpu": rng.choice(["2", "4500m", "16"])}}),
    }
    metadata |= {"labels": marks, "namespace": rng.choice(NAMESPACES)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
