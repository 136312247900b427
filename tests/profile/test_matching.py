"""Which rule, annotation or flag decides."""

import pytest

import placer
from tests.support.helpers import POD_TEXT, container, custom, pod, profile, spec_of, stream, workload, write

POOLS = "pools: {a: {labels: {pool: a}}, b: {labels: {pool: b}}}\n"
WEB = workload(
    name="web-1",
    metadata={"namespace": "shop", "labels": {"tier": "front", "v": "1.10"}, "annotations": {"team": "red"}},
    initContainers=[container("init", "busybox:1@sha256:" + "0" * 64, limits={"example.com/fpga": 1, "cpu": 0})],
)


def pool_of(obj, text, **options):
    return spec_of(placer.place(obj, profile(POOLS + text), **options)).get("nodeSelector", {}).get("pool")


@pytest.mark.parametrize(
    ("key", "hit", "miss"),
    [
        ("kind", "[Job, deployment]", "Job"),
        ("kind", "apps/Deployment", "apps.kruise.io/Deployment"),
        ("name", "'web-*'", "web"),
        ("namespace", "'sh?p'", "default"),
        ("image", "busybox", "box"),
        ("image", "'registry.example/*:1'", "'*:2'"),
        ("labels", "{tier: front, app: web-1, v: 1.10}", "{tier: front, app: db}"),
        ("labels", "'tier in (a, front), !canary, app!=db, app'", "'tier notin (front)'"),
        ("labels", "[tier=back, tier==front]", "'!app'"),
        ("annotations", "{team: [red, blue]}", "{team: blue}"),
        ("requests", "example.com/fpga", "cpu"),
        ("storage", "false", "true"),
        ("expr", "\"metadata.labels.tier == 'front'\"", "spec.replicas"),
    ],
)
def test_match_and_exclude(key, hit, miss):
    assert pool_of(WEB, f"rules: [{{match: {{{key}: {miss}}}, pool: b}}, {{match: {{{key}: {hit}}}, pool: a}}]") == "a"
    assert (
        pool_of(WEB, f"rules: [{{exclude: {{{key}: {hit}}}, pool: b}}, {{exclude: {{{key}: {miss}}}, pool: a}}]") == "a"
    )


def test_all_keys_must_hold_and_a_list_of_matches_is_any_of():
    assert pool_of(WEB, "rules: [{match: {kind: Deployment, name: db}, pool: a}]") is None
    assert pool_of(WEB, "rules: [{match: [{name: db}, {kind: Deployment}], pool: a}]") == "a"


