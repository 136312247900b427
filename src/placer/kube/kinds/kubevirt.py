"""KubeVirt's virtual machines."""

from __future__ import annotations

from placer.kube.formulas import (
    If,
    Is,
    either,
)
from placer.kube.kinds.parts import (
    POD,
    Listing,
    no_containers,
)
from placer.kube.sites import (
    Pods,
    Site,
)

_MACHINE = no_containers(sized=False)
_HALTED = either(Is("/spec.running", ("false",)), Is("/spec.runStrategy", ("Halted",)))

KINDS: Listing = {
    "kubevirt.io/VirtualMachine": (Site(POD, contents=_MACHINE, pods=Pods(count=If(_HALTED, 0, 1))),),
    "kubevirt.io/VirtualMachineInstance": (
        Site("spec", contents=_MACHINE, pods=Pods(count=1, labels="/metadata.labels")),
    ),
}
