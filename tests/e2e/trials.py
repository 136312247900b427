"""Apply random releases to a real control plane, and record what becomes of them. placer takes no part."""

import time
from concurrent.futures import ThreadPoolExecutor

from placer.kube.resources import BUILT_IN
from tests.e2e.control_plane import ControlPlane
from tests.e2e.random_clusters import SHARED, made
from tests.e2e.random_releases import KINDS, random_case
from tests.e2e.stand_ins import MERGE, StandIns
from tests.support.webhook import eventually

CONTROLLERS = (
    *("resourcequota", "disruption", "horizontalpodautoscaling", "garbagecollector"),
    *("persistentvolume-binder", "ephemeral-volume", "pvc-protection"),
)
FLAGS = {
    "kube-apiserver": ["--enable-priority-and-fairness=false"],
    # The scheduler then retries every waiting pod each 30 seconds, rather than after five minutes.
    "kube-scheduler": ["--pod-max-in-unschedulable-pods-duration=1s"],
    "kube-controller-manager": ["--concurrent-deployment-syncs=2", "--concurrent-replicaset-syncs=2"],
}
RETRY_SECONDS = 33
BY_KIND = {each.kind: each for each in BUILT_IN}


def run_trials(seeds, folder):
    """Return a record for each seed, and every message that the scheduler gave."""
    with ControlPlane(folder, controllers=CONTROLLERS, flags=FLAGS) as plane, StandIns(plane) as stand_ins:
        return Trials(plane, stand_ins).run([random_case(seed) for seed in seeds]), set(stand_ins.messages)


def path_of(kind, namespace=None, name=None):
    resource = BY_KIND[kind]
    parts = ["apis" if resource.group else "api", resource.api_version, namespace and f"namespaces/{namespace}"]
    return "/" + "/".join(filter(None, [*parts, resource.plural, name]))


def key_of(obj):
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


