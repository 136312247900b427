"""Compare the tables of fields with their kinds' real schemas."""

import tarfile
from functools import cache

from ruamel.yaml import YAML

from placer.kube.field_tables import MODULES, tables_in
from placer.kube.field_tables.table import OTHERS, Bearing, FieldTable


def all_tables():
    return {key: table for module in MODULES for key, table in tables_in(module).items()}


@cache
def crd_schemas(corpus):
    """The schema of each version of each CRD in the corpus, by group and kind."""
    found = {}
    with tarfile.open(corpus / "schemas.tar.xz") as archive:
        for member in (each for each in archive if each.isfile() and "kyverno" not in each.name):
            for crd in filter(None, YAML(typ="safe").load_all(archive.extractfile(member))):
                spec = crd["spec"]
                versions = [each["schema"]["openAPIV3Schema"] for each in spec["versions"]]
                found[spec["group"], spec["names"]["kind"]] = versions
    return found


def unsorted(rule, schema, definitions=None, path=""):
    """Yield each field of a schema that a table does not sort.

    To call a map modelled says nothing of the keys that it may gain, so one with named keys needs a table too.
    """
    while "$ref" in schema or schema.get("type") == "array":
        schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema["items"]
    inner = dict(schema.get("properties", {}))
    if isinstance(others := schema.get("additionalProperties"), dict):
        inner[OTHERS] = others
    for key, child in inner.items():
        if rule is Bearing.MODELLED:
            yield from unsorted(rule if key == OTHERS else None, child, definitions, f"{path}.{key}")
        elif isinstance(rule, FieldTable):
            yield from unsorted(rule.rule(key), child, definitions, f"{path}.{key}")
    if rule is None:
        yield path.removeprefix(".")
