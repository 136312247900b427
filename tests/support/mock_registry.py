"""A registry on loopback that can misbehave in ways that a real one will not on demand."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


def digest_of(body):
    return "sha256:" + hashlib.sha256(body).hexdigest()


def platform(name):
    return dict(zip(("os", "architecture", "variant"), name.split("/"), strict=False))


class Images:
    """Builds images as the paths that serve them, children before parents."""

    def __init__(self):
        self.paths = {}

    def _store(self, repository, kind, data, media_type, tag=None):
        body = json.dumps(data).encode()
        for version in filter(None, (digest_of(body), tag)):
            self.paths[f"/v2/{repository}/{kind}/{version}"] = media_type, body
        return {"mediaType": media_type, "digest": digest_of(body), "size": len(body)}

    def single(self, repository, name, tag=None, config_type=CONFIG):
        config = self._store(
            repository, "blobs", {**platform(name), "rootfs": {"type": "layers", "diff_ids": []}}, config_type
        )
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": []}
        return self._store(repository, "manifests", manifest, MANIFEST, tag)

    def index(self, repository, entries, tag=None, media_type=INDEX):
        """An entry is a platform's name, or a descriptor as it is to be listed."""
        listed = [
            {**self.single(repository, each), "platform": platform(each)} if isinstance(each, str) else each
            for each in entries
        ]
        return self._store(
            repository, "manifests", {"schemaVersion": 2, "mediaType": media_type, "manifests": listed}, media_type, tag
        )

    def attestation(self, repository):
        marks = {
            "annotations": {"vnd.docker.reference.type": "attestation-manifest"},
            "platform": platform("unknown/unknown"),
        }
        return {**self.single(repository, "unknown/unknown"), **marks}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            # As Go's servers do, answer a TLS handshake in plain text.
            if self.rfile.peek(1)[:1] == b"\x16":
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            else:
                super().handle()
        except OSError:
            pass

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)
        return True

    def serve(self):
        registry = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        registry.requests.append(request := Request(self.command, self.path, dict(self.headers), body))
        time.sleep(registry.latency)
        if registry.intercept(self, request):
            return
        if self.path in registry.images.paths:
            media_type, content = registry.images.paths[self.path]
            self.reply(200, content, {"Content-Type": media_type, "Docker-Content-Digest": digest_of(content)})
        else:
            self.reply(200 if self.path == "/v2/" else 404)

    do_GET = do_HEAD = do_POST = do_CONNECT = serve

    def log_message(self, *_):
        pass


class MockRegistry(ThreadingHTTPServer):
    """`intercept` may answer a request itself, by returning true."""

    request_queue_size = 128

    def __init__(self, latency=0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.images, self.requests, self.latency = Images(), [], latency
        self.intercept = lambda handler, request: False
        self.connections = 0

    def verify_request(self, *_):
        self.connections += 1
        return True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
