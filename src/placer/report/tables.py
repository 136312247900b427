"""Tables that fit the terminal, if there is one, and read as well without colour."""

from __future__ import annotations

import io
import shutil
import textwrap
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from placer.core.words import printable
from placer.report import streams

_NARROWEST, _ENDLESS = 40, 1 << 20


def width() -> int:
    """Return how many columns there are to fill. What goes to a file or a pipe is never folded."""
    if not streams.is_terminal():
        return _ENDLESS
    return max(shutil.get_terminal_size((80, 24)).columns, _NARROWEST)


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], styles: Mapping[str, str] | None = None) -> str:
    """Return a table. Cells are text and never markup; `styles` colours those that start with a word."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        grid.add_column(Text(printable(header)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(cell), (styles or {}).get(cell.rstrip(" *"), "")) for cell in row))
    output, colour = io.StringIO(), streams.has_colour()
    Console(file=output, width=width(), force_terminal=colour, color_system="standard" if colour else None).print(grid)
    return "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())


def paragraph(text: str, indent: int = 0) -> str:
    """Return text folded to the width, with further lines indented more."""
    lines = textwrap.wrap(
        printable(text),
        width(),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_on_hyphens=False,
    )
    return "".join(f"{line}\n" for line in lines)
