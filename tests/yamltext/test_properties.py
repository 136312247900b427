"""Seeded properties of the editor, on its own and under the planner."""

import json
import random

import jsonpatch
import pytest

import placer
from placer.core.edits import Add, Insert, Remove, Replace, json_patch
from placer.core.locations import Location
from placer.yamltext.edit import edit
from placer.yamltext.edit.splice import apply_cuts
from placer.yamltext.read import read, read_part
from placer.yamltext.read.plain import read_plain
from tests.support.helpers import (
    SAMPLES,
    assert_same_as_libyaml,
    container,
    expression,
    listed,
    load,
    pod,
    required,
    workload,
    write,
)
from tests.support.kept_bytes import Effects, assert_only_edited_bytes_changed
from tests.support.styles import Writer

POOLS = """\
pools:
  ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"], resources: {limits: {memory: 1Gi}}}
  web: {labels: {pool: web, tier: front}, taints: ["dedicated=web:NoSchedule"]}
rules:
"""
ADDING = ["- pool: ml", "- {match: {name: first}, pool: ml}", "- {pool: [ml, web], mode: prefer}"]
ADDING += ["- {match: {name: second}, pool: [ml, web]}"]


def plain(data):
    return json.loads(json.dumps(data))


def random_spec(rng, *, conflicting):
    selector = {"pool": "web", "tier": "front"} if conflicting else {"disk": "nvme"}
    tolerations = [{"key": "other", "operator": "Exists"}, {"key": "dedicated", "value": "web"}]
    zone = [expression("zone", "east")] + [expression("pool", "web")] * conflicting
    optional = {
        "nodeSelector": [None, {}, selector, {"zone": "east", **selector}],
        "tolerations": [None, [], tolerations[:1], rng.sample(tolerations, 2)],
        "affinity": [None, {}, required(zone), required(zone, [expression("zone", "west")])],
        "hostname": ["line one\nline two\n", "line one\n\n# not a comment", "plain"],
        "volumes": [[{"name": "data", "emptyDir": {}}]],
    }
    fields = [(key, rng.choice(values)) for key, values in optional.items() if rng.random() < 0.55]
    fields.append(("containers", [{**container(), "args": ["run", "line of script\n  indented\n"]}]))
    rng.shuffle(fields)
    return dict(fields)


def random_objects(rng, *, conflicting):
    first, second = workload(name="first"), pod("second")
    first["spec"]["template"]["spec"] = spec = random_spec(rng, conflicting=conflicting)
    other = random_spec(rng, conflicting=conflicting)
    shared = {key: spec[key] for key in ("tolerations", "nodeSelector", "affinity", "containers") if key in spec}
    second["spec"] = rng.choice([spec, other, {**other, **shared}])
    return rng.choice([first, listed(first, second), listed(second, first)])


def typed(data, prefix, patch):
    """Turn a JSON Patch for the object at `prefix` into edits, making them to `data` on the way."""
    for operation in patch:
        route, parent, value = prefix, None, data
        for step in prefix:
            value = value[step]
        whole = value
        for step in jsonpatch.JsonPointer(operation["path"]).parts:
            parent = value
            step = step if isinstance(parent, dict) else len(parent) if step == "-" else int(step)
            route, value = (*route, step), parent.get(step) if isinstance(parent, dict) else [*parent, None][step]
        if operation["op"] == "remove":
            yield Remove(route)
        elif operation["op"] == "add" and isinstance(parent, list):
            yield Insert(route, operation["value"])
        else:
            yield Replace(route, operation["value"])
        jsonpatch.apply_patch(whole, plain([operation]), in_place=True)


def as_kubectl(text):
    return plain(load(text if text.endswith("\n") else text + "\n"))


@pytest.mark.parametrize("conflicting", [False, True], ids=["adding", "replacing"])
@pytest.mark.parametrize("seed", range(4))
def test_placing_in_any_style(seed, conflicting, cli):
    rng, changed = random.Random(seed), 0
    for _ in range(40):
        writer = Writer(rng)
        before = writer.document(random_objects(rng, conflicting=conflicting))
        path = write("profile.yaml", POOLS + rng.choice(ADDING) + "\nonConflict: replace\n")
        after = placer.apply(before, path)

        data = as_kubectl(before)
        expected, edits = plain(data), []
        routes = {each["metadata"]["name"]: ("items", index) for index, each in enumerate(data.get("items", []))}
        for each in json.loads(cli("apply", "-p", path, "-o", "jsonpatch", stdin=before).out):
            edits += typed(expected, routes.get(each["name"], ()), each["patch"])
        assert as_kubectl(after) == expected, before
        assert placer.apply(after, path) == after
        assert_same_line_ends(before, after, Effects(data, edits))
        assert_only_edited_bytes_changed(writer, before, after, Effects(data, edits))
        changed += after != before
    assert changed > 20


