"""The fuzz targets, on their seeds and on every input that once broke one."""

import pytest

from tests.fuzz_targets import TARGETS
from tests.support.helpers import ROOT


@pytest.mark.parametrize("name", TARGETS)
def test_seeds(name):
    target, seeds = TARGETS[name]
    for seed in seeds():
        target(seed)


@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "found").iterdir()), ids=lambda path: path.name)
def test_found(path):
    TARGETS[path.name.partition("-")[0]][0](path.read_bytes())
