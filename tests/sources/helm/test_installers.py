"""What installs a chart, and cannot be rendered, fails `--strict`."""

import json

import pytest

from tests.support.charts import POOLS, flux
from tests.support.helpers import custom, listed, load_all, node, workload, write
from tests.support.simulating import record

SET = "fluxcd.controlplane.io/v1", "ResourceSet"
CHART = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
DEPENDENCY = "dependencies:\n  # the only one\n  - {name: redis, version: 1.0.0, repository: oci://registry.example}\n"


@pytest.fixture(autouse=True)
def placed(isolated, cli):
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    assert cli("apply", "-i", write("k8s/web.json", workload())).code == 0


def codes(cli):
    write("nodes.json", listed(record(), node("a", {"pool": "spot"})))
    commands = [("check", "--strict"), ("apply", "--strict", "--check"), ("simulate", "--cluster", "nodes.json")]
    return [cli(*each, "k8s").code for each in commands]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", custom(*SET, {"resources": load_all(flux())})),
        ("a.yaml", custom(*SET, {"resources": [workload()]})),
        ("a.yaml", custom(*SET, {"resourcesTemplate": "<< inputs.all >>"})),
        ("a.yaml", custom("helm.cattle.io/v1", "HelmChart", {"chart": "web"})),
        ("a.yaml", custom("helm.crossplane.io/v1beta1", "Release", {"forProvider": {"chart": {"name": "web"}}})),
        ("fleet.yaml", "helm: {chart: web, repo: https://charts.example}\n"),
        ("helmfile.yaml", "releases: [{name: web, chart: far/web}]\n"),
        ("helmfile.yaml.gotmpl", "releases:\n{{ range .Values.all }}\n- name: {{ . }}\n{{ end }}\n"),
        ("helmfile.d/10-web.yaml", "releases: [{name: web, chart: far/web}]\n"),
        ("shop/Chart.yaml", CHART + DEPENDENCY),
    ],
    ids=lambda each: each[:22] if isinstance(each, str) else each["kind"],
)
def test_it_is_named_and_fails_strict(name, content, cli):
    write(f"k8s/{name}", content)
    assert codes(cli) == [1, 1, 1]
    (finding,) = json.loads(cli("check", "-o", "json", "k8s").out)["findings"]
    assert finding["file"] == f"k8s/{name}"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", custom(*SET, {"resources": [custom("v1", "Namespace", {})]})),
        ("fleet.yaml", "defaultNamespace: shop\n"),
        ("shop/Chart.yaml", CHART + "dependencies: []\n"),
        ("shop/Chart.yaml", CHART + "type: library\n" + DEPENDENCY),
    ],
    ids=["set", "fleet", "chart", "library"],
)
def test_one_that_brings_no_pods_passes(name, content, cli):
    write(f"k8s/{name}", content)
    assert codes(cli) == [0, 0, 0]
