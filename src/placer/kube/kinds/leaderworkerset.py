"""LeaderWorkerSet."""

from __future__ import annotations

from placer.kube.expressions import If, Number, plus, present, times
from placer.kube.kinds.parts import REPLICAS, Listing
from placer.kube.pod_spec_paths import Pods, PodSpecPath

_GROUP = "spec.leaderWorkerTemplate"
_LABELS = {"leaderworkerset.sigs.k8s.io/name": "{name}"}
# The size counts the leader, which is made from the workers' template unless it has its own.
_WORKERS = plus(Number(f"/{_GROUP}.size", 1), If(present(f"/{_GROUP}.leaderTemplate"), -1, 0))

KINDS: Listing = {
    "leaderworkerset.x-k8s.io/LeaderWorkerSet": (
        PodSpecPath(
            f"{_GROUP}.leaderTemplate.spec", component="leader", pods=Pods(count=REPLICAS.count, given_labels=_LABELS)
        ),
        PodSpecPath(
            f"{_GROUP}.workerTemplate.spec",
            component="worker",
            pods=Pods(count=times(REPLICAS.count, _WORKERS), given_labels=_LABELS),
        ),
    ),
}
