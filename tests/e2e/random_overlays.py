"""Random trees of a base, components and overlays, with every form of patch. None has a remote base."""

import io
import json

from ruamel.yaml import YAML

from tests.support.helpers import container, expression, required, workload, write

PROFILE = """\
pools:
  general: {labels: {pool: general}}
  system: {labels: {pool: system}, taints: ["CriticalAddonsOnly=true:NoSchedule"]}
  spot: {labels: {capacity: spot, pool: spot}, taints: ["spot=true:NoSchedule", "drained=often:NoExecute"]}
  gpu:
    labels: {pool: gpu}
    taints: ["nvidia.com/gpu=present:NoSchedule"]
    resources: {requests: {cpu: 2}}
  next: {labels: {pool: next}, taints: ["next=true:NoSchedule"]}
rules:
  - {match: {kind: DaemonSet}, pool: [system, spot], mode: tolerate}
  - {match: {requests: nvidia.com/gpu}, pool: gpu, container: app}
  - {match: {labels: {tier: batch}}, pool: [spot, system]}
  - {match: {name: "*-canary"}, pool: spot, mode: prefer}
  - {match: {namespace: staging}, pool: spot}
  - pool: system
"""
POD = "/spec/template/spec"
_OWN = [
    {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30},
    {"key": "team", "operator": "Equal", "value": "a", "effect": "NoSchedule"},
    {"key": "maintenance", "operator": "Exists"},
]
_PATTERNS = ["web|api", "[[:alpha:]]+", "([a-z]+-?)+b", r"\pL{3}", "(?i)WEB", "(one-)?(web|db)(-[a-z]+)*"]
_ZONE = required([expression("topology.kubernetes.io/zone", "a", "b")])
_APART = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}}


def _text(rng, *documents):
    if len(documents) == 1 and rng.random() < 0.15:
        return json.dumps(documents[0], indent=2) + "\n"
    yaml, out = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style = rng.choice([False, None])
    yaml.dump_all([json.loads(json.dumps(each)) for each in documents], out)
    return out.getvalue()


def _tolerations(rng):
    return rng.sample(_OWN, rng.randint(1, 2))


def ports(rng):
    """Return ports that often differ only in their protocol, or in lacking one."""
    pairs = rng.sample(
        [(port, protocol) for port in (53, 80, 443) for protocol in ("TCP", "UDP", "")], rng.randint(1, 3)
    )
    return [
        {"containerPort": port, "name": f"p{rng.randrange(99)}", **({"protocol": protocol} if protocol else {})}
        for port, protocol in pairs
    ]


def spread(rng):
    """Return spread constraints that often share their topology key."""
    pairs = [(key, when) for key in ("zone", "rack") for when in ("DoNotSchedule", "ScheduleAnyway")]
    return [
        {"maxSkew": rng.randint(1, 3), "topologyKey": key, "whenUnsatisfiable": when}
        for key, when in rng.sample(pairs, rng.randint(1, 3))
    ]


def _object(rng, name):
    fields = {
        "tolerations": _tolerations(rng),
        "nodeSelector": {"disk": "ssd"},
        "affinity": rng.choice([_ZONE, _APART]),
        "topologySpreadConstraints": spread(rng),
    }
    own = {key: value for key, value in fields.items() if rng.random() < 0.3}
    app = {**container(), "ports": ports(rng)} if rng.random() < 0.4 else container()
    containers = rng.sample([app, container("proxy")], 2) if rng.random() < 0.4 else [app]
    kind = rng.choice(["Deployment", "Deployment", "StatefulSet", "DaemonSet", "Rollout"])
    obj = workload(kind, name, {"namespace": "shop"} if rng.random() < 0.15 else {}, containers=containers, **own)
    return {**obj, "apiVersion": "argoproj.io/v1alpha1"} if kind == "Rollout" else obj


def _merge(rng, obj):
    spec = rng.choice(
        [
            {"tolerations": _tolerations(rng)},
            {"tolerations": _tolerations(rng), "nodeSelector": {"zone": "a"}},
            {"tolerations": rng.choice([None, []])},
            {"nodeSelector": None},
            {"nodeSelector": {"$patch": "replace", "zone": "b"}},
            {"nodeSelector": {"pool": rng.choice(["system", "general"])}},
            {"affinity": rng.choice([_ZONE, _APART, None])},
            {"containers": [container(limits={"nvidia.com/gpu": 1})]},
            {"containers": [container("logs")]},
            {"containers": [{"name": "app", "ports": ports(rng)}]},
            {"topologySpreadConstraints": spread(rng)},
            {"priorityClassName": "high"},
        ]
    )
    metadata = dict(obj["metadata"])
    if rng.random() < 0.12:
        metadata["annotations"] = rng.choice([{"placer/skip": "true"}, {"placer/pool": "spot"}])
    return {**obj, "metadata": metadata, "spec": {"template": {"spec": spec}}}


