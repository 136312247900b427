"""Results go to stdout, and all else to stderr."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

from placer.core.errors import PlacerError
from placer.core.words import cause

LOG = "PLACER_LOG"
_BLOCK = 64 << 10


class ClosedPipe(Exception):
    """Whoever was reading stdout has stopped, as `head` does."""


def emit_pieces(pieces: Iterable[bytes | memoryview]) -> None:
    """Write a result that may be large, with neither a copy of it nor a write for each small piece."""
    waiting = bytearray()
    for piece in pieces:
        if len(waiting) + len(piece) < _BLOCK:
            waiting += piece
        else:
            emit(bytes(waiting))
            emit(piece)
            waiting.clear()
    emit(bytes(waiting))


def emit(result: bytes | memoryview | str) -> None:
    """Write a result to stdout in full, or raise."""
    if sys.stdout is None:
        raise PlacerError("stdout is closed")
    rest = memoryview(result.encode(errors="backslashreplace") if isinstance(result, str) else result)
    try:
        while rest:
            # An unbuffered stdout may take only a part.
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise ClosedPipe from None
    except OSError as error:
        raise PlacerError(f"the output cannot be written: {cause(error)}") from None


def say(lines: Iterable[object]) -> None:
    """Write messages to stderr, and add them to the file named by PLACER_LOG."""
    text = "".join(f"{line}\n" for line in lines)
    if not text:
        return
    if path := os.environ.get(LOG):
        append(path, text)
    if sys.stderr is not None:
        with suppress(OSError):
            sys.stderr.write(text)
            sys.stderr.flush()


def append(path: str, text: str) -> None:
    """Add text to a file or a terminal, if that can be done."""
    with suppress(OSError), open(path, "a", encoding="utf-8", errors="backslashreplace") as stream:
        stream.write(text)


def has_colour() -> bool:
    """Whether stdout is a terminal that wants colour."""
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and is_terminal()


def is_terminal() -> bool:
    """Whether a person reads stdout as it comes."""
    return sys.stdout is not None and sys.stdout.isatty()
