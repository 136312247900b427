"""Seeded pods and nodes, drawn from few enough words that they often meet."""

from tests.support.helpers import PREFERRED, REQUIRED, container, node, pod

KEYS, VALUES = ["a", "b", "example.com/c"], ["x", "y", "3", "10", "007", ""]
TAINT_KEYS = ["t", "u", "node.kubernetes.io/not-ready", "node.kubernetes.io/unschedulable"]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
GPU = "example.com/gpu"


def some(rng, make, *counts):
    return [make() for _ in range(rng.choice(counts))]


def toleration(rng):
    operator = rng.choice(["Equal", "Exists", "Exists", None])
    key = None if operator == "Exists" and rng.random() < 0.25 else rng.choice(TAINT_KEYS)
    value = None if operator == "Exists" else rng.choice(["x", "", None])
    fields = {"key": key, "operator": operator, "value": value, "effect": rng.choice([*EFFECTS, None, None, ""])}
    return {name: each for name, each in fields.items() if each is not None}


def requirement(rng):
    operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    values = {"In": rng.sample(VALUES, 3), "NotIn": rng.sample(VALUES, 2)}.get(operator, [])
    return {
        "key": rng.choice(KEYS),
        "operator": operator,
        "values": [rng.choice(["3", "5", "7", "x"])] if operator in ("Gt", "Lt") else values,
    }


def term(rng, name):
    def field():
        return {
            "key": "metadata.name",
            "operator": rng.choice(["In", "NotIn"]),
            "values": [rng.choice([name, "other"])],
        }

    return {
        "matchExpressions": some(rng, lambda: requirement(rng), 0, 1, 1, 1, 2),
        "matchFields": some(rng, field, 0, 0, 0, 1),
    }


def resources(rng):
    block = {"requests": {}, "limits": {}}
    choices = {
        "cpu": ["500m", 1, "1001m", 0.25, "2", "0"],
        "memory": ["1Gi", "1G", "512Mi", "1e9", "1073741825"],
        "ephemeral-storage": ["1Gi"],
    }
    for name, amounts in choices.items():
        if rng.random() < (0.06 if name == "ephemeral-storage" else 0.45):
            amount = rng.choice(amounts)
            for side in rng.choice([["requests"], ["limits"], ["requests", "limits"]]):
                block[side][name] = amount
    if rng.random() < 0.1:
        block["limits"][GPU] = rng.choice([0, 1, 2])
    return block


def random_pod(rng, name):
    """Return a valid pod that only the node of the same name could run."""
    names = iter("abcdef")

    def one(**extra):
        return {**container(next(names), **resources(rng)), **extra}

    spec = {
        "containers": some(rng, one, 1, 1, 2),
        "initContainers": some(rng, lambda: one(**rng.choice([{}, {"restartPolicy": "Always"}])), 0, 0, 1, 3),
        "nodeSelector": {"case": name, **dict(some(rng, lambda: (rng.choice(KEYS), rng.choice(VALUES)), *[0] * 9, 1))},
        "tolerations": some(rng, lambda: toleration(rng), 0, 1, 2, 4),
    }
    if rng.random() < 0.5:
        spec["affinity"] = {
            "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": some(rng, lambda: term(rng, name), 1, 2, 3)}}
        }
    if rng.random() < 0.12:
        spec["resources"] = {rng.choice(["requests", "limits"]): {"cpu": 11}}
    if rng.random() < 0.12:
        spec.update(runtimeClassName="heavy", overhead={"cpu": "1", "memory": "1Gi"})
    return pod(name, **spec)


def random_node(rng, name):
    labels = {key: rng.choice(VALUES) for key in KEYS if rng.random() < 0.7}
    pairs = dict.fromkeys(some(rng, lambda: (rng.choice(TAINT_KEYS), rng.choice(EFFECTS)), 0, 0, 0, 1, 1, 2))
    room = {
        "cpu": rng.choice(["1", "2001m", "3", "11", "12", "12", "12"]),
        "memory": rng.choice(["1Gi", "2Gi", "3G", "8Gi", "8Gi"]),
    }
    room |= {name: amount for name, amount in ((GPU, "1"), ("ephemeral-storage", "1Gi")) if rng.random() < 0.6}
    result = node(
        name, {"case": name, **labels}, [f"{key}={rng.choice(['x', ''])}:{effect}" for key, effect in pairs], **room
    )
    result["spec"]["unschedulable"] = rng.random() < 0.06
    return result


