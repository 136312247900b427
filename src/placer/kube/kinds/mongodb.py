"""MongoDB's community operator."""

from __future__ import annotations

from placer.kube.expressions import Number, plus
from placer.kube.kinds.parts import POD, Listing
from placer.kube.pod_spec_paths import Contents, Pods, PodSpecPath

KINDS: Listing = {
    "mongodbcommunity.mongodb.com/MongoDBCommunity": (
        PodSpecPath(
            f"spec.statefulSet.{POD}",
            requires="spec",
            component="mongod",
            contents=Contents(main=("mongod",), supplied=True),
            pods=Pods(count=plus(Number("/spec.members"), Number("/spec.arbiters", 0)), stateful=True),
        ),
    ),
}
