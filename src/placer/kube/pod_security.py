"""What the Pod Security levels `baseline` and `restricted` forbid in a pod."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from placer.core.locations import Route
from placer.kube.paths import as_list, as_map, as_text, find, get, steps
from placer.kube.workloads import Workload

ENFORCE = "pod-security.kubernetes.io/enforce"
BASELINE, RESTRICTED = "baseline", "restricted"
_LATEST = 1000
_CONTEXT = "securityContext"
_PROFILES = ("RuntimeDefault", "Localhost")
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP
SETUID SYS_CHROOT"""
_SYSCTLS = {
    0: """kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies net.ipv4.ping_group_range
    net.ipv4.ip_unprivileged_port_start""",
    27: "net.ipv4.ip_local_reserved_ports",
    29: """net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl
    net.ipv4.tcp_keepalive_probes""",
    32: "net.ipv4.tcp_rmem net.ipv4.tcp_wmem",
}
"""Those that are allowed, by the minor version of Kubernetes that first allows them."""
_VOLUMES = "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret"
_HANDLERS = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop")


class Level(NamedTuple):
    """What a namespace enforces."""

    name: str
    minor: int
    """The version of Kubernetes whose rules hold."""

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> Level | None:
        """Read a Namespace's labels. None allows everything."""
        pinned = re.fullmatch(r"v1\.(\d{1,3})", labels.get(f"{ENFORCE}-version", ""))
        name = labels.get(ENFORCE, "")
        return cls(name, int(pinned[1]) if pinned else _LATEST) if name in (BASELINE, RESTRICTED) else None


class Breach(NamedTuple):
    """A field that a level does not allow as it is."""

    route: Route
    demand: str = ""
    """The value that it lacks, which a mutating webhook may supply. Empty for a value that is forbidden."""
    is_sure: bool = True
    """False if that depends on the API server's version."""


def breaches(workload: Workload, level: Level) -> Iterator[Breach]:
    """Yield all that a level does not allow in a workload that is written as a pod spec."""
    pod = (workload.route, workload.spec)
    containers = [(each.route, each.data) for each in workload.containers()]
    yield from _baseline(pod, containers, level.minor)
    route = (*workload.route[:-1], "metadata", "annotations")
    for key, value in as_map(get(workload.obj, route)).items():
        if str(key).startswith(_APP_ARMOR) and not re.match("$|runtime/default$|localhost/", as_text(value)):
            yield Breach((*route, key))
    if level.name == RESTRICTED:
        yield from _restricted(pod, containers, level.minor)


_Part = tuple[Route, dict[str, Any]]


def _unless(parts: list[_Part], path: str, *allowed: Any, is_sure: bool = True) -> Iterator[Breach]:
    """Yield a breach for each value on a path but those that are allowed."""
    for route, data in parts:
        yield from (Breach(at, "", is_sure) for at, value in find(data, steps(path), route) if value not in allowed)


def _baseline(pod: _Part, containers: list[_Part], minor: int) -> Iterator[Breach]:
    both = [pod, *containers]
    for key in ("hostNetwork", "hostPID", "hostIPC"):
        yield from _unless([pod], key, False)
    yield from _unless([pod], "volumes[*].hostPath")
    yield from _unless(containers, "ports[*].hostPort", 0)
    yield from _unless(containers, f"{_CONTEXT}.privileged", False)
    yield from _unless(containers, f"{_CONTEXT}.capabilities.add[*]", *_CAPABILITIES.split())
    yield from _unless(containers, f"{_CONTEXT}.procMount", "Default", is_sure=pod[1].get("hostUsers") is not False)
    yield from _unless(both, f"{_CONTEXT}.windowsOptions.hostProcess", False)
    yield from _unless(both, f"{_CONTEXT}.appArmorProfile.type", *_PROFILES)
    yield from _unless(both, f"{_CONTEXT}.seccompProfile.type", *_PROFILES, is_sure=minor >= 19)
    types = ("", "container_t", "container_init_t", "container_kvm_t", *(["container_engine_t"] if minor >= 31 else []))
    yield from _unless(both, f"{_CONTEXT}.seLinuxOptions.type", *types)
    for key in ("user", "role"):
        yield from _unless(both, f"{_CONTEXT}.seLinuxOptions.{key}", "")
    # Releases keep adding to this list.
    safe = (name for since, names in _SYSCTLS.items() if minor >= since for name in names.split())
    yield from _unless([pod], f"{_CONTEXT}.sysctls[*].name", *safe, is_sure=minor <= max(_SYSCTLS))
    for path in (f"{handler}.{action}.host" for handler in _HANDLERS for action in ("httpGet", "tcpSocket")):
        yield from _unless(containers if minor >= 34 else [], path, "", is_sure=False)


def _restricted(pod: _Part, containers: list[_Part], minor: int) -> Iterator[Breach]:
    route, spec = pod
    for at, volume in find(spec, steps("volumes[*]"), route):
        sources = (key for key, value in as_map(volume).items() if value is not None)
        yield from (Breach((*at, key)) for key in sources if key not in _VOLUMES.split())
    # From 1.35, a pod in a user namespace may run as root.
    is_sure = spec.get("hostUsers") is not False
    yield from _unless([pod, *containers], f"{_CONTEXT}.runAsNonRoot", True, is_sure=is_sure)
    for at, data in (pod, *containers) if minor >= 23 else ():
        if get(data, (_CONTEXT, "runAsUser")) == 0:
            yield Breach((*at, _CONTEXT, "runAsUser"), "", is_sure)
    demands = [("runAsNonRoot", "true", [pod])]
    if minor < 25 or get(spec, ("os", "name")) != "windows":
        if minor >= 8:
            yield from _unless(containers, f"{_CONTEXT}.allowPrivilegeEscalation", False)
            demands.append(("allowPrivilegeEscalation", "false", []))
        if minor >= 19:
            demands.append(("seccompProfile.type", "RuntimeDefault", [pod]))
        for at, data in containers if minor >= 22 else ():
            yield from _unless([(at, data)], f"{_CONTEXT}.capabilities.add[*]", "NET_BIND_SERVICE")
            if "ALL" not in as_list(get(data, (_CONTEXT, "capabilities", "drop"))):
                yield Breach((*at, _CONTEXT, "capabilities", "drop"), "[ALL]")
    for path, value, outer in demands:
        for at, data in containers:
            if all(get(each, (_CONTEXT, *steps(path))) is None for _, each in (*outer, (at, data))):
                yield Breach((*at, _CONTEXT, *steps(path)), value)
