"""Authenticated requests to a registry's API."""

from __future__ import annotations

import re
from dataclasses import replace
from urllib.parse import urlsplit

from placer.oci import deadline
from placer.oci.credentials import Credential, Keychain
from placer.oci.model import LookupFailed, Settings
from placer.oci.origins import Origin
from placer.oci.references import Reference
from placer.oci.tokens import Challenge, Refused, Scheme, Tokens, read_challenge
from placer.oci.transport import NoTls, Reply, Request, Transport

_MOST_GUEST_TOKENS = 3
"""For one request: a mirror may redirect to another mirror."""


class Session:
    """Remembers how each registry wants to be spoken to. Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self._transport = Transport(settings)
        self._tokens = Tokens(self._transport)
        self._guest_tokens = Tokens(self._transport)
        """Kept apart, so that no redirect is answered with a token that credentials bought."""
        self._keychain = Keychain()
        self._plain: set[str] = set()
        self._challenges: dict[str, Challenge] = {}

    def request(self, method: str, reference: Reference, path: str, accept: str) -> Reply:
        """Return the successful answer for a path under an image's repository."""
        registry = reference.registry
        request = Request(method=method, url=f"/v2/{reference.repository}/{path}", headers={"Accept": accept})
        try:
            reply = self._as_user(reference, request)
        except Refused:
            raise self._denied(reference) from None
        if reply.is_redirected:
            reply = self._as_guest(reference, request, reply)
        if reply.status in (401, 403):
            raise self._denied(reference)
        if reply.status == 404:
            raise LookupFailed(f"{registry} does not have it", "check the name and tag")
        if reply.status != 200:
            raise LookupFailed(f"{registry} answered {reply.status}", "check that it is an image registry")
        return reply

    def _as_user(self, reference: Reference, request: Request) -> Reply:
        """Ask the registry itself, with the user's credentials if it wants them."""
        if known := self._challenges.get(reference.registry):
            request = replace(request, authorization=self._authorization(reference, known, renew=False))
        reply = self._send(reference, request)
        if not reply.is_redirected and (offered := _challenge(reply)):
            # Where a registry keeps images under other names, one image's challenge says nothing of the next.
            if set(offered.repositories) <= {reference.repository}:
                self._challenges[reference.registry] = replace(offered, repositories=())
            authorization = self._authorization(reference, offered, renew=known is not None)
            reply = self._send(reference, replace(request, authorization=authorization))
        return reply

    def _as_guest(self, reference: Reference, request: Request, reply: Reply) -> Reply:
        """Meet the challenge of a host that a redirect led to. It has no claim on any credentials."""
        tried: set[str] = set()
        for _ in range(_MOST_GUEST_TOKENS):
            challenge = _challenge(reply)
            if challenge is None or challenge.scheme is not Scheme.BEARER:
                break
            # The other host may keep the image under another name.
            named = re.fullmatch(r"/v2/(.+)/(?:manifests|blobs)/[^/]+", urlsplit(reply.url).path)
            names = challenge.repositories or (named[1] if named else reference.repository,)
            try:
                token = self._guest_tokens.authorization(
                    reply.url, replace(challenge, repositories=names), lambda: None, renew=reply.url in tried
                )
            except Refused:
                break
            tried.add(reply.url)
            reply = self._transport.send(replace(request, url=reply.url, authorization=token))
        if reply.status in (401, 403):
            cause = f"{reference.registry} redirects to {Origin.of(reply.url).place}, which refuses anonymous access"
            raise LookupFailed(cause, "credentials never follow a redirect, so name the image by that host")
        return reply

    def _base(self, reference: Reference) -> str:
        return f"{'http' if reference.registry in self._plain else 'https'}://{reference.api_host}"

    def _send(self, reference: Reference, request: Request) -> Reply:
        """Send a request whose URL is a path, over plain HTTP if TLS fails and that is allowed."""
        base = self._base(reference)
        try:
            return self._transport.send(replace(request, url=base + request.url))
        except NoTls:
            origin = Origin.of(base)
            if origin.scheme == "http" or not self._transport.trust.allows_http(origin):
                raise
        reply = self._transport.send(replace(request, url=f"http://{reference.api_host}{request.url}"))
        self._plain.add(reference.registry)
        return reply

    def _credential(self, reference: Reference) -> Credential | None:
        # A helper that hangs must leave time to go on without it, or to say that it hung.
        return self._keychain.find(reference, seconds=deadline.current().seconds_left / 2)

    def _denied(self, reference: Reference) -> LookupFailed:
        cause = "wants credentials" if self._credential(reference) is None else "refused the stored credentials"
        remedy = f"run `docker login {reference.registry}`, and check the name"
        return LookupFailed(f"{reference.registry} {cause}, or does not have it", remedy)

    def _authorization(self, reference: Reference, challenge: Challenge, *, renew: bool) -> str:
        def login() -> Credential | None:
            try:
                return self._credential(reference)
            except LookupFailed:
                # A broken helper need not stop a public image. If it is private, `_denied` reports this.
                return None

        if challenge.scheme is Scheme.BASIC:
            credential = login()
            return credential.basic if credential else ""
        names = dict.fromkeys((*challenge.repositories, reference.repository))
        challenge = replace(challenge, repositories=tuple(names))
        return self._tokens.authorization(self._base(reference), challenge, login, renew=renew)


def _challenge(reply: Reply) -> Challenge | None:
    return read_challenge(reply.headers.get("WWW-Authenticate", "")) if reply.status == 401 else None
