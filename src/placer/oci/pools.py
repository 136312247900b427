"""Connections to registries, direct or through a proxy, which a look-up's deadline can cut."""

from __future__ import annotations

import socket
import ssl
import threading
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.oci import deadline
from placer.oci.model import LookupFailed
from placer.oci.origins import Origin

_CONNECTIONS_PER_HOST = 32


class _Connection(HTTPConnection):
    """Shows its socket to the deadline, both when it is new and when it is used again."""

    def _new_conn(self) -> socket.socket:
        connection = super()._new_conn()
        try:
            deadline.current().watch(connection)
        except OSError:
            connection.close()
            raise
        return connection

    def request(self, *args: Any, **options: Any) -> None:
        if self.sock:
            deadline.current().watch(self.sock)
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