ODD_TEXT = [
    "",
    None,
    "ok",
    "A_b.c",
    "a b",
    "-a",
    "a" * 63,
    "a" * 64,
    "x/y",
    "X.io/y",
    "a/b/c",
    "/a",
    "é",
    "-1",
    True,
    3,
    1.5,
    [],
    {},
]
ODD_VALUES = {
    "operator": ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Equal", "in", "exists", "", None],
    "effect": [*EFFECTS, "noschedule", "*", "", None],
    "values": [[], None, ["a"], ["a", "b"], ["-1"], [3], [True], [None], ["A B"], "a", {}],
    "weight": [0, 1, 100, 101, -1, "5", None, 2.5],
    "tolerationSeconds": [0, -5, 60, "60", None, 1.5],
}
ODD_AMOUNTS = [
    0,
    1,
    2,
    0.5,
    "1.5",
    "100m",
    "1000m",
    "1Gi",
    "4Mi",
    "3Mi",
    "1GB",
    "1K",
    "1k",
    "1e3",
    "-1",
    " 1 ",
    "",
    None,
    True,
    "1n",
    ".5",
    "1.",
    "+1",
]
ODD_RESOURCES = [
    "cpu",
    "memory",
    "gpu",
    "CPU",
    "storage",
    GPU,
    "hugepages-2Mi",
    "hugepages-x",
    "kubernetes.io/x",
    "requests.a.io/x",
    "a b",
]


def _maps(value):
    if isinstance(value, dict) and value:
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _maps(child)


def odd_pod(rng, name):
    """Return a pod with up to two changes that may or may not make it invalid."""
    result = random_pod(rng, name)
    spec = result["spec"]
    spread = {
        "topologyKey": "zone",
        "labelSelector": {
            "matchLabels": {"a": "b"},
            "matchExpressions": [{"key": "a", "operator": "Exists", "values": []}],
        },
    }
    affinity = spec.setdefault("affinity", {"nodeAffinity": {}})
    affinity["nodeAffinity"][PREFERRED] = [{"weight": 5, "preference": term(rng, name)}]
    affinity["podAntiAffinity"] = rng.choice(
        [{}, {REQUIRED: [spread]}, {PREFERRED: [{"weight": 1, "podAffinityTerm": spread}]}]
    )
    spec["tolerations"].append(
        {"key": "t", "operator": "Exists", "value": "", "effect": "NoExecute", "tolerationSeconds": 1}
    )
    for _ in range(rng.choice([0, 1, 1, 1, 2])):
        field = rng.choice(["nodeSelector", "tolerations", "affinity", "affinity", "resources", "resources"])
        if field == "resources":
            holder = spec if rng.random() < 0.2 else rng.choice(spec["containers"] + spec["initContainers"])
            resource, amount = rng.choice(ODD_RESOURCES + ["cpu", GPU] * 2), rng.choice(ODD_AMOUNTS)
            for side in rng.choice([["requests"], ["limits"], ["requests", "limits"]]):
                holder.setdefault("resources", {}).setdefault(side, {})[resource] = amount
        elif field == "nodeSelector":
            spec[field][str(rng.choice(ODD_TEXT)) if rng.random() < 0.5 else "k"] = rng.choice(ODD_TEXT + ["v"] * 8)
        else:
            target = rng.choice(list(_maps(spec[field])))
            key = rng.choice(list(target))
            is_text = isinstance(target[key], str)
            target[key] = rng.choice(ODD_VALUES.get(key, ODD_TEXT if is_text else [None, [], {}, "a", [None], [{}]]))
    return result
