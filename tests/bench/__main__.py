"""Measure an installed placer against its targets: python -m tests.bench [PART...]"""

import json
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from tests.bench import charts, files, inputs, pools, regression, repositories, simulation, webhook, webhook_limits
from tests.bench.measure import Targets, interleaved, once
from tests.e2e.tools import offline_pip, run, tool
from tests.support.helpers import ML, ROOT, container, listed, pod, write
from tests.support.mock_registry import MockRegistry

PLACER, PYTHON = "env/bin/placer", "env/bin/python"
APPLY = [PLACER, "apply", *ML]
COMPARED = 'select(.kind == "Deployment" or .kind == "StatefulSet" or .kind == "Job")'
ROUNDS = 5


def against_others(title, text):
    # placer follows a kustomization beside its input, which yq does not, so that is measured apart.
    write("input.yaml", text)
    write("work/.git/HEAD", "")
    write("work/input.yaml", text)
    write("work/kustomization.yaml", inputs.KUSTOMIZATION)
    commands = {
        "placer": [*APPLY, "input.yaml"],
        "following": [*APPLY, "work/input.yaml"],
        "yq": [tool("yq"), inputs.YQ, "input.yaml"],
        "kustomize": [tool("kustomize"), "build", "work"],
    }
    usage = interleaved(f"{title}, {len(text) / 1e6:.1f} MB", commands, 15, slow=["kustomize"])
    results = []
    for name in ("placer", "yq", "kustomize"):
        lines = run("yq", "-o=json", "-I=0", COMPARED, f"{name}.out").stdout.splitlines()
        results.append({(each["kind"], each["metadata"]["name"]): each["spec"] for each in map(json.loads, lines)})
    assert results[0], "there was nothing to compare"
    assert results[0] == results[1], "placer and yq disagree"
    for key, spec in results[0].items():
        # kustomize drops null fields, so only what was placed is compared.
        ours, theirs = spec["template"]["spec"], results[2][key]["template"]["spec"]
        assert all(ours[field] == theirs[field] for field in ("nodeSelector", "tolerations")), (
            f"kustomize disagrees on {key}"
        )
    print(f"  all three agree on {len(results[0]):,} workloads")
    print(f"  CPU, placer following the kustomization too / yq: {usage['following'].cpu / usage['yq'].cpu:.2f}")
    return {name: usage["placer"].cpu / usage[name].cpu for name in ("yq", "kustomize")}


def chart(targets):
    path = Path(os.environ.get("PLACER_CORPUS", "/nonexistent"), "rendered", "kube-prometheus-stack.yaml")
    if not path.exists():
        print("\nkube-prometheus-stack: not measured, as PLACER_CORPUS does not hold it")
        return
    ratios = against_others("kube-prometheus-stack", path.read_bytes())
    targets.at_most("CPU, placer / yq on the chart", ratios["yq"], 0.4)
    targets.at_most("CPU, placer / kustomize on the chart", ratios["kustomize"], 0.25)


def deployments(targets):
    ratios = against_others("2,000 Deployments", inputs.deployments(2000))
    targets.at_most("CPU, placer / yq on Deployments", ratios["yq"], 0.8)
    print(f"  CPU, placer / kustomize on Deployments: {ratios['kustomize']:.2f}")


def small(targets):
    commands = {
        "placer": [*APPLY, write("small.yaml", inputs.deployment(1))],
        "imports": [PYTHON, "-c", "import typer, ruamel.yaml"],
    }
    usage = interleaved("One small file", commands, 31)
    targets.at_most("CPU, placer / imports", usage["placer"].cpu / usage["imports"].cpu, 1.5)
    targets.at_most("wall, placer / imports", usage["placer"].wall / usage["imports"].wall, 1.5)


def scaling(targets):
    for name, make in (
        ("documents", inputs.deployments),
        ("List items", inputs.one_list),
        ("JSON items", inputs.json_list),
    ):
        commands = {f"{count:,}": [*APPLY, write(f"{count}.yaml", make(count))] for count in (1000, 10_000)}
        usage = interleaved(f"Ten times the {name}", commands, 3)
        targets.at_most(f"wall, 10,000 / 1,000 {name}", usage["10,000"].wall / usage["1,000"].wall, 11)


