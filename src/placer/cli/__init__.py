"""The command line. Each command is a thin module that is imported only when it is needed."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

INTERRUPTED = 130


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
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
