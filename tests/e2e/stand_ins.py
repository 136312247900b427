"""What a control plane lacks without machines: a kubelet and a storage provisioner, each as small as can be."""

import threading
import time

import urllib3

MERGE = "application/merge-patch+json"
DRIVER = "disk.csi.example"
ZONE = "topology.kubernetes.io/zone"
# A pod whose image has one of these names ends at once, in that phase.
ENDINGS = {"succeeds": "Succeeded", "fails": "Failed"}


class StandIns:
    """Marks bound pods ready, finishes deletions and provisions volumes. It decides nothing about placement."""

    def __init__(self, plane):
        self.plane, self.stopped, self.errors = plane, False, []
        self.last_change = time.monotonic()
        self.messages, self.probes = set(), set()
        self._states = {}
        for path, handle in (("/api/v1/pods", self._pod), ("/api/v1/persistentvolumeclaims", self._claim)):
            threading.Thread(target=self._follow, args=(path, handle), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stopped = True

    def _follow(self, path, handle):
        while not self.stopped:
            try:
                for event in self.plane.watch(path):
                    if event["type"] != "ERROR":
                        handle(event["object"], gone=event["type"] == "DELETED")
            except urllib3.exceptions.HTTPError:
                time.sleep(0.2)
            except Exception as error:
                self.errors.append(error)

    def _is_new(self, obj, *state):
        if self._states.get(obj["metadata"]["uid"]) == state:
            return False
        self._states[obj["metadata"]["uid"]], self.last_change = state, time.monotonic()
        return True

    def _pod(self, pod, *, gone):
        metadata, node, phase = pod["metadata"], pod["spec"].get("nodeName"), pod["status"]["phase"]
        conditions = pod["status"].get("conditions", ())
        if probe := metadata.get("labels", {}).get("probe"):
            self.probes.update([probe] if conditions else [])
            return
        self.messages.update(each["message"] for each in conditions if each.get("reason") == "Unschedulable")
        self._is_new(pod, node, phase, gone, "deletionTimestamp" in metadata)
        if gone or not node:
            return
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            if metadata.get("finalizers") and phase in ("Pending", "Running"):
                body = {"metadata": {"uid": metadata["uid"]}, "status": {"phase": "Failed"}}
                self.plane.call("PATCH", f"{path}/status", body, check=False, content_type=MERGE)
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self.plane.call("DELETE", path, options, check=False)
        elif phase == "Pending":
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            phase = ENDINGS.get(pod["spec"]["containers"][0]["image"], "Running")
            ready = {"type": "Ready", "status": str(phase == "Running"), "lastTransitionTime": now}
            status = {"phase": phase, "startTime": now, "conditions": [*conditions, ready]}
            body = {"metadata": {"uid": metadata["uid"]}, "status": status}
            self.plane.call("PATCH", f"{path}/status", body, check=False, content_type=MERGE)

    def _claim(self, claim, *, gone):
        metadata, spec = claim["metadata"], claim["spec"]
        annotations = metadata.get("annotations", {})
        ours = annotations.get("volume.kubernetes.io/storage-provisioner") == DRIVER
        node = annotations.get("volume.kubernetes.io/selected-node")
        if not self._is_new(claim, ours, node, spec.get("volumeName")) or gone or not ours or "volumeName" in spec:
            return
        name = f"pvc-{metadata['uid']}"
        volume = {
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
            "storageClassName": spec["storageClassName"],
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        }
        # A disk made for a node lives in that node's zone. One made at once is reachable from everywhere.
        if node and (zone := self.plane.call("GET", f"/api/v1/nodes/{node}")["metadata"]["labels"].get(ZONE)):
            volume["nodeAffinity"] = on_nodes(ZONE, zone)
        self.plane.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume}, check=False)


def on_nodes(key, *values):
    """Return a volume's node affinity."""
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
    return {"required": {"nodeSelectorTerms": [term]}}
