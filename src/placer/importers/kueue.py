"""Kueue's resource flavors."""

from __future__ import annotations

from placer.importers.imported import Imported, Importer, exact, for_each, of_kind
from placer.profile.fields import ProfileField
from placer.profile.model import Pool
from placer.profile.reader import read_taints, read_toleration


def _resource_flavor(item: ProfileField, result: Imported) -> None:
    spec = item["spec"]
    taints, tolerations = (
        exact(read_taints(spec["nodeTaints"])),
        tuple(map(read_toleration, spec["tolerations"].items())),
    )
    result.add(
        Pool(
            name=item["metadata"]["name"].word(),
            labels=spec["nodeLabels"].labels(),
            taints=taints,
            tolerations=tolerations,
        )
    )


IMPORTERS = (Importer("Kueue ResourceFlavor", of_kind("kueue.x-k8s.io/ResourceFlavor"), for_each(_resource_flavor)),)
