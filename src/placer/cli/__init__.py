"""The command line. Each command is a thin module that is imported only when it is needed."""

from __future__ import annotations

import gc
import os
import signal
import sys
from contextlib import suppress

INTERRUPTED = 130


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    # A run makes millions of objects and next to no cycles. `serve` turns the collector back on.
    gc.disable()
    sys.setrecursionlimit(4000)
    # A polite kill then removes half-written temporary files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from placer.cli.app import run

        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = INTERRUPTED
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    # Nothing is left to write, and tearing the interpreter down costs a tenth of a small run.
    os._exit(code)
