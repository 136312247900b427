"""What is not modelled is named, in files and in a simulation."""

import copy
import json

import pytest

from placer.kube.field_tables.table import OTHERS, FieldTable, NotModelled
from tests.support.helpers import container, custom, listed, pod, stream, workload, write
from tests.support.schemas import all_tables, unsorted
from tests.support.simulating import app, bare, brief, made, nodes, priority, quota, reason, record, running, simulate

TABLES = all_tables()
CONTROLLERS = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"]


def with_invented(table, route=()):
    """Yield an object with an invented field in each of the maps that a table sorts, and that field's route."""
    if not table.prefixes and OTHERS not in table.rules:
        yield {"invented": False}, (*route, "invented")
    for key, rule in table.rules.items():
        if isinstance(rule, FieldTable):
            yield from (({key: data}, at) for data, at in with_invented(rule, (*route, key)))


@pytest.mark.parametrize("kind", TABLES, ids="/".join)
def test_an_invented_field_is_found_at_every_depth(kind):
    cases = list(with_invented(TABLES[kind].fields))
    assert cases
    for data, route in cases:
        assert route in [each.route for each in TABLES[kind].unmodelled(data)]


def test_the_walk_of_a_schema_finds_what_a_table_leaves_out():
    inner = {"properties": {"b": {}}}
    schema = {"properties": {"a": inner, "c": {"type": "array", "items": inner}, "d": inner, "e": inner, "f": {}}}
    table = FieldTable({"c": FieldTable(), "e": NotModelled()}, modelled="a", no_bearing="d")
    assert list(unsorted(table, schema)) == ["a.b", "c.b", "f"]


def test_only_a_programs_own_labels_are_sorted():
    table = FieldTable(modelled="a.example/known any.a.example/*", prefixes=("a.example",))
    keys = ["a.example/known", "a.example/new", "b.a.example/new", "any.a.example/new", "na.example/new", "a.example"]
    assert [each.route[1] for each in table.unmodelled(dict.fromkeys(keys, "x"), ("labels",))] == keys[1:3]


@pytest.mark.parametrize("command", ["check", "apply"])
@pytest.mark.parametrize("kind", CONTROLLERS)
def test_an_invented_field_in_a_file_is_named_with_its_line(kind, command, cli):
    given = workload(kind, nodeSelector={"pool": "a"}, quantumAffinity="a secret")
    text = write("app.yaml", stream(given)).read_text()
    line = next(number for number, each in enumerate(text.splitlines(), 1) if "quantum" in each)
    result = cli(command, "--label", "pool=a", "--strict", "app.yaml")
    said = result.err + (result.out if command == "check" else "")
    assert result.code == 1
    assert f"app.yaml:{line}:" in said
    assert "template.spec.quantumAffinity" in said
    assert "a secret" not in said
    assert cli(command, "--label", "pool=a", "app.yaml").code == 0
    given["metadata"]["annotations"] = {"placer/ignore": "not-modelled"}
    assert cli(command, "--label", "pool=a", "--strict", stdin=stream(given)).code == 0


def ids(cli, obj):
    return [each["id"] for each in json.loads(cli("check", "-o", "json", stdin=stream(obj)).out)["findings"]]


def test_a_misspelt_field_is_reported_once(cli):
    assert ids(cli, pod(toleration=[])) == ["misplaced-field"]


def test_an_operators_own_fields_are_not_taken_for_a_pods(cli):
    def holding(**spec):
        return {"template": {"spec": {"containers": [container()], **spec}}}

    assert ids(cli, custom("serving.knative.dev/v1", "Service", holding(containerConcurrency=1))) == []
    assert ids(cli, custom("argoproj.io/v1alpha1", "Rollout", holding(invented=1))) == ["not-modelled"]


def test_a_native_gang_is_a_doubt_for_its_own_pods_alone(cli):
    gang = app("train", 3, kind="Job", schedulingGroup={"podGroupName": "train"})
    answer = simulate([gang, app()], nodes(1))
    assert (brief(answer, "train"), brief(answer, "web")) == (("unknown", 3, "other"), ("runs", 1))
    assert "does not model spec.template.spec.schedulingGroup" in reason(answer, "train")["message"]
    assert ids(cli, gang) == ["not-modelled"]
    assert cli("apply", "--strict", "--label", "pool=a", stdin=stream(gang)).code == 0


def test_a_field_that_is_not_known_may_also_help():
    assert brief(simulate([app(cpu="9", invented=1)], nodes(1)))[0] == "unknown"
    assert brief(simulate([app(cpu="9", schedulingGroup={"podGroupName": "a"})], nodes(1)))[0] == "pending"


def test_a_workload_that_does_not_change_has_no_doubt():
    web = app(top={"invented": 1})
    cluster = [*nodes(1), *running(web, "n0")]
    assert brief(simulate([web], cluster)) == ("runs", 1)
    assert brief(simulate([app(top={"invented": 2})], cluster))[0] == "unknown"


SCALER = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 9}
BESIDE = {
    "Namespace": (made("v1", "Namespace", "default", spec={}), {}),
    "LimitRange": (made("v1", "LimitRange", "bounds", "default", spec={}), {}),
    "ResourceQuota": (quota({"pods": 9}), {}),
    "HorizontalPodAutoscaler": (made("autoscaling/v2", "HorizontalPodAutoscaler", "web", "default", spec=SCALER), {}),
    "PriorityClass": (priority(), {"priorityClassName": "high"}),
    "RuntimeClass": (made("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm"), {"runtimeClassName": "vm"}),
    "Node": (nodes(1, labels={"odd": "yes"}, prefix="odd")[0], {"nodeSelector": {"odd": "yes"}}),
}


@pytest.mark.parametrize("kind", BESIDE)
def test_an_invented_field_in_the_cluster_counts_where_its_object_has_a_say(kind, cli):
    beside, spec = copy.deepcopy(BESIDE[kind])
    release = [app(**spec), app("other", namespace="other", nodeSelector={"kubernetes.io/hostname": "n0"})]
    assert simulate(release, [*nodes(1), beside])["verdict"] == "runs"
    beside.get("spec", beside)["invented"] = 1
    text = write(
        "cluster.yaml", "".join(f"--- # YAML\n{stream(each)}\n" for each in (record(), *nodes(1), beside))
    ).read_text()
    line = next(number for number, each in enumerate(text.splitlines(), 1) if "invented" in each)
    result = cli("simulate", "--cluster", "cluster.yaml", "-o", "json", stdin=stream(*release))
    answer = json.loads(result.out)
    assert (result.code, brief(answer, "web")[0], brief(answer, "other")[0]) == (1, "unknown", "runs")
    assert reason(answer, "web")["message"].startswith(f"cluster.yaml:{line}: {kind} ")


def test_a_what_if_doubts_a_live_pod_or_its_budget(cli):
    def verdict(*objects):
        saved = write("cluster.json", listed(record(), *nodes(2), *objects))
        result = cli("simulate", "--cluster", saved, "--without", "kubernetes.io/hostname=n0", "-o", "json")
        assert "a secret" not in result.out
        return result.code, json.loads(result.out)["verdict"]

    sound = running(app(), "n0")
    budget = {"selector": {}, "maxUnavailable": 1, "invented": 1}
    assert verdict(*sound) == (0, "runs")
    assert verdict(*running(app(), "n0", invented="a secret")) == (1, "unknown")
    assert verdict(*sound, bare("stays", "n1", invented=1)) == (0, "runs")
    assert verdict(*sound, made("policy/v1", "PodDisruptionBudget", "b", "default", spec=budget)) == (1, "unknown")
