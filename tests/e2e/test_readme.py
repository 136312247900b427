"""The README's first steps, with a copy of placer that was installed outside the checkout."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.e2e.tools import offline_pip, run, tool
from tests.support.console import readme_session, run_session
from tests.support.helpers import ROOT, SAMPLES, write


@pytest.mark.parametrize("source", ["folder", "wheel", "git"])
def test_the_first_steps(source):
    run(sys.executable, "-m", "venv", "env")
    wanted = {"folder": ROOT, "git": f"git+{ROOT.as_uri()}"}.get(source)
    if source == "wheel":
        run("env/bin/pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT, env=offline_pip())
        (wanted,) = Path("dist").iterdir()
    run("env/bin/pip", "install", wanted, env=offline_pip())
    shutil.copytree(SAMPLES, "samples")
    # The table of instance types is data, which a package can easily leave behind.
    sized = write("sized.yaml", "pools: {a: {instanceTypes: [m5.large]}}")
    assert "m5.large has none" in run("env/bin/placer", "check", "-p", sized, "samples/shop.yaml", check=False).stdout
    path = f"{Path('env/bin').absolute()}:{Path(tool('kubectl')).parent}"
    assert (
        "Usage: kubectl placer init"
        in run("/usr/bin/env", f"PATH={path}", "kubectl", "placer", "init", "--help").stdout
    )
    run_session(readme_session(), "env/bin/placer")
