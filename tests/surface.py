"""Describe placer's public surface. At a release, `python -m tests.surface > tests/released/surface.json`."""

import inspect
import json
import subprocess
import sys

import typer

import placer
import placer.torchx
from placer.cli import app

JSON_OUTPUTS = {
    "apply": "apply -o jsonpatch manifests.yaml",
    "check": "check -o json manifests.yaml",
    "check --nodes": "check -o json --nodes nodes.yaml manifests.yaml",
    "diagnose": "diagnose -o json message.txt",
    "images": "images -o json --offline manifests.yaml",
    "values": "values -o jsonpatch",
    "remove": "remove gpu -o jsonpatch placed.yaml",
    "charts": "charts -o json stored/release.yaml",
    "check --cluster": "check -o json --cluster stored/cluster.json stored/workloads.yaml",
    "check -o sarif": "check -o sarif manifests.yaml",
    "simulate": "simulate -o json --cluster stored/cluster.json stored/workloads.yaml stored/release.yaml",
    "simulate --without-each": "simulate -o json --cluster stored/cluster.json --without-each topology.kubernetes.io/zone",
    "diagnose --cluster": "diagnose -o json --cluster stored/pending.yaml",
}
NAMED_BY_USERS = ("blocked", "groups")


def commands():
    """Each spelling of each option and argument, with what it takes."""
    result = {}
    for name, command in typer.main.get_command(app.build()).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        result[name] = {
            spelling: {
                "flag": bool(getattr(each, "is_flag", False)),
                "many": bool(each.multiple or each.nargs == -1),
                "required": each.required,
                "default": each.default,
                "envvar": each.envvar,
                "choices": list(getattr(each.type, "choices", ())),
            }
            for each in command.params
            for spelling in ([f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts)
        }
    return result


def functions():
    public = {name: getattr(placer, name) for name in placer.__all__ if name != "PlacerError"}
    return {
        name: [
            f"{each.name} {each.kind.name} {each.default!r}" for each in inspect.signature(function).parameters.values()
        ]
        for name, function in {**public, "torchx.place": placer.torchx.place}.items()
    }


def keys(value, path=""):
    """Yield the path and type of every value in some JSON that is not null."""
    if value is None or path.endswith(".patch[].value"):
        return
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in NAMED_BY_USERS:
        for key, child in value.items():
            yield from keys(child, f"{path}.{key}")


def outputs(folder):
    def run(line):
        command = [sys.executable, "-m", "placer", *line.split()]
        return json.loads(subprocess.run(command, cwd=folder, input="", capture_output=True, text=True).stdout)

    return {name: sorted(set(keys(run(line)))) for name, line in JSON_OUTPUTS.items()}


if __name__ == "__main__":
    described = {"commands": commands(), "functions": functions(), "json": outputs("tests/released")}
    sections = (
        f' "{section}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(each)}" for key, each in entries.items())
        + "\n }"
        for section, entries in described.items()
    )
    print("{\n" + ",\n".join(sections) + "\n}")
