"""`placer init`: the profile explains today's placement, and changes nothing."""

import copy
import json
import random
import re
import shlex
from pathlib import Path

import jsonschema
import pytest

import placer
from placer.cluster import Cluster
from placer.kube.kinds import BUILT_IN
from placer.kube.objects import controller
from tests.support.charts import chart, deployment, flux
from tests.support.helpers import ROOT, container, expression, listed, load, required, spec_of, stream, write
from tests.support.simulating import app, made, mounts, nodes, record, running

GROUP, GPU = "eks.amazonaws.com/nodegroup", "nvidia.com/gpu"
NODES = [
    *nodes(3, labels={GROUP: "general", "tier": "cpu"}),
    *nodes(1, labels={GROUP: "ng-7", "role": "db", "tier": "cpu"}, taints=["role=db:NoSchedule"], prefix="d"),
    *nodes(1, labels={GROUP: "ng-9", "role": "gpu"}, taints=["role=gpu:NoSchedule"], prefix="g", **{GPU: "1"}),
]
WITH_GPU = {"containers": [container(limits={GPU: 1})]}


def on(role):
    if role == "general":
        return {"nodeSelector": {GROUP: role}}
    return {"nodeSelector": {"role": role}, "tolerations": [{"key": "role", "value": role, "effect": "NoSchedule"}]}


@pytest.fixture
def init(cli, tmp_path_factory):
    def run(*workloads, cluster=NODES):
        """Return the profile, having seen that it changes none of the workloads."""
        saved = write(tmp_path_factory.mktemp("saved") / "cluster.json", listed(record(), *cluster, *workloads))
        run.result = cli("init", "--cluster", saved)
        assert run.result.code == 0, run.result.err
        done = cli("apply", "--check", stdin=stream(listed(*workloads)))
        assert done.code == 0, done.err
        data = load(Path("placer.yaml").read_text())
        jsonschema.validate(data, json.loads((ROOT / "placer.schema.json").read_text()))
        return data

    return run


def unplaced(obj):
    obj = copy.deepcopy(obj)
    for key in ("nodeSelector", "tolerations", "affinity"):
        spec_of(obj).pop(key, None)
    return obj


def comments():
    return "\n".join(
        line.strip() for line in Path("placer.yaml").read_text().partition("rules:")[2].splitlines() if "#" in line
    )


def test_rules_go_by_accelerator_namespace_and_storage_before_names(init):
    data = init(
        *(app("train", namespace=each, **on("gpu"), **WITH_GPU) for each in ("a", "b")),
        *(app("db", namespace=each, **on("db"), **mounts("data")) for each in ("a", "b")),
        *(app(name, namespace=each, **on("general")) for name in ("web", "api") for each in ("shop", "blog")),
        *(app("tool", namespace=each) for each in ("a", "b")),
        app("agent", kind="DaemonSet", namespace="shop"),
    )
    assert {name: pool["labels"] for name, pool in data["pools"].items()} == {
        "general": {GROUP: "general"},
        "ng-7": {"role": "db"},
        "ng-9": {"role": "gpu"},
    }
    assert data["pools"]["ng-7"]["otherLabels"][GROUP] == "ng-7"
    assert data["rules"] == [
        {"match": {"accelerator": True}, "pool": "ng-9"},
        {"match": {"storage": True}, "pool": "ng-7"},
        {"match": {"namespace": ["blog", "shop"]}, "pool": "general"},
    ]
    assert "# This would change 2 running workloads:\n# - {exclude: {accelerator: true}, pool: general" in comments()
    assert "# This would change 1 running workload:\n# - {match: {kind: DaemonSet}" in comments()
    assert init.result.out.startswith(
        "Wrote placer.yaml: 3 pools, and 3 rules for 8 of 11 workloads.\nNext: placer check"
    )


def test_the_shorter_of_names_and_exceptions_is_written(init):
    data = init(
        *(app(name, **on("db")) for name in "abc"), app("free"), app("x", namespace="k", **on("db")), app(namespace="k")
    )
    assert data["rules"] == [
        {
            "match": [{"namespace": "default"}, {"namespace": "k", "name": "x"}],
            "exclude": {"namespace": "default", "name": "free"},
            "pool": "ng-7",
        }
    ]


