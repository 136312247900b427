"""kubectl reads each input and each output, and the two differ only by the plan.

placer's own read-back shares its reader, so it cannot notice a value that both misread.
"""

import json
import random
import re
import shutil

import jsonpatch
import pytest

from placer.inventory.inputs import read_all
from placer.kube.objects import objects
from placer.yamltext.source_file import SourceFile
from tests.e2e.test_corpus import by_kubectl, expect_placed
from tests.e2e.tools import run
from tests.support import odd_yaml
from tests.support.helpers import ML, write
from tests.yamltext.test_properties import POOLS

REFUSAL = "cannot be edited safely"


def by_name(texts):
    """Have kubectl read each text as a file of its own. What it refuses is missing."""
    shutil.rmtree("files", ignore_errors=True)
    for number, text in enumerate(texts):
        write(f"files/{number}.yaml", text)
    printed = run("kubectl", "label", "--local", "-f", "files", "none-", "-o", "json", check=False).stdout
    found = json.loads("[" + printed.replace("\n}\n{", "\n},{") + "]")
    for each in found:
        assert each["metadata"].pop("labels") == {}  # `kubectl label` adds it.
    return {each["metadata"]["name"]: each for each in found}


def judge(cli, texts, options):
    """Return how many texts kubectl could read, and how many of those placer would not edit."""
    texts = [re.sub(r"\b(first|second)\b", rf"\1-{number}", text) for number, text in enumerate(texts)]
    before, outputs, expected, readable, refused = by_name(texts), [], {}, 0, 0
    for number, text in enumerate(texts):
        theirs = {name: before[name] for name in (f"first-{number}", f"second-{number}") if name in before}
        if not theirs:
            continue
        readable += 1
        ours = [found for each in read_all(SourceFile.of_text("input", text)) for found in objects(each.data)]
        assert {found.identity.name: found.data for found in ours} == theirs, text
        result = cli("apply", *options, stdin=text)
        if REFUSAL in result.err:
            refused += 1
            continue
        assert result.code == 0, (text, result.err)
        outputs.append(result.raw)
        for each in json.loads(cli("apply", *options, "-o", "jsonpatch", stdin=text).out):
            theirs[each["name"]] = jsonpatch.apply_patch(theirs[each["name"]], each["patch"])
        expected.update(theirs)
    assert by_name(outputs) == expected
    assert all(expected[name] != before[name] for name in expected)
    return readable, refused


@pytest.fixture
def replacing():
    return "-p", write("profile.yaml", POOLS + "- pool: ml\nonConflict: replace\n")


def test_tagged_and_unusual_values(cli):
    assert judge(cli, odd_yaml.values(), ML) == (len(odd_yaml.VALUES), 0)


def test_block_scalars_at_the_end_of_a_file(cli):
    texts = odd_yaml.blocks_at_the_end()
    assert judge(cli, texts, ML) == (len(texts), 0)


def test_tags_in_any_style(cli, replacing):
    rng = random.Random(0)
    texts = [odd_yaml.with_tags(rng, odd_yaml.styled(rng, conflicting=number % 2)) for number in range(300)]
    readable, refused = judge(cli, texts, replacing)
    assert (readable > 270, refused) == (True, 0)


def test_other_line_breaks(cli, replacing):
    rng = random.Random(0)
    texts = [odd_yaml.with_odd_breaks(rng, odd_yaml.styled(rng, conflicting=number % 2)) for number in range(300)]
    readable, refused = judge(cli, texts, replacing)
    print(f"{refused} of {readable} refused")
    assert readable - refused > 150


def through_yq(path):
    return run("yq", ".", path).stdout


def through_kustomize(path):
    write("base/input.yaml", path.read_bytes())
    write("base/kustomization.yaml", "resources: [input.yaml]\n")
    return run("kustomize", "build", "base", check=False).stdout  # It refuses an object that is given twice.


def through_kubectl(path):
    """Print the objects as `kubectl get -o yaml` does: one List, with its keys sorted."""
    whole = {"apiVersion": "v1", "kind": "Wrapped", "metadata": {"name": "all"}, "jtems": by_kubectl(path.read_text())}
    printed = run("kubectl", "label", "--local", "-f", "-", "none-", "-o", "yaml", stdin=json.dumps(whole)).stdout
    return printed.replace("\njtems:", "\nitems:", 1).replace("\nkind: Wrapped\n", "\nkind: List\n")


@pytest.mark.parametrize("rewrite", [through_yq, through_kustomize, through_kubectl])
def test_the_corpus_as_other_programs_write_it(rewrite, corpus, cli):
    placed = 0
    for path in sorted([*(corpus / "manifests").iterdir(), *(corpus / "rendered").iterdir()]):
        if text := rewrite(path):
            result = cli("apply", *ML, stdin=text)
            assert result.code == 0, (path, result.err)
            expected = by_kubectl(text)
            placed += sum(map(expect_placed, expected))
            assert by_kubectl(result.out) == expected, path
    print(f"{placed} workloads")
    assert placed > 100