def memory(targets):
    text = "# \U0001f680\n" + inputs.deployments(50_000_000 // len(inputs.deployment(10_000)))
    usage = interleaved(f"A stream of {len(text) / 1e6:.0f} MB", {"placer": [*APPLY, write("large.yaml", text)]}, 1)
    targets.at_most("peak MB", usage["placer"].megabytes, round(40 + 4 * len(text) / 1e6))


def limits(targets):
    head = inputs.deployment(1)
    cases = {
        "document": head + "data:\n" + "- x\n" * (9 << 20),
        "stream": (head + "---\n") * ((257 << 20) // len(head)),
        "nesting": head + "data: " + "[" * 1_000_000,
        "aliases": head + "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    }
    print("\nRefusing each limit, with 1 GiB of address space")
    for name, text in cases.items():
        capped = f"ulimit -v {1 << 20}; exec {shlex.join([*APPLY, str(write('over.yaml', text))])}"
        usage = once(name, ["/bin/sh", "-c", capped], code=2)
        assert "limit" in Path(f"{name}.err").read_text()
        targets.at_most(f"seconds to refuse the {name}", usage.wall, 2)


def nodes(targets):
    write("spread.yaml", inputs.spread_over_pools(2000, 20))
    commands = {
        f"{count:,} nodes": [PLACER, "check", "--nodes", write(f"{count}.json", inputs.nodes(count, 20)), "spread.yaml"]
        for count in (20, 5000)
    }
    usage = interleaved("check, 2,000 Deployments in 20 pools", commands, ROUNDS)
    targets.at_most("wall, 5,000 / 20 nodes, reading included", usage["5,000 nodes"].wall / usage["20 nodes"].wall, 2)


def images(targets):
    with MockRegistry(latency=0.05) as registry:
        names = [f"{registry.host}/app-{number}:1" for number in range(100)]
        for number in range(100):
            registry.images.index(f"app-{number}", ["linux/amd64", "linux/arm64"], "1")
        write("images.json", listed(*(pod(containers=[container(image=name)]) for name in names)))
        loop = f"for image; do {shlex.quote(tool('crane'))} manifest $image || exit; done"
        commands = {
            "placer": [PLACER, "images", "--refresh", "--lock", "images.json"],
            "crane loop": ["/bin/sh", "-c", loop, "sh", *names],
        }
        usage = interleaved("100 images behind 50 ms", commands, 3)
        targets.at_most("wall, placer / crane loop", usage["placer"].wall / usage["crane loop"].wall, 0.2)
        shutil.rmtree("cache")
        before = registry.connections
        once("locked", [PLACER, "apply", "-p", "multi-arch", "images.json"])
        targets.at_most("connections in a locked run", registry.connections - before, 0)
        Path("placer.lock").unlink()


def check_memory(targets):
    path = write("many.yaml", inputs.deployments(10_000))
    usage = interleaved(
        "check, 10,000 Deployments with two findings each", {"placer": [PLACER, "check", *ML, path]}, 1, code=1
    )
    targets.at_most("peak MB of check", usage["placer"].megabytes, 100)


OWN = (chart, deployments, small, scaling, memory, check_memory, limits, nodes, images)
TOPICS = (files, pools, charts, repositories, webhook, webhook_limits, simulation, regression)
PARTS = {each.__name__: each for each in (*OWN, *(part for topic in TOPICS for part in topic.PARTS))}


def main(names):
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"unknown part {unknown.pop()}; there are {', '.join(PARTS)}")
    if corpus := os.environ.get("PLACER_CORPUS"):
        os.environ["PLACER_CORPUS"] = os.path.abspath(corpus)
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(PLACER_CACHE_DIR="cache", DOCKER_CONFIG=folder)
        run(sys.executable, "-m", "venv", "env")
        run("env/bin/pip", "install", "--compile", f"{ROOT}[webhook]", env=offline_pip())
        for name in names or PARTS:
            PARTS[name](targets)
    if targets.missed:
        sys.exit(f"\nMissed: {'; '.join(targets.missed)}")


main(sys.argv[1:])
