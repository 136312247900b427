"""Run commands in turn, and keep the median of what each used."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small launcher does the measuring.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - started
open(sys.argv[1], "w").write(f"{used.ru_utime + used.ru_stime} {wall} {used.ru_maxrss} {os.waitstatus_to_exitcode(status)}")
"""


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def once(name, command, code=0):
    """Run a command, leaving its output in NAME.out and NAME.err."""
    with open(f"{name}.out", "wb") as out, open(f"{name}.err", "wb") as err:
        launcher = [sys.executable, "-S", "-c", LAUNCHER, "usage", *map(str, command)]
        subprocess.run(launcher, stdin=subprocess.DEVNULL, stdout=out, stderr=err, check=True)
    cpu, wall, peak, status = map(float, Path("usage").read_text().split())
    assert status == code, f"{name} exited {status}: {Path(f'{name}.err').read_text()[-2000:]}"
    return Usage(cpu, wall, peak / (1e6 if os.uname().sysname == "Darwin" else 1e6 / 1024))


def interleaved(title, commands, rounds, code=0, slow=()):
    """Print and return the median usage of each command. `slow` ones run in every seventh round."""
    runs = {name: [] for name in commands}
    for number in range(rounds):
        for name, command in commands.items():
            if name not in slow or number % 7 == 0:
                runs[name].append(once(name, command, code))
    medians = {name: Usage(*map(statistics.median, zip(*each, strict=True))) for name, each in runs.items()}
    print(f"\n{title} (median of {rounds})")
    for name, (cpu, wall, megabytes) in medians.items():
        print(f"  {name:12} CPU {cpu:7.3f} s   wall {wall:7.3f} s   peak {megabytes:6.0f} MB")
    return medians


class Targets:
    """Prints each figure beside its target, and remembers those that were missed."""

    def __init__(self):
        self.missed = []

    def at_most(self, what, figure, target):
        self._note(what, figure, f"at most {target:g}", figure <= target)

    def at_least(self, what, figure, target):
        self._note(what, figure, f"at least {target:g}", figure >= target)

    def _note(self, what, figure, target, is_met):
        print(f"  {what}: {figure:.2f} ({target}{'' if is_met else '; MISSED'})")
        if not is_met:
            self.missed.append(what)
