"""A source is loaded only when it turns up, and nothing else asks which kind it has."""

import ast
import subprocess
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from placer.core.edits import under
from placer.inventory.workload_objects import WorkloadFinder
from placer.kube.objects import KubeObject, identify
from placer.pipeline import registry
from placer.pipeline.driver import Task
from placer.pipeline.registry import Source
from tests.support.charts import argo, flux
from tests.support.helpers import ML, POD_TEXT, ROOT, write

PACKAGE = ROOT / "src" / "placer"
OWNERS = {
    "HelmRelease": "sources/helm/flux.py",
    "Application": "sources/helm/argocd.py",
    "ApplicationSet": "sources/helm/application_set.py",
}


def asked_about(node):
    """Yield the words by which one piece of code could tell one source from another."""
    if isinstance(node, ast.Constant):
        yield from {node.value} & OWNERS.keys()
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
        yield from {ast.unparse(each).rpartition(".")[2] for each in ast.walk(node.args[1])} & OWNERS.keys()
    elif isinstance(node, ast.Name | ast.Attribute | ast.FunctionDef):
        name = getattr(node, "id", None) or getattr(node, "attr", None) or node.name
        yield from {name} & {"is_arranged", "is_release", "_BY_KIND", "_BY_INPUT"}


def test_only_its_own_module_and_the_registry_ask_for_a_kind():
    asked = {
        (path.relative_to(PACKAGE).as_posix(), word)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        for word in asked_about(node)
    }
    assert {word for file, word in asked if file == "pipeline/registry.py"} >= OWNERS.keys()
    asked.discard(("sources/helm/application_set.py", "Application"))  # It makes them.
    asked = {(file, word) for file, word in asked if not file.startswith("kube/field_tables/")}
    assert [(file, word) for file, word in asked if file not in ("pipeline/registry.py", OWNERS.get(word))] == []


def loaded_for(text):
    script = (
        "import sys; from placer.cli.app import run; run(sys.argv[1:]);"
        "print(*(name for name in sys.modules if name.startswith('placer.sources')))"
    )
    command = [sys.executable, "-c", script, "apply", "--check", *ML, write("in.yaml", text)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_a_plain_file_loads_no_source():
    assert loaded_for(POD_TEXT) == set()


@pytest.mark.parametrize(("text", "own", "other"), [(flux(), "flux", "argocd"), (argo(), "argocd", "flux")])
def test_a_release_loads_its_own_source(text, own, other):
    loaded = loaded_for(text)
    assert (f"placer.sources.helm.{own}" in loaded, f"placer.sources.helm.{other}" in loaded) == (True, False)


class ParcelSource(Source):
    """Expands a Parcel into the object under its `holds`."""

    def expand(self, unit, objects):
        for found in objects:
            inner = KubeObject((*found.route, "holds"), found.data["holds"], identify(found.data["holds"]))
            entry = WorkloadFinder(self.inventory, self.profile.kinds).entry(unit.piece, inner)
            unit.tasks.append(Task(replace(entry, is_written=False)))

    def write_back(self, unit):
        for task in unit.tasks:
            unit.edits += (under(task.entry.found.route, change.edit) for change in task.plan.changes)


def test_a_new_source_is_a_class_and_a_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "placer.sources.parcel", SimpleNamespace(ParcelSource=ParcelSource))
    monkeypatch.setitem(registry._BY_KIND, ("example.com", "Parcel"), "parcel.ParcelSource")

    def parcel(text):
        inner = "".join(f"  {line}\n" for line in text.splitlines())
        return f"apiVersion: example.com/v1\nkind: Parcel\nmetadata: {{name: p}}\nholds:\n{inner}"

    placed = cli("apply", "--strict", *ML, stdin=parcel(POD_TEXT))
    assert (placed.code, placed.out) == (0, parcel(cli("apply", *ML, stdin=POD_TEXT).out))
    assert ["placer apply -i" in cli("check", *ML, stdin=each).out for each in (parcel(POD_TEXT), placed.out)] == [
        True,
        False,
    ]
