"""`placer import` keeps sizes and bounds, merges sources, and reads folders, MachineSets and Terraform."""

import json

import pytest

from tests.support.helpers import ARCH, custom, expression, listed, load, node, stream, write
from tests.support.pooling import FAMILY, GPU, NODE_POOL, TYPE, ZONE, asking, node_pool, report

EKS = "eks.amazonaws.com/nodegroup"


@pytest.fixture
def imported(cli):
    def run(*objects):
        result = cli("import", stdin=stream(*objects))
        assert result.code == 0, result.err
        return load(result.out)["pools"], result.err

    return run


def supply(pools):
    keys = ("instanceTypes", "minNodes", "maxNodes", "capacity")
    return {name: tuple(pool.get(key) for key in keys) for name, pool in pools.items()}


def eksctl(*managed, **more):
    return {"apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig", "managedNodeGroups": list(managed), **more}


def test_eksctl(imported):
    pools, err = imported(
        eksctl(
            {"name": "plain"},
            {"name": "scaled", "instanceTypes": ["c5.large", "c7g.large"], "minSize": 0, "maxSize": 9},
            {"name": "chosen", "instanceSelector": {"vCPUs": 2}, "desiredCapacity": 3},
            {"name": "parked", "instanceType": "g5.xlarge", "desiredCapacity": 0},
            nodeGroups=[
                {
                    "name": "mixed",
                    "instanceType": "mixed",
                    "maxSize": 5,
                    "maxPodsPerNode": 20,
                    "instancesDistribution": {"instanceTypes": ["t3.small"]},
                }
            ],
        )
    )
    assert supply(pools) == {
        "mixed": (["t3.small"], 2, 5, {"pods": "20"}),
        "plain": (["m5.large"], 2, 2, None),
        "scaled": (["c5.large", "c7g.large"], 0, 9, None),
        "chosen": (None, 3, 3, None),
        "parked": (["g5.xlarge"], None, None, {GPU: "1"}),
    }
    assert "pool chosen: its instanceSelector decides" in err
    assert "pool parked: it has no nodes" in err


def test_the_clouds_command_lines(imported):
    accelerator = {
        "acceleratorType": "nvidia-tesla-t4",
        "acceleratorCount": "2",
        "gpuSharingConfig": {"maxSharedClientsPerGpu": "3"},
    }
    pools, err = imported(
        [
            {
                "name": "aks",
                "vmSize": "Standard_D4s_v3",
                "enableAutoScaling": True,
                "minCount": 0,
                "maxCount": 4,
                "count": 1,
                "maxPods": 30,
            },
            {"name": "fixed", "vmSize": "Standard_Q1_v9", "enableAutoScaling": False, "minCount": None, "count": 3},
            {
                "name": "zonal",
                "config": {"machineType": "n1-standard-8", "accelerators": [accelerator]},
                "locations": ["a", "b"],
                "autoscaling": {"enabled": True, "maxNodeCount": 3},
            },
            {
                "name": "total",
                "config": {"machineType": "n1-standard-8"},
                "locations": ["a", "b"],
                "autoscaling": {"enabled": True, "totalMaxNodeCount": 3},
            },
        ],
        {
            "nodegroup": {
                "nodegroupName": "eks",
                "instanceTypes": ["m5.large"],
                "scalingConfig": {"minSize": 1, "maxSize": 2},
            }
        },
    )
    assert supply(pools) == {
        "aks": (["Standard_D4s_v3"], 0, 4, {"pods": "30"}),
        "fixed": (["Standard_Q1_v9"], 3, 3, None),
        "zonal": (["n1-standard-8"], 0, 6, {GPU: "6"}),
        "total": (["n1-standard-8"], 0, 3, {GPU: "0"}),
        "eks": (["m5.large"], 1, 2, None),
    }
    assert pools["zonal"]["otherLabels"][ZONE] == ["a", "b"]
    assert "the size of Standard_Q1_v9 is not known" in err


