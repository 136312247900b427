"""The docs' examples. `console` and `python` blocks run; in their output, `...` stands for any lines."""

import json
import re
import shutil
import textwrap

import pytest

from placer import loader
from placer.checks.catalogue import CHECKS
from placer.cli.app import COMMANDS
from placer.profile import conditions
from placer.profile.reader import POOL_KEYS, PROFILE_KEYS, RULE_KEYS
from tests.generated_docs import GENERATED
from tests.support.console import blocks, readme_session, run_session
from tests.support.helpers import POD_TEXT, ROOT, SAMPLES, custom, load, profile, stream, workload, write

PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
CHECKS_PAGE = PAGES[ROOT / "docs" / "checks.md"]


def everywhere(language):
    return [
        pytest.param(block, id=f"{path.stem}-{i}")
        for path, text in PAGES.items()
        for i, block in enumerate(blocks(text, language))
    ]


@pytest.fixture(autouse=True)
def samples(isolated):
    shutil.copytree(SAMPLES, "samples")


@pytest.mark.parametrize("block", [each for each in everywhere("console") if not each.id.startswith("README")])
def test_console_examples(block):
    run_session(block)


def test_the_readmes_steps_follow_one_another():
    run_session(readme_session())


@pytest.mark.parametrize("block", everywhere("python"))
def test_python_examples(block):
    assert "assert " in block
    exec(block, {})


@pytest.mark.parametrize("block", everywhere("yaml"))
def test_yaml_examples_parse_and_profiles_load(block):
    data = load(block)
    assert isinstance(data, dict)
    if data.keys() & set(PROFILE_KEYS) or loader.is_config(data):
        loaded = profile(block)
        assert loaded.pools or loaded.rules or loaded.own_kinds


# The example of `operator-pods` needs Helm, so tests/e2e/test_operators.py runs it.
@pytest.mark.parametrize("check", [each for each in CHECKS if each.id != "operator-pods"], ids=lambda check: check.id)
def test_each_check_has_a_failing_and_a_mended_example(check, cli):
    section = CHECKS_PAGE.partition(f"### {check.id} ({check.severity.value})\n\n{check.summary}")[2]
    shutil.copy("samples/multi-arch/placer.lock", ".")

    def findings(unwanted):
        text = "".join(line[1:] for line in blocks(section, "diff")[0].splitlines(keepends=True) if line[0] != unwanted)
        own, options = blocks(CHECKS_PAGE, "yaml")[0], ()
        if check.id == "pool-drift":
            own, text, options = text, "# no workloads", ("--nodes", "samples/nodes.yaml")
        elif check.id == "cannot-all-run":
            options = ("--nodes", "samples/nodes.yaml")
            own = "pools: {}"
        elif check.id == "unknown-kind":
            own, text = text, stream(custom("example.com/v1", "Trainer", workload()["spec"]))
        elif not text.startswith("apiVersion"):
            head = POD_TEXT.partition("  containers")[0] if "containers:" in text else POD_TEXT
            text = head + textwrap.indent(text, "  ")
        write("placer.yaml", own)
        if check.id == "overlay-overrides":
            write("pod.yaml", cli("apply", "--pool", "gpu", stdin=POD_TEXT).out)
            write("kustomization.yaml", {"resources": ["pod.yaml"], "patches": [{"patch": text}]})
            options = ("--pool", "gpu", "kustomization.yaml", "pod.yaml")
        found = json.loads(cli("check", "-o", "json", *options, stdin=text).out)["findings"]
        return [each["id"] for each in found if each["severity"] != "note" or each["id"] == check.id]

    assert (findings("+"), findings("-")) == ([check.id], [])


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_generated_docs_are_current(path):
    assert path.read_text(encoding="utf-8") == GENERATED[path](), "run `make docs`"


def test_every_command_key_and_bundled_profile_is_documented():
    text = PAGES[ROOT / "docs" / "profiles.md"]
    names = (*POOL_KEYS, *RULE_KEYS, *conditions.CONDITIONS, *loader.bundled())
    assert [name for name in names if f"`{name}`" not in text] == []
    headings = " ".join(re.findall("^## .*", PAGES[ROOT / "docs" / "commands.md"], re.MULTILINE))
    assert [name for name in COMMANDS if name not in headings] == []


def test_the_manual_stays_short():
    assert sum(len(text.split()) for text in PAGES.values()) <= 24_000


def as_anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", text)):
            page = (path.parent / target).resolve() if target else path
            headings = re.findall("^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
            assert not anchor or anchor in map(as_anchor, headings), (path, anchor)
