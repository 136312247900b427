"""Every command reads a cluster alike, and gives one answer on admission."""

import gzip
import json
import random

import pytest

from placer.yamltext.render import dump
from tests.support.helpers import container, listed, node, stream, write
from tests.support.simulating import app, bare, made, nodes, priority, record

GPU = "nvidia.com/gpu"
PASTE = "0/3 nodes are available: 3 node(s) had taints that the pod didn't tolerate."
FORMS = {
    "json": lambda items: json.dumps(listed(*items)),
    "yaml": lambda items: "---\n".join(map(dump, items)),
    "gzip": lambda items: gzip.compress(json.dumps(listed(*items)).encode()),
    "utf-16": lambda items: json.dumps(listed(*items)).encode("utf-16-le"),
    "utf-32": lambda items: json.dumps(listed(*items)).encode("utf-32"),
}


@pytest.mark.parametrize("seed", range(15))
def test_nodes_equals_cluster(seed, cli):
    rng = random.Random(seed)
    taints, versions = ["spot=true:NoSchedule", "db=:NoExecute"], ["1.1", "1.10", "yes"]
    items = [
        node(f"n{index}", {"v": rng.choice(versions)}, rng.sample(taints, rng.randint(0, 1)), cpu=rng.choice("148"))
        for index in range(rng.randint(1, 4))
    ]
    items += rng.sample([priority(), bare("busy", "n0", "1")], rng.randint(0, 2))
    spec = rng.choice([{}, {"priorityClassName": "high"}, {"tolerations": [{"operator": "Exists"}]}])
    release = stream(app(replicas=2, cpu=rng.choice("126"), nodeSelector={"v": rng.choice(versions)}, **spec))
    plain, other = write("plain", FORMS["json"](items)), write("other", list(FORMS.values())[seed % len(FORMS)](items))
    for command, stdin in (
        (("check", "-o", "json"), release),
        (("simulate", "-o", "json"), release),
        (("explain",), release),
        (("diagnose", "-", "-o", "json"), PASTE),
    ):
        expected = cli(*command, "--cluster", plain, stdin=stdin)
        assert expected.code != 2, expected.err
        assert cli(*command, "--nodes", other, stdin=stdin) == expected


@pytest.mark.parametrize("flag", ["--nodes", "--cluster"])
@pytest.mark.parametrize("command", ["check", "simulate"])
@pytest.mark.parametrize("start", ["", "- "])
@pytest.mark.parametrize("value", ["1.10", "yes", "010"])
def test_a_label_without_quotes_is_as_it_is_written(flag, command, start, value, cli):
    text = f"{start}{{apiVersion: v1, kind: Node, metadata: {{name: a, labels: {{v: {value}}}}}}}"
    release = stream(app(cpu=None, nodeSelector={"v": value}))
    arguments = (command, "--cluster", write("pods.json", record()), flag, write("nodes.yaml", text))
    assert cli(*arguments, stdin=release).code == 0
    assert cli(*arguments, stdin=stream(app(cpu=None, nodeSelector={"v": "1.1"}))).code == 1


def test_a_label_that_json_gives_as_a_fraction_is_refused(cli):
    saved = write("nodes.json", listed(node("a", {"v": 1.5})))
    cli("check", "--nodes", saved, stdin=stream(app())).refused(2, "nodes.json:", "put it in quotes")


@pytest.mark.parametrize("command", ["check", "simulate", "explain", "diagnose"])
def test_the_first_page_of_a_list_is_refused(command, cli, fault):
    fault("copies/two-node-readers")
    cli(command, "--nodes", "nodes.json", "web.yaml").refused(2, "nodes.json:1", "only the first page")


def test_import_refuses_the_first_page_too(cli, fault):
    fault("copies/two-node-readers")
    cli("import", "nodes.json").refused(2, "nodes.json:1", "only the first page")


@pytest.mark.parametrize("command", ["check", "simulate"])
def test_nodes_must_hold_a_node_of_its_own(command, cli):
    flags = ("--cluster", write("cluster.json", listed(*nodes(1))), "--nodes", write("other.json", listed(priority())))
    cli(command, *flags, stdin=stream(app())).refused(2, "other.json:1", "holds no Node")


