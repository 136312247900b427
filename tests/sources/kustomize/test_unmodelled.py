"""Each field of a kustomization, and of what deploys a folder, is followed or named."""

import json
from pathlib import Path

import pytest

from tests.support.charts import POOLS
from tests.support.helpers import custom, load, spec_of, workload, write

FLUX = "kustomize.toolkit.fluxcd.io/v1", "Kustomization"
SOURCE = {"kind": "GitRepository", "name": "flux-system"}


@pytest.fixture(autouse=True)
def repository(isolated):
    Path(".git").mkdir()


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("kustomize-cycle-passes-strict", "refuses this entry as a cycle"),
        ("kustomize-labels-into-node-selector", "conflict"),
        ("kustomize-vars-in-matched-label", "does not model the var"),
    ],
)
def test_what_cannot_be_placed_fails_strict(case, words, fault, cli):
    fault(f"builds/{case}")
    pool = () if Path("placer.yaml").exists() else ("--label", "pool=a")
    cli("apply", "--strict", "-i", *pool, ".").refused(1, words)
    assert cli("check", "--strict", *pool, ".").code == 1


@pytest.mark.parametrize(
    ("case", "patch"),
    [
        ("kustomize-key-in-other-case", "prod/kustomization.yaml"),
        ("argo-source-file-patches", "shop/.argocd-source.yaml"),
    ],
)
def test_a_patch_is_followed_wherever_it_is_written(case, patch, fault, cli):
    fault(f"builds/{case}")
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert "example.com/apps" in Path(patch).read_text()
    assert cli("check", "--strict", ".").code == 0


def test_an_application_takes_only_the_files_that_it_includes(fault, cli):
    fault("builds/argo-directory-include")
    assert cli("apply", "--strict", "-i", ".").code == 0
    selectors = [spec_of(load(Path(f"manifests/{each}.yaml").read_text()))["nodeSelector"] for each in ("web", "probe")]
    assert selectors == [{"example.com/pool": "apps"}, {"example.com/pool": "system"}]


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("app/kustomization.yaml", {"resources": ["web.json"], "invented": 1}),
        ("app/kustomization.yaml", {"resources": ["web.json"], "images": [{"name": "a", "invented": 1}]}),
        ("flux.yaml", custom(*FLUX, {"path": "./app", "sourceRef": SOURCE, "invented": 1})),
    ],
)
def test_an_invented_field_is_named_at_its_line(path, data, cli):
    write("placer.yaml", POOLS + "rules: [{pool: spot}]\n")
    write("app/web.json", workload())
    text = json.dumps(data, indent=1)
    write(path, text)
    line = text[: text.index("invented")].count("\n") + 1
    cli("apply", "--strict", "-i", ".").refused(1, f"{path}:{line}:", "invented")
    assert cli("apply", "-i", ".").code == 0
    assert [each["id"] for each in json.loads(cli("check", "-o", "json", ".").out)["findings"]] == ["not-modelled"]
    write(path, {**data, "metadata": {"name": "app", "annotations": {"placer/ignore": "not-modelled"}}})
    assert cli("check", "--strict", ".").code == 0
