"""OpenShift's own kinds."""

from __future__ import annotations

from placer.kube.kinds.parts import (
    POD,
    REPLICAS,
    Listing,
)
from placer.kube.sites import (
    Site,
)

_DEPLOYMENT = (Site(POD, pods=REPLICAS),)

KINDS: Listing = {
    "apps.openshift.io/DeploymentConfig": _DEPLOYMENT,
    "/DeploymentConfig": _DEPLOYMENT,
}
