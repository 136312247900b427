"""The GitHub Actions workflow, against the real actionlint."""

import os
import re
import shutil

from tests.e2e.tools import TOOLS, run
from tests.support.helpers import ROOT, write

WORKFLOW = ROOT / ".github" / "workflows" / "ci.yml"


def actionlint(path):
    search = os.pathsep.join([str(TOOLS / "lint" / "bin"), os.environ["PATH"]])
    program = shutil.which("actionlint", path=search)
    assert program, "actionlint is not installed; run `make tools`"
    return run(program, "-no-color", path, check=False, env={"PATH": search})


def test_actionlint_accepts_the_workflow_and_would_refuse_a_slip():
    done = actionlint(WORKFLOW)
    assert (done.returncode, done.stdout) == (0, "")
    slip = write("slip.yml", WORKFLOW.read_text().replace("matrix.python", "matrix.pyhton"))
    assert '"pyhton" is not defined' in actionlint(slip).stdout


def test_the_workflow_and_the_guide_name_only_real_make_targets():
    targets = set(re.findall(r"^([a-z0-9]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    for path in (WORKFLOW, ROOT / "CONTRIBUTING.md"):
        named = set(re.findall(r"(?:^|`|run: )make ([a-z0-9]+)", path.read_text(), re.MULTILINE))
        assert {"lint", "test", "e2e"} <= named <= targets
