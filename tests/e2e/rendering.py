"""Judge placer's values by what the real Helm and kustomize make of them."""

import json

from tests.e2e.tools import run
from tests.support.helpers import load_all, write


def objects(text):
    """Read a stream by kind and name, without empty fields, checksums or the random data of Secrets."""
    parsed = map(json.loads, run("yq", "-o=json", "-I=0", "select(.kind != null)", stdin=text).stdout.splitlines())
    return {
        (each["kind"], each["metadata"]["name"]): _plain({**each, "data": None} if each["kind"] == "Secret" else each)
        for each in parsed
    }


def _plain(value):
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    entries = ((key, _plain(each)) for key, each in value.items() if not key.startswith("checksum/"))
    return {key: each for key, each in entries if each not in (None, {}, [])}


def pods(text):
    """Return the spec of each Deployment's pods, by its name."""
    found = objects(text).items()
    return {name: each["spec"]["template"]["spec"] for (kind, name), each in found if kind == "Deployment"}


def flux_pods(text, chart="charts/studio", lower=()):
    """Install a HelmRelease as Flux would: Helm, and then kustomize for each post-renderer."""
    (spec,) = (each["spec"] for each in load_all(text) if each["kind"] == "HelmRelease")
    files = [flag for path in (*lower, write(".work/values.json", spec.get("values", {}))) for flag in ("-f", path)]
    rendered = run("helm4", "template", "shop", chart, "-n", "shop", *files).stdout
    for each in spec.get("postRenderers", ()):
        write(".work/all.yaml", rendered)
        write(".work/kustomization.yaml", {"resources": ["all.yaml"], **each["kustomize"]})
        rendered = run("kustomize", "build", ".work").stdout
    return pods(rendered)


def pools(text):
    """Return the pool that each Deployment selects, and the keys that it tolerates."""
    return {
        name: (spec.get("nodeSelector", {}).get("pool"), [each["key"] for each in spec.get("tolerations", ())])
        for name, spec in pods(text).items()
    }


def helm_pools(chart, *layers, flags=()):
    """Render a chart with some values, each a path or a map."""
    paths = [each if isinstance(each, str) else write(f".work/{at}.json", each) for at, each in enumerate(layers)]
    return pools(run("helm4", "template", "shop", chart, *(f"--values={each}" for each in paths), *flags).stdout)
