"""OpenKruise."""

from __future__ import annotations

from placer.kube.kinds.parts import POD, REPLICAS, Listing
from placer.kube.pod_spec_paths import Pods, PodSpecPath

KINDS: Listing = {
    "apps.kruise.io/CloneSet StatefulSet": (PodSpecPath(POD, pods=REPLICAS),),
    "apps.kruise.io/DaemonSet": (PodSpecPath(POD, pods=Pods(daemon=True)),),
}