def test_a_node_class_says_which_cloud(imported, cli):
    auto = node_pool("auto")
    auto["spec"]["template"]["spec"]["nodeClassRef"] = {"group": "eks.amazonaws.com", "kind": "NodeClass"}
    pools, _ = imported(node_pool("aws"), node_pool("azure", kind="AKSNodeClass"), auto, node_pool("other", kind="X"))
    result = report(cli, {"pools": pools}, asking({"cpu": 1}, nodeSelector={TYPE: "m5.large"}))["workloads"][0]
    assert (result["fits"], result["unknown"], list(result["blocked"])) == (["aws", "auto"], ["other"], ["azure"])


def test_a_slip_in_a_node_pools_kind_loses_no_pool(imported):
    assert list(imported(node_pool("a"), {**node_pool("b"), "kind": "Nodepool"})[0]) == ["a", "b"]


def test_two_formats_of_one_group_are_merged(imported):
    described = {
        "nodegroupName": "a",
        "instanceTypes": ["c5.large"],
        "labels": {"team": "x"},
        "scalingConfig": {"minSize": 1, "maxSize": 7},
    }
    config = eksctl(
        {
            "name": "a",
            "launchTemplate": {"id": "lt"},
            "minSize": 1,
            "maxSize": 5,
            "taints": [{"key": "k", "effect": "NoSchedule"}],
        }
    )
    pools, err = imported(config, config, {"nodegroup": described})
    assert supply(pools) == {"a": (["c5.large"], 1, 5, None)}
    assert (pools["a"]["taints"], pools["a"]["otherLabels"]["team"]) == (["k=:NoSchedule"], "x")
    assert "warning: pool a: its sources differ on maxNodes" in err


def test_two_definitions_in_one_format_are_both_kept(imported):
    pools, err = imported(node_pool("a", expression(FAMILY, "m5")), node_pool("a", expression(FAMILY, "c5")))
    assert list(pools) == ["a", "a-2"]
    assert "warning: pool a-2: it is a second, different definition of a" in err


def test_nodes_fill_a_definition_in_without_narrowing_it(imported):
    group = eksctl({"name": "g", "instanceTypes": ["m5.large", "m7g.large"], "minSize": 0, "maxSize": 4})
    member = node("n", {EKS: "g", TYPE: "m5.large", ARCH: "amd64", ZONE: "a", "disk": "ssd"}, cpu="1930m", memory="7Gi")
    starting = node("k", {NODE_POOL: "k"}, ["boot=:NoSchedule"])
    pools, err = imported(
        listed(member, starting), group, node_pool("k", startupTaints=[{"key": "boot", "effect": "NoSchedule"}])
    )
    assert supply(pools)["g"] == (
        ["m5.large", "m7g.large"],
        0,
        4,
        [{"cpu": "1930m", "memory": "7Gi", "pods": "110"}, {}],
    )
    others = pools["g"]["otherLabels"]
    assert (others[ARCH], others["disk"], ZONE in others) == (["amd64", "arm64"], "ssd", False)
    assert "taints" not in pools["k"]
    assert "the taint boot is left out" in err


def test_what_is_imported_from_nodes_has_no_drift_error_against_them(imported, cli):
    nodes = listed(
        *(node(f"n{i}", {EKS: "a"}, [f"id=v{i}:NoSchedule", *(["odd=:NoSchedule"] if i else [])]) for i in range(2))
    )
    pools, _ = imported(nodes)
    assert pools["a"]["taints"] == ["id:NoSchedule"]
    result = report(
        cli, {"pools": pools}, asking(tolerations=[{"operator": "Exists"}]), options=("--nodes", write("n.json", nodes))
    )
    assert [each["severity"] for each in result["findings"] if each["id"] == "pool-drift"] == ["warning"]


