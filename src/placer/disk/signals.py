"""Put off the signals that would end the process, so that work stops only where it can clean up."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_UNCATCHABLE = ("KILL", "STOP")
_NOT_FATAL = ("CHLD", "CONT", "URG", "WINCH", "INFO", "TSTP", "TTIN", "TTOU")
_RECURRING = ("SEGV", "BUS", "FPE", "ILL")
"""These would come again at once."""
_LEFT_ALONE = _UNCATCHABLE + _NOT_FATAL + _RECURRING


class Interrupted(BaseException):
    """A signal stopped the writing of files. The text says how far that had got."""


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Yield a list to which each such signal is added as it arrives. An ignored one stays ignored."""
    arrived: list[int] = []
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in signal.valid_signals() - {getattr(signal, f"SIG{name}", None) for name in _LEFT_ALONE}:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                previous[number] = signal.signal(number, lambda caught, _: arrived.append(caught))
    try:
        yield arrived
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