class Trials:
    def __init__(self, plane, stand_ins):
        self.plane, self.stand_ins, self.refusals = plane, stand_ins, {}
        self.apply(SHARED)

    def run(self, cases):
        self.apply_all(case.standing for case in cases)
        assert not self.refusals
        eventually(lambda: all(each["status"].get("used") for each in self.list("ResourceQuota")), 300)
        self.settle(1)
        self.apply_all(case.running for case in cases)
        self.settle(5)
        before = self.everything()
        self.apply_all(case.release for case in cases)
        self.settle(5)
        # A controller that was refused waits ever longer to try again, so wake those that are short.
        while True:
            last_change = self.stand_ins.last_change
            self.wake_controllers()
            self.settle(5)
            if self.stand_ins.last_change == last_change:
                self.settle(RETRY_SECONDS)
            if self.stand_ins.last_change == last_change:
                break
        after = self.everything()
        assert not self.stand_ins.errors
        return [self.record(case, before, after) for case in cases]

    def apply_all(self, groups):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.apply, groups))

    def apply(self, objects):
        for obj in objects:
            kind, namespace, name = key_of(obj)
            if kind in ("Deployment", "StatefulSet", "DaemonSet"):
                path = f"{path_of(kind, namespace, name)}?fieldManager=release&force=true"
                answer = self.plane.call("PATCH", path, obj, check=False, content_type="application/apply-patch+yaml")
            else:
                answer = self.plane.call("POST", f"{path_of(kind, namespace)}?fieldValidation=Strict", obj, check=False)
            if answer["kind"] == "Status":
                # Admission may refuse a pod or a claim. Anything else is a fault of the generator.
                assert kind in ("Pod", "PersistentVolumeClaim"), answer
                assert answer["code"] in (403, 422), answer
                self.refusals[kind, namespace, name] = answer["message"]

    def list(self, kind):
        items = self.plane.call("GET", path_of(kind))["items"]
        for each in items:
            each["metadata"].pop("managedFields", None)
        return [{"apiVersion": BY_KIND[kind].api_version, "kind": kind, **each} for each in items]

    def settle(self, seconds):
        """Return once no pod or claim has changed for a while, and the control plane has caught up."""
        self.round_trip()
        while True:
            last_change = self.stand_ins.last_change
            time.sleep(max(0, last_change + seconds - time.monotonic()))
            if self.stand_ins.last_change == last_change:
                self.round_trip()
            if self.stand_ins.last_change == last_change:
                return

    def round_trip(self):
        """Send a pod that fits nowhere through the controllers' queues and to the back of the scheduler's."""
        name = f"probe-{next(self.plane.numbers)}"
        pod = {
            "containers": [{"name": "a", "image": "a"}],
            "nodeSelector": {"case": "none"},
            "priorityClassName": "low",
        }
        template = {"metadata": {"labels": {"probe": name}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"probe": name}}, "template": template}
        self.apply([made("apps/v1", "Deployment", name, "default", spec=spec)])
        eventually(lambda: name in self.stand_ins.probes, 900)

    def wake_controllers(self):
        stamp = {"metadata": {"labels": {"woken": str(next(self.plane.numbers))}}}
        for kind in ("ReplicaSet", "StatefulSet", "DaemonSet", "Job"):
            for each in self.list(kind):
                if each["metadata"]["namespace"] != "default" and not is_complete(each):
                    self.plane.call("PATCH", path_of(*key_of(each)), stamp, content_type=MERGE)

    def everything(self):
        """Return every object, by the name of its case. Those that all cases share are under ""."""
        cases = {}
        for obj in (each for kind in BY_KIND for each in self.list(kind)):
            owner = obj["spec"].get("storageClassName") if obj["kind"] == "PersistentVolume" else None
            owner = owner or obj["metadata"].get("namespace") or obj["metadata"]["name"]
            shared = obj["kind"] in ("PriorityClass", "RuntimeClass", "CSIDriver")
            cases.setdefault("" if shared else owner.partition("-")[0], []).append(obj)
        return cases

    def record(self, case, before, after):
        live = {key_of(each): each for each in after[case.name]}
        pods = [each for each in after[case.name] if each["kind"] == "Pod"]
        outcomes = []
        for kind, namespace, name in (key_of(each) for each in case.release if each["kind"] in KINDS):
            obj = live.get((kind, namespace, name))
            outcome = {"kind": kind, "namespace": namespace, "name": name, "runs": bool(obj) and is_complete(obj)}
            status = {key: value for key, value in (obj or {}).get("status", {}).items() if isinstance(value, int)}
            outcomes.append(outcome | {"status": status})
        refusals = [
            message for (_, namespace, _), message in self.refusals.items() if namespace.partition("-")[0] == case.name
        ]
        refusals += [
            condition["message"]
            for each in after[case.name]
            if each["kind"] == "ReplicaSet"
            for condition in each["status"].get("conditions", ())
        ]
        return {
            "seed": case.seed,
            "cluster": before[""] + before[case.name],
            "release": case.release,
            "runs": all(each["runs"] for each in outcomes)
            and not any(key_of(each) in self.refusals for each in case.release),
            "workloads": outcomes,
            "refusals": refusals,
            "pods": {"/".join(key_of(each)[1:]): whereabouts(each) for each in pods},
        }


def whereabouts(pod):
    """Return a pod's node, or the scheduler's reason for giving it none."""
    return pod["spec"].get("nodeName") or " ".join(
        each.get("message", "") for each in pod["status"].get("conditions", ())
    )


def is_complete(obj):
    """Whether every pod that a workload asks for is ready, and its rollout has gone as far as it is meant to."""
    kind, spec, status = obj["kind"], obj["spec"], obj["status"]
    if kind == "Pod":
        return status["phase"] == "Running"
    if kind == "Job":
        return status.get("ready", 0) == min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
    strategy = spec.get("updateStrategy", {})
    if kind == "DaemonSet":
        wanted, ready, updated = (
            status.get(key, 0) for key in ("desiredNumberScheduled", "numberReady", "updatedNumberScheduled")
        )
        return ready == wanted and (updated == wanted or strategy["type"] == "OnDelete")
    wanted = spec["replicas"]
    if not status.get("replicas", 0) == status.get("readyReplicas", 0) == wanted:
        return False
    held_back = strategy.get("rollingUpdate", {}).get("partition", 0)
    return (
        kind == "ReplicaSet"
        or strategy.get("type") == "OnDelete"
        or status.get("updatedReplicas", 0) >= wanted - held_back
    )
