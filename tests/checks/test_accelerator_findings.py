"""`match: {accelerator}`, `needs-accelerator`, `wastes-accelerator`, and hardware profiles."""

import json

import pytest

import placer
from tests.support.helpers import container, custom, listed, load, node, pod, stream, workload, write

GENERAL = "general: {labels: {pool: general}}"
GPU = "nvidia.com/gpu"


def asking(resource=GPU, **spec):
    return pod(containers=[container(limits={resource: 1})], **spec)


def findings(cli, *objects, options=()):
    return json.loads(cli("check", "-o", "json", *options, stdin=stream(*objects)).out)["findings"]


def ids(cli, *objects, options=()):
    return [each["id"] for each in findings(cli, *objects, options=options)]


@pytest.mark.parametrize(
    ("obj", "pool"),
    [
        (asking(), "fast"),
        (asking("google.com/tpu"), "fast"),
        (asking("aws.amazon.com/neuroncore"), "fast"),
        (asking("nvidia.com/mig-1g.5gb"), "fast"),
        (asking("vpc.amazonaws.com/efa"), "general"),
        (pod(), "general"),
    ],
)
def test_a_rule_can_match_any_accelerator(obj, pool):
    rules = "rules: [{match: {accelerator: true}, pool: fast}, {pool: general}]"
    path = write("p.yaml", f"pools: {{{GENERAL}, fast: {{labels: {{pool: fast}}}}}}\n{rules}")
    assert placer.place(obj, path)["spec"]["nodeSelector"] == {"pool": pool}


@pytest.mark.parametrize(
    ("facts", "match", "resource", "is_known"),
    [
        ("", "{}", GPU, False),
        ("capacity: {nvidia.com/gpu: 1}", "{}", GPU, True),
        ("taints: [nvidia.com/gpu]", "{}", GPU, True),
        ("taints: [nvidia.com/gpu]", "{}", "nvidia.com/mig-1g.5gb", True),
        ("taints: [example.com/storage]", "{}", GPU, False),
        ("", "{requests: 'nvidia.com/*'}", GPU, True),
        ("", "{accelerator: true}", GPU, True),
        ("taints: [nvidia.com/gpu]", "{accelerator: true}", "google.com/tpu", False),
    ],
)
def test_how_a_pool_is_known_to_have_one(facts, match, resource, is_known, cli):
    write("placer.yaml", f"pools: {{a: {{labels: {{pool: a}}, {facts}}}}}\nrules: [{{match: {match}, pool: a}}]")
    applied = cli("apply", stdin=stream(asking(resource)))
    assert (applied.code, "[needs-accelerator]" in applied.err) == (0, not is_known)
    assert cli("apply", "--strict", stdin=stream(asking(resource))).code == (not is_known)
    for each in (asking(resource), load(applied.out)):
        assert ("needs-accelerator" in ids(cli, each)) == (not is_known)


def test_real_nodes_and_an_annotation_settle_it_too(cli):
    write("placer.yaml", "pools: {a: {labels: {pool: a}}}")
    nodes = write("nodes.json", listed(node("n", {"pool": "a"}, **{GPU: "1"})))
    assert cli("apply", "--strict", "--cluster", nodes, stdin=stream(asking())).code == 0
    assert ids(cli, asking(nodeSelector={"pool": "a"}), options=("--nodes", nodes)) == []
    silenced = asking(metadata={"annotations": {"placer/ignore": "needs-accelerator"}})
    assert cli("apply", "--strict", stdin=stream(silenced)).code == 0


def test_a_pod_that_pins_itself_is_offered_the_pool_that_has_one(cli):
    pools = f"pools: {{{GENERAL}, gpu: {{labels: {{pool: gpu}}, taints: [{GPU}]}}}}"
    (only,) = findings(cli, asking(nodeSelector={"pool": "general"}), options=("-p", write("p.yaml", pools)))
    assert (only["id"], only["fix"]) == ("needs-accelerator", f"move it to gpu: select pool=gpu; tolerate {GPU}")


def test_a_claim_and_a_slice_are_not_pinned_in_silence(cli, fault):
    fault("pods/gpu-from-a-runtime-or-claim")
    files = ("isvc-runtime.yaml", "dra.yaml", "mig.yaml")
    cli("apply", "--strict", "--diff", *files).refused(1, "Pod dra: it asks for claim one-gpu", "Pod mig: it asks for")
    assert cli("apply", "isvc-runtime.yaml").out.count("example.com/pool: general") == 0


