"""What a drain does to Jobs and to local data, and many drains in one run."""

import json
import random

import pytest

from tests.support.helpers import listed, write
from tests.support.simulating import HOST, apart, app, bare, brief, finding_ids, made, nodes, record, running, spread

EVICTED = {"onPodConditions": [{"type": "DisruptionTarget"}]}


def answer(cli, cluster, *flags):
    path = write("cluster.json", listed(record(), *cluster))
    return json.loads(cli("simulate", "-o", "json", "--cluster", path, *(flags or ("--without", f"{HOST}=n0"))).out)


def policy(*rules):
    return {"podFailurePolicy": {"rules": list(rules)}}


def on_codes(operator, *values):
    return {"action": "FailJob", "onExitCodes": {"operator": operator, "values": list(values)}}


@pytest.mark.parametrize(
    ("spec", "failed", "verdict"),
    [
        ({}, 0, "runs"),
        ({}, 5, "pending"),
        ({"backoffLimit": 2}, 0, "runs"),
        ({"backoffLimit": 1}, 0, "pending"),
        ({"backoffLimit": 0, **policy({"action": "Ignore", **EVICTED})}, 0, "runs"),
        (policy({"action": "FailJob", **EVICTED}), 0, "pending"),
        (policy(on_codes("In", 42)), 0, "runs"),
        (policy(on_codes("NotIn", 42), {"action": "Ignore", **EVICTED}), 0, "unknown"),
        ({"backoffLimitPerIndex": 0}, 0, "pending"),
        ({"backoffLimitPerIndex": 1}, 0, "runs"),
        ({"backoffLimitPerIndex": 1}, 9, "unknown"),
    ],
)
def test_an_evicted_pod_counts_against_its_job(spec, failed, verdict, cli):
    job, *pods = running(app("train", 3, kind="Job", top=spec), "n0", "n0", "n1")
    assert brief(answer(cli, [*nodes(2), {**job, "status": {"failed": failed}}, *pods]))[0] == verdict


def test_a_job_that_is_not_at_hand_or_has_an_operator_gives_doubt(cli):
    job, pod = running(app("train", kind="Job", top={"backoffLimit": 0}), "n0")
    assert answer(cli, [*nodes(2), pod])["verdict"] == "unknown"
    owner = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "name": "set", "controller": True}
    job["metadata"]["ownerReferences"] = [owner]
    assert answer(cli, [*nodes(2), job, pod])["verdict"] == "unknown"


@pytest.mark.parametrize(("source", "ids"), [({}, ["local-data"]), ({"medium": "Memory"}, [])])
def test_data_on_the_node_is_one_warning(source, ids, cli):
    pods = [running(app(name, volumes=[{"name": "cache", "emptyDir": source}]), "n0") for name in "ab"]
    found = answer(cli, [*nodes(2), *pods[0], *pods[1]])
    assert (found["verdict"], finding_ids(found)) == ("runs", ids)


@pytest.mark.parametrize("seed", range(3))
def test_each_of_many_drains_ends_as_it_does_alone(seed, cli):
    rng, cluster = random.Random(seed), nodes(22, "abc", cpu="3")
    names = [each["metadata"]["name"] for each in cluster]
    for number in range(6):
        name = f"app{number}"
        rules = rng.choice([{}, apart(name), spread(name), {"nodeSelector": {HOST: "n3"}}])
        homes = ["n3"] if "nodeSelector" in rules else rng.sample(names, rng.choice([3, 9, 22]))
        cluster += running(app(name, len(homes), "500m", **rules), *homes)
    budget = {"minAvailable": "100%", "selector": {"matchLabels": {"app": "app0"}}}
    cluster += [bare("waiting", cpu="9"), made("policy/v1", "PodDisruptionBudget", "all", "default", spec=budget)]

    def gist(found):
        pools = [(each["removed"], each["after"]["cpu"]["allocatable"]) for each in found["pools"]]
        return (
            found["verdict"],
            [(each["name"], each["verdict"]) for each in found["workloads"]],
            found["findings"],
            pools,
        )

    scenarios = answer(cli, cluster, "--without-each", HOST)["scenarios"]
    assert list(map(gist, scenarios)) == [
        gist(answer(cli, cluster, "--without", each["without"])) for each in scenarios
    ]
