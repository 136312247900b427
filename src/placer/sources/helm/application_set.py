"""Argo CD's ApplicationSet, as the Applications that its controller makes of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from placer.core.errors import FieldError, PlacerError
from placer.core.findings import Finding
from placer.core.locations import Route
from placer.inventory.repository import Repository
from placer.kube.field_tables.table import Unmodelled
from placer.kube.objects import identify
from placer.kube.paths import as_list, as_map, as_text, get, leaves
from placer.sources.helm.argocd import Application
from placer.sources.helm.expansion import ReleaseSource
from placer.sources.helm.generators import Generators
from placer.sources.helm.go_templates import BY_HAND, Templating
from placer.sources.helm.release import References, Release, ReleaseObject, Unreadable, typed_at
from placer.sources.helm.values import overlaid, read_values, without_nulls
from placer.yamltext.source_file import SourceFile

TEMPLATE = ("spec", "template")


class GeneratedApplication(Application, frozen=True, kw_only=True, eq=False):
    """One of a set's Applications. Its routes lead into the set's template."""

    template: dict[str, Any] = {}

    @property
    def label(self) -> str:
        return str(self.identity)

    def releases(self, references: References, /) -> list[Release]:
        return [
            replace(each, values_route=self._written(each.values_route), name_route=self._written(each.name_route))
            for each in super().releases(references)
        ]

    def _written(self, route: Route | None) -> Route | None:
        """A source that only `templatePatch` gives has no place in the template."""
        return (*TEMPLATE, *route) if route and isinstance(get(self.template, route[:-2]), dict) else None

    def unmodelled(self, references: References, /) -> Iterator[Unmodelled]:
        return (replace(each, route=(*TEMPLATE, *each.route)) for each in super().unmodelled(references))


class ApplicationSet(ReleaseObject, frozen=True, kw_only=True, eq=False):
    """A template, and the generators of its parameters."""

    _doubts: list[Finding] = []

    @property
    def _is_go(self) -> bool:
        return get(self.obj, ("spec", "goTemplate")) is True

    def parts(self, references: References, /) -> Sequence[GeneratedApplication]:
        spec, template = as_map(self.obj.get("spec")), typed_at(self.obj, TEMPLATE, dict)
        templating = Templating(
            is_go=self._is_go, is_strict="missingkey=error" in as_list(spec.get("goTemplateOptions"))
        )
        generators, found = Generators(templating, references), dict[str, GeneratedApplication]()
        if not (template and (listed := typed_at(self.obj, ("spec", "generators"), list))):
            raise Unreadable("it lacks `generators` or a `template`", "if it is a patch, list it under `patches`")
        for generator in map(as_map, listed):
            # What a generator's own template leaves empty comes from the set's.
            own = overlaid(template, *(_less_empty(get(each, ("template",))) for each in generator.values()))
            for each in templating.filled([own, as_text(spec.get("templatePatch"))], generators.rows(generator)):
                application = self._application(_patched(*each), template)
                if found.setdefault(application.identity.name, application) is not application:
                    raise Unreadable("two of its Applications have one name, so Argo CD refuses it", "correct that")
        self._doubts[:] = dict.fromkeys(generators.doubts)
        return list(found.values())

    def _application(self, data: dict[str, Any], template: dict[str, Any]) -> GeneratedApplication:
        head = {"apiVersion": self.identity.api_version, "kind": "Application"}
        data = overlaid(head, data, {"metadata": {"namespace": self.identity.namespace}})
        application = GeneratedApplication.of(data, identify(data))
        assert isinstance(application, GeneratedApplication)
        return replace(application, template=template)

    def doubts(self, _references: References, /) -> Iterable[Finding]:
        return self._doubts

    def escaped(self, text: str, /) -> str:
        return text.replace("{{", "{{`{{`}}") if self._is_go else text

    def _as_written(self) -> Application:
        return Application.of(as_map(get(self.obj, TEMPLATE)), self.identity)

    def values_routes(self) -> list[Route]:
        return [(*TEMPLATE, *each) for each in self._as_written().values_routes()]

    def is_meant_for_values(self, route: Route, /) -> bool:
        return "helm" in route

    def require_chart(self, route: Route, repository: Repository, /) -> None:
        try:
            self._as_written().require_chart(route[len(TEMPLATE) :], repository)
        except FieldError as error:
            raise FieldError(error.message, (*TEMPLATE, *error.route)) from None


class ArgoSetSource(ReleaseSource):
    """The workloads in the charts of an ApplicationSet's Applications."""

    record = ApplicationSet


def _less_empty(data: Any) -> dict[str, Any]:
    entries = ((key, _less_empty(each) if isinstance(each, dict) else each) for key, each in as_map(data).items())
    return {key: each for key, each in entries if each}


def _patched(application: dict[str, Any], text: str) -> dict[str, Any]:
    """Apply a `templatePatch`, which is a strategic merge patch that cannot change the project."""
    try:
        patch = read_values(SourceFile.of_text("templatePatch", text))
    except PlacerError:
        raise Unreadable("its templatePatch does not give a map", "correct that") from None
    if any(str(step).startswith("$") for route, _ in leaves(patch) for step in route):
        raise Unreadable("its templatePatch has a directive, such as $patch", BY_HAND)
    own, new = (as_map(get(each, ("spec", "source", "helm", "valuesObject"))) for each in (application, patch))
    if any(isinstance(own.get(key), dict | list) and isinstance(each, dict | list) for key, each in new.items()):
        raise Unreadable(
            "its templatePatch and its valuesObject share a key, so Argo CD refuses it", "keep one of them"
        )
    project = {"spec": {"project": get(application, ("spec", "project"))}}
    return as_map(without_nulls(overlaid(application, patch, project))) if patch else application
