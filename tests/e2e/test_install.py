"""placer installed outside the checkout, by pip and by pre-commit."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.e2e.tools import offline_pip, placer, run
from tests.support.helpers import POD_TEXT, ROOT, SAMPLES, write


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_with_a_bundled_profile(source):
    run(sys.executable, "-m", "venv", "env")
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("env/bin/pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT, env=offline_pip())
        (wanted,) = Path("dist").iterdir()
    run("env/bin/pip", "install", wanted, env=offline_pip())
    assert "wallaroo.ai/node-purpose: general" in run("env/bin/placer", "-p", "wallaroo", stdin=POD_TEXT).stdout
    assert "[webhook]" in run("env/bin/placer", "serve", "-p", "wallaroo", check=False).stderr


def test_pre_commit_fixes_a_manifest_and_nothing_else():
    shutil.copytree(SAMPLES / "chart", "chart")
    write("placer.yaml", (SAMPLES / "placer.yaml").read_text())
    write("k8s/shop.yaml", (SAMPLES / "shop.yaml").read_text())
    write(".github/workflows/ci.yaml", "on: push\njobs:\n  a:\n    if: ${{ always() }}\n")
    write("compose.yaml", "services:\n  web: {image: nginx:1}\n")
    write("overlay/kustomization.yaml", "resources: [../k8s]\npatches: [{path: web.yaml}]\n")
    write("overlay/web.yaml", POD_TEXT)
    expected = placer("apply", "k8s/shop.yaml").stdout
    run("git", "init", "--quiet")
    run("git", "add", ".")

    def hook(name):
        return run("pre-commit", "try-repo", ROOT, name, "--all-files", env=offline_pip(), check=False)

    assert "error[unschedulable]: Deployment ranker" in hook("placer-check").stdout
    first = hook("placer")
    assert (first.returncode, "files were modified" in first.stdout) == (1, True), first.stdout
    assert Path("k8s/shop.yaml").read_text() == expected
    assert (hook("placer").returncode, hook("placer-check").returncode) == (0, 0)
    assert run("git", "diff", "--name-only").stdout == "k8s/shop.yaml\n"
    assert run("git", "ls-files", "--others").stdout == ""
