"""The ASGI application."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec import Struct

from placer.webhook import limits
from placer.webhook.admission import Malformed
from placer.webhook.connections import Connection
from placer.webhook.metrics import Metrics, RequestOutcome
from placer.webhook.reviewer import Reviewer
from placer.webhook.workers import GaveUp

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Any], Awaitable[None]]

CONNECTION = "connection"
"""The key of a request's Connection, in its scope's state."""
_METHODS = {"/mutate": ("POST",), "/healthz": ("GET", "HEAD"), "/metrics": ("GET", "HEAD")}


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


class App:
    """Routes requests, and caps their bodies."""

    def __init__(self, reviewer: Reviewer, metrics: Metrics) -> None:
        self._reviewer = reviewer
        self._metrics = metrics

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
