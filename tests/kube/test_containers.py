"""A pod whose containers cannot be read is never taken to ask for nothing."""

import json

import pytest

from placer import PlacerError
from tests.support.helpers import container, custom, stream, workload, write
from tests.support.simulating import app, bare, brief, nodes, reason, simulate

BIG = container(requests={"cpu": "99"})
BROKEN = [
    ({"containers": BIG}, "containers is a map, not a list"),
    ({"containers": "app"}, "containers is a string, not a list"),
    ({"containers": [[BIG]]}, "containers[0] is a list, not a map"),
    ({"containers": [container(), None]}, "containers[1] is empty"),
    ({"containers": []}, "spec has no containers"),
    ({"containers": None}, "spec has no containers"),
    ({"initContainers": BIG}, "initContainers is a map, not a list"),
    ({"initContainers": ["init"]}, "initContainers[0] is a string, not a map"),
    ({"containers": [{**BIG, "resources": [BIG["resources"]]}]}, "resources is a list, not a map"),
    ({"containers": [container(requests=[{"cpu": "99"}])]}, "requests is a list, not a map"),
    ({"containers": [container(requests={"cpu": "99 cores"})]}, "is not a quantity"),
    ({"resources": "big"}, "resources is a string, not a map"),
]


def findings(result):
    return [(each["id"], each["severity"], each["message"]) for each in json.loads(result.out)["findings"]]


@pytest.mark.parametrize(("spec", "message"), BROKEN)
def test_check_and_simulate_refuse_it(spec, message, cli):
    broken = app()
    broken["spec"]["template"]["spec"].update(spec)
    result = cli("check", "-o", "json", stdin=stream(broken))
    ((name, severity, said),) = findings(result)
    assert (result.code, name, severity, message in said) == (1, "invalid-field", "error", True)
    answer = simulate([broken], nodes(1))
    assert brief(answer)[:2] == ("pending", 0)
    assert message in reason(answer)["message"]


@pytest.mark.parametrize(("spec", "message"), BROKEN)
def test_such_a_pod_in_the_cluster_is_an_error(spec, message):
    cluster, live = nodes(1), bare("old")
    live["spec"].update(spec, nodeName=cluster[0]["metadata"]["name"])
    with pytest.raises(PlacerError, match="Pod old") as raised:
        simulate([app()], [*cluster, live])
    assert message in str(raised.value)


def test_a_patch_needs_no_containers(cli):
    patch = custom("apps/v1", "Deployment", {"template": {"spec": {"priorityClassName": "high"}}})
    write("app/patch.yaml", patch)
    write("app/app.yaml", workload())
    unlisted = cli("check", "--strict", "-o", "json", "app")
    assert (unlisted.code, [each[1] for each in findings(unlisted)]) == (0, ["note"])
    write("app/kustomization.yaml", "resources: [app.yaml]\npatches: [{path: patch.yaml}]\n")
    assert findings(cli("check", "-o", "json", "app/patch.yaml")) == []


def test_an_operator_may_add_the_containers_but_cannot_read_a_map_of_them(cli):
    def job(**spec):
        return custom(
            "kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": {"Master": {"template": {"spec": spec}}}}
        )

    assert findings(cli("check", "-o", "json", stdin=stream(job(containers=[])))) == []
    assert brief(simulate([job(containers=[])], nodes(1)))[0] == "unknown"
    assert cli("check", stdin=stream(job(containers=BIG))).code == 1
