"""Builders of Kueue's and Volcano's objects."""

from tests.support.helpers import custom
from tests.support.simulating import app, made, sized

KUEUE, VOLCANO = "kueue.x-k8s.io/v1beta2", "scheduling.volcano.sh/v1beta1"


def volcano_job(minimum, *tasks, name="job", **more):
    """Each task is its replicas and its CPUs."""
    listed = [
        {"name": f"t{i}", "replicas": n, "template": {"spec": {"containers": sized(cpu)}}}
        for i, (n, cpu) in enumerate(tasks)
    ]
    return custom(
        "batch.volcano.sh/v1alpha1",
        "Job",
        {"minAvailable": minimum, "schedulerName": "volcano", "tasks": listed, **more},
        name,
    )


def cluster_queue(name, flavors, status=None, **spec):
    """`flavors` maps each name to its line for cpu."""
    listed = [{"name": flavor, "resources": [{"name": "cpu", **line}]} for flavor, line in flavors.items()]
    groups = [{"coveredResources": ["cpu"], "flavors": listed}]
    return [
        made(
            KUEUE,
            "ClusterQueue",
            name,
            spec={"namespaceSelector": {}, "resourceGroups": groups, **spec},
            status=status or {},
        ),
        made(KUEUE, "LocalQueue", name, "default", spec={"clusterQueue": name}),
    ]


def flavor(name="default-flavor", **spec):
    return made(KUEUE, "ResourceFlavor", name, spec=spec)


def queued(pods, queue="team-a", name="job", **spec):
    job = app(name, pods, "1", "Job", {"suspend": True}, **spec)
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": queue}
    return job


def reserved(cpus):
    return {"flavorsReservation": [{"name": "default-flavor", "resources": [{"name": "cpu", "total": cpus}]}]}
