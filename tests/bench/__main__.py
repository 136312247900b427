"""Measure an installed placer against its targets: python -m tests.bench [PART...]"""

import json
import os
import shlex
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from tests.bench import inputs, load
from tests.bench.measure import Targets, interleaved, once
from tests.e2e.tools import offline_pip, run, tool
from tests.helpers import ML, ROOT, container, listed, pod, write
from tests.helpers import load as load_yaml
from tests.mock_registry import MockRegistry
from tests.webhook import Webhook, review

PLACER, PYTHON = "env/bin/placer", "env/bin/python"
APPLY = [PLACER, "apply", *ML]
COMPARED = 'select(.kind == "Deployment" or .kind == "StatefulSet" or .kind == "Job")'
ROUNDS = 5


def against_others(title, text):
    write("work/input.yaml", text)
    write("work/kustomization.yaml", inputs.KUSTOMIZATION)
    commands = {
        "placer": [*APPLY, "work/input.yaml"],
        "yq": [tool("yq"), inputs.YQ, "work/input.yaml"],
        "kustomize": [tool("kustomize"), "build", "work"],
    }
    usage = interleaved(f"{title}, {len(text) / 1e6:.1f} MB", commands, 15, slow=["kustomize"])
    results = []
    for name in commands:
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


def webhook(targets):
    template = load_yaml(inputs.deployment(1))["spec"]["template"]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "service-1-5d9c", "controller": True}
    body = review(
        {
            "apiVersion": "v1",
            "kind": "Pod",
            **template,
            "metadata": {**template["metadata"], "ownerReferences": [owner]},
        }
    )
    mutate = b"POST /mutate HTTP/1.1\r\nHost: placer\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    health = b"GET /healthz HTTP/1.1\r\nHost: placer\r\n\r\n"
    with Webhook(*ML, program=PLACER) as hook:
        # The first requests fill the allocator's and TLS's buffers.
        load.rate(hook, mutate, b'"patch"', 5000, 32)
        load.rate(hook, health, b"ok", 5000, 32)
        before = load.resident_megabytes(hook.process.pid)
        runs = [
            (*load.rate(hook, mutate, b'"patch"', 10_000, 32), *load.rate(hook, health, b"ok", 10_000, 32))
            for _ in range(3)
        ]
        after = load.resident_megabytes(hook.process.pid)
    reviews, _, checks, _ = map(statistics.median, zip(*runs, strict=True))
    print("\nWebhook over TLS, 10,000 requests from 32 connections (median of 3)")
    print(
        f"  /mutate {reviews:,.0f} a second, /healthz {checks:,.0f} a second; {before:.0f} MB before, {after:.0f} MB after"
    )
    targets.at_most("errors", sum(each[1] + each[3] for each in runs), 0)
    targets.at_most("MB of growth", after - before, 2)
    targets.at_least("rate, /mutate / /healthz", reviews / checks, 0.5)


PARTS = {each.__name__: each for each in (chart, deployments, small, scaling, memory, limits, nodes, images, webhook)}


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
