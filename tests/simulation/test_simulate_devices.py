"""Claims on devices. The judged releases compare these with the real scheduler."""

import json

import pytest

from placer.cluster.redaction import redacted
from placer.kube import device_selectors
from placer.kube.device_selectors import Answer, DeviceSelector
from tests.support.helpers import container, listed, write
from tests.support.simulating import app, bare, brief, made, nodes, priority, reason, record, running, simulate

DRA, DRIVER = "resource.k8s.io/v1", "gpu.example.com"
OWN = f"device.attributes['{DRIVER}']"
CLASS = made(DRA, "DeviceClass", "gpu", spec={"selectors": [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]})
FROM_TEMPLATE = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
SHARED = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}


def gpu(index, **more):
    attributes = {
        "numa": {"int": index % 2},
        "model": {"string": "a100"},
        "example.com/build": {"version": "1.10.0-rc.1"},
    }
    return {"name": f"gpu-{index}", "attributes": attributes, "capacity": {"memory": {"value": "40Gi"}}, **more}


def devices(node, number, generation=1, slices=1, **more):
    pool = {"name": node, "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": [gpu(each, **more) for each in range(number)]}
    return made(DRA, "ResourceSlice", f"{node}-{generation}", spec=spec)


def asking(expression="", **more):
    return {"deviceClassName": "gpu", "selectors": [{"cel": {"expression": expression}}] * bool(expression), **more}


def template(*requests, **more):
    own = [each if "firstAvailable" in each else {"exactly": each} for each in requests or [asking()]]
    spec = {"devices": {"requests": [{"name": f"r{at}", **each} for at, each in enumerate(own)], **more}}
    return made(DRA, "ResourceClaimTemplate", "gpu", "default", spec={"spec": spec})


def claim(name="gpu", holder=None, *held):
    results = [{"request": "r0", "driver": DRIVER, "pool": "n0", "device": each} for each in held]
    on_node = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n0"]}]}]}
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": on_node},
        "reservedFor": [{"resource": "pods", "name": holder}],
    }
    return made(DRA, "ResourceClaim", name, "default", spec=template()["spec"]["spec"], status=status if holder else {})


SAME_NUMA = {"constraints": [{"matchAttribute": f"{DRIVER}/numa"}]}
EITHER = {"firstAvailable": [{"name": "many", **asking(count=9)}, {"name": "few", **asking(count=2)}]}
TAINTED = {"taints": [{"key": "hot", "effect": "NoSchedule"}]}
CASES = {
    "enough": (4, template(), [devices("n0", 4)], ("runs", 4)),
    "too few": (5, template(), [devices("n0", 4)], ("pending", 4, "device")),
    "counts do not span nodes": (
        1,
        template(asking(count=2)),
        [devices("n0", 1), devices("n1", 1)],
        ("pending", 0, "device"),
    ),
    "all": (2, template(asking(allocationMode="All")), [devices("n0", 4)], ("pending", 1, "device")),
    "a selector": (3, template(asking(f"{OWN}.numa == 0")), [devices("n0", 4)], ("pending", 2, "device")),
    "the next choice": (2, template(EITHER), [devices("n0", 4)], ("runs", 2)),
    "a matching attribute": (1, template(asking(count=3), **SAME_NUMA), [devices("n0", 4)], ("pending", 0, "device")),
    "a later request needs the first's device": (
        1,
        template(asking(), asking(f"{OWN}.numa == 0")),
        [devices("n0", 2)],
        ("runs", 1),
    ),
    "an old generation": (2, template(), [devices("n0", 4), devices("n0", 1, 2)], ("pending", 1, "device")),
    "a slice is missing": (2, template(), [devices("n0", 1, slices=2)], ("unknown", 1, "other")),
    "a taint": (1, template(), [devices("n0", 1, **TAINTED)], ("pending", 0, "device")),
    "a tolerated taint": (
        1,
        template(asking(tolerations=[{"key": "hot", "operator": "Exists"}])),
        [devices("n0", 1, **TAINTED)],
        ("runs", 1),
    ),
    "counters": (1, template(), [devices("n0", 1, consumesCounters=[{"counterSet": "a"}])], ("unknown", 1, "other")),
    "a shared device": (2, template(), [devices("n0", 1, allowMultipleAllocations=True)], ("unknown", 1, "other")),
    "no such class": (1, template(asking(deviceClassName="tpu")), [devices("n0", 1)], ("pending", 0, "device")),
    "a selector that cannot be read": (
        1,
        template(asking("mystery(device)")),
        [devices("n0", 1)],
        ("unknown", 1, "other"),
    ),
    "taken": (1, template(), [devices("n0", 1), bare("a", "n0"), claim("a", "a", "gpu-0")], ("pending", 0, "device")),
    "taken by a pod that has ended": (
        1,
        template(),
        [devices("n0", 1), bare("a", "n0", phase="Succeeded"), claim("a", "a", "gpu-0")],
        ("runs", 1),
    ),
}


@pytest.mark.parametrize(("replicas", "asked", "cluster", "expected"), CASES.values(), ids=CASES)
def test_allocation(replicas, asked, cluster, expected):
    answer = simulate([asked, app(replicas=replicas, **FROM_TEMPLATE)], [*nodes(2), CLASS, *cluster])
    assert (brief(answer), answer["unchecked"]) == (expected, [])


def test_pods_that_share_a_claim_follow_it_to_one_node():
    cluster = [*nodes(2), CLASS, devices("n0", 1), devices("n1", 1)]
    assert brief(simulate([claim(), app(replicas=4, cpu="1", **SHARED)], cluster)) == ("runs", 4)
    assert brief(simulate([claim(), app(replicas=5, cpu="1", **SHARED)], cluster))[1:] == (4, "capacity")
    held = [*cluster, bare("first", "n0", "4", **SHARED), claim("gpu", "first", "gpu-0")]
    assert brief(simulate([app(cpu="1", **SHARED)], held))[:2] == ("pending", 0)


