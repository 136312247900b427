"""Run the webhook on uvicorn, over TLS."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import socket
import ssl
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import uvicorn
from msgspec import Struct
from uvicorn.protocols.http.h11_impl import H11Protocol

from placer.core.errors import PlacerError
from placer.core.words import cause
from placer.pipeline.images import lock_path
from placer.plan.planner import Planner
from placer.report import streams
from placer.webhook import limits
from placer.webhook.admission import Malformed
from placer.webhook.connections import Connection, Connections, listen
from placer.webhook.metrics import Metrics, RequestOutcome, Watched
from placer.webhook.reviewer import Lookups, Reviewer
from placer.webhook.workers import GaveUp

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Any], Awaitable[None]]
CONNECTION = "connection"
"""The key of a request's Connection, in its scope's state."""
_METHODS = {"/mutate": ("POST",), "/healthz": ("GET", "HEAD"), "/metrics": ("GET", "HEAD")}
_T = TypeVar("_T")
_POLL_SECONDS = 0.5
_REST_PER_SECOND = 10
"""Seconds before a failed load of unchanged files is tried again, for each second that it took."""
_DRAIN_SECONDS = 15
_OBJECTS_BETWEEN_COLLECTIONS = 3000
"""A burst of requests holds more than Python's 700, which would have each of them examined."""
_SWITCH_SECONDS = 0.0005
"""How long the event loop waits, after each system call, for a thread that is loading a profile."""


class _Response(Struct, frozen=True):
    status: int
    body: bytes
    content_type: bytes = b"text/plain; charset=utf-8"


def _text(status: int, line: object) -> _Response:
    return _Response(status, f"{line}\n".encode())


class _TooLarge(Exception):
    pass


class _Disconnected(Exception):
    pass


class App(Struct, eq=False):
    """The ASGI application. It routes requests, and caps their bodies."""

    _reviewer: Reviewer
    _metrics: Metrics

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"][CONNECTION]
        method, path = scope["method"], scope["path"]
        if path not in _METHODS:
            response = _text(404, f"not found; there are {', '.join(_METHODS)}")
        elif method not in _METHODS[path]:
            response = _text(405, f"use {_METHODS[path][0]}")
        elif path == "/healthz":
            response = _text(200, "ok")
        elif path == "/metrics":
            response = _Response(200, self._metrics.text().encode(), b"text/plain; version=0.0.4; charset=utf-8")
        else:
            started = time.monotonic()
            try:
                response, outcome = await self._mutate(connection, receive)
            except _Disconnected:
                return
            self._metrics.record(outcome, time.monotonic() - started)
            # The reviews that arrived together are decided first and then sent, which suits the CPU's caches.
            await asyncio.sleep(0)
        connection.answered(len(response.body))
        headers = [(b"content-type", response.content_type), (b"content-length", b"%d" % len(response.body))]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        await send({"type": "http.response.body", "body": response.body})

    async def _mutate(self, connection: Connection, receive: Receive) -> tuple[_Response, RequestOutcome]:
        try:
            body = await _body(receive)
            connection.request_is_whole()
            answer = await self._reviewer.review(body)
        except _TooLarge:
            return _text(413, f"the body is larger than {limits.LARGEST_BODY >> 20} MiB"), RequestOutcome.MALFORMED
        except Malformed as error:
            return _text(400, error), RequestOutcome.MALFORMED
        except GaveUp as error:
            return _text(503, error), RequestOutcome.MALFORMED
        return _Response(200, answer.body, b"application/json"), answer.outcome


async def _body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _Disconnected
        body += message.get("body", b"")
        if len(body) > limits.LARGEST_BODY:
            raise _TooLarge
        if not message.get("more_body"):
            return bytes(body)


