"""The releases that the profile declares, which only a script deploys."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from placer import disk
from placer.core.errors import PlacerError
from placer.kube.objects import IGNORE
from placer.pipeline.registry import InputRequest
from placer.profile.model import DeclaredRelease
from placer.sources.helm.chart import is_chart_folder
from placer.sources.helm.chart_store import ChartRef
from placer.sources.helm.listed import POST_RENDERED, ListedRelease, ListSource, open_lists
from placer.sources.helm.release import References, Release, slots_in, values_in_file
from placer.sources.helm.renderer import Install
from placer.sources.helm.values import ValueLayers, Values, overlaid, typed, with_parameter


class DeclaredSource(ListSource):
    """The workloads in their charts."""

    vouching = f"give its entry `annotations: {{{IGNORE}: chart-missing}}`"

    @classmethod
    def open(cls, request: InputRequest, name: str) -> None:
        assert request.profile
        declared = [each for each in request.profile.releases if os.path.isfile(each.where.file)]
        given = {os.path.realpath(each.source.name) for each in request.files}
        folders = {each for path in given for each in disk.folders_up(path)}
        named = [each for each in request.paths if os.path.isdir(each)]

        def is_given(release: DeclaredRelease) -> bool:
            charts = _chart(release, os.sep).folders
            is_under = any(disk.is_inside(chart, folder) for chart in charts for folder in named)
            files = map(os.path.realpath, (release.where.file, *release.values))
            return is_under or not folders.isdisjoint(charts) or not given.isdisjoint(files)

        chosen = list(filter(is_given, declared))
        # An edit to a file must suit every release that reads it.
        edited = {each.edit for each in chosen}
        chosen = [each for each in declared if each in chosen or not edited.isdisjoint((each.edit, *each.values))]
        files = dict.fromkeys(each.where.file for each in chosen)
        open_lists(request, name, ((disk.read_file(file), entries(chosen, file)) for file in files))


def entries(declared: Iterable[DeclaredRelease], file: str) -> Sequence[ListedRelease]:
    """Return those that one profile declares."""
    return [
        ListedRelease.named(
            each.name, each.where, each.marks, chart=partial(_found, each), release=partial(_release, each)
        )
        for each in declared
        if each.where.file == file
    ]


def _chart(declared: DeclaredRelease, root: str) -> ChartRef:
    if declared.repo:
        return ChartRef(name=declared.chart, version=declared.version, url=declared.repo)
    return ChartRef(name=os.path.basename(os.path.abspath(declared.chart)), path=declared.chart, root=root)


def _found(declared: DeclaredRelease, _: References) -> ChartRef:
    if not (declared.repo or is_chart_folder(declared.chart) or os.path.isfile(declared.chart)):
        advice = "name a chart's folder or archive, or give {repo, name, version}"
        raise PlacerError(f"there is no chart at {declared.chart}; {advice}", declared.where)
    return _chart(declared, os.sep)


def _release(declared: DeclaredRelease, references: References, chart: ChartRef) -> Release:
    for path in (each for each in declared.values if not os.path.isfile(each)):
        raise PlacerError(f"its values file {path} does not exist; create it, even empty", declared.where)
    references.files.update(declared.values)
    files = [(path, values_in_file(disk.read_file(path))) for path in declared.values]
    below = overlaid(*(values for _, values in files))
    above: Values = {}
    for name, text in declared.settings:
        above = with_parameter(above, below, name, typed(text))
    slots = (replace(each, may_be_shared=True) for each in slots_in(files, chart, above) if each.path == declared.edit)
    own = () if declared.has_post_renderer else tuple(slots)
    return Release(
        chart=chart,
        install=Install(name=declared.name, namespace=declared.namespace),
        layers=ValueLayers(below=below, above=above),
        slots=own,
        files=declared.values,
        is_post_rendered=declared.has_post_renderer,
        way_out=POST_RENDERED if declared.has_post_renderer else "" if own else "list a file of its own under `values`",
    )
