"""Builders for the simulation's tests."""

import copy

import placer
from placer.cluster.reader import RECORD_KIND, RECORD_VERSION
from placer.kube.resources import BUILT_IN
from tests.support.helpers import REQUIRED, container, node, pod, workload

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def made(api_version, kind, name, namespace=None, **body):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def record(*unlisted):
    """Say, as `placer snapshot` does, that every kind but some was listed."""
    kinds = [{"group": each.group, "kind": each.kind} for each in BUILT_IN]
    gaps = [{**each, "reason": "forbidden"} for each in kinds if each["kind"] in unlisted]
    return {"apiVersion": RECORD_VERSION, "kind": RECORD_KIND, "listed": kinds, "unlisted": gaps}


def nodes(number, zones="", cpu="4", labels=None, taints=(), prefix="n", **allocatable):
    """Return nodes, dealt out to zones whose names are single letters."""
    own = [{ZONE: zones[index % len(zones)]} if zones else {} for index in range(number)]
    return [
        node(f"{prefix}{i}", {**each, **(labels or {})}, taints, cpu=cpu, **allocatable) for i, each in enumerate(own)
    ]


def sized(cpu, image="app:1"):
    return [container(image=image, requests={"cpu": cpu}) if cpu else container(image=image)]


def app(name="web", replicas=1, cpu="100m", kind="Deployment", top=None, image="app:1", namespace="default", **spec):
    result = workload(kind, name, {"namespace": namespace}, **{"containers": sized(cpu, image), **spec})
    if kind != "DaemonSet":
        result["spec"]["parallelism" if kind == "Job" else "replicas"] = replicas
    result["spec"].update(top or {})
    return result


def bare(name, on=None, cpu="100m", labels=None, phase="Running", namespace="default", **spec):
    metadata = {"namespace": namespace, "labels": labels or {}}
    result = pod(name, metadata, **{"containers": sized(cpu), **({"nodeName": on} if on else {}), **spec})
    return {**result, "status": {"phase": phase if on else "Pending"}}


def resized(old, new, reason=None, **spec):
    """Return a pod on n0 that runs with one amount of CPU, and asks for another."""
    result = bare("resized", "n0", new, **spec)
    name, requests = result["spec"]["containers"][0]["name"], {"cpu": old}
    result["status"] |= {
        "containerStatuses": [{"name": name, "resources": {"requests": requests}, "allocatedResources": requests}],
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}] if reason else [],
    }
    return result


def running(obj, *homes, **spec):
    """Return an object as the cluster has it, with a pod on each of some nodes. None stands for no node."""
    name, kind, template = obj["metadata"]["name"], obj["kind"], obj["spec"]["template"]
    key, owner = "controller-revision-hash", {"apiVersion": obj["apiVersion"], "kind": kind, "name": name}
    if kind == "Deployment":
        key, owner = "pod-template-hash", {**owner, "kind": "ReplicaSet", "name": f"{name}-abc"}
    pods = []
    for index, home in enumerate(homes):
        labels = {**template["metadata"]["labels"], key: "abc"}
        own = bare(
            f"{name}-{index}", home, None, labels, namespace=obj["metadata"]["namespace"], **template["spec"], **spec
        )
        own["metadata"]["ownerReferences"] = [{**owner, "controller": True}]
        for claim in obj["spec"].get("volumeClaimTemplates", ()):
            own["spec"] |= mounts(f"{claim['metadata']['name']}-{name}-{index}")
        pods.append(own)
    return copy.deepcopy([obj, *pods])


def term(name="web", key=HOST, **more):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}, **more}


def apart(name="web", key=HOST, **more):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term(name, key, **more)]}}}


def near(name="web", key=HOST, **more):
    return {"affinity": {"podAffinity": {REQUIRED: [term(name, key, **more)]}}}


def spread(name="web", key=ZONE, **more):
    return {
        "topologySpreadConstraints": [term(name, key, **{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **more})]
    }


def on_port(number=80, **more):
    return {"containers": [{**container(), "ports": [{"containerPort": number, "hostPort": number, **more}]}]}


def mounts(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def claim_spec(storage_class="disk", mode="ReadWriteOnce", **more):
    return {
        "storageClassName": storage_class,
        "accessModes": [mode],
        "resources": {"requests": {"storage": "1Gi"}},
        **more,
    }


def volume(name, key=ZONE, value="a", storage_class="disk", **more):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
    spec = {"storageClassName": storage_class, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}
    return made(
        "v1",
        "PersistentVolume",
        name,
        spec={**spec, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}, **more},
    )


def bound(name, zone="a", mode="ReadWriteOnce"):
    """Return a claim and its disk."""
    claim = made("v1", "PersistentVolumeClaim", name, "default", spec=claim_spec(mode=mode, volumeName=f"pv-{name}"))
    return [claim, volume(f"pv-{name}", value=zone, csi={"driver": "disk.example"})]


def storage_class(provisioner="disk.example", mode="WaitForFirstConsumer", **more):
    return made("storage.k8s.io/v1", "StorageClass", "disk", provisioner=provisioner, volumeBindingMode=mode, **more)


def csi_node(name, limit, driver="disk.example"):
    drivers = [{"name": driver, "nodeID": name, "allocatable": {"count": limit}}]
    return made("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


def attachment(volume_name, on="n0", **more):
    spec = {"attacher": "disk.example", "nodeName": on, "source": {"persistentVolumeName": volume_name}}
    return made("storage.k8s.io/v1", "VolumeAttachment", f"csi-{volume_name}", spec=spec, **more)


def quota(hard, **spec):
    return made("v1", "ResourceQuota", "q", "default", spec={"hard": hard, **spec})


def priority(name="high", value=1000, **more):
    return made("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def simulate(release, cluster, profile=None):
    return placer.simulate(release, [record(), *cluster], profile)


def brief(answer, name=None):
    """Return a workload's verdict, how many of its pods run, and its deciding cause."""
    (own,) = (each for each in answer["workloads"] if name in (None, each["name"]))
    return own["verdict"], own["scheduled"], *(each["id"] for each in own["reasons"][:1])


def reason(answer, name=None):
    return next(each for each in answer["workloads"] if name in (None, each["name"]))["reasons"][0]


def finding_ids(answer):
    return [each["id"] for each in answer["findings"]]
