"""The description of where a kind keeps one of its pods.

Paths start at the site's own `path`, or with `/` at the object.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from placer.core.locations import Route
from placer.kube.expressions import Count, Item, Position, Test

if TYPE_CHECKING:
    from placer.kube.objects import Context
    from placer.kube.workloads import Workload

SELECTOR, TOLERATIONS, AFFINITY = FIELDS = ("nodeSelector", "tolerations", "affinity")
RESOURCES = "resources"

FIRST = "*"


class Role(Enum):
    """What a pod is for. Any but `MAIN` gets resources only from a rule that names it."""

    MAIN = auto()
    HELPER = auto()
    SHARED = auto()


class FieldScope(Enum):
    """Whether some scheduling fields are a pod's own, or serve other pods of the same object."""

    POD = auto()
    DEFAULTS = auto()
    OVERRIDE = auto()


class Fields(Struct, frozen=True):
    """Where the scheduling fields are. None is a field that the kind does not have."""

    selector: str | None = SELECTOR
    tolerations: str | None = TOLERATIONS
    affinity: str | None = AFFINITY
    stub: Mapping[str, Any] | None = None
    """What the schema demands beside any of them."""
    defaults: Mapping[str, Any] | None = None
    """For each field, what the operator sets only while it is absent. A first edit starts from that."""

    def path(self, field: str) -> str | None:
        """Return where one of `FIELDS` is."""
        return self.selector if field == SELECTOR else self.affinity if field == AFFINITY else self.tolerations


class Inheritance(Struct, frozen=True, kw_only=True):
    """How the scheduling fields combine with those of other levels and other objects."""

    layer: FieldScope = FieldScope.POD
    """`DEFAULTS` for the object's other sites, or an `OVERRIDE` of them for some of its pods."""
    sources: Mapping[str, tuple[str | Route, ...]] | None = None
    """For each field, the paths whose value holds unless this site sets its own, nearest first."""
    merged: tuple[str, ...] = ()
    """The fields in which its own entries add to the inherited ones, and do not hide them."""
    contested: tuple[str, ...] = ()
    """The fields that its pods inherit different values for, so that no one value can take their place."""
    serves_unlisted: Test = False
    """These defaults also serve pods that have no site of their own."""
    partial: bool = False
    """Another object, such as a runtime, may add selectors, tolerations or requests."""


class Contents(Struct, frozen=True, kw_only=True):
    """Where the containers, their images and their resources are."""

    containers: tuple[str, ...] = ("containers[*]",)
    init_containers: tuple[str, ...] = ("initContainers[*]",)
    main: tuple[str, ...] = ()
    """The names that the kind's own main container goes by. `FIRST` stands for the first."""
    supplied: bool = False
    """The operator makes the main container; those listed are sidecars or patches."""
    images: tuple[str, ...] = ()
    """Where the main container's image is, if not in a container."""
    resources: str | None = None
    """Where the main container's resources are, if not in a container."""
    sized: Test = True
    """Whether it takes requests and limits."""
    also_read: tuple[str, ...] = ()
    """Blocks that are laid over the main container's resources, and that placer never writes."""
    reader: Callable[[Position], dict[str, Any]] | None = None
    """Gives one more such block, for a kind that spells sizes in its own way."""
    default_resources: Mapping[str, Any] | None = None
    """What the main container gets only while it has no resources at all."""
    claims: tuple[str, ...] = ("resourceClaims[*]",)
    """Where its claims on devices are."""


class Hazard(Struct, frozen=True):
    """Harm that an edit does and that placer cannot undo, so that it must say so."""

    fields: tuple[str, ...]
    """It comes with an edit to one of these, which are of `FIELDS` or are `RESOURCES`."""
    text: str
    when: Test = True
    """Asked of the edited object."""
    only_if_new: bool = False
    """It comes only if the field was absent."""
    is_likely: bool = True
    """False if only old releases of the operator do the harm. It then does not fail `--strict`."""


class GangSize(Struct, frozen=True):
    """How many of an object's pods must be able to start before any does."""

    when: Test
    total: Count
    """Of the whole object. Where it does not say, the sum of every site's `share`."""
    share: Count


class Pods(Struct, frozen=True, kw_only=True):
    """The pods that are made from a site."""

    count: Count = None
    daemon: Test = False
    stateful: bool = False
    """Each gets a volume claim even when the manifest shows none."""
    is_incidental: bool = False
    """Most objects of the kind have none, so that one without is not worth a word."""
    gang: GangSize | None = None
    labels: str | None = None
    """Where their labels are, if not in the `metadata` beside a `spec`."""
    given_labels: Mapping[str, str] | None = None
    """Those that the controller adds, with `{name}` for the object's and `{component}` for the site's."""


class PodSpecPath(Struct, frozen=True):
    """Where one pod's fields are."""

    path: str
    requires: str | None = None
    """The part of `path` that must exist already; all of it by default."""
    items: tuple[Item, ...] = ()
    """For each `[*]` in `path`, the one item that it goes through, which an edit creates if need be."""
    versions: tuple[str, ...] = ()
    when: Test = True
    component: str | None = None
    role: Role = Role.MAIN

    fields: Fields = Fields()
    inheritance: Inheritance = Inheritance()
    contents: Contents = Contents()
    pods: Pods = Pods()

    obstacle: str = ""
    """Why this pod cannot be placed from here, and what to do instead."""
    caution: str = ""
    """What the user must know once it is edited."""
    hazards: tuple[Hazard, ...] = ()

    link: Callable[[Workload, Context], Iterable[Workload]] | None = None
    """Turns what was found into the real workloads, where those depend on another object or a name."""


def _by_shape(workload: Workload, _: Context) -> Iterable[Workload]:
    """A map with a nodeAffinity of its own is an operator's placement, and no pod spec."""
    spec = workload.spec
    if "nodeAffinity" in spec and not {"containers", SELECTOR, AFFINITY} & spec.keys():
        return [workload.as_site(replace(workload.site, fields=Fields(selector=None, affinity=".")))]
    return [workload]


def described(
    path: str,
    *,
    fields: Mapping[str, str | None] | None = None,
    containers: Sequence[str] | None = None,
    component: str | None = None,
) -> PodSpecPath:
    """Return the site that a profile describes. `fields` gives the path of each of `FIELDS`."""
    contents = Contents()
    if containers is not None:
        # A path may name the list itself, or the containers in it.
        listed = [path for each in containers for path in (each, f"{each}[*]")]
        init = tuple(path for path in listed if "initcontainers" in path.lower())
        others = tuple(path for path in listed if path not in init)
        contents = Contents(containers=others, init_containers=init, supplied=not listed)
    own = Fields(fields[SELECTOR], fields[TOLERATIONS], fields[AFFINITY]) if fields else Fields()
    return PodSpecPath(path, fields=own, contents=contents, component=component, link=None if fields else _by_shape)
