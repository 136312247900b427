"""A unified diff, made from the splices themselves and so in linear time."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from placer.yamltext.source_file import SourceFile, Splice

_CONTEXT = 3
_COLOURS = {b"+": b"\x1b[32m", b"-": b"\x1b[31m", b"@": b"\x1b[36m"}
_SECRET = rb"""kind["']?\s*:\s*["']?Secret\b"""


class _Block(NamedTuple):
    """Lines that replace `size` lines from `start`, counting from zero."""

    start: int
    size: int
    new: list[bytes]


def _lines(content: bytes) -> list[bytes]:
    # Git ends a line at a line feed only.
    *whole, last = content.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])


def _blocks(content: bytes, splices: Sequence[Splice]) -> Iterator[_Block]:
    """Widen the splices to whole lines, and drop the lines that turn out the same."""
    index, line, counted = 0, 0, 0
    while index < len(splices):
        start = position = end = content.rfind(b"\n", 0, splices[index].start) + 1
        pieces: list[bytes] = []
        while index < len(splices) and (not pieces or splices[index].start < end or end == len(content)):
            splice = splices[index]
            pieces += (content[position : splice.start], splice.new)
            position, index = splice.end, index + 1
            if position >= end:
                end = content.find(b"\n", position) + 1 or len(content)
        line, counted = line + content.count(b"\n", counted, start), start
        old, new = _lines(content[start:end]), _lines(b"".join([*pieces, content[position:end]]))
        for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
            if tag != "equal":
                yield _Block(line + old_from, old_to - old_from, new[new_from:new_to])


def _hunks(blocks: Iterator[_Block], context: int) -> Iterator[list[_Block]]:
    hunk: list[_Block] = []
    for block in blocks:
        if hunk and block.start - hunk[-1].start - hunk[-1].size > 2 * context:
            yield hunk
            hunk = []
        hunk.append(block)
    if hunk:
        yield hunk


def _label(side: str, name: str) -> bytes:
    """Spell a path for `git apply`, which takes no absolute path and follows no symlink."""
    if os.path.exists(name):
        name = os.path.relpath(os.path.realpath(name)).replace(os.sep, "/")
    path = os.fsencode(f"{side}/{name}")
    if re.search(rb'[\x00-\x1f"\\\x7f]', path):
        return b'"' + re.sub(rb'[\x00-\x1f"\\\x7f]', lambda found: b"\\%03o" % found[0][0], path) + b'"'
    return path + b"\t" if b" " in path else path


def _range(start: int, count: int) -> bytes:
    return b"%d,%d" % (start + bool(count), count)


def _context(content: bytes) -> int:
    """Return how many lines can be shown around a change without reaching into a Secret."""
    if b"secretGenerator" in content and b"literals" in content:
        return 0
    # Another document is at least a `---` away.
    return 1 if re.search(_SECRET, content) else _CONTEXT


def unified(source: SourceFile, splices: Sequence[Splice], *, colour: bool = False) -> bytes:
    """Return the diff of one source."""
    old = _lines(source.content)
    context = _context(source.content)
    body, shift = [], 0
    for hunk in _hunks(_blocks(source.content, splices), context):
        first = position = max(hunk[0].start - context, 0)
        lines: list[bytes] = []
        for start, count, new in hunk:
            lines += (b" " + line for line in old[position:start])
            position = start + count
            lines += (b"-" + line for line in old[start:position])
            lines += (b"+" + line for line in new)
        last = min(position + context, len(old))
        lines += (b" " + line for line in old[position:last])
        added = sum(len(block.new) - block.size for block in hunk)
        body.append(b"@@ -%s +%s @@\n" % (_range(first, last - first), _range(first + shift, last - first + added)))
        body += lines
        shift += added
    header = b"--- %s\n+++ %s\n" % (_label("a", source.name), _label("b", source.name))
    return header + b"".join(_finish(line, colour) for line in body)


def _finish(line: bytes, colour: bool) -> bytes:
    ending = b"\n" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n"
    if colour and (code := _COLOURS.get(line[:1])):
        return code + line.rstrip(b"\r\n") + b"\x1b[0m" + ending
    return line.removesuffix(b"\n") + ending
