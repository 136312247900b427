"""The table of instance types, and what each leaves for pods."""

import csv
import json
import lzma
import subprocess
import sys

import pytest

from placer.kube.nodes import read_node
from placer.kube.pod_info import Constraints, NodeRequirements
from placer.kube.quantities import MILLI, UNIT, parse
from placer.kube.taints import Fit
from placer.pools.instances import reserved, table
from placer.scheduler.filters import judge
from tests.support.helpers import ARCH, POD_TEXT, ROOT, profile, write
from tests.support.pooling import GPU, TYPE, asking, verdicts


def test_karpenters_published_allocatable_is_never_contradicted():
    lines = (ROOT / "tests" / "data" / "karpenter-allocatable.csv").read_text().splitlines()[1:]
    published = {row.pop(TYPE): {name: parse(cell) for name, cell in row.items()} for row in csv.DictReader(lines)}
    assert len(published) > 1000
    targets = profile({"pools": {name: {"instanceTypes": [name]} for name in published}}).nodes
    for name, amounts in published.items():
        whole = tuple((resource, amount) for resource, amount in amounts.items() if amount)
        assert judge(NodeRequirements(Constraints(), requests=whole), targets[name]).fit is Fit.FITS, name
        for resource, amount in amounts.items():
            more = ((resource, amount + (MILLI if resource == "cpu" else UNIT)),)
            assert judge(NodeRequirements(Constraints(), requests=more), targets[name]).fit is not Fit.FITS, (
                name,
                resource,
            )


def test_real_openshift_nodes_are_within_the_margin(corpus):
    items = json.loads(lzma.decompress((corpus / "clusters" / "openshift-aws.json.xz").read_bytes()))["items"]
    nodes = [read_node(each) for each in items if each["kind"] == "Node"]
    assert nodes
    for each in nodes:
        amounts = reserved.allocatable(table.lookup(each.labels[TYPE]), is_openshift=True)
        assert all(amounts[name].least <= each.capacity[name] <= amounts[name].most for name in ("cpu", "memory"))


@pytest.mark.parametrize(
    ("name", "pods", "resource", "amount", "usually", "then"),
    [
        ("n2-standard-4", 256, "cpu", "3600m", Fit.FITS, Fit.BLOCKED),
        ("n2-standard-4", 110, "cpu", "3920m", Fit.FITS, Fit.FITS),
        ("m5.large", 110, "memory", "6500Mi", Fit.FITS, Fit.UNKNOWN),
        ("m5.4xlarge", 20, "memory", "63Gi", Fit.BLOCKED, Fit.UNKNOWN),
        ("Standard_D8s_v3", 250, "memory", "30Gi", Fit.UNKNOWN, Fit.BLOCKED),
    ],
)
def test_the_pod_limit_moves_the_reservation(name, pods, resource, amount, usually, then):
    pools = {"usual": {"instanceTypes": [name]}, "set": {"instanceTypes": [name], "capacity": {"pods": pods}}}
    needs = NodeRequirements(Constraints(), requests=((resource, parse(amount)),))
    assert [judge(needs, each).fit for each in profile({"pools": pools}).nodes.values()] == [usually, then]


@pytest.mark.parametrize(
    ("name", "resource", "fits", "doubtful", "blocked"),
    [
        ("m5.large", "memory", "6Gi", "7Gi", "8Gi"),
        ("m5.large", "cpu", "1930m", None, "1931m"),
        ("m5.large", "ephemeral-storage", "10Gi", "1Ti", None),
        # GKE keeps 1.06 CPUs of a shared-core machine, and 2.6 GiB of 16.
        ("e2-medium", "cpu", "940m", None, "941m"),
        ("n2-standard-4", "cpu", "3920m", None, "3921m"),
        ("n2-standard-4", "memory", "12Gi", "13Gi", "13.4Gi"),
        ("n2-custom-8-32768", "cpu", "7910m", None, "8"),
        # AKS keeps 140m of 4 CPUs and 740m of 64. The 8 GB of its own example leave 7.25 GB.
        ("Standard_D4s_v3", "cpu", "3860m", None, "3861m"),
        ("standard_d64s_v3", "cpu", "63260m", None, "63261m"),
        ("Standard_D2s_v3", "memory", "4Gi", "7.25G", "8Gi"),
        ("Standard_E8-2s_v3", "cpu", "1900m", None, "2"),
        ("a2-highgpu-2g", GPU, 2, None, 3),
        ("ct5lp-hightpu-4t", "google.com/tpu", 4, None, 5),
        ("inf2.xlarge", "aws.amazon.com/neuroncore", 2, None, 3),
        ("Standard_ND96isr_MI300X_v5", "amd.com/gpu", 8, None, 9),
        ("Standard_NP10s", GPU, None, None, 1),
        ("n1-standard-8", GPU, None, 1, None),
        ("p4d.24xlarge", "nvidia.com/mig-1g.5gb", None, 1, None),
        ("m5.large", "nvidia.com/mig-1g.5gb", None, None, 1),
        ("m5.large", "example.com/dongle", None, 1, None),
        ("m99.large", "cpu", None, 1, None),
        ("m99.large", GPU, None, 1, None),
        ("in-house", "cpu", None, 1, None),
        ("zz9.*", "cpu", None, 1, None),
    ],
)
def test_sizes(name, resource, fits, doubtful, blocked, cli):
    cases = {word: amount for word, amount in {"fits": fits, "unknown": doubtful, "blocked": blocked}.items() if amount}
    assert verdicts(cli, {"instanceTypes": [name]}, *(asking({resource: each}) for each in cases.values())) == list(
        cases
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("m7g.large", "fits"),
        ("m7i.large", "blocked"),
        ("c4a-standard-4", "fits"),
        ("t2a-standard-999", "fits"),
        ("Standard_D4ps_v5", "fits"),
        ("Standard_D4ps_v99", "fits"),
        ("Standard_ND128isr_NDR_GB200_v6", "fits"),
        ("Standard_ND1_X_v99", "unknown"),
        ("m99g.large", "unknown"),
    ],
)
def test_architectures(name, expected, cli):
    assert verdicts(cli, {"instanceTypes": [name]}, asking(nodeSelector={ARCH: "arm64"})) == [expected]


def test_a_table_is_read_only_when_a_pool_needs_it():
    script = """
import sys
from placer.cli.app import run
assert run(["apply", "-q", "-p", sys.argv[1], "pod.yaml"]) == 0
table = sys.modules.get("placer.pools.instances.table")
sys.exit(table.listed.cache_info().currsize if table else 0)
"""
    write("pod.yaml", POD_TEXT)
    read = []
    for pool in ({"capacity": {"cpu": 1}}, {"instanceTypes": ["m5.large"]}):
        path = write("p.json", {"pools": {"a": {"labels": {"a": "b"}, **pool}}})
        done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=False)
        assert not done.stderr
        read.append(done.returncode)
    assert read == [0, 1]