def test_check_knows_that_a_priority_class_does_not_exist(cli, fault):
    fault("copies/check-misses-what-simulate-knows")
    for command in ("check", "simulate"):
        result = cli(command, "--cluster", "cluster.json", "web.yaml")
        assert result.code == 1
        assert "PriorityClass hihg does not exist" in " ".join(result.out.split())


SPECS = {
    "a priority class": {"priorityClassName": "high"},
    "a system class": {"priorityClassName": "system-node-critical"},
    "a placeholder": {"priorityClassName": "${CLASS}"},
    "a runtime class": {"runtimeClassName": "kata"},
    "a device claim": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]},
    "a foreign scheduler": {"schedulerName": "other"},
    "a gate": {"schedulingGates": [{"name": "example.com/wait"}]},
}
CLASSES = [priority(), made("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata")]


@pytest.mark.parametrize(
    ("case", "others", "expected"),
    [
        *((case, [], "unknown") for case in ("a priority class", "a runtime class")),
        *(
            (case, [record("PriorityClass", "RuntimeClass")], "unknown")
            for case in ("a priority class", "a runtime class")
        ),
        *((case, [record()], "pending") for case in ("a priority class", "a runtime class")),
        *(("a device claim", others, "unknown") for others in ([], [record("ResourceSlice")])),
        *((case, [record(), *CLASSES], "runs") for case in ("a priority class", "a runtime class", "a system class")),
        *((case, [record()], "unknown") for case in ("a placeholder", "a foreign scheduler", "a gate")),
    ],
)
def test_check_and_simulate_give_one_answer(case, others, expected, cli):
    flags, release = (
        ("--cluster", write("c.json", listed(*nodes(1), *others)), "-o", "json"),
        stream(app(**SPECS[case])),
    )
    checked, simulated = (
        cli("check", "--require-verdict", *flags, stdin=release),
        cli("simulate", *flags, stdin=release),
    )
    report = json.loads(checked.out)
    said = [each["message"] for each in report["findings"]] or report["workloads"][0]["doubts"]
    assert json.loads(simulated.out)["verdict"] == expected
    assert ("pending" if report["findings"] else "unknown" if said else "runs") == expected
    assert checked.code == (expected != "runs")
    assert all(each in simulated.out for each in said)


def test_a_class_in_the_input_counts(cli):
    release = stream(app(priorityClassName="high"), priority())
    saved = write("c.json", listed(*nodes(1), record()))
    assert cli("check", "--strict", "--require-verdict", "--cluster", saved, stdin=release).code == 0


@pytest.mark.parametrize("case", [each for each in SPECS if each != "a runtime class"])
def test_check_is_quiet_without_a_cluster(case, cli):
    pools = write("placer.yaml", "pools: {main: {}}")
    assert cli("check", "-p", pools, "--strict", "--require-verdict", stdin=stream(app(**SPECS[case]))).code == 0


def causes(result):
    return [each["id"] for each in json.loads(result.out)["causes"]]


def test_diagnose_follows_the_profile_on_added_tolerations(cli, fault):
    fault("copies/diagnose-ignores-profile-switch")
    flags = ("-p", "placer.yaml", "--cluster", "cluster.json")
    assert [cli(command, *flags, "deployment.yaml").code for command in ("check", "simulate")] == [1, 1]
    assert causes(cli("diagnose", *flags, "-o", "json")) == ["taint"]


def test_a_live_pod_is_not_admitted_again(cli):
    machine = node("g", {"eks.amazonaws.com/nodegroup": "gpu"}, [f"{GPU}=present:NoSchedule"], **{GPU: "1"})
    spec = {"containers": [container(limits={GPU: "1"})]}
    flags = ("--cluster", write("c.json", listed(record(), machine, bare("train", **spec))))
    assert causes(cli("diagnose", *flags, "-o", "json")) == ["taint"]
    # The pod that waits cannot take the one GPU from a new pod, which does get the toleration.
    assert cli("simulate", "--strict", *flags, stdin=stream(app(**spec))).code == 0
