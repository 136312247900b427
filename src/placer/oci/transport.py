"""HTTP for registries: redirects, retries, and how large an answer may be."""

from __future__ import annotations

import ssl
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import urljoin

import urllib3
from msgspec import Struct
from msgspec.structs import replace
from urllib3.exceptions import HTTPError, NewConnectionError, ProxyError, SSLError
from urllib3.exceptions import TimeoutError as HTTPTimeout

from placer import __version__
from placer.oci.connections import Origin, Pools, Trust, current
from placer.oci.references import LookupFailed, RegistrySettings

LARGEST_BODY = 4 << 20
_ATTEMPTS = 4
_MOST_REDIRECTS = 5
_FIRST_PAUSE = 0.2
_RETRIED = (408, 429, 500, 502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)
RETRY = "check the network and try again, or use a placer.lock"


class Request(Struct, frozen=True, kw_only=True):
    """One request. It has no repr, as it may hold a credential."""

    method: str = "GET"
    url: str
    headers: Mapping[str, str] = {}
    authorization: str = ""
    body: bytes | None = None

    __repr__ = object.__repr__


class Reply(Struct, frozen=True, kw_only=True):
    """An answer, after any redirects."""

    url: str
    """Where it came from in the end."""
    status: int
    headers: Mapping[str, str]
    body: bytes
    is_redirected: bool = False
    """Whether a redirect left the origin that was asked."""

    __repr__ = object.__repr__


class NoTls(LookupFailed):
    """Nothing answers HTTPS there, though plain HTTP might."""


class _Passing(LookupFailed):
    """A failure that another try may not meet."""


class Transport:
    """Sends requests, from any thread that `connections.within` started."""

    def __init__(self, settings: RegistrySettings) -> None:
        self.trust = Trust(settings.insecure)
        self._pools = Pools(settings.ca_file)
        # Shorter than the whole look-up, so that a silent connection leaves time for another try.
        self._timeout = urllib3.Timeout(connect=settings.timeout / 5, read=settings.timeout / 3)

    def send(self, request: Request) -> Reply:
        """Send a request, following redirects. Credentials stay with the origin they were for."""
        first, has_left = Origin.of(request.url), False
        for _ in range(_MOST_REDIRECTS + 1):
            reply = self._retrying(request)
            if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                return replace(reply, is_redirected=has_left)
            try:
                target = urljoin(request.url, reply.headers["Location"])
            except ValueError:
                raise LookupFailed(f"{first.host} redirects to a malformed address", "check its set-up") from None
            self.trust.check_referral(request.url, target, "redirect")
            request = replace(request, url=target)
            if Origin.of(target) != first:
                request, has_left = replace(request, authorization="", body=None), True
        raise LookupFailed(f"{first.host} redirects without end", "check the registry's set-up")

    def _retrying(self, request: Request) -> Reply:
        origin = Origin.of(request.url)
        for attempt in range(_ATTEMPTS):
            pause = _FIRST_PAUSE * 2**attempt
            try:
                reply = self._once(request, origin)
            except (HTTPError, OSError, ValueError) as error:
                failure = self._explain(error, origin)
                if not isinstance(failure, _Passing):
                    raise failure from None
            else:
                if reply.status not in _RETRIED:
                    return reply
                pause = max(pause, _retry_after(reply.headers.get("Retry-After", "")))
                failure = _overloaded(origin, reply.status)
            finally:
                current().release()
            if attempt + 1 == _ATTEMPTS or pause >= current().seconds_left:
                break
            time.sleep(pause)
        raise failure

    def _once(self, request: Request, origin: Origin) -> Reply:
        headers = {"User-Agent": f"placer/{__version__}", **request.headers}
        if request.authorization:
            headers["Authorization"] = request.authorization
        response = self._pools.manager(origin).urlopen(
            request.method,
            request.url,
            headers=headers,
            body=request.body,
            retries=False,
            redirect=False,
            preload_content=False,
            timeout=self._timeout,
        )
        content = bytearray()
        try:
            while block := response.read1(1 << 16):
                content += block
                if len(content) > LARGEST_BODY:
                    raise LookupFailed(f"the answer is larger than {LARGEST_BODY >> 20} MiB", "check the image")
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return Reply(url=request.url, status=response.status, headers=response.headers, body=bytes(content))

    def _explain(self, error: Exception, origin: Origin) -> LookupFailed:
        """Describe a failure without quoting it, as it may hold a signed URL."""
        place, inner = origin.place, error.args[0] if error.args else None
        if isinstance(error, ProxyError):
            return _Passing(f"the proxy did not connect to {place}", "check HTTPS_PROXY and NO_PROXY")
        if isinstance(inner, ssl.SSLCertVerificationError):
            cause = f"the certificate of {place} is not trusted ({inner.verify_message})"
            return LookupFailed(cause, "pass its authority's with --ca-file")
        if isinstance(error, SSLError) and not isinstance(inner, ssl.SSLEOFError):
            return NoTls(f"{place} does not speak TLS", f"to allow plain HTTP, pass --insecure-registry {place}")
        if isinstance(error, NewConnectionError):
            kind = NoTls if origin.scheme == "https" and self.trust.allows_http(origin) else _Passing
            return kind(f"{place} cannot be reached", RETRY)
        if isinstance(error, HTTPTimeout | TimeoutError):
            return _Passing(f"{place} timed out", RETRY)
        return _Passing(f"the answer from {place} was cut short", RETRY)


def _overloaded(origin: Origin, status: int) -> LookupFailed:
    if status == 429:
        remedy = "wait, log in for a higher limit, or use a placer.lock"
        return _Passing(f"{origin.host} answered 429, too many requests", remedy)
    return _Passing(f"{origin.host} answered {status}", RETRY)


def _retry_after(value: str) -> float:
    if value.strip().isdecimal():
        return float(value)
    try:
        date = parsedate_tz(value)
        return mktime_tz(date) - time.time() if date else 0.0
    except (ValueError, OverflowError):
        return 0.0
