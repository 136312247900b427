"""A `capacity` that was imported for one instance type, after the type has been changed."""

import pytest

from tests.support.helpers import listed, node, stream, write
from tests.support.pooling import GPU, TYPE, asking, verdicts

MEASURED = {"cpu": "7910m", "memory": "15Gi"}


def warnings(cli, pool):
    write("placer.yaml", {"pools": {"a": {"labels": {"pool": "a"}, **pool}}})
    result = cli("apply", "-q", stdin=stream(asking()))
    assert result.code == 0
    return result.err


def test_an_imported_profile_follows_its_new_type(cli):
    imported = cli("import", write("nodes.json", listed(node("n", {TYPE: "c6i.2xlarge", "pool": "a"}, **MEASURED)))).out
    large = stream(asking({"cpu": "3"}))
    write("placer.yaml", imported)
    result = cli("check", stdin=large)
    assert ("unschedulable" in result.out, "`capacity`" in result.err) == (False, False)
    write("placer.yaml", imported.replace("c6i.2xlarge", "c6i.large"))
    result = cli("check", stdin=large)
    assert "unschedulable" in result.out
    assert "cpu 7910m, more than c6i.large has" in result.err


@pytest.mark.parametrize(
    ("types", "capacity", "requests"),
    [
        (["c6i.large"], MEASURED, {"cpu": "3"}),
        (["c6i.2xlarge"], {**MEASURED, "memory": "30Gi"}, {"memory": "20Gi"}),
        (["c6i.2xlarge"], {**MEASURED, GPU: 1}, {GPU: 1}),
        (["c6i.large", "c6i.xlarge"], [MEASURED, MEASURED], {"cpu": "5"}),
        (["c6?.large"], MEASURED, {"cpu": "3"}),
    ],
)
def test_a_type_has_no_more_than_its_hardware(types, capacity, requests, cli):
    pool = {"instanceTypes": types, "capacity": capacity}
    assert verdicts(cli, pool, asking(requests), asking({"cpu": "1"}, "small")) == ["blocked", "fits"]
    assert "so the type's own size is used" in warnings(cli, pool)


@pytest.mark.parametrize("name", ["c6i.4xlarge", "m6i.2xlarge"])
def test_a_capacity_far_below_its_type_holds_with_a_warning(name, cli):
    pool = {"instanceTypes": [name], "capacity": MEASURED}
    assert verdicts(cli, pool, asking({"memory": "20Gi"})) == ["blocked"]
    assert f"which is used, though {name} leaves" in warnings(cli, pool)


@pytest.mark.parametrize(
    ("name", "capacity"),
    [
        ("g5.xlarge", {GPU: 4, "ephemeral-storage": "180Gi"}),
        ("c6i.2xlarge", {"cpu": 7, "memory": "13Gi"}),
        ("c6i.2xlarge", {"memory": "7Gi", "hugepages-1Gi": "8Gi"}),
        ("e2-medium", {"cpu": "940m", "memory": "2800Mi"}),
        ("our-own", MEASURED),
    ],
)
def test_a_capacity_that_corrects_its_type_needs_no_word(name, capacity, cli):
    assert warnings(cli, {"instanceTypes": [name], "capacity": capacity}) == ""
