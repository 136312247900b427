"""The command line. Each command is a thin module that is imported only when it is needed."""

from __future__ import annotations

import signal
import sys

from placer.cli import tuning

INTERRUPTED = 130


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    tuning.start()
    sys.setrecursionlimit(4000)
    # These then unwind as Ctrl-C does, and so remove temporary files. `nohup` is respected.
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        if hasattr(signal, name) and signal.getsignal(number := getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        from placer.cli.app import run

        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = INTERRUPTED
    tuning.exit_at_once(code)