def test_storage_is_any_claim():
    stateful = workload("StatefulSet")
    stateful["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}}]
    volumes = [
        {"persistentVolumeClaim": {"claimName": "x"}},
        {"ephemeral": {"volumeClaimTemplate": {"spec": {}}}},
        {"emptyDir": {}},
    ]
    objects = [stateful, *(pod(volumes=[each]) for each in volumes)]
    assert [pool_of(each, "rules: [{match: {storage: true}, pool: a}]") for each in objects] == ["a", "a", "a", None]
    prometheus = custom("monitoring.coreos.com/v1", "Prometheus", {"storage": {"volumeClaimTemplate": {"spec": {}}}})
    assert (
        "nodeSelector" in placer.place(prometheus, profile(POOLS + "rules: [{match: {storage: yes}, pool: a}]"))["spec"]
    )


def test_order_of_choice():
    def annotated(outer, inner=None):
        obj = workload(metadata={"annotations": outer})
        obj["spec"]["template"]["metadata"]["annotations"] = inner
        return obj

    rules = "rules: [{match: {name: app}, skip: true}, {pool: a}]"
    assert pool_of(workload(), rules) is None
    assert pool_of(annotated({"placer/pool": "b"}), rules) == "b"
    assert pool_of(annotated({"placer/pool": "b"}, {"placer/pool": "a"}), rules) == "a"
    assert pool_of(annotated({"placer/pool": "b"}), rules, pool="a") == "a"
    assert pool_of(annotated({"placer/skip": "vendor's"}), rules, pool="a") is None
    assert pool_of(annotated({"placer/skip": "yes"}, {"placer/skip": "false"}), rules, pool="a") == "a"


def test_a_rule_without_a_pool_lends_its_settings():
    rules = "rules: [{match: {name: app}, mode: tolerate}, {pool: a}]"
    assert (pool_of(workload(), rules), pool_of(workload(name="db"), rules)) == (None, "a")


def test_a_missing_namespace_matters_only_where_it_decides(cli, monkeypatch):
    rules = "rules: [{match: {name: db}, pool: b}, {match: {namespace: shop, kind: Deployment}, pool: a}]"
    assert pool_of(pod(), rules) is None
    assert pool_of(workload(name="db"), rules) == "b"
    assert pool_of(WEB, rules, namespace="other") == "a"
    path, text = write("p.yaml", POOLS + rules), stream(workload())
    cli("apply", "-p", path, stdin=text).refused(2, "no namespace", "rule 2", "-n")
    monkeypatch.setenv("PLACER_NAMESPACE", "shop")
    assert '"pool": "a"' in cli("apply", "-p", path, stdin=text).out
    assert cli("apply", "-p", path, "-n", "other", stdin=text).out == text


def test_what_cannot_be_decided_is_an_error(cli):
    path = write("p.yaml", POOLS)
    cli("apply", "-p", path, stdin=stream(pod())).refused(2, "several pools (a, b)", "--pool")
    cli("apply", "-p", path, "--pool", "aa", stdin=stream(pod())).refused(
        2, "--pool: unknown pool 'aa'; did you mean 'a'?"
    )
    cli("apply", "-p", path, stdin=stream(pod(metadata={"annotations": {"placer/pool": "z"}}))).refused(
        2, "unknown pool 'z'"
    )
    path = write("p.yaml", POOLS + "rules: [{match: {expr: 'length(spec.nope)'}, pool: a}]")
    cli("apply", "-p", path, stdin=stream(pod())).refused(2, "Pod app: the expr at p.yaml:2 failed: length()")


def test_unmatched_workloads_are_counted_or_with_strict_refused(cli):
    path = write("p.yaml", POOLS + "rules:\n- {match: {name: db}, pool: a}\n- {match: {name: x}, pool: b}\n")
    text = stream(pod(), pod("db"))
    report = cli("apply", "-p", path, "-v", stdin=text).err
    assert "Pod db: pool a by rule 1 (p.yaml:3)\n    select pool=a\n" in report
    assert report.endswith("p.yaml:4: note: rule 2 matched nothing\nPlaced 1 of 2 workloads: 1 matched no rule.\n")
    assert cli("apply", "-p", path, "-q", stdin=text).err == ""
    cli("apply", "-p", path, "--strict", stdin=text).refused(1, "Pod app: no rule matches")


def test_a_path_is_relative_to_the_profile(cli):
    rules = "rules: [{match: {path: [apps/ml, '**/gpu-*.yaml']}, pool: a}]"
    write("repo/placer.yaml", f"pools: {{a: {{labels: {{pool: a}}}}}}\n{rules}")
    names = ["apps/ml/deep/job.yaml", "apps/ml-old/job.yaml", "apps/gpu-job.yaml", "gpu-job.yaml"]
    paths = [write(f"repo/{name}", pod()) for name in names]
    assert cli("apply", "-p", "repo/placer.yaml", "-i", "repo").code == 0
    assert ["nodeSelector" in path.read_text() for path in paths] == [True, False, True, True]
    cli("apply", "-p", "repo/placer.yaml", stdin=stream(pod())).refused(2, "it is not from a file, and rule 1")


@pytest.mark.parametrize(
    ("chart", "is_placed"), [("shop", True), ("redis", True), ("shop/redis", True), ("other", False)]
)
def test_a_chart_is_known_from_helms_comment(chart, is_placed, cli):
    write("placer.yaml", f"pools: {{a: {{labels: {{pool: a}}}}}}\nrules: [{{match: {{chart: {chart}}}, pool: a}}]")
    rendered = "# Source: shop/charts/redis/templates/pod.yaml\n" + POD_TEXT
    assert ("nodeSelector" in cli("apply", stdin=rendered).out) == is_placed
