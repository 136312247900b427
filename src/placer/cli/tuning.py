"""Spare a short run the work that only a long-lived interpreter needs."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress


def start() -> None:
    """Set the interpreter up for one command."""
    # A run makes millions of objects and next to no cycles. `serve` turns the collector back on.
    gc.disable()
    # Once glibc has freed a block this large, it reuses the memory of smaller ones and does not map each afresh.
    bytes(3 << 20)


def exit_at_once(code: int) -> None:
    """Flush the output and exit, since tearing the interpreter down costs a tenth of a small run."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
