"""Write a profile's `values:` into a Helm values file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from placer.diagnostics.errors import Failures, FieldError, PlacerError
from placer.diagnostics.locations import Location, dotted
from placer.diagnostics.notes import Note
from placer.edits import Replace
from placer.engine.rewrite import Rewrite, Run
from placer.engine.scan import duplicate_keys
from placer.inventory import preamble
from placer.plan.draft import Change, Draft, edits_of
from placer.plan.values import plan_entry
from placer.profile.choosing import Options
from placer.profile.model import Profile, ValuesEntry
from placer.yamltext.edit import edit, in_source
from placer.yamltext.read import read
from placer.yamltext.source import Chunk, Source
from placer.yamltext.tree import Document


def _values_of(source: Source) -> tuple[Chunk, Document]:
    """Return a file's one document. A file with only comments, or nothing, has an empty one."""
    skipped = preamble.find(source)
    chunks = list(source.chunks(skipped.end if skipped else 0)) or [Chunk("", len(source.content), 1)]
    parts = [(chunk, read(chunk.text, Location(source.name, chunk.line))) for chunk in chunks]
    filled = [part for part in parts if part[1].data is not None]
    if len(filled) > 1:
        raise PlacerError("a values file is one document; remove the `---` above", filled[1][1].locate(()))
    chunk, document = (filled or parts)[-1]
    if not isinstance(document.data, dict | None):
        raise PlacerError("a values file is a map of `key: value` lines", document.locate(()))
    return chunk, document


def write_values(
    source: Source, entries: Sequence[ValuesEntry], profile: Profile, options: Options, defaults: Source | None
) -> tuple[Run, list[Change], Any]:
    """Return the edit to a values file, and the changes that it stands for."""
    chunk, document = _values_of(source)
    chart: dict[str, Any] = (_values_of(defaults)[1].data or {}) if defaults else {}
    run, draft, errors = Run(), Draft(document.data or {}), []
    run.notes += (Note(f"{problem}; {fix}", where, warning=True) for problem, fix, where in duplicate_keys(document))
    for entry in entries:
        subject = dotted(entry.at) or "the top level"
        try:
            status, warnings = plan_entry(draft, chart, entry, profile, options)
        except FieldError as error:
            error.where = document.locate(error.route)._replace(subject=subject)
            errors.append(error)
            continue
        run.tally[status] += 1
        run.notes += (
            Note(each, document.locate(entry.at)._replace(subject=subject), warning=True) for each in warnings
        )
    if errors:
        raise Failures(errors)
    if defaults is None:
        message = "the chart's defaults still apply; to plan around them, pass `helm show values` to --defaults"
        run.notes.append(Note(message))
    patch = edits_of(draft.changes)
    if patch and document.data is None:
        patch = [Replace((), draft.obj)]
    run.rewrites.append(Rewrite(source, list(in_source(chunk, edit(document, patch))) if patch else []))
    return run, draft.changes, document.data or {}
