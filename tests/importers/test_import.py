"""`placer import`."""

import json

import pytest

import placer
from tests.support.helpers import ARCH, POD_TEXT, SAMPLES, custom, listed, load, node, pod, profile, stream, write

TOLERATION = {"key": "gpu", "operator": "Exists"}


@pytest.fixture
def imported(cli):
    def run(*objects):
        result = cli("import", stdin=stream(*objects))
        assert result.out.startswith("# Imported from"), result.err
        profile(result.out)
        return load(result.out)

    return run


def brief(text):
    return {name: (pool.get("labels", {}), pool.get("taints", [])) for name, pool in text["pools"].items()}


def test_nodes_are_grouped_by_the_clouds_pool_label(imported):
    def member(name, pool, zone, *taints, **allocatable):
        return node(
            name,
            {"cloud.google.com/gke-nodepool": pool, "topology.kubernetes.io/zone": zone, "team": "a"},
            taints,
            **allocatable,
        )

    sick = member(
        "c",
        "gpu",
        "b",
        "gpu=yes:NoSchedule",
        "node.kubernetes.io/unreachable:NoExecute",
        "x.io/agent-not-ready:NoExecute",
        cpu="96",
    )
    sick["metadata"]["labels"]["rare"] = "1.10"
    result = imported(listed(member("a", "web", "a"), member("b", "gpu", "a", "gpu=yes:NoSchedule"), sick))
    assert list(result["pools"]) == ["web", "gpu"]
    assert result["pools"]["gpu"] == {
        "labels": {"cloud.google.com/gke-nodepool": "gpu"},
        "taints": ["gpu=yes:NoSchedule"],
        "capacity": {"cpu": "96", "memory": "256Gi", "pods": "110"},
        "otherLabels": {
            "kubernetes.io/os": "linux",
            "rare": [None, "1.10"],
            "team": "a",
            "topology.kubernetes.io/zone": ["a", "b"],
        },
    }


def test_other_nodes_get_the_fewest_labels_that_identify_them(imported, cli):
    nodes = [
        node("a", {"disk": "ssd", "size": "s", "site": "x"}),
        node("b", {"disk": "ssd", "size": "l", "site": "x"}),
        node("b2", {"disk": "ssd", "size": "l", "site": "x"}),
        node("c", {"disk": "hdd", "size": "l", "site": "x"}, ["node.kubernetes.io/os=windows:NoSchedule"]),
        node("d", {"site": "x"}),
    ]
    result = imported(listed(*nodes))
    assert brief(result) == {
        "s": ({"size": "s"}, []),
        "ssd-l": ({"disk": "ssd", "size": "l"}, []),
        "hdd": ({"disk": "hdd"}, ["node.kubernetes.io/os=windows:NoSchedule"]),
        "default": ({}, []),
    }
    assert (
        cli(
            "check",
            "--strict",
            "-p",
            write("p.json", result),
            "--nodes",
            write("n.json", listed(*nodes)),
            stdin=POD_TEXT,
        ).code
        == 0
    )


def test_open_data_hub_and_azureml(imported):
    identifiers = [
        {"identifier": "cpu", "defaultCount": 2},
        {"identifier": "a.io/gpu", "defaultCount": 1, "maxCount": 4},
    ]
    old = custom(
        "dashboard.opendatahub.io/v1alpha1",
        "HardwareProfile",
        {"identifiers": identifiers, "nodeSelector": {"a": "b"}, "tolerations": [TOLERATION]},
        "old",
    )
    accelerator = custom(
        "dashboard.opendatahub.io/v1",
        "AcceleratorProfile",
        {"identifier": "a.io/gpu", "tolerations": [TOLERATION]},
        "card",
    )
    item = {
        "metadata": {"name": "small"},
        "spec": {
            "nodeSelector": {"a": "c"},
            "resources": {"limits": {"cpu": "1", "nvidia.com/gpu": 0, "b.io/x": None}},
        },
    }
    types = {"apiVersion": "amlarc.azureml.com/v1alpha1", "kind": "InstanceTypeList", "items": [item]}
    one = {"a.io/gpu": "1"}
    assert imported(old, accelerator, types)["pools"] == {
        "old": {
            "labels": {"a": "b"},
            "tolerations": [TOLERATION],
            "resources": {"requests": {"cpu": "2", **one}, "limits": one},
        },
        "card": {"tolerations": [TOLERATION], "resources": {"requests": one, "limits": one}},
        "small": {"labels": {"a": "c"}, "resources": {"limits": {"cpu": "1"}}},
    }
    for each in (old, accelerator, types):
        assert placer.place(pod(), profile(each)) == placer.place(pod(), profile(imported(each))) != pod()


def test_karpenter_eksctl_and_kueue(imported):
    pool = load((SAMPLES / "torchx" / "nodepool.yaml").read_text())
    pool["spec"]["template"]["spec"]["startupTaints"] = [{"key": "boot", "effect": "NoSchedule"}]
    pool["spec"]["template"]["spec"]["requirements"].append({"key": "gen", "operator": "Gte", "values": ["2"]})
    old = custom(
        "karpenter.sh/v1alpha5", "Provisioner", {"taints": [{"key": "a", "value": "b", "effect": "NoExecute"}]}, "old"
    )
    cluster = {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "nodeGroups": [{"name": "own", "taints": {"a": "true:NoSchedule", "b": ":NoExecute", "c": "NoSchedule"}}],
        "managedNodeGroups": [{"name": "managed"}],
    }
    flavor = custom(
        "kueue.x-k8s.io/v1beta2", "ResourceFlavor", {"nodeLabels": {"a": "b"}, "tolerations": [TOLERATION]}, "flavor"
    )
    result = imported(pool, old, cluster, flavor, custom("kueue.x-k8s.io/v1beta1", "ResourceFlavor", None, "flavor"))
    assert brief(result) == {
        "training": ({"karpenter.sh/nodepool": "training"}, ["nvidia.com/gpu=:NoSchedule"]),
        "old": ({"karpenter.sh/provisioner-name": "old"}, ["a=b:NoExecute"]),
        "own": ({"alpha.eksctl.io/nodegroup-name": "own"}, ["a=true:NoSchedule", "b=:NoExecute", "c=:NoSchedule"]),
        "managed": ({"eks.amazonaws.com/nodegroup": "managed"}, []),
        "flavor": ({"a": "b"}, []),
        "flavor-2": ({}, []),
    }
    requirements = result["pools"]["training"]["requirements"]
    assert all(each in requirements for each in pool["spec"]["template"]["spec"]["requirements"])
    assert result["pools"]["flavor"]["tolerations"] == [TOLERATION]


