"""`--timeout` bounds a whole look-up. Each server here would keep placer waiting for a minute."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from placer.oci.connections import Origin
from placer.oci.session import read_challenge
from tests.support.helpers import container, pod, stream, write
from tests.support.mock_registry import MockRegistry

OK = b"HTTP/1.1 200 OK\r\n"


class Drip:
    """Sends a start and then a byte at a time, too often for any socket's own timeout."""

    def __init__(self, start, byte=b"0"):
        self.start, self.byte, self.was_cut = start, byte, threading.Event()

    def to(self, connection):
        try:
            connection.sendall(self.start)
            for _ in range(3000):
                threading.Event().wait(0.02)
                connection.sendall(self.byte)
        except OSError:
            self.was_cut.set()
        return True


@contextmanager
def dripping(drip):
    """Yield the host of a server that drips from the moment it is connected to."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda connection, *_: drip.to(connection)) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.fixture
def look_up(cli):
    def run(host, timeout=1):
        return cli("images", "--timeout", timeout, stdin=stream(pod(containers=[container(image=f"{host}/app:1")])))

    return run


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 ",
        OK + b"X-Slow: ",
        OK + b"Content-Length: 9999\r\n\r\n",
        OK + b"Transfer-Encoding: chunked\r\n\r\n",
        OK + b"Transfer-Encoding: chunked\r\n\r\n0\r\nTrailer: ",
    ],
    ids=["status", "header", "body", "chunk-size", "trailer"],
)
@pytest.mark.parametrize("step", ["/manifests/", "/blobs/"], ids=["new-connection", "used-connection"])
def test_a_dripping_answer_is_cut(start, step, look_up):
    drip = Drip(start)
    with MockRegistry() as registry:
        registry.images.single("app", "linux/amd64", "1")
        registry.intercept = lambda handler, request: step in request.path and drip.to(handler.connection)
        look_up(registry.host).refused(2, "timed out, with no whole answer in 1 s")
        assert drip.was_cut.wait(20)


def test_a_dripping_handshake_is_cut(look_up):
    drip = Drip(b"\x16\x03\x03\x3f\xff")
    with dripping(drip) as host:
        look_up(host).refused(2, "timed out")
        assert drip.was_cut.wait(20)


def test_a_dripping_proxy_is_cut(look_up, monkeypatch):
    drip = Drip(OK + b"X-Slow: ")
    monkeypatch.setattr(Origin, "is_loopback", False)
    with dripping(drip) as proxy, MockRegistry() as registry:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        look_up(registry.host).refused(2, "timed out")
        assert drip.was_cut.wait(20)


def test_slow_answers_add_up(look_up):
    with MockRegistry(latency=0.2) as registry:
        registry.images.index("app", [registry.images.single("app", f"linux/arm/v{n}") for n in range(20)], "1")
        look_up(registry.host).refused(2, "timed out")


def test_a_name_server_that_hangs(look_up, monkeypatch):
    released = threading.Event()

    def hang(*_):
        released.wait(60)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", hang)
    look_up("localhost:1").refused(2, "timed out")
    released.set()


def test_a_credential_helper_that_hangs_is_named(look_up, monkeypatch):
    write("bin/docker-credential-mock", "#!/bin/sh\nexec sleep 60\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    write(Path.home() / ".docker" / "config.json", {"credsStore": "mock"})
    with MockRegistry() as registry:
        registry.intercept = lambda handler, _: handler.reply(401, b"", {"WWW-Authenticate": 'Basic realm="x"'})
        look_up(registry.host, timeout=3).refused(2, "docker-credential-mock did not answer in time")


@pytest.mark.parametrize("filler", ["a", " ", ",", ", ", "a ", "a=", "bearer"])
def test_a_long_challenge_is_read_in_one_pass(filler):
    # No deadline can stop a regular expression, and a quadratic one would take hours on this.
    challenge = read_challenge(f'Bearer {filler * 500_000} , realm="https://a.example/token"')
    assert challenge.realm == "https://a.example/token"