@pytest.mark.parametrize(("strategy", "verdict"), [("RollingUpdate", "pending"), ("Recreate", "runs")])
def test_an_old_pod_holds_its_device_until_it_goes(strategy, verdict):
    old = running(app(**FROM_TEMPLATE), "n0")
    cluster = [*nodes(1), CLASS, devices("n0", 1), template(), *old, claim("web-0-gpu", "web-0", "gpu-0")]
    assert (
        simulate([app(image="app:2", top={"strategy": {"type": strategy}}, **FROM_TEMPLATE)], cluster)["verdict"]
        == verdict
    )


def test_nothing_is_preempted_for_a_device():
    cluster = [*nodes(1), CLASS, devices("n0", 1), priority(), bare("low", "n0", "4"), claim("low", "low", "gpu-0")]
    assert brief(simulate([template(), app(priorityClassName="high", **FROM_TEMPLATE)], cluster))[1] == 0


@pytest.mark.parametrize("resource", ["example.com/gpu", "deviceclass.resource.kubernetes.io/gpu"])
def test_an_extended_resource_and_a_claim_take_the_same_devices(resource):
    backing = {**CLASS, "spec": {**CLASS["spec"], "extendedResourceName": "example.com/gpu"}}
    cluster = [*nodes(1), backing, devices("n0", 3), bare("a", "n0"), claim("a", "a", "gpu-0")]
    asks = {"containers": [container(limits={resource: "1"})]}
    assert [brief(simulate([app(replicas=each, **asks)], cluster))[:2] for each in (2, 3)] == [
        ("runs", 2),
        ("pending", 2),
    ]


def test_a_pool_that_can_grow_may_bring_devices():
    profile = {"pools": {"gpu": {"labels": {"pool": "gpu"}, "capacity": {"cpu": 8}, "maxNodes": 3}}}
    answer = simulate([template(), app(**FROM_TEMPLATE)], [*nodes(1), CLASS], write("placer.yaml", profile))
    assert (answer["verdict"], "which devices" in reason(answer)["message"]) == ("unknown", True)


def test_without_the_extra_the_verdict_says_what_to_install(monkeypatch):
    monkeypatch.setattr(device_selectors, "is_installed", lambda: False)
    monkeypatch.setattr(device_selectors, "selector", DeviceSelector)
    answer = simulate([template(), app(**FROM_TEMPLATE)], [*nodes(1), CLASS, devices("n0", 1)])
    assert (answer["verdict"], "[dra]" in reason(answer)["fix"]) == ("unknown", True)


def test_check_and_simulate_both_miss_a_template(cli):
    flags = ("--cluster", write("c.json", listed(record(), *nodes(1), CLASS)), write("app.json", app(**FROM_TEMPLATE)))
    for result in (cli("check", *flags), cli("simulate", *flags)):
        assert (result.code, "its ResourceClaimTemplate gpu does not exist" in result.out) == (1, True)


def test_diagnose_names_the_cause(cli):
    cluster = [
        record(),
        *nodes(1),
        CLASS,
        devices("n0", 1),
        template(),
        bare("a", "n0"),
        claim("a", "a", "gpu-0"),
        bare("waiting", **FROM_TEMPLATE),
    ]
    report = json.loads(cli("diagnose", "-o", "json", "--cluster", write("c.json", listed(*cluster))).out)
    assert [each["id"] for each in report["causes"]] == ["device"]


def test_a_snapshot_holds_nothing_that_a_driver_is_told():
    opaque = [{"opaque": {"driver": DRIVER, "parameters": {"token": "hunter2"}}}]
    held = claim("a", "a", "gpu-0")
    held["status"] |= {"devices": [{"data": {"token": "hunter2"}, "networkData": {"ips": ["hunter2"]}}]}
    held["status"]["allocation"]["devices"]["config"] = opaque
    for each in (held, template(config=opaque), {**CLASS, "spec": {"config": opaque}}):
        assert "hunter2" not in json.dumps(redacted(each))
    assert redacted(devices("n0", 2)) == devices("n0", 2)


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        (f"{OWN}.model.startsWith('a1')", Answer.YES),
        (f"{OWN}.model.upperAscii() == 'H100'", Answer.NO),
        (f"device.capacity['{DRIVER}'].memory.isGreaterThan(quantity('40G'))", Answer.YES),
        (f"device.capacity['{DRIVER}'].memory == quantity('40960Mi')", Answer.YES),
        ("device.attributes['example.com'].build.compareTo(semver('1.9.0')) > 0", Answer.YES),
        ("device.attributes['example.com'].build.isLessThan(semver('1.10.0'))", Answer.YES),
        ("device.attributes['example.com'].build.minor() == 10", Answer.YES),
        (f"cel.bind(own, {OWN}, own.numa == 0)", Answer.YES),
        ("has(device.attributes['other.com'].model)", Answer.NO),
        ("'other.com' in device.attributes && device.attributes['other.com'].fast", Answer.NO),
        (f"{OWN}.?absent.orValue('') == ''", Answer.YES),
        (f"{OWN}.absent == 1", Answer.FAILS),
        ("cel.bind(all, device.attributes, all['ot' + 'her.com'].size() == 0)", Answer.UNKNOWN),
        ("device.driver", Answer.UNKNOWN),
        ("(", Answer.UNKNOWN),
    ],
)
def test_selectors(expression, answer):
    assert DeviceSelector(expression).answer(DRIVER, gpu(0)) is answer