def test_a_rule_of_many_alternatives_holds_for_just_those(init):
    spaces = [f"team-{number}" for number in range(12)]
    pinned = [app(f"db-{each}", namespace=each, **on("db")) for each in spaces]
    free = [app(f"db-{spaces[index - 1]}", namespace=each) for index, each in enumerate(spaces)]
    assert len(init(*pinned, *free)["rules"][0]["match"]) == 12
    assert all(
        spec_of(placer.place(unplaced(each), "./placer.yaml"))["nodeSelector"] == {"role": "db"} for each in pinned
    )
    assert placer.place(app(namespace="other"), "./placer.yaml") == app(namespace="other")


def test_a_catch_all_is_a_rule_only_if_it_changes_nothing(init):
    data = init(app(namespace="a", **on("db")), *(app(namespace=each, **on("general")) for each in "bc"))
    assert data["rules"] == [{"match": {"namespace": "a"}, "pool": "ng-7"}, {"pool": "general"}]


@pytest.mark.parametrize("cluster", [NODES, NODES[:3]], ids=["several-pools", "one-pool"])
def test_with_nothing_pinned_nothing_is_placed(init, cluster):
    assert [each.get("pool") for each in init(app(), cluster=cluster)["rules"]] == [None]
    assert "# This would change 1 running workload:" in comments()


def test_a_label_that_spans_pools_becomes_a_pool(init):
    data = init(app(nodeSelector={"tier": "cpu"}))
    assert (data["pools"]["cpu"]["labels"], data["rules"][0]["pool"]) == ({"tier": "cpu"}, "cpu")


def test_a_node_pool_without_nodes_gets_the_label_that_is_selected(init):
    template = {"metadata": {"labels": {"team": "ml"}}, "spec": {"requirements": []}}
    data = init(
        app(nodeSelector={"team": "ml"}),
        cluster=[*NODES, made("karpenter.sh/v1", "NodePool", "big", spec={"template": template})],
    )
    assert (data["pools"]["big"]["labels"], data["rules"][0]["pool"]) == ({"team": "ml"}, "big")


def test_what_an_operator_made_is_no_exception_by_name(init):
    owner = {"apiVersion": "example.com/v1", "kind": "Cache", "name": "main", "controller": True}
    made_by = app("main-0")
    made_by["metadata"]["ownerReferences"] = [owner]
    assert init(*(app(name, **on("db")) for name in "abc"), made_by)["rules"][0]["match"]["name"] == list("abc")


def test_a_pin_that_no_rule_can_keep_is_named(init):
    init(app(nodeSelector={"role": "db"}))
    assert "default/deployment/web: note: it has no rule: it selects ng-7, but lacks a toleration" in init.result.err


def test_an_annotation_that_would_change_a_workload_is_warned_of(cli):
    marked = app()
    marked["metadata"]["annotations"] = {"placer/pool": "old"}
    result = cli("init", "--cluster", "-", stdin=stream(record(), *NODES, marked))
    assert "default/deployment/web: warning: `apply` would change or refuse it" in result.err


def test_the_next_command_works_in_a_repository_whose_manifests_name_no_namespace(init, cli):
    manifest = unplaced(app())
    del manifest["metadata"]["namespace"]
    write("k8s/web.json", manifest)
    init(app(namespace="shop", **on("db")), app("other"))
    command = shlex.split(init.result.out.partition("Next: placer ")[2])
    assert command == ["apply", "--diff", "-n", "shop", "."]
    assert '"role": "db"' in cli(*command).out


def test_rules_do_without_namespaces_if_the_manifests_that_name_none_run_in_several(init):
    for name in ("web", "api"):
        manifest = app(name)
        del manifest["metadata"]["namespace"]
        write(f"{name}.json", manifest)
    assert init(app(namespace="a", **on("db")), app("api", namespace="b"))["rules"] == [
        {"match": {"name": "web"}, "pool": "ng-7"}
    ]


def test_undeployed_charts_are_proposed_as_releases(init):
    for name in ("shop", "blog"):
        chart(f"charts/{name}", "", [deployment("web")], name=name)
    deployed = app(namespace="prod")
    deployed["metadata"] |= {
        "labels": {"helm.sh/chart": "shop-1.2.0"},
        "annotations": {"meta.helm.sh/release-name": "eu"},
    }
    assert "releases" not in init(deployed)
    proposed = load(re.sub("(?m)^# ", "", "# releases:" + Path("placer.yaml").read_text().partition("# releases:")[2]))
    assert proposed["releases"] == [
        {"name": "blog", "chart": "charts/blog"},
        {"name": "eu", "namespace": "prod", "chart": "charts/shop"},
    ]


