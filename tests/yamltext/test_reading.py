"""Input as people save it, bad input, and the limits."""

import codecs
import json

import pytest

from placer.core.locations import Location
from placer.yamltext import limits
from placer.yamltext.read import read
from tests.support.helpers import ML, POD_TEXT, ROOT, listed, load, load_all, pod, stream, workload, write

ADDED = (
    "  nodeSelector:\n    pool: ml\n  tolerations:\n    - key: dedicated\n"
    "      operator: Equal\n      value: ml\n      effect: NoSchedule\n"
)
SECRET = "apiVersion: v1\nkind: Secret\nstringData:\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, True) for word in ("y", "Yes", "ON", "true")],
        *[(word, False) for word in ("n", "NO", "Off", "False")],
        *[(word, None) for word in ("~", "null", "")],
        *zip(
            ("0755", "0o755", "089", "0X1F", "0b101", "1_000", "1_", "+1"),
            (493, 493, 89, 31, 5, 1000, 1, 1),
            strict=True,
        ),
        *zip(("1e3", "12e03", "1.10", "1.", ".5"), (1000, 12000, 1.1, 1, 0.5), strict=True),
        *[(word, word) for word in ("12:30", "1.2.3", "500m", "2024-01-01", "=", "yEs", "1e999", "<<")],
        ("!!str 5", "5"),
        ("!!binary aGk=", "hi"),
        ("[http://x:80/y, {a: b:1}]", ["http://x:80/y", {"a": "b:1"}]),
        ("{on: 1, 010: 2}", {"true": 1, "8": 2}),
    ],
)
def test_scalars_are_read_as_kubectl_reads_them(text, value):
    actual = read(f"key: {text}\n", Location()).data["key"]
    assert (actual, isinstance(actual, bool)) == (value, isinstance(value, bool))


