"""A report has the answer, and little else."""

import json

from tests.support.helpers import ML, listed, node, stream, workload, write
from tests.support.simulating import app, bare, nodes, record

GPUS = nodes(1, labels={"pool": "gpu"}, taints=["gpu=yes:NoSchedule"], prefix="g", **{"nvidia.com/gpu": "1"})


def simulated(cli, release, cluster, *flags):
    path = write("cluster.json", listed(record(), *cluster))
    return cli("simulate", "--cluster", path, *flags, stdin=stream(*release)).out


def test_simulate_shows_only_what_the_release_touches(cli):
    cluster = [*nodes(1, labels={"pool": "web"}), *GPUS]
    for form in ("text", "markdown"):
        brief, whole = (simulated(cli, [app()], cluster, "-o", form, *flags) for flags in ((), ("-v",)))
        assert [word in brief for word in ("web", "cpu", "memory", "gpu")] == [True, True, False, False]
        assert all(word in whole for word in ("web", "cpu", "memory", "nvidia.com/gpu"))
    assert len(json.loads(simulated(cli, [app()], cluster, "-o", "json"))["pools"]) == 2


def test_workloads_that_share_a_fix_get_it_once(cli):
    lost = [app(name, nodeSelector={"pool": "wbe"}) for name in "abc"]
    text = simulated(cli, lost, nodes(1, labels={"pool": "web"}))
    assert text.count("fix:") == 1
    assert "likewise Deployment b, Deployment c" in text
    assert simulated(cli, lost, nodes(1, labels={"pool": "web"}), "-v").count("fix:") == 3


def test_a_shared_count_of_nodes_says_whether_it_is_for_each(cli):
    cluster = [*nodes(1), bare("held", "n0", "4")]
    few, many = ([app(f"job-{number}", cpu="4", kind="Job") for number in range(size)] for size in (3, 60))
    assert "fix, for each of these workloads: add 1 node like n0" in simulated(cli, few, cluster)
    text = simulated(cli, many, cluster)
    assert "fix: add 60 nodes like n0" in text
    assert len(text.splitlines()) < 10


def test_a_finding_that_repeats_is_grouped_in_text_only(cli):
    path = write("app.json", stream(*(workload(name=f"app-{number}") for number in range(550))))
    result = cli("check", *ML, path)
    assert len(result.out.splitlines()) < 10
    assert "the same in 549 more places: app.json:" in result.out
    assert "550 errors" in result.err
    assert cli("check", "-v", *ML, path).out.count("error[unschedulable]") == 550
    assert len(json.loads(cli("check", "-o", "json", *ML, path).out)["findings"]) == 550


def test_unschedulable_is_not_repeated_as_not_placed(cli):
    result = cli("check", *ML, stdin=stream(workload()))
    assert "fix: run `placer apply -i` on this file, which sends it to " in result.out
    assert ("not-placed" in result.out, "Not judged" in result.err) == (False, False)
    silenced = workload(metadata={"annotations": {"placer/ignore": "unschedulable"}})
    assert "warning[not-placed]" in cli("check", *ML, stdin=stream(silenced)).out


def test_nodes_that_a_pod_could_never_use_give_no_reasons(cli):
    cluster = [
        node("small", {"pool": "web"}, cpu="2"),
        node("other", {"pool": "batch"}),
        node("control", {"pool": "web"}, ["node-role.kubernetes.io/control-plane=:NoSchedule"]),
    ]
    text = cli(
        "check", "--nodes", write("n.json", listed(*cluster)), stdin=stream(app(cpu="9", nodeSelector={"pool": "web"}))
    ).out
    assert [line.split(":")[0].strip() for line in text.splitlines()[1:3]] == ["small", "fix"]
