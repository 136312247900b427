"""Run another program. It always has a time limit, and is never given a shell."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence

from placer.core.errors import PlacerError
from placer.core.words import cause

Finished = subprocess.CompletedProcess[bytes]


class TimedOut(PlacerError):
    """A program was stopped at its time limit."""


def run(
    command: Sequence[str],
    *,
    seconds: float,
    too_slow: str = "",
    stdin: bytes | None = b"",
    env: Mapping[str, str] | None = None,
    shows_errors: bool = False,
) -> Finished:
    """Return what a program printed, whatever its status. `too_slow` is the message if it runs out of time.

    With `stdin=None` and `shows_errors`, it shares placer's terminal, and so can ask the user to sign in.
    """
    stderr = None if shows_errors else subprocess.PIPE
    try:
        return subprocess.run(
            command, input=stdin, stdout=subprocess.PIPE, stderr=stderr, env=env, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise TimedOut(too_slow or f"{command[0]} did not finish in {seconds:g} seconds") from None
    except OSError as error:
        raise PlacerError(f"{command[0]} cannot be run: {cause(error)}") from None
    except ValueError:
        raise PlacerError(f"{command[0]} cannot be run: a name holds a null character") from None
