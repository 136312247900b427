"""Memory on large Lists, large scalars and aliases."""

import filecmp
from pathlib import Path

from tests.bench import inputs
from tests.bench.measure import interleaved, once
from tests.support.helpers import ML, POD_TEXT, write

APPLY = ["env/bin/placer", "apply", *ML]
COUNT = 10_000


def lists(targets):
    makers = {"stream": inputs.deployments, "YAML List": inputs.one_list, "JSON List": inputs.json_list}
    commands = {name: [*APPLY, write(f"{name}.yaml", make(COUNT))] for name, make in makers.items()}
    usage = interleaved(f"{COUNT:,} Deployments", commands, 1)
    for name in makers:
        assert Path(f"{name}.out").read_text().count("nodeSelector") == COUNT, f"the {name} was not placed"
    for name in ("YAML List", "JSON List"):
        targets.at_most(f"peak memory, {name} / stream", usage[name].megabytes / usage["stream"].megabytes, 1.5)


def scalar(targets):
    """The block stands in the pod spec, which is edited, so it is read, and read back."""
    texts = {}
    for name, line in (
        ("short lines", "    x\n"),
        ("long lines", f"    {'x' * 75}\n"),
        ("not ASCII", f"    {'é' * 37}\n"),
    ):
        texts[name] = f"{POD_TEXT}  hostname: |\n" + line * (20_000_000 // len(line.encode()))
    commands = {name: [*APPLY, write(f"{name}.yaml", text)] for name, text in texts.items()}
    usage = interleaved("A block scalar of 20 MB", commands, 1)
    for name in texts:
        assert not filecmp.cmp(f"{name}.yaml", f"{name}.out"), "the pod was not placed"
        targets.at_most(f"peak MB, {name}", usage[name].megabytes, 200)


def aliases(targets):
    text = f"{POD_TEXT}  a: &a {'x' * 990_000}\n  b: [{'*a, ' * 2000}]\n"
    usage = once("aliases", [*APPLY, write("aliases.yaml", text)], code=2)
    assert "limit" in Path("aliases.err").read_text()
    print("\nRefusing 2,000 aliases to a string of 1 MB")
    targets.at_most("peak MB", usage.megabytes, 100)


PARTS = (lists, scalar, aliases)
