"""HTTP for registries: where a request may go, and how long and large its answer may be."""

from __future__ import annotations

import ipaddress
import ssl
import threading
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError, ProxyError, SSLError
from urllib3.exceptions import TimeoutError as HTTPTimeout

from placer import __version__
from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.oci.model import LookupFailed, Settings
from placer.oci.references import registry_name

CONNECTIONS = 32
LARGEST_BODY = 4 << 20
_ATTEMPTS = 4
_MOST_REDIRECTS = 5
_FIRST_PAUSE = 0.2
_RETRIED = (408, 429, 500, 502, 503, 504)
_REDIRECTS = (301, 302, 303, 307, 308)
_RETRY = "check the network and try again, or use a placer.lock"


class Reply(NamedTuple):
    """An answer, after any redirects."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    is_redirected: bool = False
    """Whether it came from another origin than the one that was asked."""


class NoTls(LookupFailed):
    """Nothing answers HTTPS there, though plain HTTP might."""


def is_loopback(host: str) -> bool:
    """Whether a host name is this machine."""
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise LookupFailed("its address is malformed", "check the registry's host and port") from None


class Transport:
    """Sends requests, from any thread."""

    def __init__(self, settings: Settings) -> None:
        self._insecure = set(map(registry_name, settings.insecure))
        self._timeout = urllib3.Timeout(connect=settings.timeout / 5, read=settings.timeout / 3)
        self._proxies = getproxies_environment()
        self._managers: dict[str, urllib3.PoolManager] = {}
        self._lock = threading.Lock()
        self._tls = ssl.create_default_context()
        if settings.ca_file:
            try:
                self._tls.load_verify_locations(settings.ca_file)
            except OSError:
                message = "cannot be read as PEM certificates; check --ca-file"
                raise PlacerError(message, Location(settings.ca_file)) from None

    def allows_http(self, url: str) -> bool:
        """Whether a URL's host may be spoken to without TLS."""
        _, host, port = _origin(url)
        return is_loopback(host) or bool({host, f"{host}:{port}", f"[{host}]:{port}"} & self._insecure)

    def check_referral(self, source: str, target: str, what: str) -> None:
        """Refuse to be sent without TLS, or to a private address on another host."""
        (_, origin, _), (scheme, host, _) = _origin(source), _origin(target)
        address = _address(host)
        is_private = is_loopback(host) or bool(address and not address.is_global)
        is_near = host == origin or (is_loopback(host) and is_loopback(origin))
        is_trusted = self.allows_http(target) and (is_near or not is_loopback(host))
        is_safe = scheme == "https" and (is_near or not is_private)
        if not (host and scheme in ("http", "https") and (is_safe or is_trusted)):
            remedy = f"if you trust it, pass --insecure-registry {host}"
            raise LookupFailed(f"its {what} is {scheme}://{host}, which is plain HTTP or private", remedy)

    def request(
        self, method: str, url: str, headers: Mapping[str, str], deadline: float, body: bytes | None = None
    ) -> Reply:
        """Send a request, following redirects. Credentials stay with the origin they were for."""
        first, headers, has_left = _origin(url), dict(headers), False
        for _ in range(_MOST_REDIRECTS + 1):
            reply = self._retrying(method, url, headers, deadline, body)
            if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                return reply._replace(is_redirected=has_left)
            try:
                target = urljoin(url, reply.headers["Location"])
            except ValueError:
                break
            self.check_referral(url, target, "redirect")
            if _origin(target) != first:
                has_left, body = True, None
                headers.pop("Authorization", None)
            url = target
        raise LookupFailed(f"{first[1]} redirects without end", "check the registry's set-up")

    def _retrying(self, method: str, url: str, headers: dict[str, str], deadline: float, body: bytes | None) -> Reply:
        host = _origin(url)[1]
        for attempt in range(_ATTEMPTS):
            pause = _FIRST_PAUSE * 2**attempt
            try:
                reply = self._once(method, url, headers, deadline, body)
            except (HTTPError, OSError, ValueError) as error:
                failure, is_lasting = self._explain(error, url)
                if is_lasting:
                    raise failure from None
            else:
                if reply.status not in _RETRIED:
                    return reply
                pause = max(pause, _retry_after(reply.headers.get("Retry-After", "")))
                failure = LookupFailed(f"{host} answered {reply.status}", _RETRY)
                if reply.status == 429:
                    remedy = "wait, log in for a higher limit, or use a placer.lock"
                    failure = LookupFailed(f"{host} answered 429, too many requests", remedy)
            if attempt + 1 == _ATTEMPTS or time.monotonic() + pause >= deadline:
                break
            time.sleep(pause)
        raise failure

    def _once(self, method: str, url: str, headers: dict[str, str], deadline: float, body: bytes | None) -> Reply:
        response = self._manager(url).urlopen(
            method,
            url,
            headers={"User-Agent": f"placer/{__version__}", **headers},
            body=body,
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
                if time.monotonic() > deadline:
                    raise TimeoutError
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return Reply(response.status, response.headers, bytes(content))

    def _manager(self, url: str) -> urllib3.PoolManager:
        scheme, host, port = _origin(url)
        is_direct = is_loopback(host) or proxy_bypass_environment(f"{host}:{port}", self._proxies)
        proxy = "" if is_direct else self._proxies.get(scheme) or self._proxies.get("all", "")
        with self._lock:
            if proxy not in self._managers:
                self._managers[proxy] = self._new_manager(proxy)
            return self._managers[proxy]

    def _new_manager(self, proxy: str) -> urllib3.PoolManager:
        if not proxy:
            return urllib3.PoolManager(maxsize=CONNECTIONS, ssl_context=self._tls)
        try:
            parts = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            login = urllib3.make_headers(proxy_basic_auth=unquote(parts.auth)) if parts.auth else None
            address = parts._replace(auth=None).url
            return urllib3.ProxyManager(address, maxsize=CONNECTIONS, proxy_headers=login, ssl_context=self._tls)
        except (HTTPError, ValueError):
            raise LookupFailed("the proxy is not an http or https URL", "check HTTPS_PROXY") from None

    def _explain(self, error: Exception, url: str) -> tuple[LookupFailed, bool]:
        """Describe a failure without quoting it, as it may hold a signed URL. True: do not retry."""
        scheme, host, port = _origin(url)
        place, inner = f"{host}:{port}", error.args[0] if error.args else None
        if isinstance(error, ProxyError):
            return LookupFailed(f"the proxy did not connect to {place}", "check HTTPS_PROXY and NO_PROXY"), False
        if isinstance(inner, ssl.SSLCertVerificationError):
            cause = f"the certificate of {place} is not trusted ({inner.verify_message})"
            return LookupFailed(cause, "pass its authority's with --ca-file"), True
        if isinstance(error, SSLError) and not isinstance(inner, ssl.SSLEOFError):
            return NoTls(f"{place} does not speak TLS", f"to allow plain HTTP, pass --insecure-registry {place}"), True
        if isinstance(error, NewConnectionError):
            kind = NoTls if scheme == "https" and self.allows_http(url) else LookupFailed
            return kind(f"{place} cannot be reached", _RETRY), kind is NoTls
        if isinstance(error, HTTPTimeout | TimeoutError):
            return LookupFailed(f"{place} timed out", _RETRY), False
        return LookupFailed(f"the answer from {place} was cut short", _RETRY), False


def _retry_after(value: str) -> float:
    if value.strip().isdecimal():
        return float(value)
    try:
        date = parsedate_tz(value)
        return mktime_tz(date) - time.time() if date else 0.0
    except (ValueError, OverflowError):
        return 0.0
