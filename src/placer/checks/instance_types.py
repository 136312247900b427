"""An AzureML InstanceType whose pods no node can run. AzureML makes the pods, so there is no manifest to judge."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from placer.checks.model import Problem, Scene
from placer.kube import quantities
from placer.kube.affinity import equalities
from placer.kube.needs import Constraints, Needs
from placer.kube.paths import get, text_map
from placer.kube.requests import amounts
from placer.kube.taints import Fit, Toleration, given_tolerations
from placer.scheduler.filters import judge

_PREFIX = "ml.azure.com/"
_TOLERATIONS = (
    *(Toleration(_PREFIX + name, "Equal", "true") for name in ("amlarc", "amlarc-workload")),
    # Each of these is tolerated with the name of the workload's own, which an InstanceType does not give.
    *(Toleration(_PREFIX + name, "Exists") for name in ("resource-group", "workspace", "compute")),
    *given_tolerations((), daemon=False, host_network=False),
)


def check(scene: Scene) -> Iterator[Problem]:
    """Judge the pod that AzureML makes from each InstanceType in the input."""
    for piece, found in scene.inventory.held("amlarc.azureml.com", "InstanceType") if scene.targets else ():
        needs = _needs(found.data)
        verdicts = {name: judge(needs, target) for name, target in scene.targets.items()}
        if any(verdict.fit is not Fit.BLOCKED for verdict in verdicts.values()):
            continue
        lines = [f"{name}: {'; '.join(each.text for each in own.deciding)}" for name, own in verdicts.items()]
        tainted = [name for name, own in verdicts.items() if all(each.taint for each in own.deciding)]
        fix = "change its nodeSelector or resources to suit some nodes"
        if tainted:
            fix = (
                f"an InstanceType takes no tolerations, so replace the taints of {tainted[0]} with "
                f"{_PREFIX}amlarc-workload=true:NoSchedule, which AzureML tolerates"
            )
        message = "\n".join(["no node can run the pods that AzureML makes from it", *lines])
        yield Problem(("spec",), message, fix, where=piece.locate(found, ("spec",)), identity=found.identity)


def _needs(data: dict[str, Any]) -> Needs:
    resources = get(data, ("spec", "resources"))
    asked = {**amounts(resources, "limits"), **amounts(resources, "requests")}
    return Needs(
        Constraints(equalities(text_map(get(data, ("spec", "nodeSelector"))))),
        _TOLERATIONS,
        tuple(sorted((name, quantities.as_scheduled(name, amount)) for name, amount in asked.items() if amount > 0)),
    )
