"""Compare `placer simulate` with what a real control plane did.

    python -m tests.e2e.judge record FILE --first 0 --count 2000
    python -m tests.e2e.judge replay FILE
    python -m tests.e2e.judge show FILE SEED FOLDER

The real outcomes do not depend on placer, so one recording serves while the simulation changes.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from placer.cluster import Cluster
from placer.cluster.reader import RECORD_KIND, RECORD_VERSION
from placer.cluster.redaction import redacted
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.kube.resources import BUILT_IN
from placer.pipeline.simulate import simulate
from placer.profile.model import Profile
from placer.report.simulation import document
from placer.simulation.what_if import WhatIf
from tests.e2e.trials import run_trials
from tests.support.helpers import listed, write

BATCH = 100


def all_listed():
    """Return the item with which a snapshot says that it listed every kind."""
    kinds = [{"group": each.group, "kind": each.kind} for each in BUILT_IN]
    return {"apiVersion": RECORD_VERSION, "kind": RECORD_KIND, "listed": kinds}


def cluster_of(record):
    return [all_listed(), *map(redacted, record["cluster"])]


def answer_for(record):
    cluster = Cluster.of(cluster_of(record))
    inventory = Inventory([Input.of_data(listed(*record["release"]))], namespace=record["namespace"], cluster=cluster)
    what_if = WhatIf(without=record["without"])
    return document(simulate(inventory, cluster, Profile(), what_if, release_name=record["release_name"]))


def way_of(record):
    return "helm" if record["release_name"] else "drain" if record["without"] else "apply"


class Score:
    """How placer's verdicts compare with the real outcomes, for whole releases and for each workload."""

    def __init__(self, records):
        self.verdicts, self.unsure = Counter(), []
        self.wrongly_pending, self.wrongly_running = {}, {}
        self.total, self.short = len(records), sum(not each["runs"] for each in records)
        self.ways = Counter(map(way_of, records))
        self.ways["with devices"] = sum(
            any(each["kind"] == "DeviceClass" for each in own["cluster"]) for own in records
        )
        for record in records:
            self._add(record, answer_for(record))

    def _add(self, record, answer):
        seed = record["seed"]
        self.verdicts[answer["verdict"]] += 1
        if answer["verdict"] in ("at-risk", "unknown"):
            self.unsure.append(seed)
        real = {(each["kind"], each["name"]): each["runs"] for each in record["workloads"]}
        pairs = [("the release", answer["verdict"], record["runs"])]
        pairs += [
            (each["name"], each["verdict"], real.get((each["kind"], each["name"]))) for each in answer["workloads"]
        ]
        for name, verdict, runs in pairs:
            if (verdict, runs) == ("pending", True):
                self.wrongly_pending.setdefault(seed, []).append(name)
            elif (verdict, runs) == ("runs", False):
                self.wrongly_running.setdefault(seed, []).append(name)

    def __str__(self):
        verdicts = ", ".join(f"{number} {verdict}" for verdict, number in self.verdicts.most_common())
        return (
            f"{self.total} releases {dict(self.ways)}, of which {self.short} fell short. placer said: {verdicts}\n"
            f"with a wrong `pending`: {len(self.wrongly_pending)} {self.wrongly_pending}\n"
            f"with a wrong `runs`: {len(self.wrongly_running)} {self.wrongly_running}\n"
            f"`at-risk` or `unknown`: {len(self.unsure) / self.total:.1%} {self.unsure[:40]}"
        )


def batches(first, count, size=BATCH):
    """Yield the records and the scheduler's messages of each batch, which gets a control plane of its own."""
    for start in range(first, first + count, size):
        with tempfile.TemporaryDirectory() as folder:
            yield run_trials(range(start, min(start + size, first + count)), Path(folder))


def record(options):
    for records, messages in batches(options.first, options.count, options.batch):
        with options.file.open("a") as stream:
            stream.write("".join(json.dumps(each) + "\n" for each in records))
        with options.file.with_suffix(".messages").open("a") as stream:
            stream.writelines(each + "\n" for each in sorted(messages))
        print(
            f"up to seed {records[-1]['seed']}: {sum(not each['runs'] for each in records)} of {len(records)} fell short",
            flush=True,
        )


def recorded(file):
    with file.open() as stream:
        yield from map(json.loads, stream)


def replay(options):
    print(Score(list(recorded(options.file))))


def show(options):
    found = next(each for each in recorded(options.file) if each["seed"] == options.seed)
    write(options.folder / "cluster.json", listed(*cluster_of(found)))
    write(options.folder / "release.json", listed(*found["release"]))
    print(
        json.dumps(
            {key: found[key] for key in ("release_name", "without", "runs", "workloads", "refusals", "pods")}, indent=1
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for command in (record, replay, show):
        own = commands.add_parser(command.__name__)
        own.set_defaults(command=command)
        own.add_argument("file", type=Path)
        if command is show:
            own.add_argument("seed", type=int)
            own.add_argument("folder", type=Path)
        if command is record:
            own.add_argument("--first", type=int, default=0)
            own.add_argument("--count", type=int, default=2000)
            own.add_argument("--batch", type=int, default=BATCH, help="how many cases share a control plane")
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
