"""The inventory, and the structure that lets a command see a whole input."""

import json

import pytest

from placer.inventory import inputs
from placer.inventory.inputs import Input
from placer.inventory.objects import Inventory
from placer.yamltext.source_file import SourceFile
from tests.support.helpers import ML, custom, listed, pod, stream, workload


def inventory(text, **options):
    return Inventory([Input(source=SourceFile.of_text("in.yaml", text))], **options)


def owned(name, kind, owner):
    reference = {"apiVersion": "example.com/v1", "kind": kind, "name": owner, "controller": True}
    return pod(name, {"ownerReferences": [reference]})


def test_it_knows_each_object_and_its_line():
    text = "kind: A\napiVersion: v1\nmetadata: {name: a}\n---\nkind: BList\napiVersion: x/v1\nitems:\n- metadata: {name: b}\n"
    found = [(each.identity.group, str(each.identity), each.where.line) for each in inventory(text).records]
    assert found == [("", "A a", 1), ("x", "B b", 8)]


@pytest.mark.parametrize(
    "text",
    [
        "apiVersion: v1\nkind: LimitRange\nmetadata: {name: a}",
        "apiVersion: v1\r\nmetadata: {name: a}\r\nkind: LimitRange",
        "{apiVersion: v1, kind: LimitRange, metadata: {name: a}}",
        "apiVersion: v1\nkind: !!str 'LimitRange' # c\nmetadata: {name: a}",
        '{"apiVersion": "v1", "kind": "LimitRangeList", "items": [{"metadata": {"name": "a"}}]}',
    ],
)
def test_an_object_is_found_however_it_is_written(text):
    found = inventory(text, namespace="shop")
    assert found.find("", "LimitRange", "shop", "a")["metadata"] == {"name": "a", "namespace": "shop"}
    assert found.find("", "LimitRange", "other", "a") is None


def test_owners_of_many_kinds_cost_one_more_reading(cli, monkeypatch):
    owners = [custom("example.com/v1", f"Kind{number}", {}) for number in range(40)]
    pods = [owned(f"pod-{number}", f"Kind{number}", "app") for number in range(40)]
    readings, read = [], inputs.read_chunk
    monkeypatch.setattr(inputs, "read_chunk", lambda *args: readings.append(1) or read(*args))
    result = cli("apply", *ML, stdin=json.dumps(listed(*owners, *pods, owned("orphan", "Kind0", "gone"))))
    assert "Placed 1 of 41 workloads: 40 left alone." in result.err
    assert len(readings) == 2


def test_check_keeps_no_document(cli, monkeypatch):
    import gc

    from placer.report import text
    from placer.yamltext.tree import Document

    def count_documents(*_, **__):
        gc.collect()
        return str(sum(isinstance(each, Document) and each.where.file == "<stdin>" for each in gc.get_objects()))

    monkeypatch.setattr(text, "findings", count_documents)
    assert cli("check", *ML, stdin=stream(*(workload(name=f"app-{number}") for number in range(20)))).out == "0"


def test_a_map_that_was_empty_already_stays(cli, fault):
    fault("structure/empty-neighbour-deleted")
    placed = cli("apply", "--pool", "ml", "--on-conflict", "replace", "move.yaml").out
    assert "  affinity: {}  # filled in by the prod overlay\n" in placed
    assert "pool: ml" in placed


def test_the_name_of_a_profile_is_not_read_for_meaning(cli, fault, tmp_path):
    fault("structure/prose-read-as-data")
    named = (tmp_path / "profile.yaml").rename("my annotation rules.yaml")
    assert cli("explain", "-p", named, "pod.yaml").out.splitlines()[2].startswith("Pod a     rule 1 ")