def test_folders_and_unrelated_objects(cli):
    write("infra/pools/a.json", node_pool("a"))
    write("infra/pools/class.json", custom("v1", "Service", {}))
    write("infra/values.yaml", "a: {{ broken")
    write("infra/main.tf", "")
    for paths in (["infra"], ["infra/pools/class.json", "infra/pools/a.json"]):
        result = cli("import", *paths)
        assert list(load(result.out)["pools"]) == ["a"]
    assert "passed over 1 other object (Service)" in result.err
    assert "terraform show -json" in cli("import", "infra").err
    write("infra/pools/b.yaml", "kind: NodePool\na: [")
    cli("import", "infra").refused(2, "b.yaml:", "not valid YAML")


def test_terraforms_own_files_get_the_command_to_run(cli):
    write("only/main.tf", 'resource "a" "b" {}')
    write("state.json", {"version": 4, "terraform_version": "1.9.0", "lineage": "x", "resources": []})
    write("plan", b"PK\x03\x04\xff")
    for path in ("only/main.tf", "only", "state.json", "plan"):
        cli("import", path).refused(2, path, "terraform show -json")


def test_limits_can_follow_the_default_count(cli):
    identifiers = [{"identifier": "cpu", "defaultCount": 2, "maxCount": 4}]
    text = stream(custom("infrastructure.opendatahub.io/v1", "HardwareProfile", {"identifiers": identifiers}))
    for options, limit in (((), "4"), (("--limits", "default"), "2")):
        assert load(cli("import", *options, stdin=text).out)["pools"]["app"]["resources"]["limits"] == {"cpu": limit}


def machine_set(name, provider, replicas=1, **nodes):
    spec = {"replicas": replicas, "template": {"spec": {"providerSpec": {"value": provider}, **nodes}}}
    return custom("machine.openshift.io/v1beta1", "MachineSet", spec, name)


def test_machine_sets(imported, cli):
    def gpu(zone):
        provider = {"instanceType": "g4dn.xlarge", "placement": {"availabilityZone": zone}}
        return machine_set(f"c-gpu-{zone}", provider, metadata={"labels": {"role": "gpu"}})

    bounds = {"minReplicas": 0, "maxReplicas": 5, "scaleTargetRef": {"name": "c-gpu-a"}}
    member = node("n", {"node-role.kubernetes.io/worker": ""}, cpu="3500m")
    member["metadata"]["annotations"] = {"machine.openshift.io/machine": "openshift-machine-api/c-vsphere-x7k2p"}
    pools, _ = imported(
        gpu("a"),
        gpu("b"),
        custom("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", bounds),
        machine_set(
            "c-azure",
            {"vmSize": "Standard_D4s_v3", "location": "eastus", "zone": "1"},
            metadata={"labels": {"role": "az"}},
        ),
        machine_set("c-vsphere", {"numCPUs": 4}),
        member,
    )
    assert supply(pools) == {
        "c-gpu": (["g4dn.xlarge"], 1, 6, {GPU: "1"}),
        "c-azure": (["Standard_D4s_v3"], 1, 1, None),
        "c-vsphere": (None, 1, 1, {"cpu": "3500m", "memory": "256Gi", "pods": "110"}),
    }
    assert [pools[name]["otherLabels"][ZONE] for name in ("c-gpu", "c-azure")] == [["a", "b"], "eastus-1"]
    # OpenShift keeps half a CPU, where EKS would leave 3920m.
    pods = [asking({"cpu": cpu}, nodeSelector={"role": "gpu"}) for cpu in ("3500m", "3900m")]
    assert [each["verdict"] for each in report(cli, {"pools": pools}, *pods)["workloads"]] == ["fits", "unknown"]


def resource(kind, label, /, **values):
    return {"address": f"module.m.{kind}.{label}", "mode": "managed", "type": kind, "name": label, "values": values}


