"""`placer simulate` against the real API server, scheduler and controllers, and against real clusters.

PLACER_RELEASES sets how many random releases are judged, and PLACER_FIRST_SEED which.
"""

import json
import os
import re

import pytest

import placer
from placer.cluster import Cluster
from tests.e2e import tools
from tests.e2e.judge import Score, batches
from tests.e2e.stand_ins import MERGE
from tests.support.helpers import listed, pod, write
from tests.support.simulating import nodes, resized, sized

COUNT = int(os.environ.get("PLACER_RELEASES", "200"))
FIRST = int(os.environ.get("PLACER_FIRST_SEED", "0"))


@pytest.fixture(scope="module")
def trials():
    records, messages = [], set()
    for more_records, more_messages in batches(FIRST, COUNT, 200):
        records += more_records
        messages |= more_messages
    return records, messages


@pytest.mark.xdist_group("trials")
def test_verdicts_agree_with_the_control_plane(trials):
    score = Score(trials[0])
    print(score)
    assert 0.3 < score.short / COUNT < 0.7
    assert not score.wrongly_pending, score
    assert len(score.wrongly_running) <= 0.005 * COUNT, score
    assert len(score.unsure) <= 0.1 * COUNT, score


@pytest.mark.xdist_group("trials")
def test_diagnose_knows_every_cause_that_the_scheduler_gave(trials, cli):
    distinct = {re.sub(r"\d+", "0", each): each for each in sorted(trials[1])}
    assert len(distinct) > 30
    for message in distinct.values():
        causes = json.loads(cli("diagnose", "-o", "json", stdin=message).out)["causes"]
        assert causes, message
        assert "other" not in [each["id"] for each in causes], message


@pytest.mark.parametrize(("name", "count"), [("openshift-aws.json.xz", 77), ("support-bundle.tar.xz", 13)])
def test_a_real_clusters_own_workloads_run_when_applied_again(name, count, corpus, cli):
    path = corpus / "clusters" / name
    snapshot = Cluster.load([str(path)])
    own = [each for each in snapshot if each["kind"] in ("Deployment", "StatefulSet", "DaemonSet", "Job")]
    # As they would be in a repository: with no status, and nothing that the server adds to the metadata.
    release = [
        {
            **{key: each[key] for key in ("apiVersion", "kind", "spec")},
            "metadata": {key: each["metadata"][key] for key in ("name", "namespace")},
        }
        for each in own
    ]
    result = cli("simulate", "--cluster", path, "--strict", "-o", "json", write("release.json", listed(*release)))
    answer = json.loads(result.out)
    assert [each for each in answer["workloads"] if each["verdict"] != "runs"] == []
    assert (result.code, answer["verdict"], len(answer["workloads"])) == (0, "runs", count)
    assert placer.simulate(own, list(snapshot))["verdict"] == "runs"


@pytest.mark.parametrize(
    ("old", "new", "reason", "fits"),
    [("1", "1", None, True), ("3", "1", None, False), ("1", "3", "Deferred", False), ("1", "9", "Infeasible", True)],
)
def test_a_pod_that_is_being_resized_takes_what_the_scheduler_counts(old, new, reason, fits, cluster):
    cluster.add_nodes(*nodes(1))
    wanted = resized(old, new, reason)
    path = f"/api/v1/{{ns}}/pods/{cluster.create_pod(wanted)['metadata']['name']}/status"
    cluster.call("PATCH", path, {"status": wanted["status"]}, content_type=MERGE)
    newcomer = pod(containers=sized("2"))
    answer = placer.simulate([newcomer], json.loads(tools.placer("snapshot").stdout))
    assert (cluster.schedule(newcomer) == ["n0"], answer["verdict"]) == (fits, "runs" if fits else "pending")