def _operations(rng):
    choices = [
        {"op": "add", "path": f"{POD}/tolerations", "value": _tolerations(rng)},
        {"op": "replace", "path": f"{POD}/tolerations", "value": _tolerations(rng)},
        {"op": "add", "path": f"{POD}/tolerations/{rng.choice('-0')}", "value": {"key": "extra", "operator": "Exists"}},
        {"op": "remove", "path": f"{POD}/{rng.choice(['tolerations', 'tolerations/0', 'nodeSelector', 'affinity'])}"},
        {"op": "add", "path": f"{POD}/nodeSelector", "value": {"zone": "c"}},
        {"op": "add", "path": f"{POD}/nodeSelector/rack", "value": "r1"},
        {"op": "add", "path": f"{POD}/affinity", "value": rng.choice([_ZONE, _APART])},
        {"op": "replace", "path": POD, "value": {"containers": [container()]}},
        {"op": "add", "path": "/spec/minReadySeconds", "value": 5},
    ]
    return rng.sample(choices, rng.randint(1, 2))


def _add_patch(rng, folder, fields, objects, file):
    obj = rng.choice(objects)
    exact = {"kind": obj["kind"], "name": obj["metadata"]["name"]}
    pattern = {"name": rng.choice(_PATTERNS), "version": "v1"}
    target = rng.choice([exact, exact, {"kind": obj["kind"]}, pattern, pattern])
    form = rng.choice(["merge", "merge", "targeted", "json", "json", "old merge", "old json"])
    patches = [_operations(rng)] if "json" in form else [_merge(rng, obj)]
    if form == "merge" and len(objects) > 1 and rng.random() < 0.3:
        patches = [_merge(rng, each) for each in objects]
    text = _text(rng, *patches)
    entry = {"path": write(f"{folder}/{file}", text).name} if rng.random() < 0.5 else {"patch": text}
    if form == "old merge":
        fields.setdefault("patchesStrategicMerge", []).extend(entry.values())
    elif form == "old json":
        group, version = obj["apiVersion"].split("/")
        fields.setdefault("patchesJson6902", []).append(
            {**entry, "target": {**exact, "group": group, "version": version}}
        )
    else:
        fields.setdefault("patches", []).append(entry if form == "merge" else {**entry, "target": target})


def _kustomization(rng, folder, fields, objects, builds):
    """Add some patches, keeping each only if kustomize takes it."""
    write(f"{folder}/kustomization.yaml", _text(rng, fields))
    for number in range(rng.choice([0, 1, 1, 2, 3])):
        attempt = json.loads(json.dumps(fields))
        _add_patch(rng, folder, attempt, objects, f"patch-{number}.yaml")
        path = write(f"{folder}/kustomization.yaml", _text(rng, attempt))
        if builds():
            fields = attempt
        else:
            write(path, _text(rng, fields))
            (path.parent / f"patch-{number}.yaml").unlink(missing_ok=True)


def generate(rng, can_build):
    """Write a tree in the working folder, and return the overlays that are deployed."""
    write("placer.yaml", PROFILE)
    objects = [_object(rng, name) for name in ["web", "api", "db"][: rng.randint(1, 3)]]
    write("base/all.yaml", _text(rng, *objects))
    write("base/kustomization.yaml", "resources: [all.yaml]\n")
    write("trial/kustomization.yaml", "resources: [../base]\ncomponents: [../part]\n")
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "replicas": []}
    _kustomization(rng, "part", component, objects, lambda: can_build("trial"))
    write("trial/kustomization.yaml", "resources: []\n")
    parents, named = {}, set()
    for name in ["one", "two", "three"][: rng.randint(1, 3)]:
        parent = parents[name] = rng.choice(["base", "base", *parents])
        extras = {
            "namespace": rng.choice(["staging", "prod", "prod"]),
            "namePrefix": f"{name}-",
            "nameSuffix": "-canary",
            "labels": [{"pairs": {"tier": "batch"}, "includeTemplates": rng.random() < 0.5}],
            "images": [{"name": "registry.example/app", "newTag": "2"}],
        }
        fields = {key: value for key, value in extras.items() if rng.random() < (0.6 if key == "namespace" else 0.15)}
        if "namespace" in fields or parent in named:
            named.add(name)
        if parent == "base" and rng.random() < 0.4:
            fields["components"] = ["../part"]
        _kustomization(rng, name, {"resources": [f"../{parent}"], **fields}, objects, lambda name=name: can_build(name))
    return [name for name in parents if name in named or name not in parents.values()]
