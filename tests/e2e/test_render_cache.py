"""The cache of Helm's output saves renders, changes no answer, and holds nothing secret."""

import json
import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from placer.sources.helm.release import References
from tests.e2e.random_releases import random_case
from tests.e2e.tools import run, tool
from tests.support.charts import POOLS, chart, deployment, flux, reading, studio
from tests.support.helpers import PLACER, listed, load, write, write_lock
from tests.support.operators import EXAMPLES
from tests.support.simulating import record

AT_HAND = ("--charts", "charts")
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n%s: {a: {{ .Values.password }} }\n"
FROM_CONFIG_MAP = "valuesFrom: [{kind: ConfigMap, name: more}]\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\ndata: {values.yaml: 'password: hunter2'}\n"


@pytest.fixture(autouse=True)
def repository(monkeypatch, isolated):
    monkeypatch.setenv("PLACER_HELM", tool("helm4"))
    Path(".git").mkdir()
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")


def entries():
    return list(Path(os.environ["HOME"], ".cache/placer/renders").glob("*"))


def stand_in(monkeypatch, script):
    """Put a script in Helm's place."""
    write("helm", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PLACER_HELM", os.path.abspath("helm"))


@pytest.mark.parametrize("seed", range(6))
def test_every_command_answers_alike_with_no_cache_a_cold_one_and_a_warm_one(seed, cli, monkeypatch):
    case, rng = random_case(seed), random.Random(seed)
    others = rng.sample(EXAMPLES, 3)
    templates = [json.dumps(each).replace("{{", "{ {") for each in (*case.release, *others)]
    named = deployment("db", reading(".web"), annotations="{opendatahub.io/hardware-profile-name: system}")
    studio("charts/studio", named, SECRET % "stringData", *templates)
    cluster = ("--cluster", write("cluster.json", listed(*case.standing, *case.running)))
    write("r.yaml", flux("values: {password: hunter2, web: {nodeSelector: {pool: spot}}}\n"))
    write_lock({"registry.example/app:1": ["amd64"]})
    commands = [
        ("check", "-o", "json", *cluster),
        ("simulate", "-o", "json", *cluster),
        ("explain",),
        ("apply", "--on-conflict", "replace"),
        ("move", "spot", "system", "--diff"),
        ("remove", "spot"),
        ("images", "--offline"),
    ]

    def answer(command, is_cold):
        for each in entries() if is_cold else ():
            each.unlink()
        return cli(*command, *AT_HAND, "r.yaml")

    cold = [answer(each, is_cold=True) for each in commands]
    assert (len(entries()), len(json.loads(cold[0].out)["findings"]) > 0) == (1, True)
    assert [answer(each, is_cold=False) for each in commands] == cold
    monkeypatch.setattr(References, "is_plain", False)
    assert ([answer(each, is_cold=True) for each in commands], entries()) == (cold, [])


def test_a_diff_is_what_is_then_written(fault, cli):
    fault("damage/cache-forgets-hardware-profile")
    assert "pool: large" in cli("apply", "--diff", "release.yaml").out
    assert cli("apply", "--strict", "-i", "release.yaml").code == 0
    assert load(Path("release.yaml").read_text())["spec"]["values"]["nodeSelector"] == {"pool": "large"}


@pytest.mark.parametrize(
    ("case", "cluster", "verdict"),
    [("cache-forgets-queue", "cluster.yaml", "pending"), ("cached-render-changes-verdict", "cluster.json", "runs")],
)
def test_a_second_simulation_gives_the_same_verdict(case, cluster, verdict, fault, cli):
    fault(f"damage/{case}")
    Path("placer.yaml").unlink()
    clusters = ("--cluster", cluster, "--cluster", write("record.json", listed(record())))
    results = [cli("simulate", "-o", "json", *clusters, "release.yaml") for _ in range(2)]
    assert ([json.loads(each.out)["verdict"] for each in results], len(entries())) == ([verdict] * 2, 1)


def test_a_crd_that_comes_later_shows_the_pods_of_a_cached_object(fault, cli):
    fault("damage/cache-misses-new-crd")
    assert cli("check", "--strict", ".").code == 0
    shutil.copy("crd.txt", "crd.yaml")
    assert "unschedulable" in cli("check", "--strict", ".").out


def test_it_is_keyed_on_all_that_helm_is_given(cli, monkeypatch):
    studio()
    stand_in(monkeypatch, f'[ $1 = version ] || echo >> runs; exec {tool("helm4")} "$@"')

    def renders(text):
        write("runs", "")
        assert "placer apply -i" in cli("check", *AT_HAND, write("r.yaml", text)).out
        return len(Path("runs").read_text())

    assert [renders(flux()), renders(flux())] == [1, 0]
    assert [renders(flux(each)) for each in ("values: {a: 1}", "releaseName: a", "targetNamespace: a")] == [1, 1, 1]
    for name in ("PLACER_KUBE_VERSION", "PLACER_API_VERSIONS"):
        monkeypatch.setenv(name, "1.33.0")
        assert [renders(flux()), renders(flux())] == [1, 0]
    write("charts/studio/files/note.txt", "")
    assert [renders(flux()), renders(flux())] == [1, 0]
    for each in entries():
        each.write_bytes(each.read_bytes()[:-9])
    assert renders(flux()) == 1


def test_it_is_keyed_on_the_version_behind_a_shim(monkeypatch):
    studio()
    stand_in(monkeypatch, 'exec "$CHOSEN" "$@"')
    for name in ("helm3", "helm4", "helm3"):
        run(PLACER, "check", *AT_HAND, write("r.yaml", flux()), env={"CHOSEN": tool(name)}, check=False)
    assert len(entries()) == 2


@pytest.mark.parametrize(
    "secret",
    [
        SECRET % "data",
        SECRET % "stringData",
        '{"apiVersion": "v1", "kind": "List", "items": [{"kind": "Secret", "data": {"a": "{{ .Values.password }}"} }]}',
        "apiVersion: v1\nkind: SecretList\nitems: [{data: {a: {{ .Values.password }} } }]",
    ],
)
def test_it_is_the_users_alone_and_holds_no_secrets_data(secret, cli):
    studio("charts/studio", secret)
    cli("check", *AT_HAND, write("r.yaml", flux("values: {password: hunter2}\n")))
    (kept,) = entries()
    assert (b"hunter2" in kept.read_bytes(), b"registry.example" in kept.read_bytes()) == (False, True)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (kept, kept.parent)] == [0o600, 0o700]


