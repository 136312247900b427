"""Rebuild the tables of instance types in src/placer/pools/instances from public data.

    python scripts/instance_types.py --aws instance-types.md --gcp machinetypes.csv --azure azure_instance_types.go

CREDITS says where each file is published. Only facts about the machines are taken.
"""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Iterator
from pathlib import Path

Row = dict[str, str]

ROOT = Path(__file__).parent.parent
TABLES = ROOT / "src" / "placer" / "pools" / "instances"
ALLOCATABLE = ROOT / "tests" / "data" / "karpenter-allocatable.csv"
CREDITS = {
    "aws": "website/content/en/docs/reference/instance-types.md in github.com/aws/karpenter-provider-aws",
    "gcp": "tools/machinetypes.csv in github.com/Cyclenerd/google-cloud-pricing-cost-calculator",
    "azure": "cluster-autoscaler/cloudprovider/azure/azure_instance_types.go in github.com/kubernetes/autoscaler",
}
FIRST_COLUMNS = ("name", "arch", "cpus", "memory")
NVIDIA, AMD = "nvidia.com/gpu", "amd.com/gpu"
VARIES = "?"
"""The machine can have the resource, but its type does not say how much."""

AWS_FACTS = (
    "cpu-manufacturer",
    "hypervisor",
    "encryption-in-transit-supported",
    "network-bandwidth",
    "ebs-bandwidth",
    "local-nvme",
    "gpu-name",
    "gpu-manufacturer",
    "gpu-count",
    "gpu-memory",
    "accelerator-name",
    "accelerator-manufacturer",
    "accelerator-count",
)
AWS_GPUS = {"nvidia": NVIDIA, "amd": AMD, "habana": "habana.ai/gaudi"}


def _aws_cells(text: str) -> Iterator[Row]:
    """Karpenter's reference page has a table of labels and one of resources under each type's heading."""
    for section in text.split("\n### ")[1:]:
        yield dict(re.findall(r"^ \|([^|]+)\|([^|]*)\|$", section, re.MULTILINE))


def write_allocatable(text: str, path: Path) -> None:
    """Write what Karpenter says that each type leaves for pods. The tests hold placer's own sums against it."""
    columns = ("node.kubernetes.io/instance-type", "cpu", "memory", "ephemeral-storage", NVIDIA)
    rows = [columns, *([cells.get(column, "0") for column in columns] for cells in _aws_cells(text))]
    credit = f"# Made by scripts/instance_types.py from {CREDITS['aws']} (Apache License 2.0).\n"
    path.write_text(credit + "".join(",".join(row) + "\n" for row in rows), encoding="utf-8")


def aws(text: str) -> Iterator[Row]:
    """Read Karpenter's reference page."""
    for cells in _aws_cells(text):
        prefix = "karpenter.k8s.aws/instance-"
        row = {
            "name": cells["node.kubernetes.io/instance-type"],
            "arch": cells["kubernetes.io/arch"],
            "cpus": cells[prefix + "cpu"],
            "memory": cells[prefix + "memory"],
            "pods": cells["pods"],
            **{fact: cells.get(prefix + fact, "") for fact in AWS_FACTS},
            **{key: value for key, value in cells.items() if "/" in key and not re.search("k8s|kubernetes", key)},
        }
        if resource := AWS_GPUS.get(row["gpu-manufacturer"]):
            # A fraction of a GPU is counted as zero.
            row.setdefault(resource, VARIES if row["gpu-count"] == "0" else row["gpu-count"])
        yield row


GCP_ARM_FAMILIES = ("t2a", "c4a", "n4a", "a4x")
GCP_GPU_NAMES = {
    "a2-highgpu": "nvidia-tesla-a100",
    "a2-megagpu": "nvidia-tesla-a100",
    "a2-ultragpu": "nvidia-a100-80gb",
    "a3-edgegpu": "nvidia-h100-80gb",
    "a3-highgpu": "nvidia-h100-80gb",
    "a3-megagpu": "nvidia-h100-mega-80gb",
    "a3-ultragpu": "nvidia-h200-141gb",
    "a4-highgpu": "nvidia-b200",
    "a4x-highgpu": "nvidia-gb200",
    "a4x-maxgpu": "nvidia-gb300",
    "g2-standard": "nvidia-l4",
    "g4-standard": "nvidia-rtx-pro-6000",
}
G2_GPUS = {24: 2, 48: 4, 96: 8}
G4_CPUS_PER_GPU = 48


