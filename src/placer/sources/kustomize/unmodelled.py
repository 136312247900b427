"""What a build holds that placer does not model, and which objects each such thing could affect."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from placer.core.locations import Location, Route, dotted
from placer.kube import pod_fields
from placer.kube.field_tables.table import Unmodelled
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, leaves
from placer.pipeline.registry import is_expanded
from placer.sources.kustomize.field_specs import FieldSpec, bears_on_placement, matched_by, seen_by
from placer.sources.kustomize.patch_files import SourcePosition
from placer.sources.kustomize.patches import PatchTarget
from placer.sources.kustomize.transformers import Data, Opaque
from placer.sources.kustomize.variables import has_variable, is_left_alone

_CUSTOM_KINDS = PatchTarget(group=r".+\..+")
_BUILD_MARKS = (
    "labels.app.kubernetes.io/managed-by",
    "annotations.config.kubernetes.io/origin",
    "annotations.alpha.config.kubernetes.io/transformations",
)
_VAR = re.compile(r"\$\$|\$\(([^)]*)\)")
_IN_CONTAINERS = (("args",), ("command",), ("env", "value"), ("volumeMounts", "mountPath"))
_VAR_FIELDS = [
    FieldSpec(("metadata", "labels")),
    FieldSpec(("metadata", "annotations")),
    FieldSpec(("spec", "template", "metadata", "annotations"), "Deployment"),
    *(
        FieldSpec((*pod, "spec", containers, *field), kind)
        for pod, kinds in {
            (): ["Pod"],
            ("spec", "template"): ["DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"],
            ("spec", "jobTemplate", "spec", "template"): ["CronJob"],
        }.items()
        for kind in kinds
        for containers in ("containers", "initContainers")
        for field in _IN_CONTAINERS
    ),
]
"""Where in a workload kustomize fills in vars, unless `configurations` adds more."""
_DECIDING_MARK = re.compile(r"placer/|(kueue\.x-k8s\.io|volcano\.sh|karpenter\.sh)/|hardware-profile")
_SCHEDULER_READS = {*pod_fields.SPEC, "nodeName", "claimName", "storageClassName", "hostPort", "values", "valuesObject"}
_SCHEDULER_READS -= {"containers", "initContainers", "volumes"}


def steps_for(found: Iterable[Unmodelled], position: SourcePosition, data: Data, *, is_ignored: bool) -> list[Opaque]:
    """Return a step for each field that a table has found in some data."""
    steps = []
    for each in found:
        target, keys, entry = None, tuple[str, ...](), as_map(get(data, each.route[:-1]))
        match each.route if each.is_known else ():
            case ("openapi" | "crds", *_):
                target = _CUSTOM_KINDS
            case (*_, "buildMetadata"):
                keys = ("expr", *_BUILD_MARKS)
            case (*_, "tagSuffix"):
                keys = ("expr", "image")
            case (*patch, "options", "allowKindChange"):
                target = PatchTarget.in_entry(as_map(get(data, tuple(patch))))
            case ("spec", "ignore", _, "paths"):
                paths = [as_text(path).strip("/").replace("/", ".") for path in as_list(entry["paths"])]
                if not any(not path or bears_on_placement(path) for path in paths):
                    continue
                target = PatchTarget.in_entry(entry)
        where = position.at(*each.route).where
        steps.append(
            Opaque(where=where, why=each.problem, target=target, seen_by=keys, is_unmodelled=True, is_silent=is_ignored)
        )
    return steps


class Configured(Struct, frozen=True):
    """A field spec in a file of `configurations`."""

    where: Location
    spec: FieldSpec
    writers: tuple[str, ...]
    """The keys of a kustomization that write there."""


class Settings(Struct, frozen=True, kw_only=True):
    """What a kustomization gives to the whole of any build that takes it in, even to objects that it does not list."""

    keys: frozenset[str] = frozenset()
    """Those that it sets."""
    vars: dict[str, Location] = {}
    var_fields: Sequence[FieldSpec] = ()
    configured: Sequence[Configured] = ()
    post_build: Location | None = None
    """Where Flux is told to fill in variables."""

    @classmethod
    def together(cls, parts: Sequence[Settings]) -> Settings:
        """Return those of a whole build."""
        keys = frozenset(key for each in parts for key in each.keys)
        return cls(
            keys=keys,
            vars={name: where for each in parts for name, where in each.vars.items()},
            var_fields=[spec for each in parts for spec in each.var_fields],
            configured=[field for each in parts for field in each.configured if keys.intersection(field.writers)],
            post_build=next(filter(None, (each.post_build for each in parts)), None),
        )

    def steps_on(self, obj: Data) -> Iterator[Opaque]:
        """Yield a step for each way in which they change a built object further."""
        for each in self.configured:
            # The labels that pods select each other by follow the pods' own.
            if each.spec.keys[-2:] != ("labelSelector", "matchLabels") and each.spec.reaches(obj):
                path = ".".join(each.spec.keys)
                why = f"placer does not model this entry of `configurations` (it has kustomize write to {path})"
                yield Opaque(where=each.where, why=why, seen_by=seen_by(path), is_unmodelled=True)
        # A release reports its own variables.
        post_build = self.post_build if not is_expanded(identify(obj)) else None
        post_build = post_build if post_build and not is_left_alone(obj) else None
        for route, value in leaves(obj) if self.vars or post_build else ():
            if not isinstance(value, str) or "$" not in value:
                continue
            # A placeholder in a scheduling field is reported as one.
            if post_build and has_variable(value):
                yield _filling(post_build, "spec.postBuild", route, _matched_by(route))
            for name in filter(self.vars.__contains__, _VAR.findall(value)):
                if any(spec.covers(route) and spec.picks(obj) for spec in (*_VAR_FIELDS, *self.var_fields)):
                    keys = () if _SCHEDULER_READS.intersection(route) else _matched_by(route)
                    yield _filling(self.vars[name], f"the var {name}", route, keys)


def _matched_by(route: Route) -> tuple[str, ...]:
    match route:
        case (*_, "labels" | "annotations" as marks, str(key)):
            return () if _DECIDING_MARK.search(key) else ("expr", f"{marks}.{key}")
        case ("metadata", "name") | (*_, "image"):
            return matched_by(dotted(route))
    # A namespace with a variable in it counts as unknown.
    return ("expr",)


def _filling(where: Location, what: str, route: Route, keys: tuple[str, ...]) -> Opaque:
    why = f"placer does not model {what} (it fills in {dotted(route)})"
    return Opaque(where=where, why=why, seen_by=keys, is_unmodelled=True)
