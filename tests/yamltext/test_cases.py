"""Each folder in cases/ is compared as bytes. Without a profile.yaml, it gets one tainted pool."""

import pytest

from tests.support.helpers import ML, ROOT

CASES = sorted((ROOT / "tests" / "cases").iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_apply_changes_only_the_planned_bytes(case, cli):
    options = ("-p", case / "profile.yaml") if (case / "profile.yaml").exists() else ML
    after = (case / "after.yaml").read_bytes()
    assert cli("apply", *options, case / "before.yaml").raw == after
    assert cli("apply", *options, stdin=after).raw == after
