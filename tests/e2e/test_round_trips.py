"""`move` and `remove` after `apply`, on other people's manifests."""

import pytest

from tests.support.helpers import write

POOLS = {
    "leaving": {
        "labels": {"eks.amazonaws.com/nodegroup": "leaving", "leaving-tier": "x"},
        "taints": ["dedicated=leaving:NoSchedule"],
        "workloadLabels": {"queue": "leaving"},
    },
    "arriving": {"labels": {"karpenter.sh/nodepool": "arriving"}, "taints": ["arriving:NoSchedule"]},
}
COLLECTORS_MODE = "  mode: deployment\n"
"""An OpenTelemetryCollector needs it beside tolerations, and nothing shows whether its user wrote it."""


def only_adds_lines(before, after):
    rest = iter(after.splitlines(keepends=True))
    return all(line in rest for line in before.splitlines(keepends=True))


@pytest.mark.parametrize("mode", ["require", "prefer"])
@pytest.mark.parametrize("folder", ["manifests", "rendered", "kinds"])
def test_move_leaves_no_trace_and_remove_restores_every_byte(folder, mode, corpus, cli):
    write("placer.yaml", {"pools": POOLS})
    for name in POOLS:
        write(f"{name}.json", {"pools": POOLS, "rules": [{"pool": name, "mode": mode}]})
    restored = 0
    for path in sorted((corpus / folder).iterdir()):
        original = path.read_bytes().decode()
        placed = cli("apply", "-p", "leaving.json", stdin=original)
        assert placed.code == 0, placed.err
        moved = cli("move", "leaving", "arriving", stdin=placed.raw)
        assert (moved.code, moved.out.count("leaving")) == (0, original.count("leaving")), path
        assert cli("move", "leaving", "arriving", stdin=moved.raw).raw == moved.raw, path
        assert cli("apply", "-p", "arriving.json", stdin=moved.raw).raw == moved.raw, path
        removed = cli("remove", "leaving", stdin=placed.raw)
        assert (removed.code, removed.out.count("leaving")) == (0, original.count("leaving")), path
        if placed.out != original and only_adds_lines(original, placed.out):
            restored += 1
            is_collector = "kind: OpenTelemetryCollector" in original
            assert removed.out == original or (is_collector and removed.out == original + COLLECTORS_MODE), path
    assert restored > 5
    print(f"{restored} files restored")
