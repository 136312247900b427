"""A large List is read an item at a time, and gives what it would give if it were read whole."""

import json
import random
import textwrap

import pytest

import placer
from placer.inventory import inputs
from placer.yamltext import jsonspans, limits
from placer.yamltext.source_file import SourceFile
from tests.support.helpers import ML, POD_TEXT, listed, load, pod, write
from tests.support.styles import Writer
from tests.yamltext.test_properties import POOLS, random_objects


def item(name, extra=""):
    return "- " + textwrap.indent(POD_TEXT.replace("name: app", f"name: {name}", 1) + extra, "  ")[2:]


def yaml_list(*items, head="apiVersion: v1\n", tail="kind: List\nmetadata:\n  resourceVersion: ''\n"):
    return f"{head}items:\n{''.join(items)}{tail}"


PODS = [pod(f"p{number}", hostname='}{ é "] [') for number in range(3)]
BARE = [{"metadata": each["metadata"], "spec": each["spec"]} for each in PODS]
THREE = yaml_list(item("a"), item("b"), item("c"))
# Each has the number of pieces that it is read in, counting the List without its items.
LISTS = {
    "as-kubectl-prints-it": (THREE, 4),
    "crlf": (THREE.replace("\n", "\r\n"), 4),
    "indented": (yaml_list(textwrap.indent(item("a") + "\n# é\n" + item("b"), "   ")), 3),
    "from-a-chart": ("---\n# Source: a/é.yaml\n" + THREE + "---\n" + POD_TEXT, 5),
    "ends-the-file": (
        yaml_list(item("a"), item("b", "  x: |\n    y"), head="apiVersion: v1\nkind: List\n", tail=""),
        3,
    ),
    "nested": (yaml_list(item("a"), "- " + textwrap.indent(THREE, "  ")[2:]), 3),
    "alias-to-the-item-before": (
        yaml_list(item("a"), item("b", "  nodeSelector: &s {x: z}\n"), item("c", "  x: *s\n")),
        3,
    ),
    "anchors-of-their-own": (yaml_list(*(item(name, "  nodeSelector: &s {x: z}\n  x: *s\n") for name in "abc")), 4),
    "anchor-above-the-items": (yaml_list(item("a", "  nodeSelector: *s\n"), head="apiVersion: v1\nx: &s {}\n"), 1),
    "alias-below-the-items": (yaml_list(item("a", "  nodeSelector: &s {}\n"), tail="kind: List\nx: *s\n"), 1),
    "dash-inside-quotes": (yaml_list(item("a", '  x: "one\n'), '- two"\n', item("b")), 2),
    "key-inside-quotes": (yaml_list(item("a", '  x: "one\n'), 'two: x"\n', item("b")), 1),
    "items-inside-quotes": (f'x: "\nitems:\n{item("z")}y: "\n{THREE}', 1),
    "items-twice": (THREE + "items:\n" + item("d"), 1),
    "key-after-a-line-separator": (yaml_list(item("a") + "# \u2028items:\n", item("b")), 1),
    "not-a-list": (THREE.replace("kind: List", "kind: ConfigMap\nx: List"), 1),
    "json": (json.dumps(listed(*PODS), indent=4, sort_keys=True, ensure_ascii=False), 4),
    "json-on-one-line": (json.dumps(listed(*PODS), separators=(",", ":")), 4),
    "json-twice": (json.dumps(listed(*PODS), indent="\t") * 2, 8),
    "json-kind-last": (json.dumps({"items": BARE, "apiVersion": "v1", "kind": "PodList"}, indent=1), 4),
    "json-with-a-trailing-comma": (json.dumps(listed(*PODS))[:-2] + ",]}", 1),
}


@pytest.fixture
def both(monkeypatch):
    """Return what a function gives with Lists read whole, and with them split."""

    def run(action):
        with monkeypatch.context() as patch:
            whole = action()
            patch.setattr(inputs, "LARGE_LIST", 0)
            patch.setattr(jsonspans, "WINDOW", 50)
            return whole, action()

    return run


@pytest.mark.parametrize(("text", "pieces"), LISTS.values(), ids=LISTS)
def test_a_split_list_gives_the_same_bytes_and_lines(text, pieces, both, cli):
    path = write("list.yaml", text)
    whole, split = both(lambda: cli("apply", *ML, "-v", path))
    assert (split, whole.code) == (whole, 0)
    assert "pool" in whole.out
    assert both(lambda: len(list(inputs.chunks(SourceFile("", text.encode())))))[1] == pieces


@pytest.mark.parametrize("seed", range(2))
def test_in_any_style(seed, both):
    rng = random.Random(seed)
    profile = placer.load_profile(write("profile.yaml", POOLS + "- pool: ml\nonConflict: replace\n"))
    for _ in range(30):
        text = Writer(rng).document(listed(*(random_objects(rng, conflicting=True) for _ in range(3))))
        whole, split = both(lambda text=text: placer.apply(text, profile))
        assert split == whole != text


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1 << 20)


FILLER = "x" * 100_000
MANY = [item(f"p{number}", f"  hostname: {FILLER}\n") for number in range(12)]
MANY_JSON = json.dumps(listed(*(pod(f"p{number}", hostname=FILLER) for number in range(12))), indent=1)


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("text", [yaml_list(*MANY), MANY_JSON], ids=["yaml", "json"])
def test_the_document_limit_is_for_each_item(text, cli):
    placed = load(cli("apply", *ML, stdin=text).out.replace(FILLER, "x"))
    assert [each["spec"]["nodeSelector"] for each in placed["items"]] == [{"pool": "ml"}] * 12
    before, _, after = text.rpartition(FILLER)
    start = before.rindex("\n- " if text[0] == "a" else "\n  {") + 1
    cli("apply", *ML, stdin=before + FILLER * 11 + after).refused(
        2, f"<stdin>:{text.count(chr(10), 0, start) + 1}: this item of a List is larger than the limit of 1 MiB"
    )


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (yaml_list(*MANY, item("z", "  a: b: c\n"), *MANY), "<stdin>:119: not valid YAML"),
        (
            yaml_list(item("a", "  x: &s 1\n"), *MANY, item("z", "  x: *s\n")),
            "<stdin>:128: this alias has no anchor in",
        ),
        (MANY_JSON[:-200], f"<stdin>:{MANY_JSON.count(chr(10), 0, -200) + 1}: not valid JSON"),
    ],
    ids=["syntax", "far-alias", "cut-short"],
)
def test_a_fault_in_a_list_beyond_the_limit_is_located(text, message, cli):
    cli("apply", *ML, stdin=text).refused(2, message)


def test_the_stream_limit_can_be_set(cli, monkeypatch):
    text = yaml_list(*MANY)
    monkeypatch.setenv("PLACER_MAX_STREAM_MIB", "1")
    cli("apply", *ML, stdin=text).refused(2, "1 MiB a stream", "PLACER_MAX_STREAM_MIB=4")
    monkeypatch.setenv("PLACER_MAX_STREAM_MIB", "4")
    monkeypatch.setattr(limits, "STREAM_BYTES", 1 << 20)
    assert cli("apply", *ML, stdin=text).code == 0
    monkeypatch.setenv("PLACER_MAX_STREAM_MIB", "1Gi")
    cli("apply", *ML, stdin=text).refused(2, "set it to a number of MiB")
