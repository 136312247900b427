"""The stage that turns edits into verified changes to the text."""

from __future__ import annotations

from placer.diagnostics.errors import PlacerError
from placer.diagnostics.locations import Location
from placer.diagnostics.notes import Note
from placer.engine.pipeline import Rewrite, Run, Stage, Unit
from placer.inventory import preamble
from placer.inventory.inputs import Input
from placer.yamltext.edit import edit, in_source
from placer.yamltext.source import Splice


class Splicing(Stage):
    """Give the run a rewrite for each input."""

    def __init__(self, run: Run, *, drops_preamble: bool = True) -> None:
        self._run = run
        self._drops_preamble = drops_preamble
        self._splices: dict[Input, list[Splice]] = {}

    def begin(self, given: Input) -> None:
        self._splices[given] = []
        if self._drops_preamble and not given.is_opaque and (dropped := preamble.find(given.source)):
            self._splices[given].append(Splice(dropped.start, dropped.end, b""))
            self._run.messages.append(Note(f"dropped {dropped.what}", Location(given.source.name, 1)))

    def take(self, unit: Unit) -> None:
        # After an error nothing will be written, so the work would be wasted.
        if not unit.edits or self._run.errors:
            return
        piece = unit.piece
        try:
            self._splices[piece.given] += in_source(piece.chunk, edit(piece.document, unit.edits))
        except PlacerError as error:
            self._run.errors.append(error)

    def finish(self) -> None:
        for given, splices in self._splices.items():
            is_wanted = not given.is_found or given in self._run.manifests
            self._run.rewrites.append(Rewrite(given.source, splices, is_wanted))
