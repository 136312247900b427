"""Accept connections, and bound their number, their patience and the bytes that they hold."""

from __future__ import annotations

import asyncio
import socket
import ssl
import time
from asyncio import sslproto
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from http import HTTPStatus

from placer.core.errors import PlacerError
from placer.core.words import cause
from placer.webhook import limits
from placer.webhook.metrics import Dropped, Metrics

_TLS_RECORD = 16 << 10
_SOCKET_BUFFER = 32 << 10
_ACCEPTED_AT_ONCE = 16
_SWEEP_SECONDS = 0.5


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, whose options the accepted ones inherit."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise PlacerError(f"cannot listen on {host} port {port}: {cause(error)}; check --host and --port") from None
    listener.setblocking(False)
    # Without this, each answer waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # The kernel's buffers count against a pod's memory limit too, and would grow to megabytes each.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BUFFER)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
    return listener


class _State(Enum):
    NEW = auto()
    """It has sent nothing, or only its TLS handshake."""
    SENDING = auto()
    """It has sent a part of a request."""
    WAITING = auto()
    """Its request is whole, and placer owes the answer."""
    IDLE = auto()


class Connection(asyncio.Protocol):
    """One client. It stands between TLS and the HTTP protocol, and the application tells it how far a request is."""

    def __init__(self, owner: Connections, raw: socket.socket) -> None:
        self.state = _State.NEW
        self.since = time.monotonic()
        self.received = 0
        """Bytes of a request that is not whole yet."""
        self.largest_answer = 0
        """TLS keeps a buffer of this size for as long as the connection lasts."""
        self._owner = owner
        self._raw = raw
        self._transport: asyncio.Transport | None = None
        self._http = asyncio.Protocol()

    @property
    def held(self) -> int:
        """The bytes that closing it would free."""
        return self.received + self.largest_answer

    def _enter(self, state: _State) -> None:
        self.state, self.since = state, time.monotonic()
        self._owner.touch(self)

    def request_is_whole(self) -> None:
        """From here on, the review answers for the request's time and bytes."""
        self._enter(_State.WAITING)
        self._owner.hold(self, received=0, largest_answer=self.largest_answer)

    def answered(self, size: int) -> None:
        """Note an answer that is about to be sent."""
        self._enter(_State.IDLE)
        self._owner.hold(self, received=0, largest_answer=max(size, self.largest_answer))

    def abort(self, status: HTTPStatus) -> None:
        """Close at once. A client in the middle of a request is told why."""
        if self._transport is None:
            with suppress(OSError):
                self._raw.shutdown(socket.SHUT_RDWR)
            return
        if self.state is _State.SENDING and not self._transport.is_closing():
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            self._transport.write(head.encode())
        self._transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        transport.set_write_buffer_limits(_TLS_RECORD)
        # Python 3.10 has no read buffer here.
        if set_read_limits := getattr(transport, "set_read_buffer_limits", None):
            set_read_limits(2 * _TLS_RECORD)
        self._http = self._owner.speak_http(self)
        self._http.connection_made(transport)
        if self not in self._owner:
            transport.abort()

    def data_received(self, data: bytes) -> None:
        if self.state in (_State.NEW, _State.IDLE):
            self._enter(_State.SENDING)
        self._owner.hold(self, received=self.received + len(data), largest_answer=self.largest_answer)
        if self in self._owner:
            self._http.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner.forget(self)
        self._http.connection_lost(exc)
        # Each refers to the other, and their buffers should not wait for the collector.
        self._http, self._transport = asyncio.Protocol(), None

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()


class Connections:
    """Every open connection. At a limit an old one makes room, so that a probe or a review always gets in."""

    def __init__(self, speak_http: Callable[[Connection], asyncio.Protocol], metrics: Metrics) -> None:
        self.speak_http = speak_http
        self._metrics = metrics
        self._open: OrderedDict[Connection, None] = OrderedDict()
        """The one that has been in its state for longest comes first."""
        self._held = 0
        self._handshakes: set[asyncio.Task[None]] = set()
        self._idle_seconds = limits.IDLE_SECONDS
        # asyncio has no setting for the 256 KiB that it allocates for each TLS connection.
        sslproto.SSLProtocol.max_size = _TLS_RECORD  # type: ignore[attr-defined,misc,unused-ignore]

    def __contains__(self, connection: Connection) -> bool:
        return connection in self._open

    def accept(self, listener: socket.socket, tls: ssl.SSLContext) -> None:
        """Take some of the waiting connections. The others wait a turn, so that these can get started."""
        for _ in range(_ACCEPTED_AT_ONCE):
            try:
                raw, _address = listener.accept()
            except (BlockingIOError, ConnectionError):
                return
            except OSError:
                # The process is out of descriptors.
                self._make_room()
                return
            if len(self._open) >= limits.MOST_CONNECTIONS:
                self._make_room()
            connection = Connection(self, raw)
            self._open[connection] = None
            task = asyncio.create_task(self._shake_hands(connection, raw, tls))
            self._handshakes.add(task)
            task.add_done_callback(self._handshakes.discard)

    async def _shake_hands(self, connection: Connection, raw: socket.socket, tls: ssl.SSLContext) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, raw, ssl=tls)
        except OSError:
            self.forget(connection)

    def _make_room(self) -> None:
        if self._open:
            unowed = (each for each in self._open if each.state is not _State.WAITING)
            self._drop(next(unowed, next(iter(self._open))), Dropped.CONNECTIONS)

    def touch(self, connection: Connection) -> None:
        """Make a connection the last to be closed for room."""
        if connection in self._open:
            self._open.move_to_end(connection)

    def hold(self, connection: Connection, *, received: int, largest_answer: int) -> None:
        """Record what a connection holds. Past the limit for all of them, close those that hold the most."""
        if connection not in self._open:
            return
        self._held += received + largest_answer - connection.held
        connection.received, connection.largest_answer = received, largest_answer
        while self._held > limits.MOST_BUFFERED_BYTES:
            self._drop(max(self._open, key=lambda each: each.held), Dropped.BYTES)

    def forget(self, connection: Connection) -> None:
        """Stop counting a connection."""
        if connection in self._open:
            del self._open[connection]
            self._held -= connection.held

    def _drop(self, connection: Connection, why: Dropped) -> None:
        self.forget(connection)
        self._metrics.dropped[why] += 1
        connection.abort(HTTPStatus.REQUEST_TIMEOUT if why is Dropped.SLOW else HTTPStatus.SERVICE_UNAVAILABLE)

    async def sweep(self) -> None:
        """Keep closing the connections that have been idle, or slow to send, for too long."""
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            now = time.monotonic()
            for each in list(self._open):
                if each.state is _State.IDLE and now - each.since > self._idle_seconds:
                    self._drop(each, Dropped.IDLE)
                elif each.state in (_State.NEW, _State.SENDING) and now - each.since > limits.REQUEST_SECONDS:
                    self._drop(each, Dropped.SLOW)

    def drain(self) -> None:
        """Keep only the requests in hand. A client that ignores TLS's goodbye must not delay the exit."""
        self._idle_seconds = _SWEEP_SECONDS
        for each in [each for each in self._open if each.state is _State.NEW]:
            self._drop(each, Dropped.IDLE)