def test_the_clouds_json(imported):
    spot = "kubernetes.azure.com/scalesetpriority=spot:NoSchedule"
    azure = [
        {
            "name": name,
            "vmSize": "Standard_D4ps_v5",
            "scaleSetPriority": "Spot",
            "nodeLabels": None,
            "nodeTaints": taints,
        }
        for name, taints in (("a", None), ("b", [spot]))
    ]
    result = imported(azure)
    assert brief(result) == {name: ({"kubernetes.azure.com/agentpool": name}, [spot]) for name in "ab"}
    assert result["pools"]["a"]["otherLabels"][ARCH] == "arm64"
    configs = {
        "gpu": {"machineType": "g2-standard-4", "accelerators": [{"acceleratorType": "nvidia-l4"}]},
        "arm": {"machineType": "t2a-standard-1", "taints": [{"key": ARCH, "value": "arm64", "effect": "NO_SCHEDULE"}]},
        "open": {"machineType": "c4a-standard-1", "spot": True, "taintConfig": {"architectureTaintBehavior": "NONE"}},
    }
    result = brief(imported([{"name": name, "config": config} for name, config in configs.items()]))
    assert [taints for _, taints in result.values()] == [
        ["nvidia.com/gpu=present:NoSchedule"],
        [f"{ARCH}=arm64:NoSchedule"],
        [],
    ]
    group = {
        "nodegroupName": "g",
        "amiType": "AL2023_ARM_64_STANDARD",
        "taints": [{"key": "a", "effect": "NO_EXECUTE"}],
        "tags": {"x y": "z"},
    }
    assert imported({"nodegroup": group})["pools"]["g"] == {
        "labels": {"eks.amazonaws.com/nodegroup": "g"},
        "taints": ["a=:NoExecute"],
        "otherLabels": {ARCH: "arm64", "kubernetes.io/os": "linux"},
    }


def test_a_crd_gives_a_kinds_entry_that_works(imported):
    def holding(**properties):
        return {"type": "object", "properties": properties}

    array = {"type": "array"}
    spec = holding(containers={**array, "items": holding(image={})}, nodeSelector={}, tolerations=array, affinity={})
    schema = holding(
        spec=holding(
            workers={**array, "items": holding(template=holding(spec=spec))},
            roles={"additionalProperties": spec},
            proxy=holding(pod=holding(tolerations=array, affinity={})),
            target=holding(nodeSelector=holding(matchLabels={})),
        ),
        status=spec,
    )
    body = {
        "group": "a.io",
        "names": {"kind": "T"},
        "versions": [{"served": True, "schema": {"openAPIV3Schema": schema}}] * 2,
    }
    result = imported(custom("apiextensions.k8s.io/v1", "CustomResourceDefinition", body))
    proxy = {
        "path": "spec.proxy",
        "nodeSelector": None,
        "tolerations": "pod.tolerations",
        "affinity": "pod.affinity",
        "containers": None,
    }
    assert result["kinds"] == {"a.io/T": ["spec.workers[*].template.spec", "spec.roles.*", proxy]}
    placed = placer.place(
        custom("a.io/v1", "T", {"proxy": {}}), profile({**result, "pools": {"p": {"taints": ["gpu"]}}})
    )
    assert placed["spec"] == {"proxy": {"pod": {"tolerations": [TOLERATION]}}}


def test_a_slip_in_a_nodes_kind_loses_no_pool(imported):
    nodes = [
        {**node(f"n{index}", {"pool": f"p{index}"}), "kind": kind}
        for index, kind in enumerate(("Node", " NODE", "Node."))
    ]
    assert list(imported(listed(*nodes, pod()))["pools"]) == ["p0", "p1", "p2"]


def test_a_name_that_is_no_label_is_located_in_the_input(cli):
    cli("import", write("az.json", [{"name": "a", "vmSize": "x"}, {"name": "b c", "vmSize": "x"}])).refused(
        2, "az.json:6:", "'b c'"
    )


def test_names_stay_text(imported):
    name = "x\nrules: [{skip: true}] # "
    result = imported([{"name": "a", "vmSize": "x"}], custom("kueue.x-k8s.io/v1beta1", "ResourceFlavor", {}, name))
    assert (set(result), set(result["pools"])) == ({"version", "pools"}, {"a", name.strip()})


@pytest.mark.parametrize("text", [POD_TEXT, "NAME STATUS\nn1 Ready\n", json.dumps([1]), "a: ["])
def test_other_input_gets_the_list_of_formats(text, cli):
    cli("import", stdin=text).refused(
        2, "<stdin>:", "Nodes", "HardwareProfile", "eksctl", "gcloud", "CustomResourceDefinition"
    )


def test_other_formats_are_not_profiles(cli):
    cli("apply", "-p", SAMPLES / "torchx" / "nodepool.yaml", stdin=POD_TEXT).refused(2, "placer import")
