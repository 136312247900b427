"""MongoDB's community operator."""

from __future__ import annotations

from placer.kube.formulas import Number, plus
from placer.kube.kinds.parts import POD, Listing
from placer.kube.sites import Contents, Pods, Site

KINDS: Listing = {
    "mongodbcommunity.mongodb.com/MongoDBCommunity": (
        Site(
            f"spec.statefulSet.{POD}",
            requires="spec",
            component="mongod",
            contents=Contents(main=("mongod",), supplied=True),
            pods=Pods(count=plus(Number("/spec.members"), Number("/spec.arbiters", 0)), stateful=True),
        ),
    ),
}