SAVED = {
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16-without-mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "indented": lambda text: "".join(
        line if line == "---\n" else "  " + line for line in text.splitlines(True)
    ).encode(),
    "bom-in-each-part": lambda text: text.replace("---\n", "---\n\ufeff").encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_keeps_the_way_it_was_saved(save, cli):
    path = write("pod.yaml", save(f"# café\n{POD_TEXT}---\n{POD_TEXT}"))
    assert cli("apply", *ML, "-i", path).code == 0
    assert path.read_bytes() == save(f"# café\n{POD_TEXT}{ADDED}---\n{POD_TEXT}{ADDED}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (POD_TEXT + "  a: [1\n", ":9: not valid YAML"),
        (POD_TEXT + '  a: "open\n  b: 1\n', ":9: not valid YAML"),
        (POD_TEXT + "\tb: 1\n", "indent with spaces"),
        (
            POD_TEXT.replace("kind: ", "kind:\xa0"),
            ":2: not valid YAML: could not find expected ':'; there is a no-break",
        ),
        (f"```yaml\n{POD_TEXT}```\n", "remove the Markdown fence"),
        ("// note\n" + json.dumps(pod(), indent=2), "b.yaml:1: not valid YAML"),
        (POD_TEXT + "  a: \x00\n", ":9: not valid YAML: found the control character U+0000"),
        (POD_TEXT + "  hostname: {{ .Values.name }}\n", ":9: this looks like an unrendered template"),
        ("{{- if .Values.on }}\n" + POD_TEXT, "unrendered template"),
        (POD_TEXT + "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Name }}\n", ":13: this looks like"),
        (POD_TEXT + "---\napiVersion: v1\nkind: Service\nspec: *gone\n", ":12: this alias has no anchor"),
        (POD_TEXT + "---\napiVersion: v1\nkind: Service\nspec: a: b\n", ":12: not valid YAML"),
        (POD_TEXT + "  a: &a [*a]\n", "inside its own anchor"),
        (POD_TEXT + "  <<: 1\n", ":9: `<<` takes a map"),
        (POD_TEXT + "  tolerations: {key: a}\n", ":9: Pod app: spec.tolerations is a map, not a list"),
        (POD_TEXT + "  tolerations: [gpu]\n", "spec.tolerations[0] is a string"),
        (POD_TEXT + "  nodeSelector: [a]\n", ":9: Pod app: spec.nodeSelector is a list"),
        (POD_TEXT + "  nodeSelector: {spot: true}\n", "is a boolean, not a string; put it in quotes"),
        ("apiVersion: apps/v1\nkind: Deployment\nspec:\n  template: 3\n", ":4: Deployment: spec.template is a number"),
        ("  a: 1\n" + POD_TEXT, ":2: not valid YAML"),
        (json.dumps(pod(), indent=2)[:-1], "not valid YAML"),
    ],
)
def test_bad_input_is_located_and_changes_nothing(text, expected, cli):
    good, bad = write("a.yaml", POD_TEXT), write("b.yaml", text)
    cli("apply", *ML, good, bad).refused(2, "b.yaml:", expected)
    cli("apply", *ML, "-i", good, bad).refused(2, expected)
    assert (good.read_text(), bad.read_text()) == (POD_TEXT, text)


def test_a_fault_in_a_field_that_needs_no_edit_is_left(cli):
    text = POD_TEXT + "  nodeSelector: {spot: true}\n"
    assert cli("apply", "--taint", "a", stdin=text).out.startswith(text)


def test_messages_name_the_chart_template(cli):
    broken = POD_TEXT + "  tolerations: 1\n"
    cli("apply", *ML, stdin=f"---\n# Source: shop/templates/a.yaml\n{broken}").refused(
        2, "(from shop/templates/a.yaml)"
    )
    annotated = broken.replace("app\n", "app\n  annotations: {postrenderer.helm.sh/postrender-filename: b.yaml}\n", 1)
    cli("apply", *ML, stdin=annotated).refused(2, "Pod app (from b.yaml)")


@pytest.mark.parametrize("tail", ["  password: hunter2: x\n", '  password: "hunter2\n', "  password: hunter2\x01\n"])
def test_no_error_quotes_a_secret(tail, cli):
    result = cli("apply", *ML, stdin=SECRET + tail)
    result.refused(2, "<stdin>:4")
    assert "hunter2" not in result.err


def test_missing_and_empty_input(cli):
    cli("apply", *ML, "gone.yaml").refused(2, "gone.yaml: cannot be read")
    cli("apply", *ML, stdin="").refused(2, "probably failed")
    cli("apply", *ML).refused(2, "no input")
    assert cli("apply", *ML, stdin="# only a comment\n")[:2] == (0, b"# only a comment\n")


def test_content_after_a_document_end_is_not_dropped_silently(cli):
    result = cli("apply", *ML, stdin=f"{POD_TEXT}...\n{POD_TEXT}")
    assert result.out == f"{POD_TEXT}{ADDED}...\n{POD_TEXT}"
    assert "<stdin>:10: warning: kubectl ignores" in result.err


def test_items_of_a_typed_list_take_its_kind(cli):
    pods = {**listed({"metadata": {"name": "a"}, "spec": {}}), "kind": "PodList"}
    assert json.loads(cli("apply", *ML, stdin=stream(pods)).out)["items"][0]["spec"]["nodeSelector"] == {"pool": "ml"}


@pytest.mark.parametrize(("api_version", "kind"), [("apps/v1", "deployment"), ("v1", "Deployment")])
def test_a_slip_in_a_built_in_kind_is_named(api_version, kind, cli):
    result = cli("apply", *ML, stdin=stream({**workload(), "apiVersion": api_version, "kind": kind}))
    assert "you may mean: {apiVersion: apps/v1, kind: Deployment}" in result.err


def test_a_workload_without_api_version_is_mentioned(cli):
    result = cli("apply", *ML, stdin=POD_TEXT.replace("apiVersion", "apiversion"))
    assert "it has no apiVersion" in result.err
    assert "nodeSelector" not in load(result.out)["spec"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
STACKED = "a: &a " + "[" * 200 + "]" * 200 + "\nb: " + "[" * 100 + "*a" + "]" * 100


@pytest.mark.parametrize("head", [POD_TEXT, SECRET, ""], ids=["workload", "bystander", "other"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a: " + "[" * 100_000, "limit of 256"),
        ("a: " + "[" * 300 + "]" * 300, "limit of 256"),
        ("a:\n" + "- " * 300 + "x", "limit of 256"),
        ("".join(" " * depth + "a:\n" for depth in range(300)), "limit of 256"),
        (STACKED, "limit of 256"),
        (BOMB, "1,000,000 nodes"),
    ],
    ids=["open", "flow", "dashes", "maps", "aliases", "bomb"],
)
def test_nesting_and_alias_limits(head, body, expected, cli):
    cli("apply", *ML, stdin=head + body).refused(2, "<stdin>:", expected)


@pytest.mark.parametrize("depth", [257, 100_000])
def test_json_has_the_same_nesting_limit(depth, cli):
    cli("apply", *ML, stdin='{"a":' * depth + "1" + "}" * depth).refused(2, "limit of 256")


def test_nesting_up_to_the_limit_is_edited(cli):
    text = POD_TEXT + "  a: &a " + "[" * 254 + "]" * 254 + "\n  b: *a\n"
    assert cli("apply", *ML, stdin=text).out == text + ADDED


def test_size_limits_are_per_document_and_per_stream(cli, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "STREAM_BYTES", 2 << 20)
    half = POD_TEXT + "#" * 600_000 + "\n"
    assert len(load_all(cli("apply", *ML, stdin=f"{half}---\n{half}").out.replace("#", ""))) == 2
    cli("apply", *ML, stdin=f"---\n{half}{half}").refused(2, "<stdin>:2", "1 MiB")
    cli("apply", *ML, stdin="---\n".join([half] * 4)).refused(2, "2 MiB a stream")


CASES = ROOT / "tests" / "faults" / "files"


def place_case(cli, case, name, *options):
    return cli("apply", "-p", CASES / case / "placer.yaml", *options, CASES / case / name)


def test_a_tagged_merge_key_is_merged(cli):
    spec = load(place_case(cli, "tagged-merge-key", "list.yaml").out)["items"][1]["spec"]
    assert spec["nodeSelector"] == {"disk": "ssd", "pool": "ml"}
    assert [each["key"] for each in spec["tolerations"]] == ["k", "d"]


def test_a_kept_block_at_the_end_of_a_file_keeps_its_value(cli):
    before = (CASES / "kept-block-at-end-of-file" / "pod.yaml").read_text()
    after = place_case(cli, "kept-block-at-end-of-file", "pod.yaml").out
    assert load(after)["spec"]["nodeSelector"] == {"pool": "ml"}
    # kubectl adds the last line break, and other programs do not.
    for ending, value in (("\n", "a\n\n"), ("", "a\n")):
        assert [load(text + ending)["spec"]["containers"][0]["args"] for text in (before, after)] == [[value]] * 2
    assert read(before, Location()).data["spec"]["containers"][0]["args"] == ["a\n\n"]


@pytest.mark.parametrize("name", ["items.yaml", "separator.yaml"])
def test_no_pod_hides_behind_another_kind(name, cli):
    result = place_case(cli, "pod-hidden-from-the-skim", name, "--strict")
    assert (result.code, "nodeSelector: {pool: ml}" in result.out) == (0, True)


def test_a_long_crlf_comment_header(cli):
    assert b"pool: ml\r\n" in place_case(cli, "crlf-comment-header", "pod.yaml").raw
    place_case(cli, "crlf-comment-header-then-error", "pod.yaml").refused(2, "placer.yaml:", "not valid YAML")


@pytest.mark.parametrize("line", ["# c\r\n", "\r\n", " \r\n", "...\n\n\n", "%a\r\n"])
def test_no_header_makes_an_error_slow_to_find(line, cli):
    cli("apply", *ML, stdin=line * 200 + "]\n").refused(2, "not valid YAML")


def test_the_alias_limit_counts_bytes(cli):
    text = f"{POD_TEXT}  a: &a {'x' * (1 << 20)}\n  b: [{'*a, ' * 16}]\n"
    assert cli("apply", *ML, stdin=text).code == 0
    cli("apply", *ML, stdin=text + "  c: {*a : 1}\n").refused(2, "<stdin>:11", "limit of 16 MiB")


def test_a_line_break_that_stops_an_edit_is_named(cli):
    text = POD_TEXT.replace("spec:\n", "spec:\u2028")
    cli("apply", *ML, stdin=text).refused(2, "<stdin>:5: this line holds U+2028", "use a line feed")
