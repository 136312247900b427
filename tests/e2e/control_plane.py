"""etcd, kube-apiserver, kube-scheduler and kube-controller-manager on loopback, with no kubelet."""

import itertools
import json
import secrets
import subprocess

import trustme
import urllib3

from tests.e2e.tools import free_ports, run, tool
from tests.support.helpers import write
from tests.support.webhook import eventually

FAST = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=2000", "--kube-api-burst=2000"]
CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "job")


class ControlPlane:
    def __init__(self, folder, *, admission=(), controllers=(), flags=None):
        """`admission` and `controllers` add to the usual ones; `flags` maps a program's name to more of its flags."""
        self.flags = flags or {}
        self.admission, self.controllers = admission, (*CONTROLLERS, *controllers)
        self.folder, self.processes, self.numbers = folder, {}, itertools.count()
        self.namespace = "default"
        self.kubeconfig = folder / "kubeconfig"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def _spawn(self, name, *args):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [tool(name), *map(str, args), *self.flags.get(name, ())]
            # Less garbage collection saves time. The scheduler stays as it ships, since a benchmark measures it.
            env = {} if name == "kube-scheduler" else {"GOGC": "300"}
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log, env=env)

    def start(self):
        folder, token = self.folder, secrets.token_hex()
        client, peer, port = free_ports(3)
        etcd, peers, self.url = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}", f"https://127.0.0.1:{port}"
        authority, (ca, cert, key) = trustme.CA(), (folder / name for name in ("ca.crt", "tls.crt", "tls.key"))
        issued = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
        for pem, path in ((authority.cert_pem, ca), (issued.cert_chain_pems[0], cert), (issued.private_key_pem, key)):
            pem.write_to_path(path)
        config = {
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(ca)}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        write(self.kubeconfig, {"apiVersion": "v1", "kind": "Config", "current-context": "test", **config}).chmod(0o600)
        self._spawn(
            "etcd",
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
        )
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--tls-cert-file={cert}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={write(folder / 'tokens', f'{token},admin,1,system:masters')}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://localhost",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            f"--enable-admission-plugins={','.join(self.admission)}",
            "--allow-privileged",
        )
        self._http = urllib3.PoolManager(
            ca_certs=str(ca), maxsize=16, headers={"Authorization": f"Bearer {token}"}, retries=False, timeout=60
        )
        eventually(self._is_ready, 180)
        self._spawn("kube-scheduler", f"--kubeconfig={self.kubeconfig}", *FAST)
        controllers = f"--controllers={','.join(self.controllers)}"
        self._spawn("kube-controller-manager", f"--kubeconfig={self.kubeconfig}", controllers, *FAST)

    def _is_ready(self):
        assert all(each.poll() is None for each in self.processes.values()), (
            f"a server stopped; see the logs in {self.folder}"
        )
        try:
            return self._http.request("GET", f"{self.url}/readyz").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def stop(self):
        for process in reversed(self.processes.values()):
            process.kill()
            process.wait()

    def watch(self, path):
        """Yield each change to a collection, starting with what it holds, until the server ends the watch."""
        response = self._http.request("GET", f"{self.url}{path}?watch=true", preload_content=False, timeout=None)
        rest = b""
        for block in response.stream(None):
            *lines, rest = (rest + block).split(b"\n")
            yield from map(json.loads, lines)

    def call(self, method, path, body=None, *, check=True, content_type="application/json"):
        response = self._http.request(
            method,
            self.url + path.replace("{ns}", f"namespaces/{self.namespace}"),
            body=None if body is None else json.dumps(body),
            headers={**self._http.headers, "Content-Type": content_type},
        )
        self.warnings = response.headers.getlist("Warning")
        assert not check or response.status < 300, response.data
        return json.loads(response.data) if response.data.startswith(b"{") else {"kind": "Status"}

    def kubectl(self, *args, **options):
        return run(
            "kubectl",
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder / 'cache'}",
            "-n",
            self.namespace,
            *args,
            **options,
        )

    def reset(self):
        """Remove every node and workload, and move to a new namespace."""
        for kind in ("deployments", "replicasets", "statefulsets", "daemonsets"):
            self.call("DELETE", f"/apis/apps/v1/{{ns}}/{kind}")
        self.call("DELETE", "/apis/batch/v1/{ns}/jobs?propagationPolicy=Background")
        self.call("DELETE", "/api/v1/{ns}/pods?gracePeriodSeconds=0")
        self.call("DELETE", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations")
        self.call("DELETE", "/api/v1/nodes")
        self.namespace = f"test-{next(self.numbers)}"
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})

    def add_nodes(self, *nodes):
        """Create nodes, and return once the scheduler has seen them and no others."""
        for node in nodes:
            self.call("POST", "/api/v1/nodes", node)
        # The scheduler learns of nodes in order, so a pod that binds to a last one proves the rest.
        name = f"canary-{next(self.numbers)}"
        self.call(
            "POST",
            "/api/v1/nodes",
            {
                "metadata": {"name": name, "labels": {name: ""}},
                "spec": {"taints": [{"key": name, "effect": "NoSchedule"}]},
                "status": {"allocatable": {"pods": "1"}},
            },
        )
        spec = {"containers": [{"name": "a", "image": "a"}], "nodeSelector": {name: ""}, "tolerations": [{"key": name}]}
        pods = "/api/v1/namespaces/default/pods"
        self.call("POST", pods, {"metadata": {"name": name}, "spec": spec})
        eventually(lambda: self.call("GET", f"{pods}/{name}")["spec"].get("nodeName"))
        self.call("DELETE", f"{pods}/{name}?gracePeriodSeconds=0")
        self.call("DELETE", f"/api/v1/nodes/{name}")

    def pods(self):
        return self.call("GET", "/api/v1/{ns}/pods")["items"]

    def create_pod(self, template, *, dry_run=False, check=True):
        """Create a pod, under a new name, from a Pod or a pod template."""
        name = f"pod-{next(self.numbers)}"
        metadata = {**template.get("metadata", {}), "name": name, "namespace": self.namespace}
        body = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        return self.call(
            "POST", "/api/v1/{ns}/pods?fieldValidation=Strict" + "&dryRun=All" * dry_run, body, check=check
        )

    def schedule(self, *templates):
        """Create pods, and return the node of each, or None where the scheduler finds none."""
        names = [self.create_pod(each)["metadata"]["name"] for each in templates]

        def decided():
            pods = {each["metadata"]["name"]: each for each in self.pods()}
            return all(pods[name]["status"].get("conditions") for name in names) and pods

        pods = eventually(decided, 180)
        return [pods[name]["spec"].get("nodeName") for name in names]

    def bound(self, app):
        """Wait for the controllers to make a pod with an `app` label and for it to bind."""

        def nodes():
            return {
                each["spec"].get("nodeName")
                for each in self.pods()
                if each["metadata"].get("labels", {}).get("app") == app
            } - {None}

        return eventually(nodes)
