"""`simulate` on what real Helm prints of an upgrade, and on releases that Flux, Argo CD or a script deploys."""

import json

import pytest

from tests.e2e.tools import placer, run
from tests.support.charts import argo, chart, flux
from tests.support.helpers import listed, write
from tests.support.simulating import app, finding_ids, nodes, record, running

MODEL = json.dumps(app("{{ .Values.name }}", cpu="3", namespace="{{ .Release.Namespace }}"), indent=1)
HOOK = app("migrate", cpu="1", kind="Job", namespace="", restartPolicy="Never")
HOOK["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}


def renaming(folder):
    chart(folder, "name: new", [MODEL, json.dumps(HOOK)])
    write(f"{folder}/templates/NOTES.txt", "Run: this: [now")


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_helms_own_words_are_read_as_they_are_printed(helm, cluster):
    cluster.add_nodes(*nodes(1))
    renaming("studio")
    release = ("shop", "studio", "-n", cluster.namespace)
    run(helm, "install", *release, "--set", "name=old")
    assert cluster.bound("old") == {"n0"}
    saved = write("cluster.json", placer("snapshot").stdout)

    def answer(*args, flags=()):
        text = run(helm, *args).stdout
        found = json.loads(placer("simulate", "-o", "json", "--cluster", saved, *flags, stdin=text, check=False).stdout)
        return found["verdict"], sorted(each["name"] for each in found["workloads"]), finding_ids(found)

    upgrade, in_namespace = ("upgrade", *release, "--reset-values", "--dry-run"), ("-n", cluster.namespace)
    assert answer(*upgrade) == answer(*upgrade, "--debug") == ("runs", ["migrate", "new"], ["deleted"])
    assert answer("get", "manifest", "shop", *in_namespace, flags=in_namespace) == ("runs", ["old"], [])
    assert answer("get", "all", "shop", *in_namespace) == ("runs", ["migrate", "old"], [])
    assert answer("template", *release, flags=in_namespace) == ("pending", ["migrate", "new"], ["unnamed-release"])
    assert answer("template", *release, flags=(*in_namespace, "--release-name", "shop"))[0] == "runs"


def by_helm(namespace):
    return {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": namespace}


TRACKED = {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/old"}
DECLARED = "pools: {}\nreleases: [{name: shop, namespace: shop, chart: charts/studio}]\n"


@pytest.mark.parametrize(
    ("text", "annotations", "verdict"),
    [
        (flux(), by_helm("shop"), "runs"),
        (flux(), by_helm("other"), "pending"),
        (None, by_helm("shop"), "runs"),
        (argo() + "  syncPolicy: {automated: {prune: true}}\n", TRACKED, "runs"),
        (argo() + "  syncPolicy: {automated: {prune: true}, syncOptions: [PruneLast=true]}\n", TRACKED, "pending"),
        (argo() + "  syncPolicy: {automated: {}}\n", TRACKED, "pending"),
    ],
)
def test_a_release_in_a_repository_deletes_as_its_tool_does(text, annotations, verdict, repository, cli):
    renaming("charts/studio")
    old = app("old", cpu="3", namespace="shop")
    old["metadata"]["annotations"] = annotations
    saved = write("cluster.json", listed(record(), *nodes(1), *running(old, "n0")))
    write("placer.yaml", "pools: {}" if text else DECLARED)
    given = write("release.yaml", text) if text else "charts/studio"
    result = cli("simulate", "-o", "json", "--cluster", saved, "--charts", "charts", given)
    assert json.loads(result.out)["verdict"] == verdict, result.out
