"""kustomize: a ResourceList comes in with the profile inside it, and goes out with results."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import astuple

from placer import loader
from placer.core.edits import Add, Replace
from placer.core.findings import Finding
from placer.core.locations import Location, ResourceId, Route, dotted
from placer.inventory.inputs import read_all
from placer.kube.paths import as_list, as_map, get
from placer.pipeline.driver import Run
from placer.profile.fields import ProfileField
from placer.profile.model import Profile
from placer.yamltext.edit import edit, in_source
from placer.yamltext.read import documents, read
from placer.yamltext.source_file import SourceFile
from placer.yamltext.tree import Document

_TEXT_KEYS = frozenset(["labels", "otherLabels", "workloadLabels", "annotations"])


def resource_list(source: SourceFile) -> Document | None:
    """Return the ResourceList that a source consists of, if it does."""
    if b"ResourceList" not in source.content or len(list(source.chunks())) != 1:
        return None
    # A large List comes in pieces, of which the first tells its kind.
    data = next((as_map(each.data) for each in read_all(source)), {})
    if data.get("kind") == "ResourceList" and str(data.get("apiVersion")).startswith("config.kubernetes.io/"):
        return next(documents(source))
    return None


def embedded_profile(document: Document) -> Profile | None:
    """Return the profile in a function's configuration, unless its `spec` is empty."""
    config = ProfileField(document.data, document.locate)["functionConfig"]
    if not loader.is_config(config.value):
        return None
    # Keys put beside `spec` by mistake would otherwise be ignored.
    spec = config.only(("apiVersion", "kind", "metadata", "spec"))["spec"]
    return loader.load_embedded(spec) if spec else None


def respelled(document: Document) -> Iterator[Finding]:
    """Warn of label and taint values that arrive as numbers: kustomize has made 1.1 of 1.10."""

    def numbers(value: Any, route: Route) -> Iterator[Finding]:
        if isinstance(value, dict | list):
            for step, child in value.items() if isinstance(value, dict) else enumerate(value):
                yield from numbers(child, (*route, step))
        elif type(value) in (int, float) and (route[-1] == "value" or not _TEXT_KEYS.isdisjoint(route)):
            problem = f"{dotted(route)} is the number {value}, which kustomize may have respelled"
            yield Finding.warning(f"{problem}; put it in quotes")

    return numbers(get(document.data, ("functionConfig", "spec")), ("spec",))


def _reference(identity: ResourceId) -> dict[str, str]:
    fields = zip(("apiVersion", "kind", "name", "namespace"), astuple(identity), strict=True)
    return {key: value for key, value in fields if value}


def _results(run: Run, summary: str) -> Iterator[dict[str, Any]]:
    for note in run.notes:
        severity = "warning" if note.is_warning else "info"
        yield {"message": Location(subject=note.where.subject).describe(note.text), "severity": severity}
    for entry, plan in run.plans:
        for placement in plan.placements:
            if reasons := dict.fromkeys(change.reason for change in placement.changes):
                yield {
                    "message": "; ".join(reasons),
                    "severity": "info",
                    "resourceRef": _reference(entry.found.identity),
                    "field": {"path": placement.workload.path},
                }
    yield {"message": summary, "severity": "info"}


def with_results(output: bytes, run: Run, summary: str) -> bytes:
    """Add what the run did to a placed ResourceList."""
    source = SourceFile(run.rewrites[0].source.name, output)
    (chunk,) = source.chunks()
    document = read(chunk.text, Location(source.name, chunk.line))
    results = as_list(document.data.get("results"))
    results = results + [each for each in _results(run, summary) if each not in results]
    setting = Replace if "results" in document.data else Add
    cuts = edit(document, [setting(("results",), results)])
    return source.saved(list(in_source(chunk, cuts)))
