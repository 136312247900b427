"""Argo CD's ApplicationSet controller and repo-server, on loopback."""

import subprocess
import tarfile
from contextlib import contextmanager

from tests.e2e.tools import free_ports, tool
from tests.support.helpers import listed, write
from tests.support.simulating import made
from tests.support.webhook import eventually

NAMESPACE = "argocd"
API = f"/apis/argoproj.io/v1alpha1/namespaces/{NAMESPACE}"


def _install(plane, corpus, folder):
    with tarfile.open(corpus / "schemas.tar.xz") as archive:
        for member in (each for each in archive if "argo-cd" in each.name):
            plane.kubectl("apply", "--server-side", "-f", "-", stdin=archive.extractfile(member).read().decode())
    eventually(
        lambda: plane.kubectl("wait", "--for=condition=Established", "crd", "--all", check=False).returncode == 0, 60
    )
    settings = [made("v1", "ConfigMap", "argocd-cm", NAMESPACE), made("v1", "Secret", "argocd-secret", NAMESPACE)]
    settings[1]["stringData"] = {"server.secretkey": "test"}
    for each in settings:
        each["metadata"]["labels"] = {"app.kubernetes.io/part-of": "argocd"}
    anything = {"sourceRepos": ["*"], "destinations": [{"namespace": "*", "server": "*"}]}
    project = made("argoproj.io/v1alpha1", "AppProject", "default", NAMESPACE, spec=anything)
    plane.namespace = NAMESPACE
    objects = listed(made("v1", "Namespace", NAMESPACE), *settings, project)
    plane.kubectl("apply", "-f", write(folder / "settings.json", objects))


@contextmanager
def controller(plane, corpus, folder):
    _install(plane, corpus, folder)
    redis, repos, *others = free_ports(6)
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "KUBECONFIG": str(plane.kubeconfig),
        "ARGOCD_GPG_ENABLED": "false",
        "ARGOCD_ASK_PASS_SOCK": str(folder / "ask"),
    }
    addresses = (
        f"--{name}-addr=127.0.0.1:{port}"
        for name, port in zip(("metrics", "probe", "webhook"), others[1:], strict=True)
    )
    commands = {
        "redis": [tool("redis-server"), "--bind", "127.0.0.1", "--port", redis, "--save", ""],
        "argocd-repo-server": [
            *(tool("argocd"), "--address=127.0.0.1", f"--port={repos}", "--metrics-address=127.0.0.1"),
            *(f"--metrics-port={others[0]}", f"--redis=127.0.0.1:{redis}", "--disable-tls"),
        ],
        "argocd-applicationset-controller": [
            *(tool("argocd"), f"--namespace={NAMESPACE}", f"--argocd-repo-server=127.0.0.1:{repos}"),
            *("--repo-server-plaintext", *addresses),
        ],
    }
    processes = []
    try:
        for name, command in commands.items():
            with (folder / f"{name}.log").open("w") as log:
                own = {**env, "ARGOCD_BINARY_NAME": name}
                processes.append(subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=own, cwd=folder))
            if name == "argocd-repo-server":
                eventually(lambda: "is listening" in (folder / "argocd-repo-server.log").read_text(), 60)
        yield
    finally:
        for each in processes:
            each.kill()
            each.wait()


def generated(plane, application_set):
    """Return the Applications that the controller makes of a set, by name; None if it refuses the set."""
    name = application_set["metadata"]["name"]
    plane.call("POST", f"{API}/applicationsets", application_set)

    def conditions():
        listed = plane.call("GET", f"{API}/applicationsets/{name}").get("status", {}).get("conditions", ())
        return {each["type"] for each in listed if each["status"] == "True"}

    eventually(lambda: conditions() & {"ResourcesUpToDate", "ErrorOccurred"}, 90)
    is_refused, items = "ErrorOccurred" in conditions(), plane.call("GET", f"{API}/applications")["items"]
    own = {each["metadata"]["name"]: each for each in items if each["metadata"]["ownerReferences"][0]["name"] == name}
    plane.call("DELETE", f"{API}/applicationsets/{name}")
    return None if is_refused else own
