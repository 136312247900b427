"""Ask for a pod's verdicts through the command line."""

import json

from tests.support.helpers import container, pod, stream, write

TYPE, ZONE = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"
FAMILY, NODE_POOL = "karpenter.k8s.aws/instance-family", "karpenter.sh/nodepool"
GPU = "nvidia.com/gpu"


def asking(requests=None, name="app", **spec):
    """Return a pod with some requests."""
    resources = {"requests": requests, "limits": requests} if requests else {}
    return pod(name, containers=[container(**resources)], **spec)


def report(cli, profile, *pods, options=()):
    path = write("pools.json" if isinstance(profile, dict) else "pools.yaml", profile)
    result = cli("check", "-o", "json", "-p", path, *options, stdin=stream(*pods))
    assert result.code in (0, 1), result.err
    return json.loads(result.out)


def verdicts(cli, pool, *pods):
    """Return each pod's verdict against a profile of one pool."""
    return [each["verdict"] for each in report(cli, {"pools": {"a": pool}}, *pods)["workloads"]]


def node_pool(name, *requirements, kind="EC2NodeClass", spec=None, labels=None, **nodes):
    template = {
        "metadata": {"labels": labels},
        "spec": {"nodeClassRef": {"kind": kind}, "requirements": list(requirements), **nodes},
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": template, **(spec or {})},
    }
