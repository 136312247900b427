"""Objects of operators' kinds, and ways to place them."""

import shutil

from placer.cluster import Cluster
from placer.kube import kinds
from placer.kube.objects import identify
from placer.kube.workloads import workloads
from tests.support.helpers import ROOT, load, load_all, stream, write

ML_WITH_GPUS = 'pools: {ml: {labels: {pool: ml}, taints: ["dedicated=ml:NoSchedule"], capacity: {nvidia.com/gpu: 8}}}'
EXAMPLES = [
    {**each, "metadata": {"name": "example"}}
    for each in load((ROOT / "tests" / "examples" / "operators.yaml").read_text(encoding="utf-8"))
]


def enter_case(name):
    """Copy a case of tests/faults/pods into the working folder."""
    shutil.copytree(ROOT / "tests" / "faults" / "pods" / name, ".", dirs_exist_ok=True)


def found(obj, *others):
    """Return the workloads of an object, with some others beside it."""
    identity = identify(obj)
    context = Cluster.of(others)
    return list(workloads(obj, identity, kinds.KNOWN[identity.group, identity.kind], context=context))


def placed(cli, *objects, options=()):
    """Return the specs of some objects after `apply --strict`, which must leave nothing for a second run."""
    options = options or ("-p", write("ml.yaml", ML_WITH_GPUS))
    result = cli("apply", *options, "--strict", stdin="".join(f"---\n{stream(each)}\n" for each in objects))
    assert result.code == 0, result.err
    assert cli("apply", *options, "--strict", "--check", stdin=result.out).code == 0
    return [each.get("spec") for each in load_all(result.out)]
