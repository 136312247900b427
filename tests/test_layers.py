"""Imports point only upward, and each big library has one user."""

import ast

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "src" / "placer"
ORDER = [
    "records",
    "diagnostics",
    "edits",
    "yamltext",
    "disk",
    "kube",
    "scheduler",
    "oci",
    "inventory",
    "profile",
    "importers",
    "loading",
    "plan",
    "charts",
    "kustomize",
    "simulation",
    "checks",
    "diagnose",
    "engine",
    "report",
    "integrations",
    "api",
    "torchx",
    "cli",
]
OWNERS = {
    "ruamel": "yamltext",
    "rich": "report",
    "urllib3": "oci",
    "uvicorn": "integrations",
    "typer": "cli",
}
FORBIDDEN = {"kube": {"yamltext", "disk"}, "scheduler": {"yamltext", "disk"}, "plan": {"yamltext", "disk", "oci"}}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or path.stem[0] != "_")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", ORDER)
def test_imports(layer):
    own = [path for path in MODULES if path.relative_to(PACKAGE).parts[0].removesuffix(".py") == layer]
    allowed = {*ORDER[: ORDER.index(layer) + 1], "__version__"} - FORBIDDEN.get(layer, set())
    assert own
    for path in own:
        for top, *rest in imports(path):
            assert top != "placer" or rest[0] in allowed, f"{path} imports {'.'.join(rest)}"
            assert OWNERS.get(top, layer) == layer, f"{path} imports {top}"


def test_every_module_is_in_a_layer():
    assert {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in MODULES} == set(ORDER)
