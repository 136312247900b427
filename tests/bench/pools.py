"""Inputs on which work could grow with the square of their size, and a pool of every AWS type."""

from tests.bench.measure import interleaved
from tests.support.helpers import container, expression, listed, node, pod, required, stream, write

PLACER = "env/bin/placer"
POOLS = "pools: {a: {labels: {pool: a}}, b: {labels: {pool: b}}}\nrules: [{pool: [a, b], onConflict: replace}]\n"
TERMS = {
    "NotIn on one key": lambda index: expression("rack", f"r{index}", operator="NotIn"),
    "In against the pool's key": lambda index: expression("pool", f"p{index}", "old"),
    "each with its own key": lambda index: expression(f"k{index}", "v", operator="NotIn"),
}


def _grows(targets, title, small, large, command):
    usage = interleaved(title, {f"{size:,}": command(size) for size in (small, large)}, 3)
    targets.at_most(f"CPU, {large:,} / {small:,}: {title}", usage[f"{large:,}"].cpu / usage[f"{small:,}"].cpu, 12)


def expressions(targets):
    profile = write("two.yaml", POOLS)
    for name, make in TERMS.items():
        paths = {
            size: write(f"{size}.json", pod(affinity=required([*map(make, range(size))]))) for size in (2000, 20_000)
        }
        for verb in ("apply", "explain"):
            title = f"{verb}, expressions in one term, {name}"
            _grows(
                targets,
                title,
                2000,
                20_000,
                lambda size, verb=verb, paths=paths: [PLACER, verb, "-p", profile, paths[size]],
            )


def own_labels(targets):
    def command(size):
        nodes = listed(*(node(f"n{index}", {"rack": f"r{index}"}) for index in range(size)))
        return [PLACER, "import", write(f"nodes-{size}.json", nodes)]

    _grows(targets, "import, nodes that each have their own label value", 500, 5000, command)


def instance_types(targets):
    pods = [pod(f"p{index}", containers=[container(requests={"cpu": f"{index + 1}m"})]) for index in range(2000)]
    pools = {"one size": {"capacity": {"cpu": 4}}, "every type": {"instanceTypes": ["*.*"]}}
    commands = {
        name: [PLACER, "check", "-p", write(f"{index}.json", {"pools": {"a": pool}}), write("pods.json", stream(*pods))]
        for index, (name, pool) in enumerate(pools.items())
    }
    usage = interleaved("2,000 different pods against one pool", commands, 3)
    targets.at_most("CPU, a pool of every AWS type / of one size", usage["every type"].cpu / usage["one size"].cpu, 1.5)


PARTS = (expressions, own_labels, instance_types)
