"""OpenKruise."""

from __future__ import annotations

from placer.kube.kinds.parts import POD, REPLICAS, Listing
from placer.kube.sites import Pods, Site

KINDS: Listing = {
    "apps.kruise.io/CloneSet StatefulSet": (Site(POD, pods=REPLICAS),),
    "apps.kruise.io/DaemonSet": (Site(POD, pods=Pods(daemon=True)),),
}
