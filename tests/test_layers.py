"""Imports point only upward, each big library has one user, and each class name means one thing."""

import ast
from collections import Counter

import pytest

from tests.support.helpers import ROOT

PACKAGE = ROOT / "src" / "placer"
ORDER = [
    "core",
    "yamltext",
    "disk",
    "kube",
    "pools",
    "oci",
    "inventory",
    "profile",
    "importers",
    "loader",
    "cluster",
    "scheduler",
    "plan",
    "simulation",
    "checks",
    "diagnose",
    "pipeline",
    "sources",
    "starter",
    "report",
    "integrations",
    "webhook",
    "policy",
    "api",
    "torchx",
    "cli",
]
OWNERS = {
    "ruamel": "yamltext",
    "rich": "report",
    "urllib3": "oci",
    "uvicorn": "webhook",
    "typer": "cli",
    "subprocess": "core",
}
FORBIDDEN = {
    **dict.fromkeys(["kube", "pools"], frozenset({"yamltext", "disk"})),
    "plan": {"yamltext", "disk", "oci"},
}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or path.stem[0] != "_")


def tree(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def imports(path):
    for node in ast.walk(tree(path)):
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


def test_no_class_name_means_two_things():
    names = Counter(node.name for path in MODULES for node in tree(path).body if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1 and not name.startswith("_")] == []
