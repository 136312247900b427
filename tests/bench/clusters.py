"""Large seeded clusters and releases."""

import json
import random
import uuid

from placer.cluster.redaction import redacted
from tests.e2e.judge import all_listed
from tests.e2e.random_clusters import GPU, HOST, made
from tests.e2e.stand_ins import ZONE
from tests.support.helpers import PREFERRED, REQUIRED, container

# Each pool's cores, GiB of memory, and nodes in every twenty.
POOLS = {"general": (8, 32, 10), "compute": (16, 32, 5), "memory": (8, 64, 4), "gpu": (16, 64, 1)}
POOL_OF = [name for name, (_, _, share) in POOLS.items() for _ in range(share)]
CREATED = "2025-01-01T00:00:00Z"


def nodes(count, scale=1):
    for index in range(count):
        name, pool = f"node-{index}", POOL_OF[index % len(POOL_OF)]
        cores, memory, _ = POOLS[pool]
        size = {
            "cpu": str(cores * scale),
            "memory": f"{memory * scale}Gi",
            "pods": "110",
            **({GPU: "4"} if pool == "gpu" else {}),
        }
        labels = {HOST: name, ZONE: f"zone-{index % 3}", "pool": pool, "kubernetes.io/os": "linux"}
        spec = {"taints": [{"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}]} if pool == "gpu" else {}
        status = {"allocatable": size, "capacity": size, "conditions": [{"type": "Ready", "status": "True"}]}
        yield made("v1", "Node", name, labels=labels, spec=spec, status=status)


def deployment(name, namespace, replicas, pod):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return made("apps/v1", "Deployment", name, namespace, spec=spec)


def apart(name, when=REQUIRED):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": name}}}
    return {
        "affinity": {
            "podAntiAffinity": {when: [term if when == REQUIRED else {"weight": 100, "podAffinityTerm": term}]}
        }
    }


def spread(name):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": name}}}]}


def mixed_release(pods, shapes, namespace):
    """Deployments that ask for about as much as 1,500 nodes have, so that packing decides how many pods fit."""
    rng = random.Random(0)
    for index in range(shapes):
        name, pool = f"app-{index}", rng.choice([None] * 20 + POOL_OF)
        main = container(
            requests={"cpu": f"{rng.randrange(250, 3750, 50)}m", "memory": f"{rng.randrange(512, 10240, 256)}Mi"}
        )
        pod = {"containers": [main], **({"nodeSelector": {"pool": pool}} if pool else {})}
        if pool == "gpu":
            main["resources"]["limits"] = {GPU: "1"}
            pod["tolerations"] = [{"key": "dedicated", "value": "gpu"}]
        if rng.random() < 0.05:
            main["ports"] = [{"containerPort": 80, "hostPort": rng.choice([8080, 9090])}]
        pod |= rng.choice([{}, {}, {}, apart(name), apart(name, PREFERRED)]) | rng.choice([{}, {}, spread(name)])
        yield deployment(name, namespace, pods // shapes + (index < pods % shapes), pod)


def careful_release(pods, shapes):
    """Deployments that all use anti-affinity and spread."""
    for name in (f"new-{index}" for index in range(shapes)):
        pod = {"containers": [container(requests={"cpu": "500m", "memory": "1Gi"})], **apart(name), **spread(name)}
        yield deployment(name, "team-0", pods // shapes, pod)


def busy_cluster(node_count, pod_count):
    """Yield a snapshot's items: two DaemonSets, and Deployments of 1 to 60 pods, a fifth with anti-affinity."""
    rng, machines = random.Random(0), list(nodes(node_count, scale=2))
    names = [each["metadata"]["name"] for each in machines]
    untainted = [name for name, each in zip(names, machines, strict=True) if not each["spec"]]
    yield all_listed()
    yield from machines
    yield from (made("v1", "Namespace", f"team-{index}") for index in range(100))
    for name in ("logs", "network"):
        pod = {
            "containers": [container(requests={"cpu": "50m", "memory": "64Mi"})],
            "tolerations": [{"operator": "Exists"}],
        }
        agent = _live(deployment(name, "team-0", None, pod) | {"kind": "DaemonSet"}, rng)
        del agent["spec"]["replicas"]
        yield redacted(agent)
        yield from _pods(agent, names, rng)
    placed, wanted = 0, pod_count - 2 * node_count
    while placed < wanted:
        name, namespace, replicas = (
            f"old-{placed}",
            f"team-{rng.randrange(100)}",
            min(rng.randint(1, 60), wanted - placed),
        )
        requests = {"cpu": f"{rng.randrange(50, 500, 10)}m", "memory": f"{rng.randrange(64, 1024, 64)}Mi"}
        pod = {"containers": [container(image=f"registry.example/{name}:1", requests=requests)]}
        owner = _live(deployment(name, namespace, replicas, pod | (apart(name) if rng.random() < 0.2 else {})), rng)
        replica_set = _live(deployment(name, namespace, replicas, owner["spec"]["template"]["spec"]), rng, owner)
        replica_set["kind"], replica_set["metadata"]["name"] = "ReplicaSet", f"{name}-5d9c7b6f8"
        yield from map(redacted, (owner, replica_set))
        yield from _pods(replica_set, [untainted[(placed + index) % len(untainted)] for index in range(replicas)], rng)
        placed += replicas


def _live(obj, rng, owner=None):
    obj["metadata"] |= {"uid": str(uuid.UUID(int=rng.getrandbits(128))), "creationTimestamp": CREATED}
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
            key: owner["metadata"][key] for key in ("name", "uid")
        }
        obj["metadata"]["ownerReferences"] = [reference | {"controller": True}]
    return obj


def _pods(owner, node_names, rng):
    template, metadata = owner["spec"]["template"], owner["metadata"]
    patience = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    defaults = {
        "tolerations": [{"key": f"node.kubernetes.io/{key}", **patience} for key in ("not-ready", "unreachable")],
        "schedulerName": "default-scheduler",
        "priority": 0,
        "preemptionPolicy": "PreemptLowerPriority",
        "restartPolicy": "Always",
    }
    conditions = [{"type": key, "status": "True"} for key in ("Ready", "PodScheduled")]
    for index, node in enumerate(node_names):
        spec = defaults | template["spec"] | {"nodeName": node}
        if owner["kind"] == "DaemonSet":
            term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
            spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
        status = {"phase": "Running", "startTime": CREATED, "conditions": conditions}
        name, labels = f"{metadata['name']}-{index:05x}", template["metadata"]["labels"]
        yield _live(made("v1", "Pod", name, metadata["namespace"], labels, spec=spec, status=status), rng, owner)


def as_snapshot(items):
    """Return the text that `placer snapshot` would print."""
    lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in items)
    return f'{{"apiVersion":"v1","kind":"List","items":[\n{lines}\n]}}\n'


def unlike_nodes(count):
    """Nodes of which few have the same size."""
    rng = random.Random(1)
    for each in nodes(count):
        size = each["status"]["allocatable"]
        size["cpu"] = f"{int(size['cpu']) * 1000 - rng.randrange(0, 900, 10)}m"
        size["memory"] = f"{int(size['memory'][:-2]) * 1024 - rng.randrange(0, 2048, 16)}Mi"
        yield each


def small_objects(count, sizes, namespace):
    """Pods and Jobs of one pod, each with labels of its own, in no order. Together they nearly fill 1,500 nodes."""
    rng = random.Random(0)
    asked = [
        {"cpu": f"{rng.randrange(250, 3250, 50)}m", "memory": f"{rng.randrange(512, 9216, 256)}Mi"}
        for _ in range(sizes)
    ]
    for index in range(count):
        name, pod = f"task-{index}", {"containers": [container(requests=rng.choice(asked))], "restartPolicy": "Never"}
        if index % 2:
            yield made("v1", "Pod", name, namespace, {"task": name}, spec=pod)
        else:
            yield made(
                "batch/v1",
                "Job",
                name,
                namespace,
                spec={"template": {"metadata": {"labels": {"task": name}}, "spec": pod}},
            )


def waiting_jobs(count):
    """Pending pods, ten to a Job, of a few sizes that fit no node."""
    rng = random.Random(0)
    for index in range(count // 10):
        pod = {"containers": [container(requests={"cpu": str(rng.randint(40, 45))})]}
        job = _live(deployment(f"job-{index}", "team-0", 10, pod) | {"apiVersion": "batch/v1", "kind": "Job"}, rng)
        yield from (each | {"status": {"phase": "Pending"}} for each in _pods(job, [None] * 10, rng))