def test_a_post_renderer_may_read_a_secrets_data(cli):
    studio("charts/studio", SECRET % "data")
    patch = "{target: {kind: Secret}, patch: '[{op: test, path: /data/a, value: x}]'}"
    write("r.yaml", flux(f"values: {{password: x}}\npostRenderers: [{{kustomize: {{patches: [{patch}]}}}}]\n"))
    assert [cli("apply", "--strict", *AT_HAND, "r.yaml").code for _ in range(2)] == [0, 0]


def test_values_from_a_secret_are_not_cached(fault, cli):
    fault("damage/secret-values-in-cache")
    result = cli("check", ".")
    assert ("Deployment" in result.out, entries()) == (True, []), result


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("placer check --charts charts r.yaml more.txt", 1),
        ("placer check --charts charts r.yaml - < more.txt", 0),
        ("placer check --charts charts r.yaml <(cat more.txt)", 0),
        ("placer check --charts charts more.txt - < r.yaml", 0),
        ("cp r.yaml more.txt ~; placer check --charts charts ~/r.yaml ~/more.txt", 0),
    ],
)
def test_only_plain_files_in_the_repository_are_cached(command, count):
    studio()
    write("r.yaml", flux(FROM_CONFIG_MAP))
    write("more.txt", CONFIG_MAP)
    assert ("placer apply -i" in run("/bin/bash", "-c", command, check=False).stdout, len(entries())) == (True, count)


@pytest.mark.parametrize("script", ["echo Choose a version", "echo 'Error: no version'", "echo '[]'", "true"])
def test_output_that_is_not_manifests_is_a_failed_render(script, cli, monkeypatch):
    studio()
    stand_in(monkeypatch, script)
    result = cli("check", "--strict", *AT_HAND, write("r.yaml", flux()))
    assert (result.code, "could not be rendered" in result.out, entries()) == (1, True, [])


def test_a_chart_may_render_nothing(cli):
    chart("charts/studio", "", [""])
    assert cli("check", "--strict", *AT_HAND, write("r.yaml", flux())).code == 0
