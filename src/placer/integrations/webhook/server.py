"""Run the webhook on uvicorn, over TLS."""

from __future__ import annotations

import asyncio
import gc
import signal
import socket
import ssl
from collections.abc import Callable

import uvicorn

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.words import cause
from placer.engine.images import lock_path
from placer.integrations.webhook.admission import Reviewer
from placer.integrations.webhook.app import App
from placer.integrations.webhook.lookups import Lookups
from placer.integrations.webhook.metrics import Metrics
from placer.integrations.webhook.reloading import Reloading
from placer.plan.planner import Planner
from placer.report import streams

_POLL_SECONDS = 0.5
_DRAIN_SECONDS = 15
_IDLE_SECONDS = 120
"""Longer than the API server keeps a connection, so that it never reuses one that is closing."""


def _tls(cert: str, key: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key, password=b"")
    except ssl.SSLError:
        raise PlacerError(f"{cert} and {key} are not a PEM certificate and its unencrypted key") from None
    except OSError as error:
        raise PlacerError(f"{cert} or {key} cannot be read: {cause(error)}") from None
    return context


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise PlacerError(f"cannot listen on {host} port {port}: {cause(error)}; check --host and --port") from None
    # Accepted sockets inherit this. Without it, each answer waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    load: Callable[[], Planner], lookups: Lookups, address: tuple[str, int], cert: str, key: str, *, deny: bool
) -> None:
    """Serve until SIGTERM or Ctrl-C, and then finish the reviews in hand."""
    gc.enable()
    planner = Reloading("profile", load, lambda each: [*each.profile.files, lock_path(each.profile)])
    tls = Reloading("certificate", lambda: _tls(cert, key), lambda _: [cert, key])
    metrics, reviewer = Metrics(), Reviewer(planner.value, lookups, deny=deny)

    def use_current_certificate(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = tls.value

    config = uvicorn.Config(
        App(reviewer, metrics),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    config.load()
    config.ssl = tls.value
    config.ssl.sni_callback = use_current_certificate
    server, listener = uvicorn.Server(config), _listen(*address)

    async def watch() -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            tls.poll(metrics)
            planner.poll(metrics)
            reviewer.planner = planner.value

    async def run() -> None:
        watching = asyncio.create_task(watch())
        await server.serve([listener])
        watching.cancel()

    def stop(*_: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has drained, which must not end in a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    streams.say([f"Listening on https://{address[0]}:{listener.getsockname()[1]}"])
    asyncio.run(run())
