"""What an importer is, and what it produces."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from placer.diagnostics.errors import FieldError
from placer.kube import labels as label_rules
from placer.kube.objects import identify, objects
from placer.kube.paths import as_list, get
from placer.kube.taints import Taint
from placer.profile.fields import Field
from placer.profile.model import Pool
from placer.yamltext.tree import Document


class Imported:
    """Pools and kinds, each with the comments to print above it."""

    def __init__(self) -> None:
        self.origins: list[str] = []
        self.pools: dict[str, Pool] = {}
        self.kinds: dict[str, list[Any]] = {}
        self.comments: dict[str, list[str]] = {}

    def add(self, pool: Pool, *comments: str) -> None:
        """Add a pool without its transient taints, renaming it if the name is taken."""
        for key, values in {**pool.other_labels, **known(dict(pool.labels))}.items():
            for value in filter(None, values):
                if problem := label_rules.key_problem(key) or label_rules.value_problem(value):
                    raise FieldError(f"the node label {key}: {problem}")
        name, number = pool.name, 1
        while name in self.pools:
            number += 1
            name = f"{pool.name}-{number}"
        lasting = tuple(dict.fromkeys(taint for taint in pool.taints if not taint.is_transient))
        others = {key: values for key, values in pool.other_labels.items() if key not in pool.labels}
        self.pools[name] = replace(pool, name=name, taints=lasting, other_labels=others)
        cautions = [f"Beware of the taint {taint.key}: {taint.caution}." for taint in lasting if taint.caution]
        self.comments[name] = [*filter(None, comments), *cautions]


class Importer(NamedTuple):
    """One format."""

    name: str
    recognises: Callable[[str, Field], bool]
    """Takes the `group/Kind`, which is empty for a record that has none, and the record."""
    read: Callable[[Sequence[Field], Imported], None]


def records(document: Document) -> Iterator[tuple[str, Field]]:
    """Yield each object with its `group/Kind`, or each record of a cloud's JSON with none."""
    data = document.data
    if isinstance(data, dict) and identify(data).kind:
        for route, item, identity in objects(data):
            yield f"{identity.group}/{identity.kind}", Field(item, document.locate, route)
        return
    start = ("nodePools",) if get(data, ("nodePools",)) else ()
    listed = as_list(get(data, start))
    for route in [(*start, index) for index in range(len(listed))] or [()]:
        if isinstance(record := get(data, route), dict):
            yield "", Field(record, document.locate, route)


def of_kind(*kinds: str) -> Callable[[str, Field], bool]:
    """Recognise objects by `group/Kind`."""
    return lambda kind, _: kind in kinds


def each(read: Callable[[Field, Imported], None]) -> Callable[[Sequence[Field], Imported], None]:
    """Make an importer of a function that reads one record."""

    def read_all(items: Sequence[Field], result: Imported) -> None:
        for item in items:
            with item.blamed():
                read(item, result)

    return read_all


def known(labels: dict[str, str]) -> dict[str, tuple[str | None, ...]]:
    """Return labels in the form of `otherLabels`."""
    return {key: (value,) for key, value in labels.items()}


def exact(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """Return taints from a real description, where a missing value is the empty one."""
    return tuple(taint._replace(value=taint.value or "") for taint in taints)
