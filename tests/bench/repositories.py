"""Whole repositories: many releases, many kustomizations, and one wide overlay."""

import json
import os
import shlex
import shutil
import statistics
from pathlib import Path

from placer.yamltext.render import dump
from tests.bench import inputs
from tests.bench.charts import charts_at_hand
from tests.bench.measure import interleaved, once
from tests.e2e.tools import run, tool
from tests.support.charts import flux
from tests.support.helpers import load_all, write

PLACER = "env/bin/placer"
HOOK = [PLACER, "apply", "--diff", "--only-manifests", "--label", "pool=a"]
APPS, CLUSTERS = 40, ("dev", "staging", "prod")


def _deployer(name, path, **spec):
    head = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name}}
    return {**head, "spec": {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}, **spec}}


def _fleet(top):
    """Each release has a base and an overlay for each cluster, which gives it other values and a variable."""
    shutil.rmtree(top, ignore_errors=True)
    run("git", "init", "-q", top)
    for number in range(APPS):
        name, chart = f"app-{number}", ("nats", "prometheus", "redis", "vault")[number % 4]
        source, release = load_all(flux(name=name, version="*").replace("studio", chart))
        source["metadata"]["name"] = release["spec"]["chart"]["spec"]["sourceRef"]["name"] = name
        write(f"{top}/apps/{name}/base/release.yaml", f"{dump(source)}---\n{dump(release)}")
        write(f"{top}/apps/{name}/base/kustomization.yaml", "resources: [release.yaml]\n")
        for cluster in CLUSTERS:
            values = {"nameOverride": f"{cluster}-${{REGION}}"}
            write(f"{top}/apps/{name}/{cluster}/patch.yaml", dump({**release, "spec": {"values": values}}))
            write(
                f"{top}/apps/{name}/{cluster}/kustomization.yaml",
                "resources: [../base]\npatches: [{path: patch.yaml}]\n",
            )
    for cluster in CLUSTERS:
        write(f"{top}/{cluster}/kustomization.yaml", {"resources": [f"../apps/app-{n}/{cluster}" for n in range(APPS)]})
        write(
            f"{top}/clusters/{cluster}/apps.yaml",
            _deployer("apps", cluster, postBuild={"substitute": {"REGION": "eu"}}),
        )


def _by_hand(top, folder):
    """Return a script that builds each cluster, and renders each of its releases, once."""
    lines = []
    for cluster in CLUSTERS:
        lines.append([tool("kustomize"), "build", f"{top}/{cluster}"])
        for each in load_all(run(*lines[-1]).stdout.replace("${REGION}", "eu")):
            if each["kind"] == "HelmRelease":
                (chart,) = folder.glob(f"{each['spec']['chart']['spec']['chart']}-*.tgz")
                values = write(f"values/{len(lines)}.json", json.dumps(each["spec"]["values"]))
                lines.append(
                    [
                        tool("helm4"),
                        "template",
                        each["metadata"]["name"],
                        chart,
                        "--skip-schema-validation",
                        "-f",
                        values,
                    ]
                )
    return write("by-hand.sh", "set -e\n" + "".join(f"{shlex.join(map(str, each))}\n" for each in lines))


def fleet(targets):
    title = f"check of {APPS} releases in each of {len(CLUSTERS)} clusters"
    if not (folder := charts_at_hand(title)):
        return
    _fleet("fleet")
    flags = ["-p", "charts.yaml", "--charts", folder, "fleet"]
    placing = once("placing", [PLACER, "apply", "--strict", "-i", *flags])
    script, runs = _by_hand("fleet", folder), {"by hand": [], "cold": [], "warm": []}
    for _ in range(3):
        shutil.rmtree(Path(os.environ["PLACER_CACHE_DIR"], "renders"), ignore_errors=True)
        runs["by hand"].append(once("by hand", ["/bin/sh", script]))
        for name in ("cold", "warm"):
            runs[name].append(once(name, [PLACER, "check", "--strict", *flags]))
        assert Path("cold.err").read_text() == Path("warm.err").read_text(), "the cache changed the report"
    print(f"\n{title} (median of 3)\n  {Path('cold.err').read_text().splitlines()[0]}")
    cpu = {name: statistics.median(each.cpu for each in own) for name, own in runs.items()}
    for name, own in {**runs, "first apply": [placing]}.items():
        print(
            f"  {name:12} CPU {cpu.get(name, placing.cpu):7.3f} s   wall {statistics.median(each.wall for each in own):7.3f} s"
        )
    targets.at_most("CPU, cold / by hand", cpu["cold"] / cpu["by hand"], 1.5)
    targets.at_most("CPU, warm / cold", cpu["warm"] / cpu["cold"], 0.2)


def _apps(top, count, *, is_joined):
    for number in range(count):
        write(f"{top}/app-{number}/base/app.yaml", inputs.deployment(number))
        write(f"{top}/app-{number}/base/kustomization.yaml", "resources:\n  - app.yaml\n")
        write(f"{top}/app-{number}/prod/kustomization.yaml", "namespace: prod\nresources:\n  - ../base\n")
    if is_joined:
        write(f"{top}/all/kustomization.yaml", "resources:\n" + "".join(f"  - ../app-{n}/prod\n" for n in range(count)))
    run("git", "init", "-q", top)
    run("git", "-C", top, "add", ".")
    return f"{top}/app-7/base/app.yaml"


def changed_file(targets):
    run("git", "init", "-q", "lone")
    commands = {
        "lone": [*HOOK, write("lone/app.yaml", inputs.deployment(7))],
        "apart": [*HOOK, _apps("apart", 1000, is_joined=False)],
        "joined": [*HOOK, _apps("joined", 1000, is_joined=True)],
    }
    usage = interleaved("One changed file among 2,000 kustomizations", commands, 7)
    assert "pool: a" in Path("joined.out").read_text()
    targets.at_most("CPU, among them / lone", usage["apart"].cpu / usage["lone"].cpu, 5)
    targets.at_most("CPU, the same when one takes in all / lone", usage["joined"].cpu / usage["lone"].cpu, 5)


def _wide(top, count, patch):
    head = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: a{}\nspec:\n"
    for number in range(count):
        write(
            f"{top}/base/a{number}.yaml",
            head.format(number) + "  template:\n    spec:\n      containers: [{name: a, image: a}]\n",
        )
        write(f"{top}/prod/a{number}.yaml", head.format(number) + patch)
    write(f"{top}/base/kustomization.yaml", "resources:\n" + "".join(f"- a{n}.yaml\n" for n in range(count)))
    write(
        f"{top}/prod/kustomization.yaml",
        "resources: [../base]\npatches:\n" + "".join(f"- path: a{n}.yaml\n" for n in range(count)),
    )
    run("git", "init", "-q", top)
    return [*HOOK, "--taint", "a=b:NoSchedule", top]


def wide_overlay(targets):
    shapes = {
        "harmless": "  replicas: 2\n",
        "mended": "  template:\n    spec:\n      tolerations: [{key: own, operator: Exists}]\n",
    }
    for name, patch in shapes.items():
        commands = {f"{count:,}": _wide(f"{name}-{count}", count, patch) for count in (200, 2000)}
        usage = interleaved(f"Ten times the workloads of an overlay, each with a {name} patch", commands, 3)
        targets.at_most(f"CPU, 2,000 / 200 {name} patches", usage["2,000"].cpu / usage["200"].cpu, 12)


PARTS = (fleet, changed_file, wide_overlay)
