"""Many small objects with alike pods."""

from collections import Counter

from tests.support.simulating import apart, app, bare, finding_ids, nodes, simulate


def verdicts(answer):
    return Counter(each["verdict"] for each in answer["workloads"])


def pods(number, cpu="1", prefix="p", **more):
    return [bare(f"{prefix}{index}", cpu=cpu, labels={"id": f"{prefix}{index}"}, **more) for index in range(number)]


def test_each_object_keeps_its_own_answer_and_its_place():
    release = [*pods(30), app("job", 2, "1", "Job"), *pods(2, "9", "large"), *pods(30, prefix="q")]
    answer = simulate(release, nodes(20))
    assert [each["name"] for each in answer["workloads"]] == [each["metadata"]["name"] for each in release]
    assert (verdicts(answer), sum(each["scheduled"] for each in answer["workloads"])) == (
        {"runs": 61, "pending": 2},
        62,
    )


def test_too_many_cannot_run_together_though_each_could():
    answer = simulate(pods(70), nodes(15))
    assert (answer["verdict"], verdicts(answer), finding_ids(answer)) == (
        "pending",
        {"at-risk": 70},
        ["cannot-run-together"],
    )
    assert [each["scheduled"] for each in answer["workloads"]] == [1] * 60 + [0] * 10


def test_a_label_that_a_rule_selects_keeps_pods_apart():
    shunned = bare("shunned", cpu="1", labels={"app": "web"})
    answer = simulate([*pods(60), shunned], [*nodes(1, cpu="99"), bare("picky", "n0", **apart("web"))])
    assert verdicts(answer) == {"runs": 60, "pending": 1}
