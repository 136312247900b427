"""Fuzz one target with atheris: python -m tests.fuzz TARGET SECONDS. Failing input lands in tests/found.

An input also fails if it is slow. Patterns that backtrack show only on a long run of one thing, which
random changes seldom make, so some changes repeat a line or a few bytes.
"""

import random
import signal
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["placer"]):
    from tests.fuzz_targets import TARGETS

MOST_CPU_SECONDS = 2


class TooSlow(BaseException):
    pass


def give_up(*_):
    raise TooSlow(f"this input took more than {MOST_CPU_SECONDS} s of CPU")


def timed(data):
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS)
    try:
        target(data)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def mutate(data, most, seed):
    rng = random.Random(seed)
    if not data or rng.random() > 0.1:
        return atheris.Mutate(data, most)
    at = rng.randrange(len(data))
    line = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) + 1 or len(data)
    start, end = rng.choice([line, (at, at + rng.randint(1, 4))])
    repeated = data[:start] + data[start:end] * rng.choice([40, 400]) + data[start:]
    return (repeated.replace(b"\n", b"\r\n") if rng.random() < 0.3 else repeated)[:most]


name, seconds = sys.argv[1:]
target, seeds = TARGETS[name]
corpus = Path(".tools", "fuzz", name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
signal.signal(signal.SIGVTALRM, give_up)
options = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=60", f"-artifact_prefix=tests/found/{name}-"]
atheris.Setup([sys.argv[0], str(corpus), *options], timed, custom_mutator=mutate)
atheris.Fuzz()
