"""One time limit for a whole look-up, whatever it happens to be waiting for."""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")


class Expired(Exception):
    """The time ran out."""


class Deadline:
    """The moment when a look-up is given up, and the socket that is then cut.

    A socket's own timeout starts again with every byte, and does not cover DNS. So the look-up has a thread of
    its own, and the caller stops waiting for it. Cutting the socket makes that thread end too.
    """

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    @property
    def seconds_left(self) -> float:
        """Zero once it has passed."""
        return max(0.0, self._end - time.monotonic())

    def watch(self, connection: socket.socket) -> None:
        """Have a socket cut when the time runs out, in place of the one before."""
        self.release()
        with self._lock:
            if not self.seconds_left:
                raise TimeoutError
            # A copy, because starting TLS takes the descriptor away from the original.
            self._socket = socket.socket(fileno=socket.dup(connection.fileno()))

    def release(self) -> None:
        """Stop watching the socket, which another look-up may use next."""
        with self._lock:
            if self._socket:
                self._socket.close()
                self._socket = None

    def cut(self) -> None:
        """Make whatever waits on the socket fail now."""
        with self._lock, suppress(OSError):
            self._end = 0.0
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)


_CURRENT: ContextVar[Deadline] = ContextVar("deadline")


def current() -> Deadline:
    """Return the deadline of the work that `within` is running on this thread."""
    return _CURRENT.get()


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """Return what `work` returns, or raise Expired once the seconds have passed."""
    deadline = Deadline(seconds)
    result: Future[Result] = Future()

    def run() -> None:
        _CURRENT.set(deadline)
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    if not wait([result], deadline.seconds_left).done:
        deadline.cut()
        raise Expired
    return result.result()
