"""Run the webhook on uvicorn, over TLS."""

from __future__ import annotations

import asyncio
import gc
import signal
import socket
import ssl
import sys
from collections.abc import Callable

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.words import cause
from placer.engine.images import lock_path
from placer.integrations.webhook import limits
from placer.integrations.webhook.app import CONNECTION, App
from placer.integrations.webhook.connections import Connection, Connections, listen
from placer.integrations.webhook.lookups import Lookups
from placer.integrations.webhook.metrics import Metrics, Watched
from placer.integrations.webhook.reloading import Reloading
from placer.integrations.webhook.reviewer import Reviewer
from placer.plan.planner import Planner
from placer.report import streams

_DRAIN_SECONDS = 15
_OBJECTS_BETWEEN_COLLECTIONS = 3000
"""A burst of requests holds more than Python's 700, which would have each of them examined."""
_SWITCH_SECONDS = 0.0005
"""How long the event loop waits, after each system call, for a thread that is loading a profile."""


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
