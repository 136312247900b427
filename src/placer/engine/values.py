"""The stages of `values`, which writes a profile's `values:` into a Helm values file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from placer.diagnostics.errors import FieldError, PlacerError
from placer.diagnostics.locations import Location, dotted
from placer.diagnostics.notes import Note
from placer.edits import Replace
from placer.engine.accounting import duplicate_notes
from placer.engine.pipeline import Run, Stage, Unit, drive
from placer.engine.splicing import Splicing
from placer.inventory.inputs import Input, Piece
from placer.inventory.objects import Inventory
from placer.plan.draft import Change, Draft, edits_of
from placer.plan.values import plan_entry
from placer.profile.choosing import Options
from placer.profile.model import Profile, ValuesEntry
from placer.yamltext.source import Chunk, Source


class _ValuesFile(Input):
    """An input that has exactly one document. That of a file with only comments, or nothing, is empty."""

    def pieces(self) -> Any:
        pieces = list(super().pieces()) or [Piece(self, Chunk("", len(self.source.content), 1))]
        filled = [piece for piece in pieces if piece.document.data is not None]
        if len(filled) > 1:
            raise PlacerError("a values file is one document; remove the `---` above", filled[1].document.locate(()))
        piece = (filled or pieces)[-1]
        if not isinstance(piece.document.data, dict | None):
            raise PlacerError("a values file is a map of `key: value` lines", piece.document.locate(()))
        yield piece


class PlanningValues(Stage):
    """Give a unit the edits that put placement at each of some places in its values."""

    def __init__(
        self, entries: Sequence[ValuesEntry], profile: Profile, options: Options, defaults: dict[str, Any], run: Run
    ) -> None:
        self._entries = entries
        self._profile = profile
        self._options = options
        self._defaults = defaults
        self._run = run
        self.before: dict[str, Any] = {}
        self.changes: list[Change] = []

    def take(self, unit: Unit) -> None:
        run, document = self._run, unit.piece.document
        self.before = document.data or {}
        draft = Draft(self.before)
        run.messages += duplicate_notes(document)
        for entry in self._entries:
            subject = dotted(entry.at) or "the top level"
            try:
                status, warnings = plan_entry(draft, self._defaults, entry, self._profile, self._options)
            except FieldError as error:
                error.where = document.locate(error.route)._replace(subject=subject)
                run.errors.append(error)
                continue
            run.tally[status] += 1
            where: Location = document.locate(entry.at)._replace(subject=subject)
            run.messages += (Note(each, where, warning=True) for each in warnings)
        self.changes = draft.changes
        is_new = draft.changes and document.data is None
        unit.edits += [Replace((), draft.obj)] if is_new else edits_of(draft.changes)


def write_values(
    source: Source, entries: Sequence[ValuesEntry], profile: Profile, options: Options, defaults: Source | None
) -> tuple[Run, list[Change], Any]:
    """Return the edit to a values file, the changes that it stands for, and the values before them."""
    chart = (next(_ValuesFile(source=defaults).pieces()).document.data or {}) if defaults else {}
    run = Run()
    planning = PlanningValues(entries, profile, options, chart, run)
    drive(Inventory([_ValuesFile(source=source)]), [planning, Splicing(run, drops_preamble=False)], run)
    run.raise_errors()
    if defaults is None:
        message = "the chart's defaults still apply; to plan around them, pass `helm show values` to --defaults"
        run.messages.append(Note(message))
    return run, planning.changes, planning.before
