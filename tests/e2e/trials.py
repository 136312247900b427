"""Apply random releases to a real control plane, and record what becomes of them. placer takes no part."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from placer.kube.resources import BUILT_IN
from tests.e2e.control_plane import ControlPlane
from tests.e2e.random_clusters import HOST, SHARED, made
from tests.e2e.random_deploys import random_deploy
from tests.e2e.random_releases import KINDS
from tests.e2e.stand_ins import MERGE, StandIns
from tests.e2e.tools import tool
from tests.support.helpers import write
from tests.support.webhook import eventually

CONTROLLERS = (
    *("resourcequota", "disruption", "horizontalpodautoscaling", "garbagecollector"),
    *("persistentvolume-binder", "ephemeral-volume", "pvc-protection", "resourceclaim-controller"),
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
        trials = Trials(plane, stand_ins)
        try:
            return trials.run([random_deploy(seed) for seed in seeds]), set(stand_ins.messages)
        finally:
            for process in trials.helms.values():
                process.kill()
                process.communicate()


def path_of(kind, namespace=None, name=None):
    resource = BY_KIND[kind]
    parts = ["apis" if resource.group else "api", resource.api_version, namespace and f"namespaces/{namespace}"]
    return "/" + "/".join(filter(None, [*parts, resource.plural, name]))


def key_of(obj):
    return obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]


class Trials:
    def __init__(self, plane, stand_ins):
        self.plane, self.stand_ins, self.refusals = plane, stand_ins, {}
        self.helms, self.draining = {}, set()
        self.apply(SHARED)

    def run(self, cases):
        self.apply_all(case.standing for case in cases)
        assert not self.refusals
        eventually(lambda: all(each["status"].get("used") for each in self.list("ResourceQuota")), 300)
        self.settle(1)
        self.apply_all(case.running for case in cases)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(self.install, (case for case in cases if case.installed)))
        self.settle(5)
        before = self.everything()
        self.apply_all(case.release for case in cases if not case.is_for_helm)
        for case in (each for each in cases if each.is_for_helm):
            self.helms[case.name] = self.helm(case, case.release)
            with suppress(subprocess.TimeoutExpired):
                self.helms[case.name].wait(0.4)
        self.draining = {case.drained for case in cases if case.drained}
        for node in self.draining:
            self.plane.call("PATCH", path_of("Node", name=node), {"spec": {"unschedulable": True}}, content_type=MERGE)
            # A pod that tolerates the cordon would come back for ever.
            no_room = {"status": {"allocatable": {"pods": "0"}}}
            self.plane.call("PATCH", f"{path_of('Node', name=node)}/status", no_room, content_type=MERGE)
        self.round_trip()
        self.drain()
        self.settle(5)
        # A controller that was refused waits ever longer to try again, so wake those that are short.
        while True:
            last_change = self.stand_ins.last_change
            self.drain()
            self.wake_controllers()
            self.settle(5)
            if self.stand_ins.last_change == last_change:
                self.settle(RETRY_SECONDS)
            if self.stand_ins.last_change == last_change:
                break
        after = self.everything()
        assert not self.stand_ins.errors
        return [self.record(case, before, after) for case in cases]

    def helm(self, case, objects):
        """Start an upgrade, which goes on for as long as a hook of it does."""
        chart, home = self.plane.folder / "charts" / case.name, self.plane.folder / "helm"
        write(chart / "Chart.yaml", {"apiVersion": "v2", "name": "case", "version": "1.0.0"})
        write(chart / "templates" / "all.yaml", "\n---\n".join(map(json.dumps, objects)))
        flags = ["--install", "--disable-openapi-validation", "--timeout=1h", f"--kubeconfig={self.plane.kubeconfig}"]
        command = [tool(f"helm{3 + case.seed % 2}"), "upgrade", "release", chart, "-n", case.name, *flags]
        env = {"HOME": str(home), "KUBECACHEDIR": str(home)}
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=env)

    def install(self, case):
        process = self.helm(case, case.installed)
        errors = process.communicate()[1]
        assert process.returncode == 0, errors

    def drain(self):
        """Evict what is left on the cordoned nodes, as `kubectl drain` does, and delete each node that is empty."""
        pods = [each for each in self.list("Pod") if each["spec"].get("nodeName") in self.draining]
        leaving = [each for each in pods if must_leave(each)]
        for each in leaving:
            eviction = made("policy/v1", "Eviction", *reversed(key_of(each)[1:]))
            self.plane.call("POST", f"{path_of(*key_of(each))}/eviction", eviction, check=False)
        for node in self.draining - {each["spec"]["nodeName"] for each in leaving}:
            self.plane.call("DELETE", path_of("Node", name=node))
            for each in (each for each in pods if each["spec"]["nodeName"] == node):
                self.plane.call("DELETE", f"{path_of(*key_of(each))}?gracePeriodSeconds=0", check=False)
            self.draining.remove(node)
            self.stand_ins.last_change = time.monotonic()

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
                    self.plane.call("PATCH", path_of(*key_of(each)), stamp, check=False, content_type=MERGE)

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
        is_done = case.drained not in self.draining
        if case.drained:
            outcomes = list(after_drain(case, before[case.name], live))
        elif case.is_for_helm:
            is_done = self.helms[case.name].poll() is not None
            assert not is_done or self.helms[case.name].returncode == 0, self.helms[case.name].stderr.read()
            outcomes = list(after_helm(case, outcomes, live, is_done))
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
            "release_name": "release" if case.is_for_helm else "",
            "namespace": case.name,
            "without": [f"{HOST}={case.drained}"] if case.drained else [],
            "runs": is_done
            and all(each["runs"] for each in outcomes)
            and not any(key_of(each) in self.refusals for each in case.release),
            "workloads": outcomes,
            "refusals": refusals,
            "pods": {"/".join(key_of(each)[1:]): whereabouts(each) for each in pods},
        }


def must_leave(pod):
    owners = [each["kind"] for each in pod["metadata"].get("ownerReferences", ())]
    return pod["status"]["phase"] in ("Pending", "Running") and owners != ["DaemonSet"]


def after_drain(case, before, live):
    """Yield the outcome of each workload that had pods on the node: it runs if it has as many ready as it had."""

    def ready(obj):
        return obj["status"].get("ready" if obj["kind"] == "Job" else "readyReplicas", 0)

    moved = [each for each in before if each["kind"] == "Pod" and each["spec"].get("nodeName") == case.drained]
    stuck = [each for each in live.values() if each["kind"] == "Pod" and each["spec"].get("nodeName") == case.drained]
    # Where a budget stops the drain, it does not show whether the pods would have found nodes.
    apps, blocked = ({each["metadata"]["labels"]["app"] for each in own if must_leave(each)} for own in (moved, stuck))
    apps -= blocked
    for old in (each for each in before if each["kind"] in KINDS and not each["metadata"].get("ownerReferences")):
        kind, namespace, name = key_of(old)
        if old in moved and must_leave(old) if kind == "Pod" else f"{case.name}-{name}" in apps:
            runs = kind != "Pod" and ready(live[key_of(old)]) >= ready(old)
            yield {"kind": kind, "namespace": namespace, "name": name, "runs": runs}


def after_helm(case, outcomes, live, is_done):
    """While a hook is stuck, the cluster does not show which version of another workload is complete."""
    hooks = {key_of(each) for each in case.release if "helm.sh/hook" in each["metadata"].get("annotations", {})}
    for outcome in outcomes:
        key = (outcome["kind"], outcome["namespace"], outcome["name"])
        if key in hooks and key in live:
            has_ended = live[key]["status"].get("succeeded", 0) >= live[key]["spec"]["completions"]
            yield from [outcome | {"runs": has_ended}] if is_done or not has_ended else []
        elif key not in hooks and (is_done or key not in live):
            yield outcome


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
