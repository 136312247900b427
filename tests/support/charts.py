"""Small charts and releases for the tests to place."""

import textwrap

from tests.support.helpers import write

POOLS = """\
version: 1
pools:
  system: {labels: {pool: system}, taints: ["CriticalAddonsOnly=true:NoSchedule"]}
  spot: {labels: {pool: spot}, taints: ["spot=true:NoSchedule"]}
"""
SPOT = {"key": "spot", "operator": "Equal", "value": "true", "effect": "NoSchedule"}
SYSTEM = {**SPOT, "key": "CriticalAddonsOnly"}
OWN = {"key": "own", "operator": "Exists"}


def deployment(name, *lines, annotations="{}"):
    """Return a template, with some lines in its pod spec."""
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  annotations: {annotations}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata:
      labels: {{app: {name}}}
    spec:
      containers: [{{name: app, image: "registry.example/app:1"}}]
{textwrap.indent(chr(10).join(lines), "      ")}
"""


def reading(path, fields=("nodeSelector", "tolerations", "affinity")):
    """Return the lines that take a pod's fields from the values under a path."""
    return "\n".join(f"{field}: {{{{ toJson .Values{path}.{field} }}}}" for field in fields)


def chart(folder, values, templates, *, name="studio", version="1.2.0", more=""):
    write(f"{folder}/Chart.yaml", f"apiVersion: v2\nname: {name}\nversion: {version}\n{more}")
    write(f"{folder}/values.yaml", values)
    for number, text in enumerate(templates):
        write(f"{folder}/templates/{number}.yaml", text)
    return folder


def studio(folder="charts/studio", *more, version="1.2.0"):
    """A chart with one Deployment, `web`, that has a default toleration."""
    values = "replicas: 1\nweb:\n  nodeSelector: {}\n  tolerations: [{key: own, operator: Exists}]\n  affinity: {}\n"
    return chart(folder, values, [deployment("web", reading(".web")), *more], version=version)


def flux(body="", *, name="shop", url="https://charts.example", version="1.2.0", source=""):
    """Return a HelmRepository and a HelmRelease of `studio`, with some more lines in its spec."""
    return f"""\
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {{name: studio, namespace: shop}}
spec: {{interval: 1h, url: "{url}"{source}}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {name}
  namespace: shop
spec:
  interval: 1h  # hourly
  chart:
    spec: {{chart: studio, version: "{version}", sourceRef: {{kind: HelmRepository, name: studio}}}}
{textwrap.indent(body, "  ")}"""


def argo(body="", *, where="repoURL: https://charts.example\nchart: studio\ntargetRevision: 1.2.0\n"):
    """Return an Application, with some more lines in its source."""
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  destination: {{name: in-cluster, namespace: shop}}
  source:
{textwrap.indent(where + body, "    ")}"""
