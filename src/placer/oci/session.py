"""Authenticated requests to a registry's API."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from placer.kube.paths import as_map, as_text
from placer.oci.connections import Origin, current
from placer.oci.credentials import Credential, Keychain
from placer.oci.references import LookupFailed, Reference, RegistrySettings
from placer.oci.transport import NoTls, Reply, Request, Transport

_USUAL_SECONDS = 60
_LONGEST_SECONDS = 3600
_SHARE_OF_LIFE_USED = 0.8
_MOST_TOKENS = 1024
# Without the `\b`, a long word is scanned again from each of its letters.
_PARAMETER = r'\b(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))'
_REPOSITORY = r"(?<![^\s,])repository:([\w./-]+(?::\d+/[\w./-]+)?):"
_MOST_GUEST_TOKENS = 3
"""For one request: a mirror may redirect to another mirror."""


class Challenge(Struct, frozen=True, kw_only=True):
    """How a host wants to be authenticated to."""

    is_bearer: bool
    """Whether it wants a token. Otherwise it wants Basic authentication."""
    realm: str
    """The token service's URL."""
    service: str
    repositories: tuple[str, ...]
    """Those that its scope names. A token is only ever asked to pull from them."""


def read_challenge(header: str) -> Challenge | None:
    """Return the best challenge in a `WWW-Authenticate` header."""
    for scheme in ("bearer", "basic"):
        if found := re.search(rf"(?i)(?:^|,)\s*{scheme}\b(.*)", header):
            given: dict[str, str] = {}
            for key, quoted, bare in re.findall(_PARAMETER, found[1]):
                given.setdefault(key.lower(), quoted or bare)
            return Challenge(
                is_bearer=scheme == "bearer",
                realm=given.get("realm", ""),
                service=given.get("service", ""),
                repositories=tuple(re.findall(_REPOSITORY, given.get("scope", ""))),
            )
    return None


class TokenRefused(Exception):
    """The token service will not give a token to this caller."""


class _Token(Struct, frozen=True):
    authorization: str
    good_until: float

    __repr__ = object.__repr__


class Tokens:
    """Keeps each token while it lasts."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._kept: dict[tuple[Origin, Challenge], _Token] = {}

    def authorization(
        self, url: str, challenge: Challenge, login: Callable[[], Credential | None], *, renew: bool
    ) -> str:
        """Return the `Authorization` header that meets the challenge made at a URL.

        `login` is called only for a new token, as it may run a slow credential helper.
        """
        key = Origin.of(url), challenge
        token = self._kept.get(key)
        if renew or token is None or token.good_until <= time.monotonic():
            credential = login()
            if credential and credential.registry_token:
                return f"Bearer {credential.registry_token}"
            self._transport.trust.check_referral(url, challenge.realm, "token service")
            token = _read_token(self._transport.send(_token_request(challenge, credential)), Origin.of(url))
            if len(self._kept) > _MOST_TOKENS:
                self._kept.clear()
            self._kept[key] = token
        return token.authorization


def _token_request(challenge: Challenge, credential: Credential | None) -> Request:
    scopes = [f"repository:{each}:pull" for each in dict.fromkeys(challenge.repositories)]
    realm, query = challenge.realm, {"service": challenge.service} if challenge.service else {}
    if credential and credential.identity_token:
        query["scope"] = " ".join(scopes)
        query |= {"grant_type": "refresh_token", "refresh_token": credential.identity_token, "client_id": "placer"}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return Request(method="POST", url=realm, headers=headers, body=urlencode(query).encode())
    url = f"{realm}{'&' if '?' in realm else '?'}{urlencode({'scope': scopes, **query}, doseq=True)}"
    return Request(url=url, authorization=credential.basic if credential else "")


def _read_token(reply: Reply, registry: Origin) -> _Token:
    if reply.status in (400, 401, 403):
        raise TokenRefused
    try:
        answer = as_map(json.loads(reply.body)) if reply.status == 200 else {}
    except (ValueError, RecursionError):
        answer = {}
    token = as_text(answer.get("token") or answer.get("access_token"))
    if not re.fullmatch(r"[!-~]+", token):
        raise LookupFailed(f"the token service of {registry.place} gave no token", "try again")
    stated = answer.get("expires_in")
    seconds = max(0, min(stated, _LONGEST_SECONDS)) if isinstance(stated, int) else _USUAL_SECONDS
    return _Token(f"Bearer {token}", time.monotonic() + seconds * _SHARE_OF_LIFE_USED)


class Session:
    """Remembers how each registry wants to be spoken to. Safe to share between threads."""

    def __init__(self, settings: RegistrySettings) -> None:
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
        except TokenRefused:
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
            if challenge is None or not challenge.is_bearer:
                break
            # The other host may keep the image under another name.
            named = re.fullmatch(r"/v2/(.+)/(?:manifests|blobs)/[^/]+", urlsplit(reply.url).path)
            names = challenge.repositories or (named[1] if named else reference.repository,)
            try:
                token = self._guest_tokens.authorization(
                    reply.url, replace(challenge, repositories=names), lambda: None, renew=reply.url in tried
                )
            except TokenRefused:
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
        return self._keychain.find(reference, seconds=current().seconds_left / 2)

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

        if not challenge.is_bearer:
            credential = login()
            return credential.basic if credential else ""
        names = dict.fromkeys((*challenge.repositories, reference.repository))
        challenge = replace(challenge, repositories=tuple(names))
        return self._tokens.authorization(self._base(reference), challenge, login, renew=renew)


def _challenge(reply: Reply) -> Challenge | None:
    return read_challenge(reply.headers.get("WWW-Authenticate", "")) if reply.status == 401 else None