def test_a_runtime_that_is_not_at_hand_is_mentioned(cli, fault):
    fault("pods/gpu-from-a-runtime-or-claim")
    service = custom("serving.kserve.io/v1beta1", "InferenceService", {"predictor": {"model": {"runtime": "vllm"}}})
    assert "taken to need no accelerator" in cli("apply", stdin=stream(service)).err
    result = cli("apply", "--cluster", "isvc-runtime.yaml", stdin=stream(service))
    assert ("taken to" in result.err, load(result.out)["spec"]["predictor"]["nodeSelector"]) == (
        False,
        {"example.com/pool": "gpu"},
    )


def test_wasting_one_is_only_a_note(cli):
    nodes = ("--nodes", write("nodes.json", listed(node("cpu"), node("gpu", {"card": "t4"}, **{GPU: "1"}))))
    result = cli("check", "--strict", *nodes, stdin=stream(pod()))
    assert (result.code, "note[wastes-accelerator]" in result.out, "1 note" in result.err) == (0, True, True)
    assert cli("check", "-o", "github", *nodes, stdin=stream(pod())).out.startswith("::notice ")
    assert ids(cli, workload("DaemonSet"), asking(), options=nodes) == []
    assert ids(cli, pod(), options=("--nodes", write("only.json", listed(node("gpu", **{GPU: "1"}))))) == []


def test_hardware_profiles(cli, fault):
    fault("pods/hardware-profiles")
    assert "names the hardware profile a100, but" in cli("check", "--nodes", "nodes.yaml", "untolerated.yaml").out
    warnings = cli("apply", "-q", "-p", "hp.yaml", "isvc.yaml").err
    assert "nvidia.com/gpu 8, above the maxCount of 2" in warnings
    assert "its transformer needs no accelerator" in warnings
    assert "names a hardware profile in team-a" in warnings


def hardware_profile(namespace, card, **annotations):
    spec = {
        "identifiers": [{"identifier": "cpu", "minCount": 1, "defaultCount": 2, "maxCount": 4}],
        "scheduling": {"type": "Node", "node": {"nodeSelector": {"card": card}}},
    }
    made = custom("infrastructure.opendatahub.io/v1", "HardwareProfile", spec)
    return {**made, "metadata": {"name": "big", "namespace": namespace, "annotations": annotations}}


def test_the_namespace_annotation_picks_among_namesakes(cli):
    both = write("both.json", stream(hardware_profile("shared", "t4"), hardware_profile("team", "a100")))

    def placed(namespace, **more):
        annotations = {"opendatahub.io/hardware-profile-name": "big", **more}
        return cli(
            "apply", "-p", both, stdin=stream(pod(metadata={"namespace": namespace, "annotations": annotations}))
        )

    def card(result):
        return load(result.out)["spec"]["nodeSelector"]["card"]

    assert card(placed("team")) == "a100"
    assert card(placed("team", **{"opendatahub.io/hardware-profile-namespace": "shared"})) == "t4"
    placed("third").refused(2, "is in shared and team, and it names none of them")


def test_a_disabled_profile_and_the_choice_of_limits(cli):
    path = write("off.json", hardware_profile("team", "t4", **{"opendatahub.io/disabled": "true"}))
    small = cli("apply", "-p", path, stdin=stream(pod(containers=[container(requests={"cpu": "500m"})])))
    assert "the hardware profile big is disabled" in small.err
    assert "cpu 500m, below the minCount of 1" in small.err
    limits = [
        load(cli("import", *flag, path).out)["pools"]["big"]["resources"]["limits"]
        for flag in ((), ("--limits", "default"))
    ]
    assert limits == [{"cpu": "4"}, {"cpu": "2"}]


@pytest.mark.parametrize(
    ("taint", "cpu", "fix"),
    [
        ("ml.azure.com/amlarc-workload=true:NoSchedule", "2", None),
        ("Workload=MachineLearning:NoSchedule", "2", "an InstanceType takes no tolerations"),
        ("ml.azure.com/amlarc=true:NoSchedule", "65", "change its nodeSelector or resources"),
    ],
)
def test_an_azureml_instance_type(taint, cpu, fix, cli):
    nodes = write("nodes.json", listed(node("ml", {"pool": "ml"}, [taint]), node("other")))
    spec = {"nodeSelector": {"pool": "ml"}, "resources": {"requests": {"cpu": cpu}, "limits": {GPU: None}}}
    found = findings(cli, custom("amlarc.azureml.com/v1alpha1", "InstanceType", spec), options=("--nodes", nodes))
    assert [(each["id"], each["kind"], each["fix"].startswith(fix)) for each in found] == (
        [("unschedulable", "InstanceType", True)] if fix else []
    )
