"""Seeded random cases: a cluster, the workloads that run on it already, and a release to apply to it."""

import copy
import random
from typing import NamedTuple

from tests.e2e.random_clusters import GPU, HOST, RandomCluster, made
from tests.e2e.stand_ins import ENDINGS, ZONE
from tests.support.helpers import PREFERRED, REQUIRED, expression, required

KINDS = {"Deployment": 10, "StatefulSet": 4, "DaemonSet": 2, "Job": 2, "Pod": 2}
ROLLING = ("Deployment", "StatefulSet", "DaemonSet")


class Case(NamedTuple):
    seed: int
    name: str
    standing: list
    running: list
    release: list
    installed: tuple = ()
    """What runs already as the Helm release that `release` upgrades."""
    is_for_helm: bool = False
    drained: str = ""


def random_case(seed):
    return Generator(seed).case()


class Generator:
    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(seed)
        self.cluster = RandomCluster(self.rng, f"c{seed}")
        self.chance, self.name = self.cluster.chance, self.cluster.name
        self.apps = {}

    def case(self):
        rng = self.rng
        running = [each for index in range(rng.randint(0, 4)) for each in self.workload(f"old{index}", 3)]
        release = [self.updated(each) for each in running if each["kind"] in ROLLING and self.chance(0.35)]
        running += [self.finished(index) for index in range(rng.choice([0, 0, 1, 2]))]
        for index in range(rng.randint(0 if release else 1, 3)):
            release += self.workload(f"new{index}", 6)
        return Case(self.seed, self.name, self.cluster.objects, running, release)

    def finished(self, index):
        spec = {
            "nodeName": self.rng.choice(self.cluster.nodes)["metadata"]["name"],
            "restartPolicy": "Never",
            "containers": [
                {
                    "name": "main",
                    "image": self.rng.choice(list(ENDINGS)),
                    "resources": {"requests": {"cpu": "2", "memory": "2Gi"}},
                    "ports": [{"containerPort": 80, "hostPort": 8080}],
                }
            ],
        }
        labels = {"app": self.rng.choice([*self.apps, f"{self.name}-new0"])}
        return made("v1", "Pod", f"done{index}", self.rng.choice(self.cluster.namespaces), labels, spec=spec)

    def workload(self, name, most):
        """Return a workload, after any claim that it brings and before any budget or autoscaler."""
        rng, app = self.rng, f"{self.name}-{name}"
        (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
        namespace = self.cluster.namespaces[self.chance(0.15)]
        self.apps[app] = namespace
        labels, replicas = {"app": app, "tier": rng.choice(["front", "back"])}, rng.randint(1, most)
        pod, before, after = self.pod_spec(app, kind), [], []
        if self.cluster.has_storage and kind != "DaemonSet" and self.chance(0.25):
            before = self.add_volume(pod, name, namespace)
        if kind == "Pod":
            return [*before, made("v1", "Pod", name, namespace, labels, spec=pod)]
        spec = {"template": {"metadata": {"labels": labels}, "spec": pod}}
        if kind == "Job":
            pod["restartPolicy"] = "Never"
            spec |= {"parallelism": replicas, **({"completions": rng.randint(1, 8)} if self.chance(0.5) else {})}
            return [*before, made("batch/v1", "Job", name, namespace, spec=spec)]
        spec |= {"selector": {"matchLabels": {"app": app}}, **self.strategy(kind)}
        if kind != "DaemonSet":
            spec["replicas"] = replicas
        if kind == "StatefulSet" and self.cluster.has_storage and self.chance(0.7):
            spec["volumeClaimTemplates"] = [{"metadata": {"name": "state"}, "spec": self.cluster.claim_spec()}]
        if kind == "Deployment" and name.startswith("new") and self.chance(0.08):
            target = {"apiVersion": "apps/v1", "kind": kind, "name": name}
            bounds = {"scaleTargetRef": target, "minReplicas": spec.pop("replicas"), "maxReplicas": 10}
            after.append(made("autoscaling/v2", "HorizontalPodAutoscaler", name, namespace, spec=bounds))
        if kind != "DaemonSet" and self.chance(0.1):
            budget = {"selector": spec["selector"], "minAvailable": rng.choice([1, "100%"])}
            after.append(made("policy/v1", "PodDisruptionBudget", name, namespace, spec=budget))
        return [*before, made("apps/v1", kind, name, namespace, spec=spec), *after]

    def strategy(self, kind):
        rng = self.rng

        def rolling(**limits):
            return {"type": "RollingUpdate", "rollingUpdate": limits}

        if kind == "Deployment":
            pairs = [(1, 0), (0, 1), (1, 1), ("100%", 0), ("50%", "50%")]
            choices = [{"type": "Recreate"}, *(rolling(maxSurge=up, maxUnavailable=down) for up, down in pairs)]
            return {"strategy": rng.choice(choices)} if self.chance(0.5) else {}
        own = rolling(partition=1) if kind == "StatefulSet" else rolling(maxSurge=1, maxUnavailable=0)
        spec = {"updateStrategy": rng.choice([own, own, {"type": "OnDelete"}])} if self.chance(0.3) else {}
        return spec | ({"podManagementPolicy": "Parallel"} if kind == "StatefulSet" and self.chance(0.4) else {})

    def updated(self, old):
        new = copy.deepcopy(old)
        spec, pod = new["spec"], new["spec"]["template"]["spec"]
        change = self.rng.choice(["nothing", "replicas", "image", "image", "env", "resources", "everything"])
        if "replicas" in spec and (change == "replicas" or self.chance(0.15)):
            spec["replicas"] = self.rng.randint(1, 6)
        if change == "image":
            pod["containers"][0]["image"] = "app:2"
        elif change == "env":
            pod["containers"][0]["env"] = [{"name": "MODE", "value": "new"}]
        elif change == "resources":
            pod["containers"][0]["resources"] = self.resources(new["kind"])
        elif change == "everything":
            volumes = {"volumes": pod["volumes"]} if "volumes" in pod else {}
            spec["template"]["spec"] = self.pod_spec(spec["selector"]["matchLabels"]["app"], new["kind"]) | volumes
        return new

    def add_volume(self, pod, name, namespace):
        """Give a pod a volume, and return the claim to create with it, if any."""
        claim = f"{name}-data"
        (kind,) = self.rng.choices(["bound", "new", "ephemeral", "missing"], [8, 6, 4, 1])
        if kind == "ephemeral":
            pod["volumes"] = [
                {"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": self.cluster.claim_spec()}}}
            ]
            return []
        pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
        if kind == "bound":
            self.cluster.add_bound_claim(claim, namespace)
        return (
            [made("v1", "PersistentVolumeClaim", claim, namespace, spec=self.cluster.claim_spec())]
            if kind == "new"
            else []
        )

    def resources(self, kind):
        rng = self.rng
        if self.chance(0.1):
            return {}
        cpus = (
            ["50m", "100m", "500m"] if kind == "DaemonSet" else ["100m", "250m", "500m", "500m", "1", "1", "1500m", "3"]
        )
        amounts = {
            "cpu": rng.choice(cpus),
            "memory": rng.choice(["128Mi", "256Mi", "512Mi", "1Gi", "1Gi", "2Gi", "5Gi"]),
        }
        if self.chance(0.04):
            amounts["ephemeral-storage"] = rng.choice(["1Gi", "12Gi"])
        return {
            key: dict(amounts) for key in rng.choice([["requests"], ["requests"], ["limits"], ["requests", "limits"]])
        }

    def pod_spec(self, app, kind):
        rng = self.rng
        main = {"name": "main", "image": "app:1", "resources": self.resources(kind)}
        spec = {"containers": [main], "nodeSelector": {"case": self.name}}
        if self.chance(0.3):
            main["env"] = [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]
        if self.chance(0.12):
            extra = {"name": "extra", "image": "extra:1", "resources": self.resources(kind)}
            key, policy = rng.choice(
                [("containers", {}), ("initContainers", {}), ("initContainers", {"restartPolicy": "Always"})]
            )
            spec.setdefault(key, []).append(extra | policy)
        if self.chance(0.1):
            number = rng.choice([8080, 8080, 9090])
            port = {"containerPort": number, **rng.choice([{}, {}, {"protocol": "UDP"}])}
            if self.chance(0.25):
                spec["hostNetwork"] = True
            else:
                port |= {"hostPort": number, **rng.choice([{}, {}, {"hostIP": "192.0.2.1"}, {"hostIP": "192.0.2.2"}])}
            main["ports"] = [port]
        if self.chance(0.25):
            spec["priorityClassName"] = rng.choices(["low", "high", "polite", "absent"], [15, 20, 4, 1])[0]
        if self.chance(0.04):
            spec["runtimeClassName"] = "sandbox"
        self.choose_nodes(spec, main)
        if kind != "DaemonSet":
            self.choose_neighbours(spec, app)
        return spec

    def choose_nodes(self, spec, main):
        rng = self.rng
        if self.chance(0.3):
            pool = rng.choice(self.cluster.pools)
            if self.chance(0.8):
                spec["nodeSelector"]["pool"] = pool
            if pool != "general" and self.chance(0.93):
                spec["tolerations"] = [{"key": "dedicated", "value": pool}]
            if pool == "gpu" and self.chance(0.6):
                main["resources"].setdefault("limits", {})[GPU] = "1"
        elif self.chance(0.08):
            spec["tolerations"] = [{"operator": "Exists"}]
        if self.chance(0.08):
            zone = expression(ZONE, rng.choice(self.cluster.zones), operator=rng.choice(["In", "In", "NotIn"]))
            spec["affinity"] = required([zone])
        elif self.chance(0.06):
            preference = {"matchExpressions": [expression("pool", rng.choice(self.cluster.pools))]}
            spec["affinity"] = {"nodeAffinity": {PREFERRED: [{"weight": 50, "preference": preference}]}}

    def choose_neighbours(self, spec, app):
        for key, chance, own in (("podAntiAffinity", 0.22, 0.65), ("podAffinity", 0.1, 0.25)):
            if self.chance(chance):
                term = self.term(app, app if self.chance(own) else self.rng.choice(list(self.apps)))
                rule = (
                    {REQUIRED: [term]} if self.chance(0.8) else {PREFERRED: [{"weight": 100, "podAffinityTerm": term}]}
                )
                spec.setdefault("affinity", {})[key] = rule
        if self.chance(0.22):
            keys = self.rng.choice([[ZONE], [ZONE], [HOST], [ZONE, HOST]])
            spec["topologySpreadConstraints"] = [self.spread(app, key) for key in keys]

    def term(self, app, other):
        term = {"topologyKey": self.rng.choice([HOST, HOST, ZONE]), "labelSelector": {"matchLabels": {"app": other}}}
        if self.chance(0.12):
            term["labelSelector"] = {"matchExpressions": [expression("tier", self.rng.choice(["front", "back"]))]}
        elif self.chance(0.15):
            term[self.rng.choice(["matchLabelKeys", "matchLabelKeys", "mismatchLabelKeys"])] = ["pod-template-hash"]
        if self.apps[app] != self.apps[other] and self.chance(0.8):
            scopes = [
                {"namespaces": [self.apps[other]]},
                {"namespaceSelector": {"matchLabels": {"team": self.apps[other]}}},
            ]
            everywhere = [{"namespaceSelector": {}}] if "matchLabels" in term["labelSelector"] else []
            term |= self.rng.choice(scopes + everywhere)
        return term

    def spread(self, app, key):
        rng = self.rng
        hard = self.chance(0.8)
        rule = {
            "maxSkew": rng.choice([1, 1, 1, 2]),
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            "labelSelector": {
                "matchLabels": {"app": app} if self.chance(0.85) else {"tier": rng.choice(["front", "back"])}
            },
        }
        if hard and self.chance(0.15):
            rule["minDomains"] = rng.randint(2, 4)
        if self.chance(0.2):
            rule["matchLabelKeys"] = ["pod-template-hash"]
        if self.chance(0.3):
            rule["nodeTaintsPolicy"] = rng.choice(["Honor", "Honor", "Ignore"])
        if self.chance(0.15):
            # Ignoring the selector would bring in other cases' nodes, but for a key that they lack.
            rule |= {"nodeAffinityPolicy": "Ignore", "topologyKey": self.cluster.own_key(key)}
        return rule
