"""Connections to registries, direct or through a proxy, which a look-up's deadline can cut."""

from __future__ import annotations

import ipaddress
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import urllib3
from msgspec import Struct
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.oci.references import LookupFailed, registry_name

_T = TypeVar("_T")
_CONNECTIONS_PER_HOST = 32


class Origin(Struct, frozen=True):
    """The part of a URL that credentials belong to."""

    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> Origin:
        """Return the origin of a URL."""
        try:
            parts = urlsplit(url)
            return cls(parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))
        except ValueError:
            raise LookupFailed("its address is malformed", "check the registry's host and port") from None

    @property
    def place(self) -> str:
        """The host and port. Messages name this and never the URL, which may be signed."""
        return f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """Whether it is this machine."""
        address = _address(self.host)
        return address.is_loopback if address else self.host == "localhost"

    @property
    def is_private(self) -> bool:
        """Whether it is this machine, or an address that the internet does not route."""
        address = _address(self.host)
        return self.is_loopback or bool(address and not address.is_global)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Trust:
    """The rules for plain HTTP and private addresses, given the hosts of `--insecure-registry`."""

    def __init__(self, insecure: Iterable[str]) -> None:
        self._insecure = set(map(registry_name, insecure))

    def allows_http(self, origin: Origin) -> bool:
        """Whether a host may be spoken to without TLS."""
        spellings = {origin.host, origin.place, f"[{origin.host}]:{origin.port}"}
        return origin.is_loopback or bool(spellings & self._insecure)

    def check_referral(self, source_url: str, target_url: str, what: str) -> None:
        """Refuse to be sent without TLS, or to a private address on another host."""
        source, target = Origin.of(source_url), Origin.of(target_url)
        is_near = target.host == source.host or (target.is_loopback and source.is_loopback)
        is_trusted = self.allows_http(target) and (is_near or not target.is_loopback)
        is_safe = target.scheme == "https" and (is_near or not target.is_private)
        if not (target.host and target.scheme in ("http", "https") and (is_safe or is_trusted)):
            cause = f"its {what} is {target.scheme}://{target.host}, which is plain HTTP or private"
            raise LookupFailed(cause, f"if you trust it, pass --insecure-registry {target.host}")


class Deadline:
    """The moment when a look-up is given up, and the socket that is then cut.

    A socket's own timeout starts again with every byte, and does not cover DNS. So the look-up has a thread of
    its own, and the caller stops waiting for it. Cutting the socket makes that thread end too.
    """

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    @property
    def seconds_left(self) -> float:
        """Zero once it has passed."""
        return max(0.0, self._end - time.monotonic())

    def watch(self, connection: socket.socket) -> None:
        """Have a socket cut when the time runs out, in place of the one before."""
        self.release()
        with self._lock:
            if not self.seconds_left:
                raise TimeoutError
            # A copy, because starting TLS takes the descriptor away from the original.
            self._socket = socket.socket(fileno=socket.dup(connection.fileno()))

    def release(self) -> None:
        """Stop watching the socket, which another look-up may use next."""
        with self._lock:
            if self._socket:
                self._socket.close()
                self._socket = None

    def cut(self) -> None:
        """Make whatever waits on the socket fail now."""
        with self._lock, suppress(OSError):
            self._end = 0.0
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)


_CURRENT: ContextVar[Deadline] = ContextVar("deadline")


def current() -> Deadline:
    """Return the deadline of the work that `within` is running on this thread."""
    return _CURRENT.get()


def within(seconds: float, work: Callable[[], _T], too_slow: LookupFailed) -> _T:
    """Return what `work` returns, or raise `too_slow` once the seconds have passed."""
    deadline = Deadline(seconds)
    result: Future[_T] = Future()

    def run() -> None:
        _CURRENT.set(deadline)
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    if not wait([result], deadline.seconds_left).done:
        deadline.cut()
        raise too_slow
    return result.result()


class _Connection(HTTPConnection):
    """Shows its socket to the deadline, both when it is new and when it is used again."""

    def _new_conn(self) -> socket.socket:
        connection = super()._new_conn()
        try:
            current().watch(connection)
        except OSError:
            connection.close()
            raise
        return connection

    def request(self, *args: Any, **options: Any) -> None:
        if self.sock:
            current().watch(self.sock)
        super().request(*args, **options)


class _TlsConnection(_Connection, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection


class Pools:
    """Keeps connections open between requests. Safe to share between threads."""

    def __init__(self, ca_file: str) -> None:
        self._proxies = getproxies_environment()
        self._managers: dict[str, urllib3.PoolManager] = {}
        self._lock = threading.Lock()
        self._tls = ssl.create_default_context()
        if ca_file:
            try:
                self._tls.load_verify_locations(ca_file)
            except OSError:
                raise PlacerError("cannot be read as PEM certificates; check --ca-file", Location(ca_file)) from None

    def manager(self, origin: Origin) -> urllib3.PoolManager:
        """Return what sends requests to an origin."""
        is_direct = origin.is_loopback or proxy_bypass_environment(origin.place, self._proxies)
        proxy = "" if is_direct else self._proxies.get(origin.scheme) or self._proxies.get("all", "")
        with self._lock:
            if proxy not in self._managers:
                manager = self._managers[proxy] = self._new_manager(proxy)
                manager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
            return self._managers[proxy]

    def _new_manager(self, proxy: str) -> urllib3.PoolManager:
        if not proxy:
            return urllib3.PoolManager(maxsize=_CONNECTIONS_PER_HOST, ssl_context=self._tls)
        try:
            parts = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            login = urllib3.make_headers(proxy_basic_auth=unquote(parts.auth)) if parts.auth else None
            address = parts._replace(auth=None).url
            return urllib3.ProxyManager(
                address, maxsize=_CONNECTIONS_PER_HOST, proxy_headers=login, ssl_context=self._tls
            )
        except (HTTPError, ValueError):
            raise LookupFailed("the proxy is not an http or https URL", "check HTTPS_PROXY") from None
