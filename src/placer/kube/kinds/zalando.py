"""Zalando's Postgres operator."""

from __future__ import annotations

from placer.kube.expressions import Number, has
from placer.kube.kinds.parts import Listing
from placer.kube.pod_spec_paths import AFFINITY, Contents, Fields, Hazard, Pods, PodSpecPath

# Its nodeAffinity stands in the spec itself. Its resources take only some names, and only as strings.
_FIELDS = Fields(selector=None, affinity=".")
_CONTENTS = Contents(
    containers=("sidecars[*]",), supplied=True, images=("dockerImage",), sized=False, also_read=("resources",)
)
_BACKUPS = Hazard(
    (AFFINITY,),
    "the logical backup job takes these tolerations but not this nodeAffinity, so it may run on any node",
    when=has("enableLogicalBackup"),
)

KINDS: Listing = {
    "acid.zalan.do/postgresql": (
        PodSpecPath(
            "spec",
            fields=_FIELDS,
            hazards=(_BACKUPS,),
            caution="any tolerations here replace the `toleration` in the operator's configuration, if it has one",
            contents=_CONTENTS,
            pods=Pods(count=Number("numberOfInstances"), stateful=True, given_labels={"cluster-name": "{name}"}),
        ),
    ),
}
