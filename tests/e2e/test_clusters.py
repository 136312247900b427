"""A release is rendered with the variables, sources and values of each cluster or overlay that deploys it."""

import json
from pathlib import Path

import pytest

from placer.sources.kustomize.variables import Variables
from placer.yamltext.render import dump
from tests.e2e.rendering import flux_pods, objects, pods
from tests.e2e.tools import run
from tests.support.charts import POOLS, SPOT, flux
from tests.support.helpers import load_all, workload, write
from tests.support.simulating import made

pytestmark = pytest.mark.usefixtures("repository")
FLUX = "kustomize.toolkit.fluxcd.io/v1"
COMMAND = ("--strict", "--charts", "charts", ".")
SWITCH = "values:\n  worker:\n    enabled: ${WORKER:=false}\n"


def deployer(name, path, **post_build):
    spec = {
        "interval": "1m",
        "prune": True,
        "path": path,
        "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
    }
    return made(
        FLUX, "Kustomization", name, "flux-system", spec={**spec, **({"postBuild": post_build} if post_build else {})}
    )


def built(file):
    (data,) = load_all(Path(file).read_text())
    flags = ("--path", data["spec"]["path"], "--kustomization-file", file, "--dry-run")
    return run("flux", "build", "kustomization", data["metadata"]["name"], *flags).stdout


def test_variables_are_filled_in_as_flux_fills_them_in():
    known = {"A": "true", "N": "007", "TEXT": "Shop-eu-eu", "LIST": "[a, b]", "QUOTED": '"00"', "EMPTY": ""}
    forms = """${A} ${N} ${N}1 x${A} ${LIST} ${QUOTED} "${N}" ${EMPTY} ${NONE} a${NONE}b ${NONE:=3} ${NONE:-${A}} ${EMPTY:=d}
    ${TEXT:5} ${TEXT:0:4} ${TEXT/eu/us} ${TEXT//eu/us} ${TEXT^^} ${TEXT,,} $TEXT $${A} *${A}"""
    spec = {
        f"k{number}": each for number, each in enumerate([*forms.split(), "a: ${A}", "${A}\nb", "${TEXT} and more"])
    }
    thing = made("example.com/v1", "Kustomization", "a", spec={**spec, "${TEXT}": 1})
    write("app/thing.yaml", dump(thing))
    (theirs,) = load_all(built(write("ks.json", deployer("app", "./app", substitute=known))))
    assert Variables(known, is_complete=True).filled(thing)["spec"] == theirs["spec"]


def test_each_cluster_gets_its_own_variables_in_paths_too(cli):
    write("apps/base/release.yaml", flux(SWITCH))
    write("apps/base/kustomization.yaml", "resources: [release.yaml]\n")
    write("common/apps.yaml", deployer("apps", "./apps/${STAGE}", substitute={"WORKER": "'${WORKER}'"}))
    write("common/kustomization.yaml", "resources: [apps.yaml]\n")
    for stage, worker in (("dev", ""), ("prod", "true")):
        write(f"apps/{stage}/kustomization.yaml", "resources: [../base]\n")
        write(
            f"clusters/{stage}/root.yaml", deployer("root", "./common", substitute={"STAGE": stage, "WORKER": worker})
        )
    assert [cli(*each, *COMMAND).code for each in (["check"], ["apply", "-i"], ["check"])] == [1, 0, 0]
    assert "enabled: ${WORKER:=false}" in Path("apps/base/release.yaml").read_text()
    for stage, names in (("dev", ["web"]), ("prod", ["web", "worker"])):
        placed = flux_pods(built(write(".work/apps.yaml", built(f"clusters/{stage}/root.yaml"))))
        assert {name: SPOT in spec["tolerations"] for name, spec in placed.items()} == dict.fromkeys(names, True)


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (made("v1", "ConfigMap", "vars", "flux-system", data={"WORKER": "true"}), ["web", "worker"]),
        (made("v1", "ConfigMap", "vars", "flux-system", data={"OTHER": "true"}), ["web"]),
        (made("v1", "Secret", "vars", "flux-system", stringData={"OTHER": "hunter2"}), ["web"]),
        (made("v1", "Secret", "vars", "flux-system", stringData={"WORKER": "hunter2"}), None),
        (made("v1", "ConfigMap", "far", "flux-system"), None),
    ],
    ids=["set", "default", "other secret", "secret", "absent"],
)
def test_only_a_variable_that_git_lacks_is_a_guess(source, names, cli):
    write("apps/release.yaml", flux(SWITCH))
    write("clusters/prod/vars.yaml", source)
    write("clusters/dev/vars.yaml", made("v1", "ConfigMap", "vars", "flux-system", data={"WORKER": "false"}))
    write(
        "clusters/prod/apps.yaml", deployer("apps", "./apps", substituteFrom=[{"kind": source["kind"], "name": "vars"}])
    )
    result = cli("check", "-o", "json", *COMMAND)
    report = json.loads(result.out)
    assert ("a variable in its values" in json.dumps(report["unchecked"])) is (names is None)
    assert names is None or [each["name"] for each in report["workloads"]] == names
    assert "hunter2" not in result.out + result.err


