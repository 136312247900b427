"""kustomize's exec function."""

import shutil
from pathlib import Path

from tests.e2e.tools import placer, run
from tests.support.helpers import SAMPLES, load_all, spec_of, write

ENABLED = ("--enable-alpha-plugins", "--enable-exec")


def workloads(text):
    return {each["metadata"]["name"]: each for each in load_all(text) if each["kind"] in ("Deployment", "StatefulSet")}


def test_build_places_workloads_and_keeps_hash_suffixes():
    placed = run("kustomize", "build", *ENABLED, SAMPLES / "kustomize").stdout
    skipped = run("kustomize", "build", ENABLED[0], SAMPLES / "kustomize").stdout
    names = [[each["metadata"] for each in load_all(text)] for text in (placed, skipped)]
    assert names[0] == names[1]
    settings = spec_of(workloads(placed)["web"])["containers"][0]["envFrom"][0]["configMapRef"]
    assert settings in names[0]
    assert settings["name"].startswith("settings-")
    assert [spec_of(each)["nodeSelector"]["example.com/pool"] for each in workloads(placed).values()] == [
        "gpu",
        "general",
        "storage",
    ]
    assert "nodeSelector" not in skipped


def test_an_inline_profile_and_a_failure():
    shutil.copytree(SAMPLES / "kustomize", "app")
    config = Path("app/placement.yaml").read_text()
    write(
        "app/placement.yaml",
        config.replace("extends: [../placer.yaml]", "pools: {a: {labels: {spot: true, v: '1.10'}}}"),
    )
    assert spec_of(workloads(run("kustomize", "build", *ENABLED, "app").stdout)["db"])["nodeSelector"] == {
        "spot": "true",
        "v": "1.10",
    }
    write("app/placement.yaml", config)
    failed = run("kustomize", "build", *ENABLED, "app", check=False)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "the profile ../placer.yaml does not exist" in failed.stderr


def test_files_helm_and_kustomize_give_the_same_objects():
    shutil.copytree(SAMPLES, "samples")
    kustomization = Path("samples/kustomize/kustomization.yaml")
    kustomization.write_text(kustomization.read_text() + "generatorOptions: {disableNameSuffixHash: true}\n")
    expected = workloads(placer("apply", "shop.yaml", cwd="samples").stdout)
    assert all("nodeSelector" in spec_of(each) for each in expected.values())
    assert workloads(run("kustomize", "build", *ENABLED, "samples/kustomize").stdout) == expected
    placer("helm-plugin", "plugins/placer")
    for helm, env in (("helm3", {}), ("helm4", {"HELM_PLUGINS": str(Path("plugins").absolute())})):
        assert (
            workloads(run(helm, "template", "chart", "--post-renderer", "placer", cwd="samples", env=env).stdout)
            == expected
        )
