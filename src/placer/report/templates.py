"""Point findings in piped Helm output at the templates that they come from."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from placer.core.findings import Finding
from placer.inventory.files import STDIN
from placer.inventory.repository import Outside, Repositories
from placer.sources.helm.chart import name_and_version


def at_templates(findings: Sequence[Finding]) -> list[Finding]:
    """Move each such finding to the top of its template, if just one chart here has that name and that file."""
    repository = Repositories().of(os.curdir)
    name_of = cache(lambda folder: (name_and_version(folder) or ("",))[0])

    @cache
    def file_of(template: str) -> str:
        chart, _, inside = template.partition("/")
        folders = (os.path.relpath(each, repository.root) for each in repository.charts if name_of(each) == chart)
        try:
            paths = [path for each in folders if os.path.isfile(path := repository.path(each, inside))]
        except Outside:
            return ""
        return paths[0] if len(paths) == 1 else ""

    def moved(finding: Finding) -> Finding:
        where = finding.where
        path = file_of(where.template) if where.file == STDIN and where.template else ""
        return replace(finding, where=replace(where, file=path, line=1)) if path else finding

    return list(map(moved, findings))
