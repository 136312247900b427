"""Derive a `kinds:` entry from a CustomResourceDefinition's schema."""

from __future__ import annotations

from collections.abc import Sequence

from placer.importers.imported import Imported
from placer.kube import kinds, schemas
from placer.profile.fields import ProfileField


def recognises(kind: str, _: ProfileField) -> bool:
    """Whether an object is a CRD."""
    return kind == "apiextensions.k8s.io/CustomResourceDefinition"


def read(items: Sequence[ProfileField], result: Imported) -> None:
    """Add an entry for each CRD that has scheduling fields. At least one must."""
    for item in items:
        spec = item["spec"]
        group, kind = spec["group"].word(), spec["names"]["kind"].word()
        if found := schemas.outlines(item.value):
            result.kinds[f"{group}/{kind}"] = [each.entry() for each in found]
            known = "placer knows this kind already, and in more detail; this entry would replace that."
            result.comments[f"{group}/{kind}"] = [known] if (group, kind) in kinds.KNOWN else []
    if not result.kinds:
        raise items[0].error(
            "its schema shows no tolerations or containers; if it holds a pod spec all the same, "
            'add it to a profile by hand: kinds: {GROUP/KIND: ["spec.template.spec"]}'
        )
