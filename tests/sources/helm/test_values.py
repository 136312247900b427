"""`placer values`."""

import json
import shutil
from pathlib import Path

import jsonpatch
import pytest

from tests.support.charts import argo, chart, flux, studio
from tests.support.helpers import ML, ML_TOLERATION, ROOT, SAMPLES, expression, load, load_all, required, write

POOLS = """\
pools:
  ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"]}
  old: {labels: {tier: old}, taints: [old]}
"""
PROFILE = POOLS + "values: [{pool: ml, at: db}]\n"
PLACED = {"nodeSelector": {"pool": "ml"}, "tolerations": [ML_TOLERATION]}
OTHER = {"key": "other", "operator": "Exists"}


@pytest.fixture
def written(cli):
    def run(own, defaults=None, *options, profile=PROFILE):
        options = ("-p", write("p.yaml", profile), *options)
        if defaults is not None:
            options += ("--defaults", write("defaults.json", {"db": defaults}))
        path = write("values.json", {"db": own})
        result = cli("values", *options, "-i", path)
        assert result.code == 0, result.err
        assert cli("values", *options, "--check", path).code == 0
        return json.loads(path.read_text())["db"]

    return run


def test_the_wallaroo_overlay_covers_every_path(cli):
    result = cli("values", "-p", "wallaroo")
    values, label = load(result.out), "wallaroo.ai/node-purpose"
    jupyter = values["jupyter"]
    lab = {"nodeSelector": jupyter.pop("labNodeSelector"), "tolerations": jupyter.pop("labTolerations")}
    persistent = [values[name] for name in ("plateau", "jupyter", "minio", "postgres", "prometheus", "wallsvc")]
    pipelines = [values[name] for name in ("engine", "enginelb", "engineAux")]
    for pool, parts in (
        ("persistent", [*persistent, lab, values["nats"]["podTemplate"]["merge"]["spec"]]),
        ("pipelines", pipelines),
    ):
        toleration = {"key": f"wallaroo.ai/{pool}", "operator": "Exists", "effect": "NoSchedule"}
        assert parts == [{"nodeSelector": {label: pool}, "tolerations": [toleration]}] * len(parts)
    assert (values["nodeSelector"], list(values["fluent-bit"])) == ({label: "general"}, ["tolerations"])
    assert "defaults still apply" in result.err


def test_a_commented_file_keeps_its_other_bytes(cli):
    path = SAMPLES / "wallaroo" / "values.yaml"
    diff = cli("values", "-p", "wallaroo", "--diff", path).out.splitlines()
    assert [line for line in diff[2:] if line.startswith("-")] == ["-  tolerations: []  # none yet"]
    assert "+  tolerations:  # none yet" in diff
    (record,) = json.loads(cli("values", "-p", "wallaroo", "-o", "jsonpatch", path).out)
    assert jsonpatch.apply_patch(load(path.read_text()), record["patch"]) == load(
        cli("values", "-p", "wallaroo", path).out
    )


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# nothing yet",
        "---\n",
        "{}\n",
        "\ufeff# c\r\n",
        "null\n",
        "db:\n",
        "db: {tolerations: {}, nodeSelector: ''}",
    ],
)
def test_empty_files_and_values(text, cli):
    result = cli("values", *ML, "--at", "db", write("values.yaml", text)).out
    assert load(result.lstrip("\ufeff")) == {"db": PLACED}
    assert "#" not in text or result.startswith(text)


def test_defaults_are_nulled_and_repeated(written):
    defaults = {
        "nodeSelector": {"tier": "old", "kubernetes.io/os": "linux"},
        "tolerations": [OTHER, {"key": "old", "operator": "Exists"}],
    }
    assert written({}, defaults) == {
        "nodeSelector": {"tier": None, "pool": "ml"},
        "tolerations": [OTHER, ML_TOLERATION],
    }
    assert written({"tolerations": []}, defaults)["tolerations"] == [ML_TOLERATION]
    assert written({"nodeSelector": None}, defaults)["nodeSelector"] == {
        "tier": None,
        "kubernetes.io/os": None,
        "pool": "ml",
    }
    assert written({}, PLACED) == {}
    assert written({}, {"affinity": required([expression("tier", "old")])})["affinity"] is None


def test_an_undeclared_default_selector_gets_a_warning(cli):
    defaults = write("d.yaml", "db: {nodeSelector: {disk: ssd}}")
    assert "default selector on disk stays" in cli("values", "-p", write("p.yaml", PROFILE), "--defaults", defaults).err


def test_the_conflict_rules_are_those_of_apply(written, cli):
    own = {"nodeSelector": {"tier": "old"}, "tolerations": [{"key": "old", "operator": "Exists"}, OTHER]}
    assert written(own, None, "--on-conflict", "keep") == own
    assert written(own, None, "--on-conflict", "replace") == {**PLACED, "tolerations": [OTHER, ML_TOLERATION]}
    cli("values", "-p", "p.yaml", "--check", write("v.yaml", "db:\n  nodeSelector: {pool: web}")).refused(
        1, "v.yaml:2: db: conflict"
    )


