"""Run `placer serve` on loopback."""

import base64
import http.client
import json
import re
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import jsonpatch
import trustme

from tests.support.helpers import PLACER, write


def eventually(probe, seconds=60):
    """Return the first true result of a probe."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def review(pod, namespace="shop", **request):
    kind = {"group": "", "version": "v1", "kind": "Pod"}
    body = {"uid": "u1", "kind": kind, "operation": "CREATE", "namespace": namespace, "object": pod, **request}
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": body}).encode()


def with_limits(script="", **limits):
    """Return a program that is placer with other limits, so that no test waits for the real ones."""
    lines = [f"limits.{name}; limits.{name} = {value!r}" for name, value in limits.items()]
    source = ["from placer.webhook import limits", *lines, script, "from placer.cli import main", "main()"]
    return [sys.executable, write("placer_with_limits.py", "\n".join(source))]


class Webhook:
    def __init__(self, *options, program=PLACER):
        command = program if isinstance(program, list) else [program]
        self.new_certificate()
        self.log = Path("serve.log").absolute()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "serve", "--cert", "tls.crt", "--key", "tls.key", "--port", "0", *options], stderr=log
            )
        eventually(lambda: "Listening" in self.log.read_text() or self.process.poll() is not None)
        found = re.search(r"https://127\.0\.0\.1:(\d+)", self.log.read_text())
        assert found, self.log.read_text()
        self.port = int(found[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def new_certificate(self):
        self.authority = trustme.CA()
        issued = self.authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path("tls.crt")
        issued.private_key_pem.write_to_path("tls.key")
        self.tls = ssl.create_default_context(cadata=self.authority.cert_pem.bytes().decode())

    def connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=30)

    def request(self, method, path, body=None):
        connection = self.connect()
        try:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    @staticmethod
    def head(length):
        """Return the head of a review whose body has a length."""
        return b"POST /mutate HTTP/1.1\r\nHost: placer\r\nContent-Length: %d\r\n\r\n" % length

    def open(self, start):
        """Return a TLS socket that has sent some bytes."""
        connection = self.tls.wrap_socket(
            socket.create_connection(("127.0.0.1", self.port), 30), server_hostname="127.0.0.1"
        )
        connection.sendall(start)
        return connection

    def metric(self, name):
        return int(re.search(rf"^{re.escape(name)} (\d+)$", self.request("GET", "/metrics")[1], re.M)[1])

    def workers(self):
        """Return the ids of the server's child processes."""
        if sys.platform == "linux":
            children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        else:
            children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True, text=True).stdout
        return [int(each) for each in children.split()]

    def admit(self, pod, **request):
        """Return the pod as admitted, and the response."""
        status, text = self.request("POST", "/mutate", review(pod, **request))
        response = json.loads(text)["response"]
        assert (status, response["uid"]) == (200, "u1")
        patch = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
        return jsonpatch.apply_patch(pod, patch), response
