"""A wrong splice must be refused."""

import pytest

from placer import PlacerError
from placer.core.edits import Add, Remove
from placer.core.locations import Location
from placer.yamltext import edit
from placer.yamltext.edit.splice import Cut
from placer.yamltext.read import read
from tests.support.helpers import ML, SAMPLES

FAULTS = {
    "indentation": lambda cut: cut._replace(new=cut.new.replace("\n  ", "\n")),
    "type": lambda cut: cut._replace(new=cut.new.replace(": ml", ": [ml]")),
    "omission": lambda cut: cut._replace(new=""),
    "overrun": lambda cut: Cut(cut.start - 1, cut.end, cut.new),
    "position": lambda cut: Cut(0, 0, cut.new),
    "duplicate": lambda cut: cut._replace(new=cut.new * 2),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_wrong_splice_is_refused(fault, cli, monkeypatch):
    reconcile = edit.reconcile
    monkeypatch.setattr(edit, "reconcile", lambda *args: [fault(cut) for cut in reconcile(*args)])
    cli("apply", *ML, SAMPLES / "azureml" / "deployment.yaml").refused(2, "cannot be edited safely")


def test_damage_far_from_the_edit_is_noticed(cli, monkeypatch):
    path = SAMPLES / "azureml" / "deployment.yaml"
    reconcile, name = edit.reconcile, path.read_text().index("churn")
    monkeypatch.setattr(edit, "reconcile", lambda *args: [Cut(name, name + 1, "x"), *reconcile(*args)])
    cli("apply", *ML, path).refused(2, "cannot be edited safely")


@pytest.mark.parametrize("route", [("kept",), ("new",)], ids=["the-document", "the-edit"])
def test_the_editor_cannot_change_what_is_expected(route, monkeypatch):
    document, reconcile = read("kept: {a: 1}\n", Location()), edit.reconcile

    def wrongly(splicer, trace, wanted):
        wanted[route[0]]["a"] = 2
        cuts = reconcile(splicer, trace, wanted)
        return [Cut(10, 11, "2"), *cuts] if route == ("kept",) else cuts

    monkeypatch.setattr(edit, "reconcile", wrongly)
    with pytest.raises(PlacerError, match="cannot be edited safely"):
        edit.edit(document, [Add(("new",), {"a": 1})])


def test_neither_a_nan_nor_the_order_of_keys_stands_in_the_way():
    document = read("a: .nan\nb: 1\nc: 2\n", Location())
    assert edit.edit(document, [Remove(("b",)), Add(("b",), 1)]) == []