def test_a_manifest_that_cannot_be_read_is_named(init):
    write("bad.yaml", "apiVersion: v1\nkind: Pod\nmetadata: [\n")
    init(app())
    assert re.search(r"bad.yaml:\d+: warning: not read: ", init.result.err)


def test_missing_charts_are_fetched_first(init):
    write("release.yaml", flux())
    init(app())
    assert init.result.out.endswith("Next: placer charts --fetch . && placer apply --diff .\n")


def test_a_cluster_that_was_saved_in_the_repository_is_not_taken_for_manifests(cli):
    saved = write("saved[1].json", listed(record(), *NODES, app(**on("db"))))
    write("k8s/api.json", app("api"))
    assert cli("init", "--cluster", saved).out.endswith("Next: placer apply --diff .\n")
    assert "Would place 1 of 1 workload" in cli("apply", "--check", ".").err


@pytest.mark.parametrize("name", ["placer.yaml", "placer.yml"])
def test_a_profile_is_never_replaced(cli, name):
    path = write(name, "mine")
    cli("init", "--live").refused(2, f"{name}: is here already")
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("objects", "said"),
    [
        (None, "needs a cluster"),
        (NODES, "no workloads"),
        ([app()], "no pool"),
        ([record("Job"), *NODES], "Job was not listed"),
    ],
)
def test_without_enough_to_go_by_nothing_is_written(cli, objects, said):
    cli("init", *(["--cluster", write("c.json", listed(*objects))] if objects else [])).refused(2, said)
    assert not Path("placer.yaml").exists()


@pytest.mark.parametrize("seed", range(25))
def test_random_clusters_are_unchanged_and_each_pin_comes_back(init, seed):
    rng, workloads, homes = random.Random(seed), {}, {"a": "db", "b": "general", "c": "gpu", "d": None}
    either = {
        "affinity": required([expression("role", "db", "gpu")]),
        "tolerations": [{"key": "role", "operator": "Exists"}],
    }
    for _ in range(rng.randint(1, 30)):
        namespace, kind = rng.choice("abcd"), rng.choice(["Deployment"] * 4 + ["StatefulSet", "DaemonSet", "Job"])
        home = homes[namespace] if rng.random() < 0.7 else rng.choice(["db", "general", "gpu", "either", None])
        spec = {**(either if home == "either" else on(home) if home else {}), **rng.choice([{}, {}, mounts("data")])}
        spec |= WITH_GPU if home == "gpu" and rng.random() < 0.7 else {}
        obj = app(rng.choice("uvwxyz"), kind=kind, namespace=namespace, **spec)
        workloads[namespace, kind, obj["metadata"]["name"]] = obj, home
    init(*(each for obj, _ in workloads.values() for each in running(obj)))
    for obj, home in workloads.values():
        placed = spec_of(placer.place(unplaced(obj), "./placer.yaml"))
        assert (placed.get("nodeSelector"), "affinity" in placed) == (
            spec_of(obj).get("nodeSelector"),
            home == "either",
        )


@pytest.mark.parametrize(("name", "pins"), [("openshift-aws.json.xz", 40), ("support-bundle.tar.xz", 1)])
def test_real_clusters_are_unchanged_and_each_pin_comes_back(cli, corpus, name, pins):
    path = str(corpus / "clusters" / name)
    assert cli("init", "--cluster", path).code == 0
    own = [each for each in Cluster.load([path]) if (each["apiVersion"].rpartition("/")[0], each["kind"]) in BUILT_IN]
    done = cli("apply", "--check", stdin=stream(listed(*own)))
    assert done.code == 0, done.err
    pools, back = (
        [each["labels"] for each in load(Path("placer.yaml").read_text())["pools"].values() if "labels" in each],
        0,
    )
    for obj in (
        each for each in own if each["kind"] in ("Deployment", "StatefulSet", "DaemonSet") and not controller(each)
    ):
        for labels in (each for each in pools if each.items() <= spec_of(obj).get("nodeSelector", {}).items()):
            assert spec_of(placer.place(unplaced(obj), "./placer.yaml"))["nodeSelector"] == labels, obj["metadata"]
            back += 1
    assert back >= pins