def shown(*resources, section="values", **more):
    return {
        "format_version": "1.2",
        section: {"root_module": {"child_modules": [{"resources": list(resources)}]}},
        **more,
    }


def test_a_default_pool_that_terraform_removes_is_left_out(imported):
    inner = [{"name": name, "node_config": [{"machine_type": "e2-medium"}]} for name in ("default-pool", "kept")]
    cluster = resource("google_container_cluster", "c", remove_default_node_pool=True, node_pool=inner)
    assert list(imported(shown(cluster))[0]) == ["kept"]


def test_a_terraform_state(imported):
    taint = {"key": "k", "value": "v", "effect": "NO_SCHEDULE"}
    gke = {
        "name": "gke",
        "node_locations": ["a", "b"],
        "autoscaling": [
            {"min_node_count": 0, "max_node_count": 2, "total_min_node_count": 0, "total_max_node_count": 0}
        ],
        "node_config": [
            {
                "machine_type": "g2-standard-4",
                "taint": [taint],
                "guest_accelerator": [{"type": "nvidia-l4", "count": 1}],
            }
        ],
    }
    system = {"name": "sys", "vm_size": "Standard_D2s_v3", "node_count": 2, "only_critical_addons_enabled": True}
    pools, err = imported(
        shown(
            resource("aws_launch_template", "t", id="lt-1", instance_type="c5.large"),
            resource(
                "aws_eks_node_group",
                "a",
                node_group_name="eks",
                instance_types=[],
                launch_template=[{"id": "lt-1"}],
                taint=[taint],
                scaling_config=[{"min_size": 0, "max_size": 3}],
            ),
            {**resource("aws_eks_node_group", "b", node_group_name="looked-up"), "mode": "data"},
            resource("azurerm_kubernetes_cluster", "c", default_node_pool=[system], kube_config_raw="hunter2"),
            resource(
                "azurerm_kubernetes_cluster_node_pool",
                "d",
                name="spot",
                vm_size="Standard_D2s_v3",
                priority="Spot",
                auto_scaling_enabled=True,
                min_count=0,
                max_count=8,
                node_taints=["k=v:NoSchedule"],
            ),
            resource("google_container_cluster", "e", name="cluster", remove_default_node_pool=True, node_pool=[gke]),
            resource("google_container_node_pool", "f", **gke),
            resource("kubectl_manifest", "g", kind="NodePool"),
        )
    )
    assert supply(pools) == {
        "eks": (["c5.large"], 0, 3, None),
        "sys": (["Standard_D2s_v3"], 2, 2, None),
        "spot": (["Standard_D2s_v3"], 0, 8, None),
        "gke": (["g2-standard-4"], 0, 4, {GPU: "1"}),
    }
    assert [pool["taints"][0] for pool in pools.values()] == [
        "k=v:NoSchedule",
        "CriticalAddonsOnly=true:NoSchedule",
        "k=v:NoSchedule",
        "k=v:NoSchedule",
    ]
    assert "NodePools are not read from Terraform" in err
    assert "hunter2" not in json.dumps(pools) + err


def test_a_plan_says_what_it_does_not_know_yet(imported):
    taints = [{"key": "sure", "effect": "NO_SCHEDULE"}, {"key": "later", "effect": "NO_SCHEDULE"}]
    group = resource(
        "aws_eks_node_group", "this", node_group_name_prefix="web-", labels={"role": "web", "id": None}, taint=taints
    )
    unknown = {"node_group_name": True, "instance_types": True, "labels": {"id": True}, "taint": [{}, {"value": True}]}
    changes = [{"address": group["address"], "change": {"after_unknown": unknown}}]
    pools, err = imported(shown(group, section="planned_values", resource_changes=changes))
    assert pools == {"web": {"labels": {"role": "web"}, "taints": ["sure=:NoSchedule"]}}
    assert all(
        part in err
        for part in ("its name is not known", "some of its taints", "some of its labels", "its instance type")
    )
