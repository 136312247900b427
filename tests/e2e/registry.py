"""Debian's docker-registry on loopback."""

import socket
import subprocess
from contextlib import contextmanager

import trustme
import urllib3

from tests.e2e.tools import free_ports, run, tool
from tests.support.helpers import write
from tests.support.mock_registry import digest_of
from tests.support.webhook import eventually

USER, PASSWORD = "me", "hunter2"


@contextmanager
def real_registry(folder, images, *, secured=False):
    """Yield the host of a registry that holds some `Images`. Secured: TLS by ca.crt, and a password."""
    (port,) = free_ports(1)
    host, ca = f"127.0.0.1:{port}", folder / "ca.crt"
    config = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": host}}
    if secured:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(ca)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
        config["http"]["tls"] = dict.fromkeys(("certificate", "key"), str(folder / "tls.pem"))
        hashed = run("python", "-c", f"import bcrypt; print(bcrypt.hashpw(b'{PASSWORD}', bcrypt.gensalt(4)).decode())")
        users = write(folder / "users", f"{USER}:{hashed.stdout}")
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(users)}}

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (folder / "registry.log").open("w") as log:
        process = subprocess.Popen(
            [tool("docker-registry"), "serve", write(folder / "registry.yaml", config)], stdout=log, stderr=log
        )
    try:
        eventually(is_listening)
        http = urllib3.PoolManager(**({"ca_certs": str(ca)} if secured else {}))
        _push(http, f"{'https' if secured else 'http'}://{host}", images)
        yield host
    finally:
        process.kill()
        process.wait()


def _push(http, base, images):
    login = urllib3.make_headers(basic_auth=f"{USER}:{PASSWORD}")
    for path, (media_type, body) in images.paths.items():
        url = base + path
        if "/blobs/" in path:
            started = http.request("POST", f"{url.rpartition('/')[0]}/uploads/", headers=login)
            url, media_type = f"{started.headers['Location']}&digest={digest_of(body)}", "application/octet-stream"
        response = http.request("PUT", url, body=body, headers={**login, "Content-Type": media_type})
        assert response.status == 201, response.data
