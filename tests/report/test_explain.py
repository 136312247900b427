"""`placer explain`."""

import pytest

from tests.support.console import on_terminal
from tests.support.helpers import ML, SAMPLES, load_all, pod, stream, write


def test_the_table_and_the_reasons(cli):
    text = cli("explain", "-p", SAMPLES / "placer.yaml", SAMPLES / "shop.yaml").out
    rows = [line.split() for line in text.splitlines()]
    assert rows[0] == ["Workload", "Rule", "general", "storage", "gpu"]
    assert rows[3] == ["StatefulSet", "db", "rule", "3", "fits", "blocked", "*", "blocked"]
    for part in (
        "rule 2 needs requests: nvidia.com/gpu",
        "blocked on gpu: taint nvidia.com/gpu",
        "after apply: fits storage",
    ):
        assert part in text
    assert "\x1b" not in text


def test_many_pools_and_long_names_fit_a_terminal_and_are_not_folded_for_a_pipe(cli):
    pools = {f"pool-number-{index}": {"labels": {"pool": str(index)}} for index in range(12)}
    command = ("explain", "-p", write("p.json", {"pools": pools}), write("pods.json", stream(pod("x" * 120), pod())))
    piped = cli(*command).out.splitlines()
    assert (piped[0].split()[2:], "x" * 120 in piped[2]) == (list(pools), True)
    text = on_terminal(*command)
    assert max(map(len, text.splitlines())) <= 80
    assert [name for line in text.splitlines() if line.startswith("Workload") for name in line.split()[2:]] == list(
        pools
    )


def test_names_are_not_markup(cli):
    text = cli("explain", *ML, stdin=stream(pod("[red]a[/]:smile:\n\x1b[2J"))).out
    assert "Pod [red]a[/]:smile:\\n\\x1b[2J " in text


@pytest.mark.parametrize("stdin", [None, ""])
def test_without_manifests_it_prints_each_pool_for_a_form(stdin, cli):
    general, persistent, _ = load_all(cli("explain", "-p", "wallaroo", stdin=stdin).out)
    assert general == {"nodeSelector": {"wallaroo.ai/node-purpose": "general"}, "tolerations": []}
    assert persistent["tolerations"] == [
        {"key": "wallaroo.ai/persistent", "operator": "Exists", "effect": "NoSchedule"}
    ]
