"""Read a registry's challenge, and get a token from the service that it names."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from urllib.parse import urlencode

from placer.kube.paths import as_map, as_text
from placer.oci.credentials import Credential
from placer.oci.model import LookupFailed
from placer.oci.origins import Origin
from placer.oci.transport import Reply, Request, Transport
from placer.records import NamedTuple

_USUAL_SECONDS = 60
_LONGEST_SECONDS = 3600
_SHARE_OF_LIFE_USED = 0.8
_MOST_TOKENS = 1024
# Without the `\b`, a long word is scanned again from each of its letters.
_PARAMETER = r'\b(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))'
_REPOSITORY = r"(?<![^\s,])repository:([\w./-]+(?::\d+/[\w./-]+)?):"


class Scheme(Enum):
    """The ways to authenticate, best first."""

    BEARER = "bearer"
    BASIC = "basic"


@dataclass(frozen=True, kw_only=True)
class Challenge:
    """How a host wants to be authenticated to."""

    scheme: Scheme
    realm: str
    """The token service's URL."""
    service: str
    repositories: tuple[str, ...]
    """Those that its scope names. A token is only ever asked to pull from them."""


def read_challenge(header: str) -> Challenge | None:
    """Return the best challenge in a `WWW-Authenticate` header."""
    for scheme in Scheme:
        if found := re.search(rf"(?i)(?:^|,)\s*{scheme.value}\b(.*)", header):
            given: dict[str, str] = {}
            for key, quoted, bare in re.findall(_PARAMETER, found[1]):
                given.setdefault(key.lower(), quoted or bare)
            return Challenge(
                scheme=scheme,
                realm=given.get("realm", ""),
                service=given.get("service", ""),
                repositories=tuple(re.findall(_REPOSITORY, given.get("scope", ""))),
            )
    return None


class Refused(Exception):
    """The token service will not give a token to this caller."""


class _Token(NamedTuple):
    authorization: str
    good_until: float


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
        raise Refused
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
