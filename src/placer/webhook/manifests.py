"""The objects that run the webhook in a cluster."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from placer import disk
from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.kube.created_pods import LABELS, NAME, OPT_IN_LABEL, opted_in
from placer.kube.objects import Object
from placer.kube.paths import get
from placer.pipeline.images import lock_path
from placer.profile.model import Profile
from placer.webhook import limits
from placer.yamltext.read import documents
from placer.yamltext.render import dump

PORT = 8443
_PROFILES, _TLS = "/etc/placer/profile", "/etc/placer/tls"


class Bundle:
    """The files that go into the ConfigMap, laid out under one folder as they are here."""

    def __init__(self, profile: Profile, extra: Sequence[str]) -> None:
        locks = [path for path in [lock_path(profile)] if os.path.exists(path)]
        paths = list(dict.fromkeys(map(os.path.abspath, [*profile.files, *locks, *extra])))
        # placer looks for the lock in its working folder too, which is the top of the bundle.
        self._top = os.path.commonpath([os.path.dirname(path) for path in paths]) if paths else os.curdir
        self.texts = {self._relative(path): disk.read_file(path).text for path in paths}
        self.working_folder = self.mounted(os.path.dirname(locks[0]) or os.curdir) if locks else _PROFILES
        for path in profile.files:
            _refuse_absolute_extends(path)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._top).replace(os.sep, "/")

    def mounted(self, path: str) -> str:
        """Return where a file is in the pod."""
        return f"{_PROFILES}/{self._relative(path)}".removesuffix("/.")

    def keys(self) -> dict[str, str]:
        """Return a ConfigMap key for each file."""
        plain = {path: re.sub(r"[^A-Za-z0-9._-]", "_", path) for path in self.texts}
        uses = Counter(plain.values())
        return {path: key if uses[key] == 1 else f"{index}-{key}" for index, (path, key) in enumerate(plain.items())}


def _refuse_absolute_extends(path: str) -> None:
    for document in documents(disk.read_file(path)):
        extends = get(document.data, ("extends",)) or get(document.data, ("spec", "extends")) or []
        for each in extends if isinstance(extends, list) else [extends]:
            if str(each).startswith(("/", "~")):
                message = "extends an absolute path, which a pod will not have; make it relative"
                raise PlacerError(message, Location(path))


def _object(api_version: str, kind: str, namespace: str, **body: Any) -> Object:
    metadata = {"name": NAME, **({"namespace": namespace} if namespace else {}), "labels": LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def _pod(image: str, args: Sequence[str], bundle: Bundle) -> Object:
    probe = {"httpGet": {"path": "/healthz", "port": "https", "scheme": "HTTPS"}}
    listen = ["--host=0.0.0.0", f"--port={PORT}", f"--cert={_TLS}/tls.crt", f"--key={_TLS}/tls.key"]
    container = {
        "name": NAME,
        "image": image,
        "command": [NAME, "serve"],
        # Kubernetes expands $(NAME) in arguments, and `$$` is its escape.
        "args": [each.replace("$", "$$") for each in (*listen, *args)],
        "workingDir": bundle.working_folder,
        "ports": [{"name": "https", "containerPort": PORT}],
        "readinessProbe": probe,
        "livenessProbe": probe,
        # The pause lets the Service stop sending reviews before the drain starts.
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", "5"]}}},
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": f"{limits.MEMORY_MIB}Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "profile", "mountPath": _PROFILES, "readOnly": True},
            {"name": "tls", "mountPath": _TLS, "readOnly": True},
        ],
    }
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    items = [{"key": key, "path": path} for path, key in bundle.keys().items()]
    return {
        "automountServiceAccountToken": False,
        # A Service named placer would otherwise fill the environment with PLACER_* variables.
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [{**spread, "labelSelector": {"matchLabels": LABELS}}],
        "containers": [container],
        "volumes": [
            {"name": "profile", "configMap": {"name": NAME, "items": items}},
            {"name": "tls", "secret": {"secretName": f"{NAME}-tls"}},
        ],
    }


def _webhook(namespace: str) -> Object:
    webhook = {
        "name": f"pods.{NAME}.{namespace}.svc",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": NAME, "namespace": namespace, "path": "/mutate"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "namespaceSelector": opted_in(namespace),
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "IfNeeded",
        "sideEffects": "None",
        "timeoutSeconds": limits.API_SERVER_SECONDS,
    }
    configuration = _object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "", webhooks=[webhook])
    configuration["metadata"]["annotations"] = {"cert-manager.io/inject-ca-from": f"{namespace}/{NAME}"}
    return configuration


def render(image: str, namespace: str, args: Sequence[str], bundle: Bundle) -> str:
    """Return everything that a cluster with cert-manager needs."""
    selector = {"matchLabels": LABELS}
    template = {"metadata": {"labels": LABELS}, "spec": _pod(image, args, bundle)}
    certificate = {
        "secretName": f"{NAME}-tls",
        "dnsNames": [f"{NAME}.{namespace}.svc"],
        "issuerRef": {"name": NAME, "kind": "Issuer"},
    }
    port = {"name": "https", "port": 443, "targetPort": "https"}
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
        _object("v1", "ConfigMap", namespace, data={key: bundle.texts[path] for path, key in bundle.keys().items()}),
        _object("cert-manager.io/v1", "Issuer", namespace, spec={"selfSigned": {}}),
        _object("cert-manager.io/v1", "Certificate", namespace, spec=certificate),
        _object("apps/v1", "Deployment", namespace, spec={"replicas": 2, "selector": selector, "template": template}),
        _object("v1", "Service", namespace, spec={"selector": LABELS, "ports": [port]}),
        _object("policy/v1", "PodDisruptionBudget", namespace, spec={"minAvailable": 1, "selector": selector}),
        _webhook(namespace),
    ]
    title = f"# Opt a namespace in with: kubectl label namespace NAME {OPT_IN_LABEL}=true\n"
    return title + "---\n".join(map(dump, objects))