def _stamp(path: str) -> tuple[int, ...] | None:
    # stat follows links, and a mounted ConfigMap or Secret changes by swapping one.
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Reloading(Generic[_T]):
    """A value that is kept up to date with its files. While they load, or if they break, the last good value stays."""

    def __init__(self, what: Watched, load: Callable[[], _T], files: Callable[[_T], Iterable[str]]) -> None:
        self._what = what
        self._load = load
        self._files = files
        self._problem = ""
        self._retry_at = 0.0
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        self.value = load()
        self._reload()

    def watch(self, metrics: Metrics) -> None:
        """Follow the files from a thread, which neither serving nor the exit waits for."""

        def follow() -> None:
            while True:
                time.sleep(_POLL_SECONDS)
                if self._is_due():
                    self._try_reload(metrics)

        threading.Thread(target=follow, daemon=True).start()

    def _is_due(self) -> bool:
        # A failed load is tried again with no change seen, as the cure may be in a new file.
        is_retry = bool(self._problem) and time.monotonic() >= self._retry_at
        return is_retry or any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def _reload(self) -> None:
        # Files are stamped before they are read, so a write in between is seen the next time.
        while True:
            self._stamps = {path: _stamp(path) for path in self._files(self.value)}
            self.value = self._load()
            if self._stamps.keys() >= set(self._files(self.value)):
                return

    def _try_reload(self, metrics: Metrics) -> None:
        started = time.thread_time()
        try:
            self._reload()
        except Exception as error:
            problem = str(error) if isinstance(error, PlacerError) else type(error).__name__
            if problem != self._problem:
                metrics.failed_reloads[self._what] += 1
                streams.say([f"The new {self._what.value} is broken, so the old one stays in force: {problem}"])
            self._problem = problem
            self._retry_at = time.monotonic() + _REST_PER_SECOND * (time.thread_time() - started)
        else:
            self._problem = ""
            metrics.reloads[self._what] += 1
            streams.say([f"Reloaded the {self._what.value}."])


def _tls(cert: str, key: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key, password=b"")
    except ssl.SSLError:
        raise PlacerError(f"{cert} and {key} are not a PEM certificate and its unencrypted key") from None
    except OSError as error:
        raise PlacerError(f"{cert} or {key} cannot be read: {cause(error)}") from None
    return context


class _Http(H11Protocol):
    def handle_events(self) -> None:
        super().handle_events()
        # Once parsed, a tiny header takes fifty times the bytes that its connection was charged for.
        if self.headers and len(self.headers) > limits.MOST_HEADERS:
            self.headers.clear()
            self.transport.abort()


class _Server(uvicorn.Server):
    """uvicorn speaks HTTP, but placer accepts the connections: uvicorn sees none before its handshake ends."""

    def __init__(self, app: App, listener: socket.socket, tls: Reloading[ssl.SSLContext], metrics: Metrics) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=int(limits.IDLE_SECONDS),
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)
        self._listener = listener
        self._tls = tls
        self._connections = Connections(self._speak_http, metrics)

    def _speak_http(self, connection: Connection) -> asyncio.Protocol:
        return _Http(config=self.config, server_state=self.server_state, app_state={CONNECTION: connection})

    def _accept(self) -> None:
        self._connections.accept(self._listener, self._tls.value)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets=[])
        self._sweeping = asyncio.create_task(self._connections.sweep())
        asyncio.get_running_loop().add_reader(self._listener, self._accept)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()
        self._connections.drain()
        await super().shutdown()
        self._sweeping.cancel()


def serve(
    load: Callable[[], Planner], lookups: Lookups, *, host: str, port: int, cert: str, key: str, deny: bool
) -> None:
    """Serve until SIGTERM or Ctrl-C, and then finish the reviews in hand."""
    gc.enable()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    planner = Reloading(Watched.PROFILE, load, lambda each: [*each.profile.files, lock_path(each.profile)])
    tls = Reloading(Watched.CERTIFICATE, lambda: _tls(cert, key), lambda _: [cert, key])
    metrics, listener = Metrics(), listen(host, port)
    reviewer = Reviewer(lambda: planner.value, lookups, metrics, deny=deny)
    server = _Server(App(reviewer, metrics), listener, tls, metrics)

    def stop(*_: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has drained, which must not end in a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    planner.watch(metrics)
    tls.watch(metrics)
    streams.say([f"Listening on https://{host}:{listener.getsockname()[1]}"])
    asyncio.run(server.serve())
