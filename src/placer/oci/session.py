"""Authenticated requests to a registry's API."""

from __future__ import annotations

import json
import re
import time
from typing import NamedTuple
from urllib.parse import urlencode

from placer.kube.paths import as_map, as_text
from placer.oci.credentials import Credential, Keychain
from placer.oci.model import LookupFailed, Settings
from placer.oci.references import Reference
from placer.oci.transport import NoTls, Reply, Transport

_TOKEN_SECONDS = 60
_MOST_TOKENS = 1024


class _Challenge(NamedTuple):
    scheme: str
    parameters: dict[str, str]


def _challenge(header: str) -> _Challenge | None:
    for scheme in ("bearer", "basic"):
        if found := re.search(rf"(?i)(?:^|,)\s*{scheme}\b(.*)", header):
            pairs = re.findall(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))', found[1])
            return _Challenge(scheme, {key.lower(): quoted or bare for key, quoted, bare in reversed(pairs)})
    return None


class Session:
    """Remembers how each registry wants to be spoken to. Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self._transport = Transport(settings)
        self._keychain = Keychain()
        self._plain: set[str] = set()
        self._challenges: dict[str, _Challenge] = {}
        self._tokens: dict[tuple[str, str], tuple[str, float]] = {}

    def request(self, method: str, reference: Reference, path: str, accept: str, deadline: float) -> Reply:
        """Return the successful answer for a path under an image's repository."""
        registry, headers = reference.registry, {"Accept": accept}
        if challenge := self._challenges.get(registry):
            headers["Authorization"] = self._authorization(reference, challenge, deadline)
        reply = self._send(method, reference, path, headers, deadline)
        # A host that a redirect led to has no claim on this registry's credentials.
        offered = None if reply.is_redirected else _challenge(reply.headers.get("WWW-Authenticate", ""))
        if reply.status == 401 and offered:
            self._challenges[registry] = offered
            if challenge:
                self._tokens.pop(reference[:2], None)
            headers["Authorization"] = self._authorization(reference, offered, deadline)
            reply = self._send(method, reference, path, headers, deadline)
        if reply.status in (401, 403):
            raise self._denied(reference)
        if reply.status == 404:
            raise LookupFailed(f"{registry} does not have it", "check the name and tag")
        if reply.status != 200:
            raise LookupFailed(f"{registry} answered {reply.status}", "check that it is an image registry")
        return reply

    def _base(self, reference: Reference) -> str:
        return f"{'http' if reference.registry in self._plain else 'https'}://{reference.api_host}"

    def _send(self, method: str, reference: Reference, path: str, headers: dict[str, str], deadline: float) -> Reply:
        base, rest = self._base(reference), f"/v2/{reference.repository}/{path}"
        headers = {name: value for name, value in headers.items() if value}
        try:
            return self._transport.request(method, base + rest, headers, deadline)
        except NoTls:
            if base.startswith("http:") or not self._transport.allows_http(base):
                raise
        reply = self._transport.request(method, f"http://{reference.api_host}{rest}", headers, deadline)
        self._plain.add(reference.registry)
        return reply

    def _denied(self, reference: Reference) -> LookupFailed:
        known = self._keychain.find(reference) is not None
        cause = "refused the stored credentials" if known else "wants credentials"
        remedy = f"run `docker login {reference.registry}`, and check the name"
        return LookupFailed(f"{reference.registry} {cause}, or does not have it", remedy)

    def _authorization(self, reference: Reference, challenge: _Challenge, deadline: float) -> str:
        token, expiry = self._tokens.get(reference[:2], ("", 0.0))
        if time.monotonic() < expiry:
            return token
        try:
            credential = self._keychain.find(reference)
        except LookupFailed:
            # A broken helper need not stop a public image. If it is private, `_denied` reports this.
            credential = None
        if challenge.scheme == "basic":
            return credential.basic if credential else ""
        if credential and credential.registry_token:
            return f"Bearer {credential.registry_token}"
        token, seconds = self._token(reference, challenge, credential, deadline)
        if len(self._tokens) > _MOST_TOKENS:
            self._tokens.clear()
        self._tokens[reference[:2]] = token, time.monotonic() + seconds * 0.8
        return token

    def _token(
        self, reference: Reference, challenge: _Challenge, credential: Credential | None, deadline: float
    ) -> tuple[str, float]:
        realm = challenge.parameters.get("realm", "")
        self._transport.check_referral(self._base(reference), realm, "token service")
        query = {"scope": f"repository:{reference.repository}:pull"}
        if service := challenge.parameters.get("service"):
            query["service"] = service
        if credential and credential.identity_token:
            query |= {"grant_type": "refresh_token", "refresh_token": credential.identity_token, "client_id": "placer"}
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            reply = self._transport.request("POST", realm, headers, deadline, urlencode(query).encode())
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
            headers = {"Authorization": credential.basic} if credential else {}
            reply = self._transport.request("GET", url, headers, deadline)
        if reply.status in (400, 401, 403):
            raise self._denied(reference)
        try:
            answer = as_map(json.loads(reply.body)) if reply.status == 200 else {}
        except (ValueError, RecursionError):
            answer = {}
        token = as_text(answer.get("token") or answer.get("access_token"))
        if not re.fullmatch(r"[!-~]+", token):
            raise LookupFailed(f"the token service of {reference.registry} gave no token", "try again")
        seconds = answer.get("expires_in")
        return f"Bearer {token}", min(seconds, 3600) if isinstance(seconds, int) else _TOKEN_SECONDS
