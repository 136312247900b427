"""`placer charts --fetch`, the GitOps guide and the recipes, against servers on loopback."""

import functools
import http.server
import json
import os
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.e2e.registry import real_registry
from tests.e2e.rendering import flux_pods, objects, pods
from tests.e2e.tools import TOOLS, placer, run, search_path, tool
from tests.support.charts import OWN, POOLS, SPOT, SYSTEM, argo, chart, deployment, flux, studio
from tests.support.helpers import ROOT, load, write

KUSTOMIZATION = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec: {interval: 1h, path: ./apps, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
"""
BY_REFERENCE = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: studio}
spec: {url: "oci://%s/charts/studio", insecure: true, ref: {%s}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop}
spec: {chartRef: {kind: OCIRepository, name: studio}}
"""


@pytest.fixture(params=["helm3", "helm4"])
def helm(request, monkeypatch, isolated):
    monkeypatch.setenv("PLACER_HELM", tool(request.param))
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    Path(".git").mkdir()
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    return request.param


@pytest.fixture
def served(tmp_path_factory):
    """A chart repository with two versions of `studio`, which notes what it is asked for."""
    folder, asked = tmp_path_factory.mktemp("served"), []
    for version in ("1.2.0", "1.3.0"):
        run("helm4", "package", studio(folder / "studio", version=version), "-d", folder)
    run("helm4", "repo", "index", folder)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", folder=folder, asked=asked)
        server.shutdown()


def blocks(page, language, heading=""):
    text = (ROOT / "docs" / page).read_text()
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0] if heading else text
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", section)


def shell(script, helm, **options):
    path = os.pathsep.join([str(Path(tool(helm)).parent), search_path(), str(TOOLS / "gitops" / "bin")])
    return run("bash", "-euo", "pipefail", "-c", script, env={"PATH": path, **options.pop("env", {})}, **options)


def states(result):
    return [(each["state"], each["pathVersion"]) for each in json.loads(result.out)["releases"]]


def test_fetch_from_a_chart_repository(helm, served, cli):
    write("a.yaml", flux(url=served.url))
    write("b.yaml", argo(where=f"repoURL: {served.url}\nchart: studio\ntargetRevision: 1.x\n"))
    assert states(cli("charts", "-o", "json", ".")) == [("missing", None)] * 2
    assert (cli("apply", "--strict", ".").code, cli("check", "--strict", ".").code, served.asked) == (1, 1, [])

    assert states(cli("charts", "-o", "json", "--fetch", ".")) == [("cache", "1.2.0"), ("cache", "1.3.0")]
    served.asked.clear()
    assert (cli("apply", "--strict", "-i", ".").code, cli("charts", "--fetch", "a.yaml").code, served.asked) == (
        0,
        0,
        [],
    )

    result = cli("charts", "--fetch", "a.yaml", write("c.yaml", flux(url=served.url, version="9.9.9")))
    assert (result.code, "in the cache" in result.out) == (2, True)
    assert "c.yaml:6: HelmRelease shop: helm cannot fetch studio 9.9.9" in result.err


def test_fetch_gets_a_wrapper_charts_dependencies(helm, served, cli):
    dependency = {"name": "studio", "version": "~1.2.0", "repository": served.url}
    chart("wrapper", "", [], name="wrapper", more=f"dependencies: {json.dumps([dependency])}\n")
    write("app.yaml", argo(where="repoURL: https://git.example/shop.git\npath: wrapper\n"))
    cli("apply", "--strict", "-i", ".").refused(1, "placer charts --fetch")
    assert states(cli("charts", "-o", "json", "--fetch", "."))[1] == ("cache", "1.2.0")
    assert (cli("apply", "--strict", "-i", ".").code, cli("check", "--strict", ".").code) == (0, 0)
    assert sorted(os.listdir("wrapper")) == ["Chart.yaml", "values.yaml"]


