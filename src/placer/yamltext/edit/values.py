"""Put a new value in place of an old one."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from typing import Any

from placer.yamltext import render
from placer.yamltext.edit.splice import Splicer
from placer.yamltext.scalars import write
from placer.yamltext.tree import Branch, Leaf, YamlNode

_LINE = re.compile(r"(?:\r\n|\r|\n)([^\r\n]*)")


def _rewrite(splicer: Splicer, node: Leaf, text: Any) -> bool:
    """Change only the lines of a `|` block that differ. Return False if its header does not suit the new value."""
    if not (isinstance(text, str) and isinstance(node.value, str)):
        return False
    old_body, new_body = node.value.rstrip("\n"), text.rstrip("\n")
    if not (old_body.strip() and new_body.strip()) or node.value[len(old_body) :] != text[len(new_body) :]:
        return False
    old, new = old_body.split("\n"), new_body.split("\n")
    header_end = splicer.layout.line_end(splicer.text.index("|", node.start))
    written = list(_LINE.finditer(splicer.text, header_end, node.end))
    if len(written) < len(old):
        return False
    margin = next(" " * (len(line[1]) - len(value)) for line, value in zip(written, old, strict=False) if value.strip())
    ends = [header_end, *(line.end() for line in written)]
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            newline = splicer.newline(ends[old_from])
            lines = [newline + (line and margin + line) for line in new[new_from:new_to]]
            splicer.cut(ends[old_from], ends[old_to], "".join(lines))
    return True


def replace(splicer: Splicer, node: YamlNode, value: Any, key: YamlNode | None) -> None:
    """Put `value` in place of a node. `key` is its key, if its parent is a map."""
    if splicer.literals and isinstance(node, Leaf) and node.style == "|" and _rewrite(splicer, node, value):
        return
    if not splicer.ancestors:
        _root(splicer, node, value)
    elif splicer.ancestors[-1].flow:
        _in_flow(splicer, node, value, key)
    elif key is None:
        _item(splicer, node, value)
    else:
        _value(splicer, node, value, key)


def _end(splicer: Splicer, node: YamlNode) -> int:
    """Return where a value ends. The comments on a block collection's last entry are part of it."""
    layout = splicer.layout
    if isinstance(node, Branch) and not node.flow:
        return layout.removal_end(node.children[-1], layout.column(layout.first_entry(node)))
    return layout.content_end(node)


def _root(splicer: Splicer, node: YamlNode, value: Any) -> None:
    newline, text = splicer.newline(node.start), splicer.text
    if node.start == node.end:
        opening = newline if text and not text.endswith(("\n", "\r")) else ""
        new = opening + render.dump(value).replace("\n", newline)
    elif splicer.document.is_json:
        new = render.FlowStyle(quote=True, indent="  ", newline=newline).value(value)
    else:
        new = render.dump(value).rstrip("\n").replace("\n", newline + " " * splicer.layout.column(node.start))
    splicer.cut(node.start, _end(splicer, node), new)


def _in_flow(splicer: Splicer, node: YamlNode, value: Any, key: YamlNode | None) -> None:
    style = splicer.flow_style(node.start)
    margin = splicer.layout.indentation((key or node).start) if style.indent is not None else ""
    new = style.value(value, margin)
    if key is not None and node.start == node.end:
        # `{a: }` or `{a}`: there is no value to replace, and perhaps no colon.
        splicer.cut(key.end, splicer.layout.after(key.end, ":") or key.end, f": {new}")
    else:
        splicer.cut(node.start, node.end, new)


def _item(splicer: Splicer, node: YamlNode, value: Any) -> None:
    gap = " " if node.start == node.end else ""
    column = splicer.layout.column(node.start) + len(gap)
    lines = [write(value)] if render.is_inline(value) else splicer.block_style().lines(value, column)
    splicer.cut(node.start, _end(splicer, node), gap + splicer.newline(node.start).join(lines).lstrip(" "))


def _value(splicer: Splicer, node: YamlNode, value: Any, key: YamlNode) -> None:
    layout, end = splicer.layout, _end(splicer, node)
    is_text = render.is_literal(value) and splicer.may_end_in_block and not layout.starts_line(node.start)
    is_inline = render.is_inline(value) and not is_text
    if is_inline and isinstance(node, Leaf) and node.start < node.end:
        splicer.cut(node.start, end, write(value))
        return
    colon = layout.after(key.end, ":") or key.end
    if is_inline or is_text:
        splicer.insert(colon, " |" if is_text else " " + write(value))
    # The old value goes with the white space before it. Comments on either side stay on their lines.
    if layout.starts_line(node.start) and splicer.text[end : layout.line_end(end)].strip():
        splicer.cut(node.start, layout.over(end, " \t"))
    else:
        splicer.cut(max(layout.back_over(node.start, " \t\r\n"), colon), end)
    if not is_inline:
        style, column = splicer.block_style(), layout.column(splicer.ancestors[-1].inner)
        lines = style.text_lines(value, column) if is_text else style.lines(value, column + style.step(value))
        splicer.insert_lines(layout.line_end(end), lines)
