"""An autoscaler's word on a pod's claims is over once the scheduler has got past them."""

import pytest

from tests.support.diagnosing import SELECTOR, deciding, described, failed, found, row, taint

UNBOUND = "pod has unbound immediate PersistentVolumeClaims"
TAINTED = failed(taint(4, "team", "ml"), f"2 {SELECTOR}")


def scale_up(reason, age="1m"):
    return row(f"pod didn't trigger scale-up: 2 {reason}", age, "NotTriggerScaleUp", "cluster-autoscaler")


@pytest.mark.parametrize("reason", [UNBOUND, 'persistentvolumeclaim "data" not found'])
@pytest.mark.parametrize("is_said_by_both", [True, False])
@pytest.mark.parametrize(("age", "old_age"), [("1m", "9m"), ("<unknown>", "9m"), ("<unknown>", "<unknown>")])
def test_the_taint_decides_and_the_claim_is_listed_once(reason, is_said_by_both, age, old_age):
    first = [row(failed(f"6 {reason}"), old_age if age == "1m" else age)] if is_said_by_both else []
    text = described("web", *first, row(TAINTED, age), scale_up(reason, old_age))
    assert found(text, "id", "deciding") == [("taint", True), ("selector", True), ("volume-unbound", False)]


@pytest.mark.parametrize(
    "rows",
    [
        [scale_up(UNBOUND)],
        [row(failed(f"6 {UNBOUND}")), scale_up(UNBOUND, "9m")],
        [row(TAINTED, "9m"), scale_up(UNBOUND)],
        [row(TAINTED), scale_up("node(s) didn't find available persistent volumes to bind", "9m")],
    ],
)
def test_the_claim_decides_while_nothing_shows_that_it_is_bound(rows):
    assert deciding(described("web", *rows)) == ["volume-unbound"]