def test_several_pools_use_affinity(written):
    result = written({}, profile=POOLS + "values: [{pool: [ml, old], at: db}]")
    assert result["affinity"] == required([expression("pool", "ml")], [expression("tier", "old")])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("db: text", ":1: db: db is a string"),
        ("- a", "is a map"),
        ("db: {tolerations: x}", "is a string, not a list"),
    ],
)
def test_bad_values_are_located(text, expected, cli):
    cli("values", "-p", write("p.yaml", PROFILE), write("v.yaml", text)).refused(2, "v.yaml:", expected)


def test_a_profile_without_values_is_refused(cli):
    cli("values", *ML).refused(2, "--at")


@pytest.fixture
def case(cli):
    def run(name):
        shutil.copytree(ROOT / "tests" / "faults" / "repositories" / name, ".", dirs_exist_ok=True)
        return cli(*Path("cmd").read_text().partition(" > ")[0].split()[1:])

    return run


def test_defaults_ignored_in_a_release(case):
    values = load(case("defaults-ignored-in-a-release").out)["spec"]["values"]
    assert [each["key"] for each in values["tolerations"]] == ["keepme", "spot"]


def test_release_file_refused(case):
    result = case("release-file-refused")
    assert (result.code, "---`" in result.err) == (0, False)
    assert "     replicaCount: 2\n+    nodeSelector:\n+      example.com/pool: kiln\n" in result.out


def test_values_path_unchecked(case):
    assert (
        "warning: the chart's defaults also have these fields at server.hooks.certs, sweeper,"
        in case("values-path-unchecked").err
    )


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("sevrer", "have no sevrer, so it may ignore these values; did you mean server?"),
        ("server", "have no nodeSelector, tolerations or affinity here"),
        ("server.pod", None),
        ("open.spec", None),
    ],
)
def test_a_path_that_the_defaults_lack(at, expected, cli):
    defaults = write("d.yaml", "server: {pod: {tolerations: []}}\nopen: {}\nidle: {enabled: false, tolerations: []}")
    said = cli("values", *ML, "--at", at, "--defaults", defaults).err
    assert expected in said if expected else "have no" not in said
    assert "idle" not in said


def test_a_string_keeps_its_templates_and_an_unused_one_is_not_copied(written):
    affinity = "podAntiAffinity: {x: {{ .Release.Name }} }\n"
    defaults = {"tolerations": '- key: {{ include "key" . }}  # why\n', "affinity": affinity}
    result = written({}, defaults)
    assert list(result) == ["tolerations", "nodeSelector"]
    assert result["tolerations"].startswith(defaults["tolerations"] + "- key: dedicated\n")


@pytest.mark.parametrize("at", ["db", "spec.source.helm.values.db"])
def test_values_in_a_releases_string(at, cli):
    text = argo("helm:\n  values: |\n    a:   1  # one\n")
    result = cli("values", *ML, "--at", at, write("r.yaml", text)).out
    assert result.startswith(text)
    assert load(load(result)["spec"]["source"]["helm"]["values"]) == {"a": 1, "db": PLACED}


def test_a_file_of_several_documents(cli):
    assert load_all(cli("values", *ML, "--at", "db", write("v.yaml", "a: 1\n---\nb: 2\n")).out) == [
        {"a": 1, "db": PLACED},
        {"b": 2},
    ]
    cli("values", *ML, "--at", "db", write("v.yaml", "a: 1\n---\ndb: {tolerations: []}\n")).refused(2, "later document")
    cli("values", *ML, "--at", ".", write("v.yaml", f"{flux()}---\n{argo()}")).refused(
        2, "lines 6 and 16", "placer apply"
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--at", ".".join("a" * 5000)), "deeper than the limit"),
        (("--at", "a" * 100_000), "longer than the limit of 1000 bytes"),
        (("--at", "é" * 600), "longer than the limit of 1000 bytes"),
        (("--at", "a" * 100_000 + ".."), f"--at {'a' * 80}...: write a dotted path"),
        (("--at", "db", "late.yaml"), "late.yaml:1: its first document is empty, and Helm 3 reads no other"),
        (("--chart", "c", "late.yaml"), "its first document is empty"),
        (("--chart", "c", "-f", "sops.yaml"), "sops.yaml: it is encrypted with SOPS, so its values are not known"),
        (("--at", "db", "sops.yaml"), "encrypted with SOPS"),
        (("--chart", "c", "--at", "db"), "drop --at"),
        (("--strict", "--at", "db"), "add --chart"),
        (("--chart", "nowhere"), "nowhere: cannot be read"),
        (("--chart", "."), "has no Chart.yaml"),
        (("--chart", "sops.yaml"), "is not a chart archive"),
        (
            ("--chart", "needy"),
            "dependency, db, is not at hand; pass --charts DIR, or run `helm dependency build needy`",
        ),
        (("--chart", "c", "r.yaml"), "run `placer apply --charts c`"),
        (("--chart", "c"), "no-helm is needed to render the chart"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_refusals(options, expected, cli, monkeypatch):
    monkeypatch.setenv("PLACER_HELM", "no-helm")
    write("sops.yaml", "a: ENC[AES256_GCM,data:x]\nsops: {mac: x}\n")
    write("late.yaml", "\ufeff" + "# a header\r\n" * 100 + "---\r\n# nothing\r\n---\r\na: 1\r\n")
    write("r.yaml", flux())
    studio("c")
    chart("needy", "", [], more="dependencies: [{name: db}]")
    cli("values", *ML, *options).refused(2, expected)
