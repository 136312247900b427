"""Turn a random case into a Helm upgrade or a drain, and give some cases devices to claim."""

import copy
import random

from tests.e2e.random_clusters import HOST, made
from tests.e2e.random_releases import KINDS, Generator
from tests.support.helpers import expression

DRA, DRIVER = "resource.k8s.io/v1", "gpu.example.com"
SELECTORS = (
    f"device.attributes['{DRIVER}'].model == 'large'",
    f"device.attributes['{DRIVER}'].numa == 0",
    f"device.capacity['{DRIVER}'].memory.compareTo(quantity('20Gi')) >= 0",
    f"cel.bind(own, device.attributes['{DRIVER}'], own.version.isGreaterThan(semver('1.9.0')))",
    "!has(device.attributes['other.example.com'].absent)",
)
HOOKS = (
    "pre-install,pre-upgrade",
    "pre-upgrade",
    "pre-install",
    "post-install,post-upgrade",
    "pre-upgrade,post-upgrade",
)


def random_deploy(seed):
    """Some cases are applied plainly, as `random_case` makes them."""
    generator, rng = Generator(seed), random.Random(-seed - 1)
    case = generator.case()
    (way,) = rng.choices(["apply", "helm", "drain"], [7, 8, 5])
    if way == "helm":
        case = with_helm(case, generator, rng)
    elif way == "drain":
        case = with_drain(case, generator, rng)
    return with_devices(case, generator, rng) if rng.random() < 0.3 else case


def name_of(obj):
    return obj["metadata"]["name"]


def pod_spec(obj):
    return obj["spec"] if obj["kind"] == "Pod" else obj["spec"]["template"]["spec"]


def with_helm(case, generator, rng):
    """Bare Pods and claims stay outside the chart, since one that admission refuses would stop Helm halfway."""
    outside = ("Pod", "PersistentVolumeClaim")
    installed = [each for each in case.running if each["kind"] not in outside]
    changed = {(each["kind"], name_of(each)): each for each in case.release if each["kind"] not in outside}
    dropped = {name_of(each) for each in installed if each["kind"] in KINDS and rng.random() < 0.35}
    for each in installed:
        if name_of(each) in dropped and rng.random() < 0.25:
            each["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    rendered = {(each["kind"], name_of(each)): each for each in installed} | changed
    release = [each for each in rendered.values() if name_of(each) not in dropped]
    for index in range(rng.choice([0, 1, 1, 2]) or not release):
        app = f"{case.name}-hook{index}"
        generator.apps[app] = case.name
        pod = generator.pod_spec(app, "Job") | {"restartPolicy": "Never"}
        pod["containers"][0]["image"] = "succeeds"
        pods = rng.choice([1, 1, 1, 2])
        template = {"metadata": {"labels": {"app": app}}, "spec": pod}
        hook = made(
            "batch/v1",
            "Job",
            f"hook{index}",
            case.name,
            spec={"template": template, "parallelism": pods, "completions": pods},
        )
        hook["metadata"]["annotations"] = {
            "helm.sh/hook": rng.choice(HOOKS),
            "helm.sh/hook-weight": str(rng.randint(-1, 1)),
        }
        release.append(hook)
    others = [each for each in case.running if each["kind"] in outside]
    others += [each for each in case.release if each["kind"] == "PersistentVolumeClaim"]
    return case._replace(running=others, installed=installed, release=release, is_for_helm=True)


def with_drain(case, generator, rng):
    running = case.running + [each for each in case.release if name_of(each).startswith("new")]
    for job in (each for each in running if each["kind"] == "Job"):
        job["spec"]["backoffLimit"] = rng.choice([0, 1, 6])
        if rng.random() < 0.4:
            rule = {
                "action": rng.choice(["Ignore", "Ignore", "FailJob"]),
                "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
            }
            job["spec"]["podFailurePolicy"] = {"rules": [rule]}
    return case._replace(
        running=running, release=[], drained=rng.choice(generator.cluster.nodes)["metadata"]["labels"][HOST]
    )


def with_devices(case, generator, rng):
    case, cluster = copy.deepcopy(case), generator.cluster
    selector = {"cel": {"expression": f"device.driver == '{DRIVER}'"}}
    objects = [made(DRA, "DeviceClass", f"{case.name}-gpu", spec={"selectors": [selector]})]
    for node in (name_of(each) for each in cluster.nodes if rng.random() < 0.8):
        objects.append(resource_slice(node, {"nodeName": node}, rng.choice([1, 2, 4, 8]), rng))
    if rng.random() < 0.15:
        terms = [{"matchExpressions": [expression("case", case.name)]}]
        objects.append(resource_slice(f"{case.name}-shared", {"nodeSelector": {"nodeSelectorTerms": terms}}, 2, rng))
    claims = {}
    for obj in (each for each in (*case.running, *case.installed, *case.release) if each["kind"] in KINDS):
        name, namespace = name_of(obj), obj["metadata"]["namespace"]
        if name not in claims:
            claims[name] = None
            if rng.random() < 0.5 and obj["kind"] != "DaemonSet" and "nodeName" not in pod_spec(obj):
                spec, is_shared = claim_spec(f"{case.name}-gpu", rng), rng.random() < 0.25
                kind = "ResourceClaim" if is_shared else "ResourceClaimTemplate"
                objects += [made(DRA, kind, name, namespace, spec=spec if is_shared else {"spec": spec})] * (
                    rng.random() < 0.97
                )
                claims[name] = {"name": "gpu", f"r{kind[1:]}Name": name}
        if claims[name]:
            pod_spec(obj)["resourceClaims"] = [claims[name]]
    return case._replace(standing=case.standing + objects)


def resource_slice(name, place, number, rng):
    model, version = rng.choice(["small", "large", "large"]), rng.choice(["1.9.0", "1.10.0", "2.0.0-rc.1"])
    devices = [
        {
            "name": f"gpu-{index}",
            "attributes": {"model": {"string": model}, "numa": {"int": index % 2}, "version": {"version": version}},
            "capacity": {"memory": {"value": rng.choice(["16Gi", "40Gi", "40Gi"])}},
        }
        for index in range(number)
    ]
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
    return made(
        DRA, "ResourceSlice", f"{name}-gpus", spec={"driver": DRIVER, "pool": pool, "devices": devices, **place}
    )


def claim_spec(device_class, rng):
    def asked():
        amount = rng.choice([{}, {}, {}, {"count": 2}, {"allocationMode": "All"}])
        selectors = [{"cel": {"expression": rng.choice(SELECTORS)}}] if rng.random() < 0.5 else []
        return {"deviceClassName": device_class, "selectors": selectors, **amount}

    def request(name):
        if rng.random() < 0.25:
            return {"name": name, "firstAvailable": [{"name": each, **asked()} for each in ("best", "next")]}
        return {"name": name, "exactly": asked()}

    requests = [request(name) for name in ("one", "two")[: rng.choice([1, 1, 1, 2])]]
    constraints = [{"matchAttribute": f"{DRIVER}/numa"}] if rng.random() < 0.25 else []
    return {"devices": {"requests": requests, "constraints": constraints}}
