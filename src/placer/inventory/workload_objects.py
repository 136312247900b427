"""Find the objects that hold pods, and read no more than that takes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route
from placer.inventory.inputs import FileRole, InputDocument
from placer.inventory.objects import Inventory
from placer.kube import kinds
from placer.kube.field_tables.table import NOT_MODELLED, Unmodelled
from placer.kube.installations import Installation
from placer.kube.kinds import Kinds
from placer.kube.objects import IGNORE, KubeObject, ignores
from placer.kube.paths import get
from placer.kube.pod_spec_paths import PodSpecPath
from placer.kube.unknown_kinds import Reputation, Sign, makes_pods, may_show, reputation, signs
from placer.kube.workloads import ObjectOrigin, Workload, workloads

_GROUP, _DEFINITION_KIND = "apiextensions.k8s.io", "CustomResourceDefinition"
_KIND = re.compile(r"\nkind: (\w+)")
VOUCH = f"if it has no say in where pods run, add the annotation `{IGNORE}: {NOT_MODELLED}`"
_DERIVED = "placer knows this kind only from its CRD, so it placed only the pods that the object spells out"


def always(where: Location, _: Route) -> Location:
    """Locate any route at one place."""
    return where


class SkipReason(Enum):
    """Why something in the input is neither placed nor judged. Its value is the ID of its finding."""

    CHART_MISSING = "chart-missing"
    """A release could not be turned into its workloads. The detail says why."""
    CHART_TEMPLATE = "chart-template"
    GENERATED = "generated"
    """Its file must not be edited, so it is placed and judged in the kustomizations that build it."""
    GUESSED = "guessed"
    """A release was rendered without something that only the cluster has. The detail says what."""
    NO_API_VERSION = "no-api-version"
    NO_TEMPLATE = "no-template"
    NOT_MODELLED = NOT_MODELLED
    """It sets a field that placer does not follow, so the pods that it makes may differ. The detail says which."""
    OVERLAID = "overlaid"
    """The detail lists the namespaces that its overlays give it, in which the rules would decide differently."""
    OWNED = "owned"
    PATCH = "patch"
    UNKNOWN_KIND = "unknown-kind"
    UNREADABLE = "unreadable"
    NOT_RENDERED = "not-rendered"
    """An overlay could not be turned into its workloads. The detail says why."""


_COUNTED = (SkipReason.CHART_MISSING, SkipReason.GUESSED, SkipReason.NOT_MODELLED, SkipReason.NOT_RENDERED)
_WORDS = {
    SkipReason.CHART_MISSING: "{}",
    SkipReason.CHART_TEMPLATE: "no release that placer can read deploys this chart",
    SkipReason.GUESSED: "{}",
    SkipReason.GENERATED: "its file is generated, so it is taken only as its kustomizations build it",
    SkipReason.NO_API_VERSION: "it has no apiVersion",
    SkipReason.NOT_MODELLED: "{}",
    SkipReason.NO_TEMPLATE: "it holds no pod template",
    SkipReason.OVERLAID: "its overlays' namespaces ({}) decide differently, and each overlay is taken on its own",
    SkipReason.OWNED: "its controller, {}, is in the same input",
    SkipReason.PATCH: "a kustomization lists it as a patch, where a new list would replace the base's",
    SkipReason.UNKNOWN_KIND: "its kind is not known",
    SkipReason.UNREADABLE: "it could not be read",
    SkipReason.NOT_RENDERED: "{}",
}


class Skip(Struct, frozen=True):
    """A reason, with the name or cause that completes it."""

    why: SkipReason
    detail: str = ""
    advice: str = ""
    gist: str = ""
    """The detail without its particulars, if it has any."""

    def __str__(self) -> str:
        """Return the words that follow "not checked, as"."""
        return _WORDS[self.why].format(self.detail)

    def at(self, where: Location, lead: str = "") -> Finding:
        """Return the finding for something in the input that it holds for."""
        return Finding(f"{lead}{self}", where, id=self.why.value, gist=self.cause)

    @property
    def cause(self) -> str:
        """What it has in common with others, if it hides pods."""
        return (self.gist or self.detail) if self.why in _COUNTED else ""


class Definitions(Struct, eq=False, dict=True):
    """The CRDs in the input, and then those that the cluster has."""

    inventory: Inventory

    def of(self, group: str, kind: str) -> dict[str, Any] | None:
        """Return the CRD of a kind. One in the input is looked for only if it could describe a pod."""
        named = re.compile(rf"""kind["']?\s*:\s*["']?{re.escape(kind)}\b""")
        candidates: list[dict[str, Any]] = []
        for piece in self._pieces:
            if piece.given.data is not None or (group in piece.chunk.text and named.search(piece.chunk.text)):
                with suppress(PlacerError):
                    candidates += (each.data for each in piece.objects() if each.identity.kind == _DEFINITION_KIND)
        for crd in (*candidates, *self.inventory.cluster.all(_GROUP, _DEFINITION_KIND)):
            if (get(crd, ("spec", "group")), get(crd, ("spec", "names", "kind"))) == (group, kind):
                return crd
        return None

    @cached_property
    def _pieces(self) -> list[InputDocument]:
        pieces: list[InputDocument] = []
        for given in self.inventory.inputs:
            if given.use is FileRole.MANIFEST and (
                given.data is not None or _DEFINITION_KIND.encode() in given.source.content
            ):
                with suppress(PlacerError):
                    pieces += (each for each in given.pieces() if given.data is not None or _may_serve(each.chunk.text))
        return pieces


def _may_serve(text: str) -> bool:
    return _DEFINITION_KIND in text and any(word in text for word in ("tolerations", "nodeSelector", "emplate"))


class Suspicion(Struct, frozen=True):
    """Why an object of a kind that is not known seems to make pods. With no signs, it is for its API group."""

    signs: Sequence[Sign] = ()
    has_crd: bool = False


class WorkloadObject(Struct, frozen=True, kw_only=True, eq=False):
    """An object that holds pods, or seems to."""

    found: KubeObject
    locator: Callable[[Route], Location]
    workloads: Sequence[Workload] = ()
    skip: Skip | None = None
    """Why it is neither placed nor judged."""
    suspicion: Suspicion | None = None
    is_written: bool = True
    """Whether it stands in the document, and is not rendered from something that does."""
    installation: Installation | None = None
    """The release that it is part of, if that is known."""

    @property
    def identity(self) -> ResourceId:
        """Which object it is, with the namespace that it will be created in."""
        return self.workloads[0].identity if self.workloads else self.found.identity

    @property
    def is_setting(self) -> bool:
        """Whether it stands for the pods that an operator starts, of which only a chart's values are known."""
        return bool(self.workloads and self.workloads[0].origin.setting)

    @property
    def unknown_paths(self) -> list[str]:
        """For a kind that is not known, where its pods seem to be."""
        return [each.path for each in self.suspicion.signs if each.is_pod_like] if self.suspicion else []

    def locate(self, route: Route = ()) -> Location:
        """Return where a route in the object is, with the object's name and chart template."""
        return self.locator(route)

    def doubted(self, found: Iterable[Unmodelled]) -> Iterator[WorkloadObject]:
        """Yield a stand-in for each thing in it that is not modelled, at its line, unless it ignores those."""
        for each in () if ignores(self.found.data, NOT_MODELLED) else found:
            skip, where = Skip(SkipReason.NOT_MODELLED, each.problem, VOUCH), self.locate(each.route)
            yield replace(self, workloads=(), skip=skip, locator=partial(always, where))

    def located(self, error: FieldError) -> PlacerError:
        """Give an error in this object its line."""
        error.where = self.locate(error.route)
        return error


class WorkloadFinder:
    """Tells which objects are workload objects."""

    def __init__(self, inventory: Inventory, table: Kinds) -> None:
        self._inventory = inventory
        self._table = table
        self._surely_read = {kind for _, kind in kinds.BUILT_IN}
        self._definitions = Definitions(inventory)
        self._derived: dict[tuple[str, str], Sequence[PodSpecPath] | None] = {}
        self.unexamined: Counter[str] = Counter()
        """How many objects there were of each custom `group/Kind` that is not known and shows no sign of pods."""

    def bystander(self, piece: InputDocument) -> ResourceId | None:
        """Return the kind of a document that surely holds no pod, and is sound without being read."""
        text = piece.chunk.text
        # Most documents are settled by a glance, and a wrong guess here costs only a full reading.
        if (glance := _KIND.search(text)) and glance[1] in self._surely_read:
            return None
        identity = piece.sole_kind
        if identity is None or (identity.group, identity.kind) in self._table:
            return None
        if may_show(identity, text) or self._derived_sites(identity) or not piece.is_sound:
            return None
        self._pass_by(identity)
        return identity

    def entry(self, piece: InputDocument, found: KubeObject) -> WorkloadObject | None:
        """Return the workload object for an object, if it needs one."""
        entry = partial(
            WorkloadObject, found=found, locator=partial(piece.locate, found), installation=piece.given.installation
        )
        identity, is_patch = found.identity, piece.given.use is FileRole.PATCH
        if not identity.api_version:
            has_pods = "metadata" in found.data and signs(identity, found.data)
            return entry(skip=Skip(SkipReason.NO_API_VERSION)) if has_pods else None
        known = self._table.get((identity.group, identity.kind))
        if is_patch:
            return None if known is None else entry(skip=Skip(SkipReason.PATCH))
        sites = self._derived_sites(identity) if known is None else known
        if not identity.namespace and (namespace := self._inventory.namespace_in(piece.given)):
            identity = replace(identity, namespace=namespace)
        origin = _origin(piece, found)
        pods = list(workloads(found.data, identity, sites or (), origin=origin, context=self._inventory))
        if pods and (owner := self._inventory.owner_of(found.data)):
            return entry(workloads=pods, skip=Skip(SkipReason.OWNED, str(owner.identity)))
        if pods:
            return entry(workloads=pods)
        if known is not None:
            return None if all(each.pods.is_incidental for each in known) else entry(skip=Skip(SkipReason.NO_TEMPLATE))
        if not (sites or makes_pods(identity, found.data)):
            self._pass_by(identity)
            return None
        suspicion = Suspicion(signs(identity, found.data), has_crd=sites is not None)
        return entry(skip=Skip(SkipReason.UNKNOWN_KIND), suspicion=suspicion)

    def _derived_sites(self, identity: ResourceId) -> Sequence[PodSpecPath] | None:
        """Return the sites in the CRD of a kind that is not known, or None if there is no CRD to go by."""
        key = (identity.group, identity.kind)
        if key not in self._derived:
            is_custom = reputation(identity) in (Reputation.PODS, Reputation.NONE)
            crd = self._definitions.of(*key) if is_custom else None
            self._derived[key] = None if crd is None else _sites_in(crd)
        return self._derived[key]

    def _pass_by(self, identity: ResourceId) -> None:
        if reputation(identity) is Reputation.NONE:
            self.unexamined[f"{identity.group}/{identity.kind}"] += 1


def _sites_in(crd: dict[str, Any]) -> list[PodSpecPath]:
    from placer.kube.schemas import outlines

    return [replace(each.site(), caution=_DERIVED) for each in outlines(crd)]


def _origin(piece: InputDocument, found: KubeObject) -> ObjectOrigin:
    # Helm names a subchart's template parent/charts/child/templates/file.
    chart = piece.template(found).partition("/templates/")[0].replace("/charts/", "/")
    return ObjectOrigin(piece.given.source.name, chart)
