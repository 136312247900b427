"""The ASGI application."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from placer.integrations.webhook.admission import Malformed, Reviewer
from placer.integrations.webhook.metrics import MALFORMED, Metrics

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Any], Awaitable[None]]
Answer = tuple[int, str, str]

LARGEST_BODY = 4 << 20
"""The API server takes objects of up to 3 MiB."""
_BODY_SECONDS = 10
_TEXT = "text/plain; charset=utf-8"
_METHODS = {"/mutate": ("POST",), "/healthz": ("GET", "HEAD"), "/metrics": ("GET", "HEAD")}


class _Refused(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class App:
    """Routes requests, and caps their bodies."""

    def __init__(self, reviewer: Reviewer, metrics: Metrics) -> None:
        self._reviewer = reviewer
        self._metrics = metrics

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Send) -> None:
        status, content_type, text = await self._answer(scope["method"], scope["path"], receive)
        body = text.encode()
        headers = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(self, method: str, path: str, receive: Receive) -> Answer:
        if path not in _METHODS:
            return 404, _TEXT, f"not found; there are {', '.join(_METHODS)}\n"
        if method not in _METHODS[path]:
            return 405, _TEXT, f"use {_METHODS[path][0]}\n"
        if path == "/healthz":
            return 200, _TEXT, "ok\n"
        if path == "/metrics":
            return 200, "text/plain; version=0.0.4; charset=utf-8", self._metrics.text()
        started = time.monotonic()
        try:
            review, outcome = await self._reviewer.review(await _body(receive))
            answer = 200, "application/json", json.dumps(review)
        except (Malformed, _Refused) as error:
            answer, outcome = (error.status if isinstance(error, _Refused) else 400, _TEXT, f"{error}\n"), MALFORMED
        self._metrics.record(outcome, time.monotonic() - started)
        return answer


async def _body(receive: Receive) -> bytes:
    body, deadline = bytearray(), time.monotonic() + _BODY_SECONDS
    message = await receive()
    while True:
        body += message.get("body", b"")
        if len(body) > LARGEST_BODY:
            raise _Refused(413, f"the body is larger than {LARGEST_BODY >> 20} MiB")
        if not message.get("more_body"):
            return bytes(body)
        try:
            message = await asyncio.wait_for(receive(), deadline - time.monotonic())
        except asyncio.TimeoutError:
            raise _Refused(408, "the body came too slowly") from None
