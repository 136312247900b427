"""The standing parts of a random cluster: nodes, namespaces, storage, quotas and limits.

Many cases share one control plane. Each has namespaces, zones and app labels of its own, and its
pods select its nodes, so no case can see another.
"""

from tests.e2e.stand_ins import DRIVER, ZONE, on_nodes

HOST = "kubernetes.io/hostname"
GPU = "example.com/gpu"


def made(api_version, kind, name, namespace=None, labels=None, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


SHARED = [
    made("scheduling.k8s.io/v1", "PriorityClass", "low", value=-10),
    made("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000),
    made("scheduling.k8s.io/v1", "PriorityClass", "polite", value=2000, preemptionPolicy="Never"),
    made(
        "node.k8s.io/v1",
        "RuntimeClass",
        "sandbox",
        handler="vm",
        overhead={"podFixed": {"cpu": "250m", "memory": "512Mi"}},
    ),
    made("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={}),
]


class RandomCluster:
    def __init__(self, rng, name):
        self.rng, self.name = rng, name
        self.namespaces = [name, f"{name}-other"]
        self.zones = [f"{name}-{letter}" for letter in "abc"[: rng.choice([1, 2, 2, 3, 3])]]
        self.pools = ["general", *(pool for pool in ("gpu", "spot") if self.chance(0.3))]
        self.nodes = []
        for pool in self.pools:
            self._add_pool(pool)
        self.objects = [made("v1", "Namespace", each, labels={"team": each}) for each in self.namespaces]
        self.objects += self.nodes
        self.has_storage = self.chance(0.45)
        if self.has_storage:
            self.objects += self._storage()
        if self.chance(0.15):
            self.objects.append(self._limit_range())
        if self.chance(0.18):
            self.objects.append(self._quota())

    def chance(self, probability):
        return self.rng.random() < probability

    def own_key(self, key):
        """Return a topology key that only this case's nodes have, with the same domains as `key`."""
        return f"{self.name}.example/{key.rpartition('/')[2]}"

    def _add_pool(self, pool):
        rng = self.rng
        cpu = rng.choice([2, 4, 4, 8, 8, 16])
        size = {"cpu": f"{cpu * 1000 - rng.choice([0, 70, 200])}m", "memory": f"{cpu * rng.choice([2, 4])}Gi"}
        size |= {"pods": str(rng.choice([4, 8, 110, 110, 110, 110])), "ephemeral-storage": "20Gi"}
        taints = []
        if pool == "gpu":
            size[GPU] = str(rng.choice([1, 2, 4]))
            taints = [{"key": "dedicated", "value": "gpu", "effect": rng.choice(["NoSchedule", "NoExecute"])}]
        elif pool == "spot":
            taints = [{"key": "dedicated", "value": "spot", "effect": rng.choice(["NoSchedule", "PreferNoSchedule"])}]
        for index in range(rng.randint(2, 6) if pool == "general" else rng.randint(1, 3)):
            name = f"{self.name}-{pool}-{index}"
            labels = {
                "case": self.name,
                "pool": pool,
                "kubernetes.io/os": "linux",
                HOST: name,
                self.own_key(HOST): name,
            }
            if not self.chance(0.02):
                zone = self.zones[index % len(self.zones)] if self.chance(0.85) else rng.choice(self.zones)
                labels |= {ZONE: zone, self.own_key(ZONE): zone}
            spec = {"taints": taints}
            if self.chance(0.04):
                cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
                spec = {"unschedulable": True, "taints": [*taints, cordon]}
            status = {"allocatable": size, "capacity": size, "conditions": [{"type": "Ready", "status": "True"}]}
            self.nodes.append(made("v1", "Node", name, labels=labels, spec=spec, status=status))

    def _storage(self):
        rng, late = self.rng, {"volumeBindingMode": "WaitForFirstConsumer"}
        zonal = dict(late)
        if self.chance(0.3):
            zones = rng.sample(self.zones, rng.randint(1, len(self.zones)))
            zonal["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": zones}]}]
        classes = {
            "zonal": {"provisioner": DRIVER, **zonal},
            "network": {"provisioner": DRIVER, "volumeBindingMode": "Immediate"},
            "local": {"provisioner": "kubernetes.io/no-provisioner", **late},
        }
        for name, body in classes.items():
            yield made("storage.k8s.io/v1", "StorageClass", f"{self.name}-{name}", **body)
        limit = rng.choice([1, 2, 3, 25, 25])
        for node in self.nodes:
            name = node["metadata"]["name"]
            driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": limit}}
            yield made("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]})
            if self.chance(0.6):
                spec = self._volume("local", rng.choice(["5Gi", "20Gi", "20Gi"]), "ReadWriteOnce")
                spec |= {"local": {"path": "/mnt/disk"}, "nodeAffinity": on_nodes(HOST, name)}
                yield made("v1", "PersistentVolume", f"{name}-disk", spec=spec)

    def _volume(self, storage_class, size, mode):
        return {
            "storageClassName": f"{self.name}-{storage_class}",
            "capacity": {"storage": size},
            "accessModes": [mode],
        }

    def claim_spec(self):
        """Return the spec of a new claim. Now and then its class does not exist."""
        kind = self.rng.choices(["zonal", "network", "local", "absent"], [12, 3, 4, 1])[0]
        return {
            "storageClassName": f"{self.name}-{kind}",
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": self.rng.choice(["1Gi", "1Gi", "10Gi"])}},
        }

    def add_bound_claim(self, name, namespace):
        """Add a claim that is bound to a disk in one zone."""
        mode = "ReadWriteOncePod" if self.chance(0.2) else "ReadWriteOnce"
        zone, volume = self.rng.choice(self.zones), f"{namespace}-{name}"
        spec = self._volume("zonal", "10Gi", mode) | {"csi": {"driver": DRIVER, "volumeHandle": volume}}
        spec["claimRef"] = {"namespace": namespace, "name": name}
        if self.chance(0.3):
            self.objects.append(made("v1", "PersistentVolume", volume, labels={ZONE: zone}, spec=spec))
        else:
            self.objects.append(
                made("v1", "PersistentVolume", volume, spec=spec | {"nodeAffinity": on_nodes(ZONE, zone)})
            )
        claim = {"volumeName": volume, "resources": {"requests": {"storage": "10Gi"}}}
        claim |= {key: spec[key] for key in ("storageClassName", "accessModes")}
        self.objects.append(made("v1", "PersistentVolumeClaim", name, namespace, spec=claim))

    def _limit_range(self):
        rng = self.rng
        limit = {"type": "Container", "defaultRequest": {"cpu": rng.choice(["100m", "500m", "1"]), "memory": "256Mi"}}
        if self.chance(0.4):
            limit["default"] = {"cpu": rng.choice(["1", "2", "4"]), "memory": rng.choice(["2Gi", "8Gi"])}
        elif self.chance(0.4):
            limit["max"] = {"cpu": rng.choice(["2", "4"])}
        if self.chance(0.15):
            limit["min"] = {"cpu": "100m"}
        limits = [limit, {"type": "Pod", "max": {"memory": "6Gi"}}] if self.chance(0.1) else [limit]
        return made("v1", "LimitRange", "limits", self.name, spec={"limits": limits})

    def _quota(self):
        rng = self.rng
        choices = {
            "pods": rng.choice([5, 10, 20, 40]),
            "requests.cpu": rng.choice([4, 8, 16, 32]),
            "requests.memory": rng.choice(["8Gi", "32Gi", "64Gi"]),
            "limits.memory": rng.choice(["16Gi", "64Gi"]),
            f"requests.{GPU}": rng.choice([1, 4]),
            "persistentvolumeclaims": rng.choice([2, 8]),
        }
        keys = rng.choices(list(choices), [5, 4, 2, 1, 1, 1], k=rng.randint(1, 2))
        spec = {"hard": {key: str(choices[key]) for key in keys}}
        if self.chance(0.2) and set(keys) <= {"pods", "requests.cpu", "requests.memory"}:
            scopes = [
                {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]},
                {"scopeName": "NotBestEffort", "operator": "Exists"},
            ]
            spec["scopeSelector"] = {"matchExpressions": [rng.choice(scopes)]}
        return made("v1", "ResourceQuota", "quota", self.name, spec=spec)
