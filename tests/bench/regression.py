"""This placer against an earlier one, named by PLACER_BASE, in turn on the same input."""

import os
import sys
from pathlib import Path

from tests.bench import inputs
from tests.bench.measure import interleaved
from tests.bench.webhook import rates
from tests.e2e.tools import offline_pip, run
from tests.support.helpers import ML, ROOT, container, listed, pod, write
from tests.support.mock_registry import MockRegistry

PROGRAMS = {"now": "env/bin/placer", "base": "base/bin/placer"}
MOST = 1.1


def both(title, args, rounds):
    return interleaved(title, {name: [program, *args] for name, program in PROGRAMS.items()}, rounds)


def growth(title, rounds, few, many):
    """Return how a run's time grows with its input now, over how it grew for the base.

    All four runs take turns, since the machine's speed drifts between one block of runs and the next.
    """
    sizes = {"few": few, "many": many}
    commands = {f"{name}, {size}": [path, *args] for size, args in sizes.items() for name, path in PROGRAMS.items()}
    usage = interleaved(title, commands, rounds)
    now, base = (usage[f"{name}, many"].wall / usage[f"{name}, few"].wall for name in PROGRAMS)
    return now / base


def regression(targets):
    """Each figure is one of the benchmark's ratios now, over the same ratio for the base."""
    if not (base := os.environ.get("PLACER_BASE")):
        print("\nAgainst an earlier release: not measured, as PLACER_BASE names no commit")
        return
    run(sys.executable, "-m", "venv", "base")
    run("base/bin/pip", "install", "--compile", f"git+{ROOT.as_uri()}@{base}", "uvicorn", env=offline_pip())
    chart = Path(os.environ.get("PLACER_CORPUS", "/nonexistent"), "rendered", "kube-prometheus-stack.yaml")
    files = {
        "Deployments": (write("many.yaml", inputs.deployments(2000)), 11),
        "a small file": (write("small.yaml", inputs.deployment(1)), 41),
    }
    if chart.exists():
        files["the chart"] = chart, 61
    for name, (path, rounds) in files.items():
        usage = both(name, ["apply", *ML, path], rounds)
        targets.at_most(f"CPU on {name}, now / base", usage["now"].cpu / usage["base"].cpu, MOST)

    for name, make in (
        ("documents", inputs.deployments),
        ("List items", inputs.one_list),
        ("JSON items", inputs.json_list),
    ):
        runs = (["apply", *ML, write(f"{count}.yaml", make(count))] for count in (1000, 10_000))
        targets.at_most(f"growth with the {name}, now / base", growth(name, 7, *runs), MOST)
    write("spread.yaml", inputs.spread_over_pools(2000, 20))
    runs = (
        ["check", "--nodes", write(f"{count}.json", inputs.nodes(count, 20)), "spread.yaml"] for count in (20, 5000)
    )
    targets.at_most("growth with the nodes, now / base", growth("nodes", 25, *runs), MOST)

    with MockRegistry(latency=0.05) as registry:
        for number in range(100):
            registry.images.index(f"app-{number}", ["linux/amd64", "linux/arm64"], "1")
        pods = (pod(containers=[container(image=f"{registry.host}/app-{number}:1")]) for number in range(100))
        usage = both("100 images", ["images", "--refresh", write("images.json", listed(*pods))], 7)
        targets.at_most("wall on images, now / base", usage["now"].wall / usage["base"].wall, MOST)

    now, earlier = rates(PROGRAMS["now"], PROGRAMS["base"])
    print(f"\nThe webhook: /mutate over /healthz is {now.share:.2f} now, and {earlier.share:.2f} for the base")
    targets.at_most("/mutate over /healthz, base / now", earlier.share / now.share, MOST)


PARTS = (regression,)