def assert_same_line_ends(before, after, effects):
    assert "\r" not in after or "\r" in before
    assert "\r" not in before or "\n" not in after.replace("\r\n", "")
    # What a removal leaves last, such as a blank line or a block scalar, keeps its line break.
    assert before.endswith("\n") == after.endswith("\n") or (
        after.endswith("\n") and effects.removed | effects.replaced
    )


def random_data(rng, depth, made):
    if made and rng.random() < 0.12:
        return rng.choice(made)
    if depth == 0 or rng.random() < 0.25:
        return rng.choice([None, 1, True, "word", "two words", "yes", "line\n", "line a\nline b", "", {}, []])
    keys = rng.sample(["alpha", "beta", "gamma", "a/b~c", "delta"], rng.randint(1, 4))
    value = {key: random_data(rng, depth - 1, made) for key in keys}
    made.append(value if rng.random() < 0.6 else list(value.values()))
    return made[-1]


def random_operation(rng, data):
    route, parent = (), data
    while parent and rng.random() < 0.7:
        step = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not isinstance(parent[step], dict | list):
            break
        route, parent = (*route, step), parent[step]
    steps, value = list(parent) if isinstance(parent, dict) else range(len(parent)), plain(random_data(rng, 2, []))
    if not steps or rng.random() < 0.4:
        if isinstance(parent, list):
            return Insert((*route, rng.randint(0, len(parent))), value)
        key = rng.choice(["fresh", "alpha", "beta"])
        return (Replace if key in parent else Add)((*route, key), value)
    route = (*route, rng.choice(steps))
    return rng.choice([Remove(route), Replace(route, value)])


def random_edit(rng):
    """Return a document's writer (None for JSON), its text and data, some edits, and the data that should result."""
    made = []
    data = {key: random_data(rng, 3, made) for key in ("first", "second", "third")}
    writer = None if rng.random() < 0.1 else Writer(rng)
    text = writer.document(data) if writer else json.dumps(data, indent=rng.choice([None, 2, "\t"]))
    data = as_kubectl(text.replace("\t", " "))
    expected, edits = data, []
    for _ in range(rng.randint(1, 5)):
        edits.append(random_operation(rng, expected))
        expected = jsonpatch.apply_patch(expected, plain(json_patch(expected, edits[-1:])))
    return writer, text, data, edits, expected


PIECES = [
    *" \n:#\"'|>-[\t\r%,\\é\x85",
    "  ",
    "- ",
    ": ",
    " #",
    "|+\n",
    "{}",
    "[]",
    "&a ",
    "*a",
    "? ",
    "\n...",
    "<<: ",
    "y",
]


def test_the_short_cut_reads_what_libyaml_reads():
    rng, taken = random.Random(0), 0
    clean = [path.read_text() for path in sorted(SAMPLES.glob("*/*.yaml")) if "---" not in path.read_text()]
    for _ in range(1500):
        text = rng.choice(clean)
        for _ in range(rng.randint(0, 2)):
            at = rng.choice([rng.randrange(len(text)), text.find("\n", rng.randrange(len(text))) + rng.randint(0, 1)])
            text = text[:at] + rng.choice(PIECES) + text[at + rng.randint(0, 2) :]
        if read_plain(text, read_part):
            taken += 1
            assert_same_as_libyaml(read(text, Location()))
    assert taken > 500


def check_random_edit(rng):
    writer, text, data, edits, expected = random_edit(rng)
    edited = apply_cuts(text, edit(read(text, Location("random.yaml", 1)), edits))
    result = as_kubectl(edited) if writer else json.loads(edited)
    assert json.dumps(result, sort_keys=True) == json.dumps(expected, sort_keys=True)
    assert_same_line_ends(text, edited, Effects(data, edits))
    if writer:
        assert_only_edited_bytes_changed(writer, text, edited, Effects(data, edits))


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_in_any_style(seed):
    rng = random.Random(seed)
    for _ in range(100):
        check_random_edit(rng)
