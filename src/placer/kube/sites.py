"""The description of where a kind keeps one of its pods."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

SELECTOR, TOLERATIONS, AFFINITY = FIELDS = ("nodeSelector", "tolerations", "affinity")

Test = Callable[[dict[str, Any], dict[str, Any]], object]
"""A question about the object and the site's own data."""

FIRST = "*"


class Role(Enum):
    """What a pod is for. Any but `MAIN` gets resources only from a rule that names it."""

    MAIN = auto()
    HELPER = auto()
    SHARED = auto()


class Layer(Enum):
    """Whether some scheduling fields are a pod's own, or serve other pods of the same object."""

    POD = auto()
    DEFAULTS = auto()
    OVERRIDE = auto()


AUXILIARY, SHARED = Role.HELPER, Role.SHARED
DEFAULTS, OVERRIDE = Layer.DEFAULTS, Layer.OVERRIDE


class Site(NamedTuple):
    """Where one pod's fields are. Paths are relative to `path`, or with `/` to the object."""

    path: str
    requires: str | None = None
    """The part of `path` that must exist already; all of it by default."""
    stub: Mapping[str, Any] | None = None
    """What the schema demands beside any scheduling field."""
    when: Test | None = None
    versions: tuple[str, ...] = ()

    selector: str | None = SELECTOR
    tolerations: str | None = TOLERATIONS
    affinity: str | None = AFFINITY

    containers: tuple[str, ...] = ("containers[*]",)
    init_containers: tuple[str, ...] = ("initContainers[*]",)
    main: tuple[str, ...] = ()
    """The names that the kind's own main container goes by. `FIRST` stands for the first."""
    resources: str | None = None
    """Where the main container's resources are, if not in a container."""
    sized: bool | Test = True
    """Whether it takes requests and limits."""
    images: tuple[str, ...] = ()
    supplied: bool = False
    """The operator makes the main container; those listed are sidecars or patches."""
    partial: bool = False
    """Another object, such as a runtime, may add selectors, tolerations or requests."""

    component: str | None = None
    role: Role = Role.MAIN
    """`AUXILIARY` pods and `SHARED` runtimes get resources only from a rule that names them."""
    daemon: bool | Test = False
    stateful: bool = False
    """It gets a volume claim even when the manifest shows none."""

    layer: Layer = Layer.POD
    """`DEFAULTS` for the object's other sites, or an `OVERRIDE` of them for some of its pods."""
    serves_unlisted: bool | Test = False
    """These defaults also serve pods that have no site of their own."""
    inherits: Mapping[str, tuple[str, ...]] | None = None
    """For each field, the paths whose value holds unless this site sets its own."""
    merges_selector: bool = False

    unsafe: str = ""
    """Why this pod cannot be placed from here, and what to do instead."""
    caution: str = ""
    """What the user must know once it is edited."""


def described(
    path: str,
    *,
    fields: Mapping[str, str | None] | None = None,
    containers: Sequence[str] | None = None,
    component: str | None = None,
) -> Site:
    """Return the site that a profile describes. `fields` gives the path of each of `FIELDS`."""
    paths = fields or {field: field for field in FIELDS}
    site = Site(
        path, selector=paths[SELECTOR], tolerations=paths[TOLERATIONS], affinity=paths[AFFINITY], component=component
    )
    if containers is None:
        return site
    # A path may name the list itself, or the containers in it.
    listed = [path for each in containers for path in (each, f"{each}[*]")]
    init = tuple(path for path in listed if "initcontainers" in path.lower())
    return site._replace(
        containers=tuple(path for path in listed if path not in init), init_containers=init, supplied=not listed
    )
