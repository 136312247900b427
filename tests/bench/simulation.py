"""`placer simulate` against the real kube-scheduler, and on a very large snapshot."""

import json
import os
import random
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import urllib3

from tests.bench import clusters
from tests.bench.measure import interleaved, once
from tests.e2e.control_plane import ControlPlane
from tests.e2e.tools import run
from tests.e2e.trials import path_of
from tests.support.helpers import node, stream, workload, write
from tests.support.webhook import eventually

PLACER, PYTHON = "env/bin/placer", "env/bin/python"
PODS, SHAPES, NODES = 8000, 150, 1500


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Tally:
    """Follows the scheduler's decisions. Its CPU time is read at the last one, so retries after that do not count."""

    def __init__(self, plane):
        self.pid, self.bound = plane.processes["kube-scheduler"].pid, {}
        self.started = self.finished = cpu_seconds(self.pid)
        self.last_change = time.monotonic()
        threading.Thread(target=self._follow, args=(plane,), daemon=True).start()

    def _follow(self, plane):
        with suppress(urllib3.exceptions.HTTPError):
            while True:
                for event in plane.watch(f"/api/v1/namespaces/{plane.namespace}/pods"):
                    if event["type"] != "ERROR":
                        self._note(event["object"])

    def _note(self, pod):
        name, is_bound = pod["metadata"]["name"], "nodeName" in pod["spec"]
        if pod["status"].get("conditions") and self.bound.get(name) != is_bound:
            self.bound[name], self.finished, self.last_change = is_bound, cpu_seconds(self.pid), time.monotonic()

    def is_done(self):
        return len(self.bound) == PODS and time.monotonic() - self.last_change > 15


def really_scheduled(release, nodes):
    """Write cluster.json, apply a release, and return how many pods the scheduler placed and its CPU time."""
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        plane.add_nodes(*nodes)
        write("cluster.json", run(f"./{PLACER}", "snapshot", "--kubeconfig", plane.kubeconfig).stdout)
        tally = Tally(plane)
        for each in release:
            plane.call("POST", path_of(each["kind"], "default"), each)
        eventually(tally.is_done, 3600)
        return sum(tally.bound.values()), tally.finished - tally.started


def against_the_scheduler(title, release, nodes, targets):
    theirs, their_cpu = really_scheduled(release, nodes)
    command = [PLACER, "simulate", "--cluster", "cluster.json", "-o", "json", write("release.json", stream(*release))]
    usage = interleaved(f"simulate, {PODS:,} {title} on {NODES:,} nodes", {"placer": command}, 3, code=1)
    ours = sum(each["scheduled"] for each in json.loads(Path("placer.out").read_text())["workloads"])
    print(f"  kube-scheduler placed {theirs:,} in {their_cpu:.1f} s of CPU; placer placed {ours:,}")
    targets.at_most("CPU, placer / kube-scheduler", usage["placer"].cpu / their_cpu, 0.1)
    targets.at_most("percent between the numbers placed", 100 * abs(ours - theirs) / theirs, 5)
    targets.at_most("peak MB", usage["placer"].megabytes, 500)


def scheduler(targets):
    release = list(clusters.mixed_release(PODS, SHAPES, "default"))
    against_the_scheduler(f"pods of {SHAPES} Deployments", release, clusters.nodes(NODES), targets)


def small_objects(targets):
    release = list(clusters.small_objects(PODS, SHAPES, "default"))
    against_the_scheduler(f"Pods and Jobs of {SHAPES} sizes", release, clusters.unlike_nodes(NODES), targets)


def drains(targets):
    for pods in (30_000, 150_000):
        path = write("drains.json", clusters.as_snapshot(clusters.busy_cluster(5000, pods)))
        command = [PLACER, "simulate", "--cluster", path]
        one = once("one", [*command, "--without", f"{clusters.HOST}=node-1"])
        each = once("each", [*command, "--without-each", clusters.HOST])
        print(
            f"\nsimulate, drains of 5,000 nodes with {pods:,} pods: one {one.cpu:.1f} s, each {each.cpu:.1f} s and {each.megabytes:.0f} MB"
        )
        targets.at_most("CPU, --without-each / --without", each.cpu / one.cpu, 20)


def diagnose(targets):
    commands = {}
    for nodes in (500, 5000):
        items = [*clusters.busy_cluster(nodes, 6 * nodes), *clusters.waiting_jobs(nodes)]
        commands[f"{nodes} nodes"] = [
            PLACER,
            "diagnose",
            "--cluster",
            write(f"{nodes}.json", clusters.as_snapshot(items)),
        ]
    usage = interleaved("diagnose --cluster, with a Pending pod for each node", commands, 3)
    targets.at_most("CPU, ten times the cluster", usage["5000 nodes"].cpu / usage["500 nodes"].cpu, 12)


def first_profile(targets):
    """Many pools, and namespaces that each mix them, so that most workloads need their names."""
    cpu = {}
    for size in (1000, 10_000):
        rng = random.Random(0)
        pools = [node(f"n{each}", {"eks.amazonaws.com/nodegroup": f"pool-{each % 30}"}) for each in range(size // 10)]
        selectors = [{}, *({"eks.amazonaws.com/nodegroup": f"pool-{each}"} for each in range(30))]
        own = [
            workload(
                name=f"app-{each}", metadata={"namespace": f"team-{each // 5}"}, nodeSelector=rng.choice(selectors)
            )
            for each in range(size)
        ]
        path = write("own.json", clusters.as_snapshot([*pools, *own]))
        write("empty/.git/HEAD", "")
        Path("empty/placer.yaml").unlink(missing_ok=True)
        init = once(
            "init", ["/usr/bin/env", "-C", "empty", Path(PLACER).absolute(), "init", "--cluster", path.absolute()]
        )
        print(f"\ninit, {size:,} workloads in 30 pools: {init.cpu:.1f} s and {init.megabytes:.0f} MB")
        cpu[size] = init.cpu
    targets.at_most("CPU of init, ten times the cluster", cpu[10_000] / cpu[1000], 12)


def snapshot(targets):
    path = write("large.json", clusters.as_snapshot(clusters.busy_cluster(5000, 150_000)))
    release = write("release.json", stream(*clusters.careful_release(1000, 20)))
    commands = {
        "placer": [PLACER, "simulate", "--cluster", path, "-o", "json", release],
        "json.load": [PYTHON, "-c", "import json, os, sys; kept = json.load(open(sys.argv[1])); os._exit(0)", path],
    }
    title = f"simulate, 1,000 pods onto 5,000 nodes and 150,000 pods, {path.stat().st_size / 1e6:.0f} MB"
    usage = interleaved(title, commands, 3)
    assert sum(each["scheduled"] for each in json.loads(Path("placer.out").read_text())["workloads"]) == 1000
    targets.at_most("CPU, placer / json.load", usage["placer"].cpu / usage["json.load"].cpu, 5)
    targets.at_most("peak MB", usage["placer"].megabytes, round((1 << 30) / 1e6))
    write("cut.json", path.read_bytes()[:1_000_000])
    refusal = once("cut", [PLACER, "simulate", "--cluster", "cut.json", release], code=2)
    targets.at_most("seconds to refuse a snapshot that is cut short", refusal.wall, 2)


PARTS = (scheduler, small_objects, snapshot, drains, diagnose, first_profile)
