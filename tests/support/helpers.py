"""Small builders that the tests share. YAML is read back with ruamel.yaml's own loader, not placer's."""

import json
import sys
from pathlib import Path

from ruamel.yaml import YAML

import placer
from placer.yamltext.read import parse
from placer.yamltext.tree import Branch

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "samples"
INPUTS = ROOT / "tests" / "inputs"
PLACER = str(Path(sys.executable).parent / "placer")

ML = ("--taint", "dedicated=ml:NoSchedule", "--label", "pool=ml")
ML_TOLERATION = {"key": "dedicated", "operator": "Equal", "value": "ml", "effect": "NoSchedule"}
ML_PROFILE = 'pools: {ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"]}}\n'
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ARCH = "kubernetes.io/arch"

POD_TEXT = """\
apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  containers:
    - name: app
      image: registry.example/app:1
"""


def load_all(text):
    return [each for each in YAML(typ="safe", pure=True).load_all(text) if each is not None]


def load(text):
    (only,) = load_all(text)
    return only


def write(name, content):
    """Write text, bytes or (as JSON) data, and return the path."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=2)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def stream(*objects):
    return "\n".join(json.dumps(each, indent=2) for each in objects)


def profile(content):
    return placer.load_profile(write("profile.yaml", content))


def container(name="app", image="registry.example/app:1", **resources):
    return {"name": name, "image": image, **({"resources": resources} if resources else {})}


def pod(name="app", metadata=None, **spec):
    spec = {"containers": [container()], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **(metadata or {})}, "spec": spec}


def workload(kind="Deployment", name="app", metadata=None, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(**spec)["spec"]}
    body = {"selector": {"matchLabels": {"app": name}}, "template": template}
    if kind == "Job":
        body = {"template": {**template, "spec": {**template["spec"], "restartPolicy": "Never"}}}
    api_version = "batch/v1" if kind == "Job" else "apps/v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, "spec": body}


def custom(api_version, kind, spec, name="app"):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def spec_of(obj):
    return obj["spec"] if obj["kind"] == "Pod" else obj["spec"]["template"]["spec"]


def node(name, labels=None, taints=(), **allocatable):
    """Taints are written `key=value:Effect`."""
    parts = [(*rest.partition("=")[::2], effect) for rest, effect in (each.split(":") for each in taints)]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})},
        },
        "spec": {"taints": [{"key": key, "value": value, "effect": effect} for key, value, effect in parts]},
        "status": {"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110", **allocatable}},
    }


def listed(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def expression(key, *values, operator="In"):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def required(*terms):
    """Each term is a list of expressions."""
    written = [{"matchExpressions": term} if term else {} for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": written}}}


def preferences(spec):
    entries = spec["affinity"]["nodeAffinity"].get(PREFERRED, [])
    return [(each["weight"], *each["preference"]["matchExpressions"][0]["values"]) for each in entries]


def write_lock(images, path="placer.lock"):
    """`images` maps each name to its architectures."""
    entries = {
        name: {
            "digest": "sha256:" + "a" * 64,
            "platforms": [each if "/" in each else f"linux/{each}" for each in built],
        }
        for name, built in images.items()
    }
    return write(path, {"version": 1, "images": entries})


def _shape(node):
    if getattr(node, "children", None):
        assert (node.last.start, node.last.end) == (node.children[-1].start, node.children[-1].end)
    if isinstance(node, Branch):
        own = (node.start, node.inner, node.end, node.flow, node.is_map, node.anchor, repr(node.value))
        return own, list(map(_shape, node.children))
    return repr(node)


def assert_same_as_libyaml(document):
    try:
        parsed = parse(document.text, document.where)
    except placer.PlacerError as error:
        raise AssertionError(error) from None
    assert _shape(document.root) == _shape(parsed.root)
    assert (document.duplicates, document.ignored_from) == (parsed.duplicates, parsed.ignored_from)