def gcp(text: str) -> Iterator[Row]:
    """Read the list of machine types. It has no accelerators, so those come from the names."""
    for record in csv.DictReader(text.splitlines(), delimiter=";"):
        name, cpus = record["NAME"], int(record["CPUS"])
        family, series = name.split("-")[:2]
        row = {
            "name": name,
            "arch": "arm64" if family in GCP_ARM_FAMILIES else "amd64",
            "cpus": str(cpus),
            "memory": str(round(float(record["MEMORY_GB"]) * 1024)),
        }
        if chips := re.search(r"-([0-9]+)t(?:-|$)", name) if family.startswith(("ct", "tpu")) else None:
            row["google.com/tpu"] = chips[1]
        elif gpus := re.search(r"gpu-([0-9]+)g", name):
            row[NVIDIA] = gpus[1]
        elif family == "g2":
            row[NVIDIA] = str(G2_GPUS.get(cpus, 1))
        elif family == "g4":
            row[NVIDIA] = str(cpus // G4_CPUS_PER_GPU or VARIES)
        if NVIDIA in row:
            row["gpu-name"] = GCP_GPU_NAMES[f"{family}-{series}"]
        if family == "n1":
            row[NVIDIA] = VARIES
        yield row


# The autoscaler's list lacks these. CPUs and memory are as in AksNodeVmSizes.cs in github.com/microsoft/aspire.
AZURE_GRACE_SIZES = ("Standard_ND128isr_NDR_GB200_v6", "Standard_ND128isr_GB300_v6")
AZURE_GRACE = {"arch": "arm64", "cpus": "128", "memory": str(864 * 1024), NVIDIA: "4"}


def azure(text: str) -> Iterator[Row]:
    """Read the autoscaler's map of sizes, which is Go source."""
    for body in re.findall(r'^\t"\w[^"]*": \{\n(.*?)^\t\},', text, re.MULTILINE | re.DOTALL):
        fields = dict(re.findall(r'(\w+): +"?([^",]*)"?,', body))
        name = fields["InstanceType"]
        # Standard_E8-2s_v3 is an E8 with two of its CPUs turned on, and is listed with all eight.
        constrained = re.match(r"Standard_[A-Z]+[0-9]+-([0-9]+)", name)
        cpus = constrained[1] if constrained else fields["VCPU"]
        row = {"name": name, "arch": fields["Architecture"], "cpus": cpus, "memory": fields["MemoryMb"]}
        # The list counts the FPGAs of the NP sizes as GPUs, and misses the GPUs of some other N sizes.
        if name.startswith("Standard_N") and not name.startswith("Standard_NP"):
            is_amd = re.search(r"_NV[0-9]+as_v4|_MI[0-9]|_V[67][0-9]0_", name)
            row[AMD if is_amd else NVIDIA] = VARIES if fields["GPU"] == "0" else fields["GPU"]
        yield row
    for name in AZURE_GRACE_SIZES:
        if name not in text:
            yield {"name": name, **AZURE_GRACE}


def write(cloud: str, rows: list[Row]) -> None:
    """Write one cloud's table. Empty cells at the end of a line are left off."""
    if not rows:
        raise SystemExit(f"found no {cloud} instance types; the file should be {CREDITS[cloud]}")
    uses = {column: sum(bool(row.get(column)) for row in rows) for row in rows for column in row}
    columns = [*FIRST_COLUMNS, *sorted(uses.keys() - set(FIRST_COLUMNS), key=lambda name: (-uses[name], name))]
    lines = [
        f"# Made by scripts/instance_types.py from {CREDITS[cloud]} (Apache License 2.0).",
        f"# Memory is in MiB. A column with a slash in its name is a resource, and {VARIES} means that it varies.",
        ",".join(columns),
        *sorted(",".join(row.get(column, "") for column in columns).rstrip(",") for row in rows),
    ]
    (TABLES / f"{cloud}.csv").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def main() -> None:
    """Rebuild the table of each cloud whose data is given."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for cloud, credit in CREDITS.items():
        parser.add_argument(f"--{cloud}", type=Path, metavar="FILE", help=credit)
    arguments = parser.parse_args()
    if not any(getattr(arguments, cloud) for cloud in CREDITS):
        parser.error("give at least one of --aws, --gcp and --azure")
    for cloud, read in {"aws": aws, "gcp": gcp, "azure": azure}.items():
        if path := getattr(arguments, cloud):
            write(cloud, list(read(path.read_text(encoding="utf-8"))))
    if arguments.aws:
        write_allocatable(arguments.aws.read_text(encoding="utf-8"), ALLOCATABLE)


if __name__ == "__main__":
    main()
