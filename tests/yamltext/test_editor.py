"""The exact text that each shape of edit gives."""

import pytest

from placer.core.edits import Add, Insert, Remove, Replace
from placer.core.locations import Location
from placer.yamltext.edit import edit
from placer.yamltext.edit.splice import apply_cuts
from placer.yamltext.read import read

CASES = {
    "insert-first": (
        "a:\n  # one\n  - 'x'  # x\n  - y1\n",
        [Insert(("a", 0), "new")],
        "a:\n  - new\n  # one\n  - 'x'  # x\n  - y1\n",
    ),
    "insert-between": (
        "a:\n- 'x'  # x\n# two\n- 0x10\n",
        [Insert(("a", 1), "new")],
        "a:\n- 'x'  # x\n- new\n# two\n- 0x10\n",
    ),
    "insert-first-beside-a-dash": ("- - 'x'\n", [Insert((0, 0), 1)], "- - 1\n  - 'x'\n"),
    "insert-in-flow": ("a: ['x', 0x10]\n", [Insert(("a", 0), 1), Insert(("a", 2), 2)], "a: [1, 'x', 2, 0x10]\n"),
    "insert-in-json": (
        '[\n\t1.0,\n\t"\\u0041"\n]',
        [Insert((0,), 1), Insert((2,), 2)],
        '[\n\t1,\n\t1.0,\n\t2,\n\t"\\u0041"\n]',
    ),
    "insert-an-equal-item": ("- 1  # old\n", [Insert((0,), 1)], "- 1\n- 1  # old\n"),
    "remove-the-second-of-equals": ("- 1  # a\n- 1  # b\n- 2\n", [Remove((0,))], "- 1  # b\n- 2\n"),
    "move": ("- a  # a\n- b  # b\n", [Remove((0,)), Insert((1,), "a")], "- b  # b\n- a\n"),
    "only-item": (
        "a:  # key\n  # above\n  - b: 1  # in\n    # under\n# next\nc: 1\n",
        [Remove(("a", 0)), Insert(("a", 0), {"d": 2})],
        "a:  # key\n  # above\n  - d: 2\n# next\nc: 1\n",
    ),
    "only-entry": ("a:\n  b: 1  # in\nc: 1\n", [Remove(("a", "b")), Add(("a", "d"), 2)], "a:\n  d: 2\nc: 1\n"),
    "only-flow-item": (
        "a: [\n  b,  # in\n]  # out\n",
        [Remove(("a", 0)), Insert(("a", 0), 1)],
        "a: [\n  1,\n]  # out\n",
    ),
    "emptied": ("a:  # key\n  # above\n  - b  # in\nc: 1\n", [Remove(("a", 0))], "a: []  # key\n  # above\nc: 1\n"),
    "emptied-json": ('{"a": [\n  1\n]}', [Remove(("a", 0))], '{"a": []}'),
    "key-comes-back": ("a: 1  # in\nb: 2\n", [Remove(("a",)), Add(("a",), 3)], "a: 3\nb: 2\n"),
    "key-comes-back-as-it-was": ("a: 'x'  # in\nb: 2\n", [Remove(("a",)), Add(("a",), "x")], "a: 'x'  # in\nb: 2\n"),
    "emptied-key-comes-back": (
        "a: {b: 1}  # key\nc: 2\n",
        [Remove(("a", "b")), Remove(("a",)), Add(("a",), {"d": 1})],
        "a: {d: 1}  # key\nc: 2\n",
    ),
    "comment-under-a-first-entry": ("- a: 1  # in\n  # b\n  b: 2\n", [Remove((0, "a"))], "-\n  # b\n  b: 2\n"),
    "replace-a-scalar": ("a: 1  # key\n", [Replace(("a",), 2)], "a: 2  # key\n"),
    "replace-a-block": ("a:  # key\n  b: 1  # in\n", [Replace(("a",), 2)], "a: 2  # key\n"),
    "replace-a-list-by-its-like": ("a: ['x', z]\n", [Replace(("a",), ["w", "x"])], "a: [w, 'x']\n"),
    "fill-around-a-comment": ("a: [  # none\n  ]\n", [Insert(("a", 0), 1)], "a: [1  # none\n  ]\n"),
    "merge-written-out": (
        "a: &a {b: 1, c: 2}\nd:\n  <<:\n    - *a  # base\n  e: 3\n",
        [Remove(("d", "b"))],
        "a: &a {b: 1, c: 2}\nd:\n  # base\n  e: 3\n  c: 2\n",
    ),
    "lines-of-a-block": (
        "a: |-  # key\r\n    one\r\n    \r\n    two\r\nb: 1\r\n",
        [Replace(("a",), "zero\none\n\n  three")],
        "a: |-  # key\r\n    zero\r\n    one\r\n    \r\n      three\r\nb: 1\r\n",
    ),
    "block-that-ends-otherwise": ("a: |\n  one\nb: 1\n", [Replace(("a",), "two")], "a: two\nb: 1\n"),
    "new-text": ("a: ''  # key\n", [Replace(("a",), "x\n"), Add(("b",), "y\n")], "a: |  # key\n  x\nb: |\n  y\n"),
    "new-text-above-a-comment": ("a: 1\n\n    # c\n", [Add(("b",), "y\n")], 'a: 1\nb: "y\\n"\n\n    # c\n'),
}


@pytest.mark.parametrize(("before", "edits", "after"), CASES.values(), ids=CASES)
def test_edit(before, edits, after):
    assert apply_cuts(before, edit(read(before, Location()), edits)) == after
