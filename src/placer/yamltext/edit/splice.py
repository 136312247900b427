"""Cuts in a document's text, and what every shape of edit needs to make them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from placer.yamltext import render
from placer.yamltext.layout import Layout
from placer.yamltext.tree import Branch, Document

_BLANK_LINE = r"(?:\r?\n|\r(?!\n))([ \t]*)(?=[\r\n]|\Z)"


class Cut(NamedTuple):
    """Replace `start:end` of a document's text."""

    start: int
    end: int
    new: str


def apply_cuts(text: str, cuts: Sequence[Cut]) -> str:
    """Return the text with the cuts, which are in order, made."""
    pieces: list[str] = []
    position = 0
    for start, end, new in cuts:
        pieces += (text[position:start], new)
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


class Entries(Struct, eq=False):
    """What becomes of a collection's entries, by their index in the text. New ones are a map or a list."""

    count: int
    dropped: set[int] = set()
    written_out: set[int] = set()
    """The dropped entries that are merge keys. What they gave is not removed, so their comments stay."""
    instead: dict[int, Any] = {}
    """New entries that stand where a dropped one stood."""
    after: dict[int, Any] = {}
    """New entries that follow a kept one, or under -1 come before the first."""

    @property
    def differ(self) -> bool:
        """Whether any entry comes or goes."""
        return bool(self.dropped or self.after)

    def last_filled(self) -> int:
        """Return the last place that will hold anything, or -1."""
        index = self.count - 1
        while index in self.dropped and index not in self.instead:
            index -= 1
        return index

    def append(self, added: dict[str, Any]) -> None:
        """Put new entries at the end of a map."""
        if added:
            last = max(self.last_filled(), 0)
            (self.instead if last in self.dropped else self.after).setdefault(last, {}).update(added)


class Splicer:
    """Collects cuts for one document.

    New lines go in at the end of an existing line and bring their line break in front, so a file
    without a final newline stays that way.
    """

    def __init__(self, document: Document, *, literals: bool) -> None:
        self.cuts: list[Cut] = []
        self.ancestors: list[Branch] = []
        """The collections around the edit in hand, outermost first."""
        self.text = document.text
        self.document = document
        self.literals = literals
        """Whether lines of text may be written as `|` blocks."""
        self.layout = Layout(document.text)
        self._has_cr = "\r" in document.text
        self._scalars: dict[int, tuple[str, int]] = {}
        """For each block scalar that ends where a removal starts: its chomping, and its key's or dash's column."""

    def cut(self, start: int, end: int, new: str = "") -> None:
        """Replace or delete some text."""
        self.cuts.append(Cut(start, end, new))

    def insert(self, position: int, new: str) -> None:
        """Add some text."""
        self.cuts.append(Cut(position, position, new))

    def insert_lines(self, position: int, lines: list[str]) -> None:
        """Add lines after the line that ends at a position."""
        newline = self.newline(position)
        self.insert(position, newline + newline.join(lines))

    def guard_scalar(self, position: int, *, chomping: str, column: int) -> None:
        """Keep a removal that starts at a position from changing the block scalar above it."""
        self._scalars[position] = chomping, column

    def newline(self, position: int) -> str:
        """Return the line break in use at a position: the next one, else the one before."""
        if not self._has_cr:
            return "\n"
        end = self.layout.line_end(position)
        if end == len(self.text):
            end = self.layout.before_break(self.layout.line_start(end))
        if self.text.startswith("\r", end):
            return "\r\n" if self.text.startswith("\r\n", end) else "\r"
        return "\n"

    @property
    def may_end_in_block(self) -> bool:
        """Whether to write a new `|` block. Readers differ on one that ends a file without a line break."""
        return self.literals and self.text.endswith(("\n", "\r"))

    def block_style(self) -> render.BlockStyle:
        """Return the indentation that is in use around the edit in hand."""
        return render.block_style(self.layout, self.ancestors, literals=self.may_end_in_block)

    def flow_style(self, position: int) -> render.FlowStyle:
        """Return the bracketed style that is in use around the edit in hand."""
        return render.flow_style(
            self.layout, self.ancestors, newline=self.newline(position), is_json=self.document.is_json
        )

    def finish(self) -> list[Cut]:
        """Return the cuts in order, with none overlapping."""
        cuts: list[Cut] = []
        for cut in sorted(self.cuts, key=attrgetter("start", "end")):
            if cuts and cut.start <= cuts[-1].end and not (cut.new or cuts[-1].new):
                earlier = cuts.pop()
                cut = Cut(earlier.start, max(cut.end, earlier.end), "")
            elif cuts and cut.start < cuts[-1].end:
                cut = Cut(cuts[-1].end, max(cut.end, cuts[-1].end), cut.new)
            cuts.append(self._widened(cut) if cut.start in self._scalars and not cut.new else cut)
        last = cuts[-1] if cuts else None
        if last and last.start in self._scalars and last.end == len(self.text) and not last.new:
            # The line break after a block scalar is part of its value.
            cuts[-1] = last._replace(new=self.newline(last.start))
        return cuts

    def _widened(self, cut: Cut) -> Cut:
        """Take along the blank lines that would otherwise become part of a block scalar."""
        (chomping, column), position = self._scalars[cut.start], cut.end
        while blank := re.compile(_BLANK_LINE).match(self.text, position):
            position = blank.end()
            if chomping == "+" or len(blank[1]) > column:
                cut = cut._replace(end=position)
        return cut