def test_fetch_from_a_registry(helm, served, cli, tmp_path_factory):
    with real_registry(tmp_path_factory.mktemp("registry"), SimpleNamespace(paths={})) as host:
        for version in ("1.3.0", "1.2.0"):
            pushed = run(
                "helm4", "push", served.folder / f"studio-{version}.tgz", f"oci://{host}/charts", "--plain-http"
            )
        (digest,) = re.findall(r"sha256:\w+", pushed.stdout + pushed.stderr)
        for name, reference in (("a", "tag: 1.2.0"), ("b", "semver: 1.x"), ("c", f'digest: "{digest}"')):
            write(f"{name}.yaml", BY_REFERENCE % (host, reference))
        write("d.yaml", flux(url=f"oci://{host}/charts", version="1.3.0", source=", type: oci, insecure: true"))
        result = cli("charts", "-o", "json", "--fetch", ".")
    assert states(result) == [("cache", version) for version in ("1.2.0", "1.3.0", "1.2.0", "1.3.0")], result.err
    assert "Placed 4 of 4" in cli("apply", "--strict", "-i", ".").err


def test_every_command_of_the_guide(helm, served):
    write("apps/shop.yaml", flux("values:\n  replicas: 2\n", url=served.url))
    write("apps/kustomization.yaml", "resources: [shop.yaml]\n")
    write("clusters/prod/apps.yaml", KUSTOMIZATION)
    metrics = argo(where=f"repoURL: {served.url}\nchart: studio\ntargetRevision: 1.3.0\n")
    write("argocd/metrics.yaml", metrics.replace("namespace: shop", "namespace: monitoring"))
    write("placer.yaml", *blocks("gitops.md", "yaml"))
    *adopting, moving = blocks("gitops.md", "sh")

    def tolerations():
        return flux_pods(Path("apps/shop.yaml").read_text(), served.folder / "studio")["web"]["tolerations"]

    said = [shell(script, helm).stderr for script in adopting]
    assert tolerations() == [OWN, SPOT]
    assert "pool: system" in Path("argocd/metrics.yaml").read_text()
    assert "1 workload" in next(text for script, text in zip(adopting, said, strict=True) if "flux build" in script)
    shell(moving, helm)
    assert tolerations() == [OWN, SYSTEM]


def test_helmfile(helm):
    def rendered(settings):
        write("helmfile.yaml", settings + "releases: [{name: shop, chart: ./chart, values: [values.yaml]}]\n")
        return pods(shell("helmfile template", helm, env={"HELMFILE_UPGRADE_NOTICE_DISABLED": "1"}).stdout)["web"]

    studio("chart")
    write("values.yaml", "replicas: 2\n")
    if helm == "helm4":
        placer("helm-plugin", "plugin")
        run("helm4", "plugin", "install", "plugin")
    assert rendered("")["tolerations"] == [OWN]
    post_rendered = rendered(*blocks("recipes.md", "yaml", "helmfile"))
    shell(blocks("recipes.md", "sh", "Helm")[0].splitlines()[0], helm)
    assert post_rendered["tolerations"] == [OWN, SPOT]
    assert rendered("") == post_rendered


def test_the_argo_cd_plugin(helm, served):
    needs = f"dependencies: [{{name: studio, version: 1.2.0, repository: '{served.url}'}}]"
    named = deployment("{{ .Release.Name }}", annotations="{helm.sh/hook: pre-install}")
    chart("app", "", [named, deployment("probe", annotations="{helm.sh/hook: test}")], name="app", more=needs)
    write(
        "app/crds/a.yaml", "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a}\n"
    )
    write("app/placer.yaml", POOLS + "rules: [{match: {namespace: shop}, pool: system}]\n")
    spec = load(*blocks("recipes.md", "yaml", "Argo CD"))["spec"]
    given = {
        "ARGOCD_APP_NAME": "team_" + "a" * 52 + "-more",
        "ARGOCD_APP_NAMESPACE": "shop",
        "KUBE_VERSION": "1.34",
        "KUBE_API_VERSIONS": "v1,apps/v1",
    }
    shell(" ".join(spec["init"]["command"]), helm, cwd="app")
    output = shell(*spec["generate"]["args"], helm, cwd="app", env=given).stdout
    assert ("CustomResourceDefinition", "a") in objects(output)
    assert {name: each["nodeSelector"]["pool"] for name, each in pods(output).items()} == {
        "a" * 52: "system",
        "web": "system",
    }