def test_an_edit_never_writes_over_a_variable(cli):
    text = write(
        "apps/release.yaml",
        flux('values: {web: {nodeSelector: {pool: "${POOL}"}, tolerations: [{key: "${KEY}", operator: Exists}]}}\n'),
    )
    write("clusters/apps.yaml", deployer("apps", "./apps", substitute={"POOL": "spot", "KEY": "own"}))
    assert cli("apply", "-i", *COMMAND).code == 0
    assert all(each in text.read_text() for each in ("${POOL}", "${KEY}", "NoSchedule"))
    cli("move", "spot", "system", "-i", *COMMAND).refused(1, "is filled in from a variable")


def test_a_manifest_whose_variables_are_all_known_needs_no_rendering(cli):
    write("placer.yaml", f"{POOLS}rules: [{{pool: spot}}]\nexclude: [charts]\n")
    write(
        "apps/web.yaml",
        dump(workload(containers=[{"name": "a", "image": "a", "resources": {"requests": {"cpu": "${CPU}"}}}])),
    )
    write("clusters/apps.yaml", deployer("apps", "./apps", substitute={"CPU": "100m"}))
    assert [cli(*each, "--strict", ".").code for each in (["apply", "-i"], ["check"])] == [0, 0]
    write("clusters/apps.yaml", deployer("apps", "./apps", substitute={"CPU": "lots"}))
    assert "invalid-field" in cli("check", ".").out


@pytest.mark.parametrize(
    ("case", "overlay", "chart", "count"),
    [
        ("flux-overlay-patches-chart-source", "staging", "shop-2", 1),
        ("flux-overlay-patches-values-configmap", "prod", "shop", 2),
        ("flux-values-configmap-per-cluster", "clusters/prod", "shop", 2),
    ],
)
def test_each_overlay_has_its_own_source_and_values(case, overlay, chart, count, fault, cli):
    fault(f"repositories/{case}")
    assert [cli(*each, *COMMAND).code for each in (["apply", "-i"], ["check"])] == [0, 0]
    build = objects(run("kustomize", "build", overlay).stdout)
    lower = [each["data"]["values.yaml"] for (kind, _), each in build.items() if kind == "ConfigMap"]
    own = [each["spec"]["values"] for (kind, _), each in build.items() if kind == "HelmRelease"]
    files = [f"--values={write(f'.work/{at}.yaml', each)}" for at, each in enumerate([*lower, *own])]
    placed = pods(run("helm4", "template", f"charts/{chart}", *files).stdout).values()
    assert [(each["nodeSelector"], len(each["tolerations"])) for each in placed] == [
        ({"example.com/pool": "apps"}, 1)
    ] * count


@pytest.mark.parametrize("behavior", ["merge", "replace"])
def test_an_overlays_generator_changes_the_values(behavior, cli):
    generator = {"name": "values", "namespace": "shop", "files": ["values.yaml"]}
    write("base/release.yaml", flux("valuesFrom: [{kind: ConfigMap, name: values}]\n"))
    write("base/kustomization.yaml", {"resources": ["release.yaml"], "configMapGenerator": [generator]})
    write(
        "prod/kustomization.yaml",
        {"resources": ["../base"], "configMapGenerator": [{**generator, "behavior": behavior}]},
    )
    write("base/values.yaml", "replicas: 1\n")
    write("prod/values.yaml", "replicas: 2\n")
    assert [cli(*each, *COMMAND).code for each in (["apply", "-i"], ["check"])] == [0, 0]
    write("prod/values.yaml", "worker: {enabled: true}\n")
    assert "Deployment worker" in cli("check", "--only-manifests", "--charts", "charts", "prod/values.yaml").out
    assert [cli(*each, *COMMAND).code for each in (["apply", "-i"], ["check"])] == [0, 0]


@pytest.mark.parametrize("path", ["charts/web/values-prod.yaml", "charts/web/templates/deployment.yaml", "placer.yaml"])
def test_a_hook_judges_all_that_a_changed_file_affects(path, fault, cli):
    fault("repositories/hook-misses-chart-change")
    result = cli("check", "--only-manifests", path)
    assert (result.code, "apps/web.yaml" in result.out) == (1, True)
