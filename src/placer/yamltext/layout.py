"""Positions in the text around nodes: lines, columns, dashes, colons and comments."""

from __future__ import annotations

import re
from collections.abc import Iterator

from placer.yamltext.tree import Branch, Leaf, YamlNode

_BLANKS_AND_COMMENTS = re.compile(r"(?:\s+|#[^\r\n]*)*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_COMMENT_LINE = re.compile(r"(?:\r\n|\r|\n)( *)#[^\r\n]*")
_COMMENT = r"#[^\r\n]*"
_SCALAR_HEADER = r"[|>][0-9]?([+-]?)"


def has_odd_breaks(text: str) -> bool:
    """Whether the parser would end a line anywhere but at a line feed."""
    if "\r" in text and text.count("\r") != text.count("\r\n"):
        return True
    return not text.isascii() and any(each in text for each in "\x85\u2028\u2029")


class Layout:
    """Answers questions about one document's text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._break = "\n" if "\n" in text else "\r"

    def line_start(self, position: int) -> int:
        """Return the start of the line that holds a position."""
        return self.text.rfind(self._break, 0, position) + 1

    def line_end(self, position: int) -> int:
        """Return the end of the line that holds a position, before its line break."""
        return skip(_REST_OF_LINE, self.text, position)

    def column(self, position: int) -> int:
        """Return how far a position is from the start of its line."""
        return position - self.line_start(position)

    def indentation(self, position: int) -> str:
        """Return the white space that the line of a position starts with."""
        lead = self.text[self.line_start(position) : position]
        return lead[: len(lead) - len(lead.lstrip(" \t"))]

    def starts_line(self, position: int) -> bool:
        """Whether only white space stands between a line break and the position."""
        before = self.back_over(position, " \t")
        return before > 0 and self.text[before - 1] in "\r\n"

    def ends_line(self, position: int) -> bool:
        """Whether at most a comment follows the position on its line."""
        following = self.over(position, " \t")
        return self.text[following : following + 1] in "#\r\n"

    def before_break(self, position: int) -> int:
        """Step back over the one line break that ends at a position, if there is one."""
        if self.text.endswith("\r\n", 0, position):
            return position - 2
        return position - 1 if self.text.endswith(("\n", "\r"), 0, position) else position

    def after_break(self, position: int) -> int:
        """Step over the one line break that starts at a position, if there is one."""
        if self.text.startswith("\r\n", position):
            return position + 2
        return position + 1 if self.text.startswith(("\n", "\r"), position) else position

    def above_comments(self, position: int) -> int:
        """Return the end of the last line before a position's that is not blank or a comment."""
        end = self.previous_line_end(position)
        while end and self.ends_line(start := self.line_start(end)):
            end = self.before_break(start)
        return end

    def previous_line_end(self, position: int) -> int:
        """Return the end of the line before the one that holds a position."""
        return self.before_break(self.back_over(position, " \t"))

    def back_over(self, position: int, characters: str) -> int:
        """Step back over a run of the given characters."""
        while position > 0 and self.text[position - 1] in characters:
            position -= 1
        return position

    def over(self, position: int, characters: str) -> int:
        """Step forward over a run of the given characters."""
        while position < len(self.text) and self.text[position] in characters:
            position += 1
        return position

    def next_token(self, position: int) -> int:
        """Skip white space and comments."""
        return skip(_BLANKS_AND_COMMENTS, self.text, position)

    def after(self, position: int, mark: str) -> int | None:
        """Return the position after `mark`, if that is the next token."""
        token = self.next_token(position)
        return token + 1 if self.text.startswith(mark, token) else None

    def first_entry(self, node: Branch) -> int:
        """Return where a block collection's first key or dash stands."""
        # A list that is not indented under its key is marked after the dash, not at it.
        if not node.is_map and not self.text.startswith("-", node.inner):
            return node.inner - 1
        return node.inner

    def entry_start(self, node: Branch, index: int) -> int:
        """Return where an entry of a collection starts: its key, `?` or dash."""
        if node.flow:
            return node.children[2 * index if node.is_map else index].start
        if index == 0:
            return self.first_entry(node)
        return self.next_token(node.entry(index - 1).end)

    def chomping(self, node: YamlNode) -> str | None:
        """Return `+`, `-` or "" if the node's text ends in a block scalar."""
        while isinstance(node, Branch) and not node.flow:
            node = node.last
        if not isinstance(node, Leaf) or node.style not in ("|", ">"):
            return None
        header = re.compile(_SCALAR_HEADER).search(self.text, node.start)
        return header[1] if header else ""

    def content_end(self, node: YamlNode) -> int:
        """Return the end of a node, less the line breaks after a block scalar that it can spare."""
        chomping = self.chomping(node)
        if chomping is None:
            return node.end
        return self.before_break(node.end) if chomping == "+" else self.back_over(node.end, "\r\n")

    def entry_end(self, value: YamlNode, column: int) -> int:
        """Return the end of a block entry's last line, counting comments indented under it."""
        position = self.line_end(self.content_end(value))
        while (comment := _COMMENT_LINE.match(self.text, position)) and len(comment[1]) > column:
            position = comment.end()
        return position

    def removal_end(self, value: YamlNode, column: int) -> int:
        """Return where the text that goes with a removed entry ends: past blank lines, if more is indented under it."""
        end = self.line_end(self.content_end(value))
        while (mark := self.over(end, " \t\r\n")) < len(self.text):
            if self.text[mark] != "#" or self.column(mark) <= column:
                break
            end = self.line_end(mark)
        return end

    def comments(self, node: Branch, index: int, end: int) -> list[str]:
        """Return the comments from the start of an entry up to `end`."""
        found: list[str] = []
        position = node.children[2 * index].end if node.is_map else self.entry_start(node, index)
        for leaf in _leaves(node.entry(index)):
            found += re.compile(_COMMENT).findall(self.text, position, leaf.start)
            position = leaf.end
        return found + re.compile(_COMMENT).findall(self.text, position, end)

    def is_open_ended(self, node: YamlNode) -> bool:
        """Whether the text stops inside a block scalar, which a line break would lengthen."""
        if self.text.endswith(("\n", "\r")):
            return False
        return node.end == len(self.text) and self.chomping(node) in ("", "+")


def _leaves(node: YamlNode) -> Iterator[Leaf]:
    if isinstance(node, Leaf):
        yield node
    else:
        for child in node.children:
            yield from _leaves(child)


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    """Step over what a pattern matches at a position."""
    match = pattern.match(text, position)
    return match.end() if match else position
