"""Fuzz one target with atheris: python -m tests.fuzz TARGET SECONDS. Failing input lands in tests/found."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["placer"]):
    from tests.fuzz_targets import TARGETS

name, seconds = sys.argv[1:]
target, seeds = TARGETS[name]
corpus = Path(".tools", "fuzz", name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
options = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=10", f"-artifact_prefix=tests/found/{name}-"]
atheris.Setup([sys.argv[0], str(corpus), *options], target)
atheris.Fuzz()
