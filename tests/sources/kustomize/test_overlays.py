"""Overlays are kept placed with no kustomize at hand. tests/e2e/test_overlays.py judges them with the real one."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, load, load_all, spec_of, workload, write

CASES = ROOT / "tests" / "faults" / "repositories"
SYSTEM = {"key": "CriticalAddonsOnly", "operator": "Equal", "value": "true", "effect": "NoSchedule"}
OWN = {"key": "x", "operator": "Exists"}
TOLERATIONS = "/spec/template/spec/tolerations"
REPLACING = [{"op": "add", "path": TOLERATIONS, "value": [OWN]}]
ELSEWHERE = {"targetNamespace": "elsewhere", "destination": {"namespace": "elsewhere"}}


@pytest.fixture(autouse=True)
def repository(isolated):
    shutil.copytree(CASES / "overlay-replaces-tolerations", ".", dirs_exist_ok=True)


def only_base(*overlays):
    for name in {"prod", "jsonpatch", "staging"}.difference(overlays):
        shutil.rmtree(name)


def overlay(name="one", base="../base", **fields):
    write(f"{name}/kustomization.yaml", {"resources": [base], **fields})


def inline(patch, **target):
    return {"patch": json.dumps(patch), **({"target": target} if target else {})}


def merge(name="web", **spec):
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"template": {"spec": spec}},
    }


def read(path):
    return load(Path(path).read_text())


def patches_in(folder):
    return [load(each["patch"]) for each in read(f"{folder}/kustomization.yaml")["patches"]]


def own_patches(folder):
    documents = load_all(Path(f"{folder}/placer-patches.yaml").read_text())
    return {each["target"]["name"]: load(each["patch"]) for each in documents}


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def findings(cli, *args):
    found = json.loads(cli("check", "-o", "json", *args).out)["findings"]
    return [(each["id"], each["severity"], each["file"]) for each in found]


def test_overlay_replaces_tolerations(cli):
    before = files()
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert [each["key"] for each in spec_of(read("prod/patch.yaml"))["tolerations"]] == [
        "node.kubernetes.io/unreachable",
        SYSTEM["key"],
    ]
    assert patches_in("jsonpatch")[0][0]["value"] == [OWN, SYSTEM]
    after = files()
    changed = sorted(path for path in after if after[path] != before.get(path))
    assert changed == ["base/deploy.yaml", "jsonpatch/kustomization.yaml", "prod/patch.yaml"]
    assert (cli("apply", "--check", ".").code, cli("check", "--strict", ".").code) == (0, 0)
    assert cli("remove", "system", "-i", ".").code == 0
    assert files() == before


@pytest.mark.parametrize("paths", [["."], ["base"], ["base/deploy.yaml"]])
def test_check_names_each_patch_that_overrides(paths, cli):
    assert {each[0] for each in findings(cli, *paths)} == {"not-placed"}
    write("base/deploy.yaml", cli("apply", "base/deploy.yaml").out)
    assert findings(cli, *paths) == [
        ("overlay-overrides", "error", "jsonpatch/kustomization.yaml"),
        ("overlay-overrides", "error", "prod/patch.yaml"),
    ]


def test_an_override_is_named_once_however_many_overlays_build_on_it(cli):
    only_base("prod")
    write(
        "placer.yaml",
        Path("placer.yaml").read_text().replace("- pool: system", "- {match: {namespace: '*d*'}, pool: system}"),
    )
    overlay("eu", "../prod", namespace="prod-eu")
    write("base/deploy.yaml", cli("apply", "base/deploy.yaml").out)
    assert findings(cli, ".") == [("overlay-overrides", "error", "prod/patch.yaml")]


def test_check_judges_what_a_patch_adds(cli):
    only_base()
    overlay(patches=[inline(merge(nodeSelector={"pool": "sytem"}))])
    write("placer.yaml", Path("placer.yaml").read_text().replace("- pool: system", "- {skip: by hand}"))
    assert ("unschedulable", "error", "one/kustomization.yaml") in findings(cli, ".")


@pytest.mark.parametrize("passed", ["prod/patch.yaml", "prod/kustomization.yaml", "base/deploy.yaml"])
def test_one_changed_file_is_enough(passed, cli):
    only_base("prod")
    write("base/deploy.yaml", cli("apply", "base/deploy.yaml").out)
    assert findings(cli, "--only-manifests", passed) == [("overlay-overrides", "error", "prod/patch.yaml")]
    result = cli("apply", "--only-manifests", "-i", passed)
    assert (result.code, "prod/patch.yaml: changed" in result.err) == (0, True)
    assert SYSTEM in spec_of(read("prod/patch.yaml"))["tolerations"]


def test_a_base_that_was_not_named_is_not_edited(cli):
    before = files()
    assert "base/deploy.yaml:1: Deployment web: warning: prod builds this" in cli("apply", "-i", "prod").err
    cli("apply", "--strict", "-i", "prod").refused(1, "name it too", "-k prod")
    assert files() == before


def test_printing_says_which_overlays_it_leaves_behind(cli):
    assert "warning" not in cli("apply", "base").err
    assert "this output leaves jsonpatch to build it otherwise" in cli("apply", "-o", "jsonpatch", ".").err


def test_a_patch_that_selects_another_pool_is_a_conflict(cli):
    only_base()
    overlay(patches=[{"path": "web.yaml"}])
    write("one/web.yaml", merge(nodeSelector={"pool": "spot"}))
    before = files()
    cli("apply", "-i", ".").refused(1, "one/web.yaml:10: Deployment web (from one): conflict")
    assert files() == before
    assert cli("apply", "-i", "--on-conflict", "replace", ".").code == 0
    assert spec_of(read("one/web.yaml"))["nodeSelector"] == {"pool": "system"}


def test_a_patch_that_serves_two_pools_is_left_and_the_overlay_gets_its_own(cli):
    only_base()
    write("base/batch.yaml", workload(name="batch", metadata={"annotations": {"placer/pool": "spot"}}))
    write("base/kustomization.yaml", "resources: [deploy.yaml, batch.yaml]\n")
    overlay(patches=[inline(REPLACING, kind="Deployment")])
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert patches_in("one") == [REPLACING]
    assert read("one/kustomization.yaml")["transformers"] == ["placer-patches.yaml"]
    keys = {name: [each["key"] for each in spec_of(patch)["tolerations"]] for name, patch in own_patches("one").items()}
    assert keys == {"web": ["x", SYSTEM["key"]], "batch": ["x", "spot"]}
    assert cli("apply", "--check", ".").code == 0


def test_a_diff_that_makes_a_file_applies(cli):
    only_base()
    overlay(commonAnnotations={"placer/pool": "spot"})
    diff = cli("apply", "--diff", ".").raw
    subprocess.run(["git", "apply"], input=diff, check=True)
    assert spec_of(own_patches("one")["web"])["nodeSelector"] == {"pool": "spot"}
    assert cli("apply", "--check", ".").code == 0


def test_another_file_of_that_name_is_not_overwritten(cli):
    only_base()
    overlay(commonAnnotations={"placer/pool": "spot"})
    write("one/placer-patches.yaml", "notes: mine\n")
    cli("apply", "-i", ".").refused(2, "did not write this file")


def test_a_component_is_mended_once_for_all_its_overlays(cli):
    only_base()
    write("part/kustomization.yaml", {"kind": "Component", "patches": [inline(merge(tolerations=[OWN]))]})
    overlay("one", components=["../part"])
    overlay("two", components=["../part"], namePrefix="two-")
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert spec_of(patches_in("part")[0])["tolerations"] == [OWN, SYSTEM]
    assert not list(Path().rglob("placer-patches.yaml"))


def test_a_patch_that_counted_on_the_old_placement_is_repaired(cli):
    only_base()
    cli("apply", "-i", ".")
    overlay(patches=[inline([{"op": "add", "path": f"{TOLERATIONS}/-", "value": OWN}], name="web")])
    assert cli("remove", "system", "-i", ".").code == 0
    assert patches_in("one") == [REPLACING]


def test_a_test_of_the_old_placement_is_a_conflict(cli):
    only_base()
    cli("apply", "-i", ".")
    overlay(patches=[inline([{"op": "test", "path": f"{TOLERATIONS}/0", "value": SYSTEM}], name="web")])
    cli("move", "system", "spot", "-i", ".").refused(1, "one/kustomization.yaml:6", "conflict: after the edit")


def test_an_encrypted_patch_is_never_edited(cli):
    only_base()
    overlay(patches=[{"path": "web.yaml"}])
    text = write("one/web.yaml", {**merge(tolerations=[OWN]), "sops": {"mac": "ENC[x]"}}).read_bytes()
    assert cli("apply", "-i", ".").code == 0
    assert (Path("one/web.yaml").read_bytes(), list(own_patches("one"))) == (text, ["web"])


def test_files_keep_their_line_ends_and_marks(cli):
    def saved(content):
        return b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")

    original = files()
    cli("apply", "-i", ".")
    expected = {path: saved(content) for path, content in files().items()}
    for path, content in original.items():
        write(path, saved(content))
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert files() == expected


UNFOLLOWED = {
    "a replacement sets spec.template.spec.tolerations": {
        "replacements": [{"targets": [{"select": {"name": "web"}, "fieldPaths": ["spec.template.spec.tolerations"]}]}]
    },
    "does not run the transformer Tolerate all": {
        "transformers": ["apiVersion: example.com/v1\nkind: Tolerate\nmetadata: {name: all}\n"]
    },
    "its path /spec/missing does not exist": {
        "patches": [inline([{"op": "remove", "path": "/spec/missing"}], name="web")]
    },
    "one/gone.yaml: cannot be read": {"patches": [{"path": "gone.yaml"}]},
    "not valid YAML": {"patches": [{"patch": "a: [", "target": {"name": "web"}}]},
    "is for Deployment wbe, which placer does not find": {"patches": [inline(merge("wbe", tolerations=[OWN]))]},
    "a JSON patch needs a target": {"patches": [inline(REPLACING)]},
    "not a regular expression": {"patches": [inline(REPLACING, name="(")]},
}


@pytest.mark.parametrize("why", UNFOLLOWED)
def test_a_step_that_cannot_be_followed_is_named(why, cli):
    only_base()
    overlay(**UNFOLLOWED[why])
    cli("apply", "--strict", "-i", ".").refused(1, "one may not be placed", why, "-k one")
    assert why in cli("apply", "-q", "-i", ".").err
    assert findings(cli, ".") == [("overlay-overrides", "warning", "one/kustomization.yaml")]
    overlay(metadata={"annotations": {"placer/ignore": "overlay-overrides"}}, **UNFOLLOWED[why])
    assert cli("apply", "--strict", "--check", ".").code == 0


def test_an_overlay_that_cannot_be_read_is_named_if_it_mentions_the_base(cli):
    only_base()
    write("other/kustomization.yaml", "resources: [\n")
    assert "warning" not in cli("apply", "-i", "base").err
    write("other/kustomization.yaml", "resources: [../base\n")
    assert "this kustomization cannot be read" in cli("apply", "-i", "base").err


def test_a_remote_base_is_named_without_its_address(cli):
    only_base()
    overlay(base="https://token@git.example/app//base")
    result = cli("apply", "--strict", "-i", ".")
    result.refused(1, "one/kustomization.yaml:3", "remote", "-k one")
    assert "token" not in result.err
    assert cli("check", "--require-verdict", ".").code == 1
    result = cli("check", "--strict", ".")
    assert (result.code, "one/kustomization.yaml:3: warning[needs-rendering]" in result.out) == (1, True)
    assert "token" not in result.out


def test_a_skipped_overlay_is_left_alone(cli):
    only_base()
    overlay(metadata={"annotations": {"placer/skip": "true"}}, patches=[inline(REPLACING, name="web")])
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert (patches_in("one"), findings(cli, ".")) == ([REPLACING], [])


def test_a_rule_can_name_the_path_of_an_overlay(cli):
    only_base("staging")
    rules = "- {match: {path: staging}, pool: spot}\n  - pool: system"
    write("placer.yaml", Path("placer.yaml").read_text().replace("- pool: system", rules))
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert spec_of(read("base/deploy.yaml"))["nodeSelector"] == {"pool": "system"}
    assert spec_of(own_patches("staging")["web"])["nodeSelector"] == {"pool": "spot"}


def test_an_overlays_images_are_looked_up_too(cli):
    only_base()
    overlay(images=[{"name": "a", "newName": "registry.example/a", "newTag": "2"}])
    assert "registry.example/a:2" in cli("images", "--offline", ".").err


def test_k_says_what_it_needs(cli, monkeypatch):
    cli("check", "-k", ".").refused(2, "holds no kustomization.yaml")
    cli("check", "-k", "prod", "base").refused(2, "takes no other paths")
    monkeypatch.setenv("PATH", "")
    cli("apply", "-k", "prod").refused(2, "needs kustomize or kubectl")


def test_a_replacement_matters_only_if_a_rule_can_see_it(cli):
    only_base()
    overlay(replacements=[{"targets": [{"select": {}, "fieldPaths": ["spec.template.spec.containers.0.image"]}]}])
    assert cli("apply", "--strict", "-i", ".").code == 0
    write("placer.yaml", Path("placer.yaml").read_text() + "  - {match: {image: b}, skip: ours}\n")
    cli("apply", "--strict", "-i", ".").refused(1, "a replacement sets")


def test_an_unrelated_kustomization_above_has_no_say(cli):
    write("kustomization.yaml", "resources: [\n")
    write("plain/web.yaml", workload())
    assert cli("apply", "--strict", "-q", "-i", "plain")[::2] == (0, "")


def test_a_kustomization_of_any_shape_gives_no_traceback(cli):
    only_base()
    keys = ["resources", "components", "patches", "patchesStrategicMerge", "patchesJson6902", "transformers"]
    keys += ["replacements", "images", "replicas", "labels", "commonLabels", "namespace", "namePrefix", "generators"]
    keys += ["vars", "configurations", "openapi", "Patches"]
    entry = dict.fromkeys(["path", "patch", "target", "targets", "pairs", "name", "newTag", "fields", "options"])
    odd = [None, 1, "", "\0", "..", "/", [], {}, [[]], "- op: add\n", "- {op: add, path: /spec, value: 1}\n", "a: b\n"]
    rng = random.Random(0)
    for _ in range(150):
        inner = {key: rng.choice(odd) for key in entry if rng.random() < 0.4}
        overlay(**{key: rng.choice([*odd, *[[inner]] * 8, *([each] for each in odd)]) for key in rng.sample(keys, 2)})
        assert cli(*rng.choice([("apply", "--check"), ("check",)]), ".").code in (0, 1, 2)


def test_a_patch_for_every_object_gets_no_placement(cli):
    only_base()
    marking = {**merge(), "metadata": {"name": "any", "annotations": {"placer/pool": "spot"}}, "spec": {}}
    overlay(configMapGenerator=[{"name": "settings"}], patches=[inline(marking, name=".*")])
    assert cli("apply", "--strict", "-i", ".").code == 0
    assert (patches_in("one"), list(own_patches("one"))) == ([marking], ["web"])


def test_a_diff_shows_no_literal_of_a_generated_secret(cli):
    only_base()
    overlay()
    patch = {"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": "own", "operator": "Exists"}]}
    write(
        "one/kustomization.yaml",
        f"resources: [../base]\npatches:\n- target: {{kind: Deployment}}\n  patch: |\n    - {json.dumps(patch)}\n"
        "secretGenerator: [{name: db, literals: [password=hunter2]}]\n",
    )
    diff = cli("apply", "--diff", ".").out
    assert ("+++ b/one/kustomization.yaml" in diff, "hunter2" in diff) == (True, False)


def _affinity(key):
    return {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "Exists"}]}]
            }
        }
    }


def _patched_by_placer(cli, rule):
    only_base()
    shutil.rmtree("base")
    pools = "{spot: {labels: {pool: spot}, taints: [spot:NoSchedule]}, old: {labels: {pool: old}, taints: [old:NoSchedule]}}"
    write(
        "placer.yaml",
        f"pools: {pools}\nrules: [{{match: {{path: one}}, pool: {rule}}}, {{skip: the overlay places it}}]\n",
    )
    write("base/web.yaml", workload(name="web"))
    write("base/kustomization.yaml", "resources: [web.yaml]\n")
    overlay()
    assert cli("apply", "-i", ".").code == 0
    assert cli("apply", "--check", ".").err.count("warning") == 0


@pytest.mark.parametrize(
    ("rule", "gained", "lost"),
    [
        ("spot", {"tolerations": [OWN]}, "the toleration of x"),
        ("[spot, old]", {"affinity": _affinity("disk")}, "the affinity for disk Exists"),
    ],
)
def test_a_patch_that_hides_what_its_base_has_gained_is_reported(rule, gained, lost, cli):
    _patched_by_placer(cli, rule)
    write("base/web.yaml", workload(name="web", **gained))
    said = f"one/placer-patches.yaml:11: Deployment web: this patch hides {lost} in its base"
    assert said in cli("apply", "--check", ".").err.replace("warning: ", "")
    cli("apply", "--check", "--strict", ".").refused(1, said)
    findings = json.loads(cli("check", "-o", "json", ".").out)["findings"]
    assert [each["id"] for each in findings if lost in each["message"]] == ["overlay-overrides"]


def test_a_patch_may_hide_a_pools_toleration(cli):
    _patched_by_placer(cli, "spot")
    write("base/web.yaml", workload(name="web", tolerations=[{"key": "old", "operator": "Exists"}]))
    assert "this patch hides" not in cli("apply", "--check", ".").err


def test_a_python_environment_is_not_searched_for_overlays(cli):
    only_base()
    overlay("venv/share", "../../base", patches=[inline(REPLACING, kind="Deployment")])
    write("base/deploy.yaml", cli("apply", "base/deploy.yaml").out)
    assert findings(cli, "base") == [("overlay-overrides", "error", "venv/share/kustomization.yaml")]
    write("venv/pyvenv.cfg", "")
    assert findings(cli, "base") == []


@pytest.mark.parametrize(
    ("api_version", "kind", "spec"),
    [
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", {"sourceRef": {"kind": "GitRepository", "name": "all"}}),
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", {"interval": "1m"}),
        ("argoproj.io/v1alpha1", "Application", {"source": {"path": ".", "directory": {"recurse": True}}}),
    ],
)
@pytest.mark.parametrize("is_listed", [True, False])
def test_a_patch_neither_deploys_nor_is_deployed(api_version, kind, spec, is_listed, cli):
    only_base()
    overlay(patches=[{"path": "../patches/image.yaml"}])
    write("patches/image.yaml", merge(containers=[{"name": "web", "image": "web:2"}]))
    write("common/defaults.yaml", {"apiVersion": api_version, "kind": kind, "metadata": {"name": "any"}, "spec": spec})
    if is_listed:
        write(
            "cluster/kustomization.yaml", {"patches": [{"path": "../common/defaults.yaml", "target": {"kind": kind}}]}
        )
        # A deployer of the whole repository would take this in, and its namespace would change the pool.
        write("common/defaults.yaml", {**read("common/defaults.yaml"), "spec": {**spec, **ELSEWHERE}})
        write("loose/web.yaml", workload())
        rules = "- {match: {namespace: elsewhere}, pool: spot}\n  - pool: system"
        write("placer.yaml", Path("placer.yaml").read_text().replace("- pool: system", rules))
    before = files()
    assert cli("apply", "-i", "-n", "shop", *(["--strict"] if is_listed else []), ".").code == 0
    assert files()["patches/image.yaml"] == before["patches/image.yaml"]
    for path in ("base/deploy.yaml", *(["loose/web.yaml"] if is_listed else [])):
        assert spec_of(read(path))["nodeSelector"] == {"pool": "system"}


def reading(kind, path, name="web"):
    source = {"kind": "Deployment", "name": name}
    if kind == "vars":
        return {"vars": [{"name": "POOL", "objref": source, "fieldref": {"fieldpath": path}}]}
    target = {"select": {"kind": "ConfigMap"}, "fieldPaths": ["data.pool"]}
    return {"replacements": [{"source": {**source, "fieldPath": path}, "targets": [target]}]}


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("replacements", "nodeSelector.pool"),
        ("replacements", "nodeSelector.[pool]"),
        ("replacements", "tolerations.0.key"),
        ("replacements", "tolerations.[effect=NoSchedule].key"),
        ("vars", "nodeSelector.pool"),
        ("vars", "tolerations[0].key"),
    ],
)
def test_a_field_that_the_build_reads_is_not_removed_nor_changed_unsaid(kind, path, cli):
    only_base()
    assert cli("apply", "-i", ".").code == 0
    fields = reading(kind, f"spec.template.spec.{path}")
    overlay(namePrefix="one-", **fields)
    before = files()
    cli("remove", "system", "-i", ".").refused(1, "one/kustomization.yaml:", "one would not build")
    cli("move", "system", "spot", "--strict", "-i", ".").refused(1, "its copies change too")
    assert files() == before
    overlay(metadata={"annotations": {"placer/ignore": "overlay-overrides"}}, **fields)
    assert cli("move", "system", "spot", "--strict", "-i", ".").code == 0
    cli("remove", "spot", "-i", ".").refused(1, "would not build")
    overlay(metadata={"annotations": {"placer/skip": "by hand"}}, **fields)
    cli("remove", "spot", "-i", ".").refused(1, "would not build")


def test_apply_warns_only_where_it_changes_what_is_read(cli):
    only_base()
    overlay("name", **reading("replacements", "metadata.name"))
    overlay("other", **reading("replacements", "spec.template.spec", name="other"))
    assert "warning" not in cli("apply", "--diff", ".").err
    overlay(**reading("replacements", "spec.template.spec"))
    cli("apply", "--strict", "-i", ".").refused(1, "reads spec.template.spec, which the edit changes")
