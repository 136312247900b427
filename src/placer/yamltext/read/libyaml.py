"""Read any YAML with libyaml, and say what is wrong with what it refuses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ruamel.yaml.cyaml import CParser
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import ScalarEvent

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.yamltext.layout import has_odd_breaks
from placer.yamltext.read.build import UNRENDERED, Builder
from placer.yamltext.tree import Document, Leaf, YamlNode

# Patterns for rare input are compiled when they are first needed.
_PROPERTY = r"(?<![^\s,\[{])(?:![^\s]*|[&*][\w-]+:)"
_INNER_COLON = r"""(?<=[^\s"'\]}]):(?=[^\s,\[\]{}])"""
_SURROGATE = "[\ud800-\udfff]"
_CONTROL = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"
_NO_DIRECTIVE = r"(?m)^(?!\.\.\.[ \t\r]*$|%)[ \t]*[^ \t\r\n#]"
_CONTENT = r"(?m)^(?!\.\.\.|%)[ \t]*[^\s#]"
_MOST_STRAY_COLONS = 50


def parse(text: str, where: Location, *, spelled: bool = False) -> Document:
    """Read one document."""
    # Every stand-in below is one character for one, so offsets hold for the real text.
    parsed = text if text.isascii() else re.sub(_SURROGATE, "\ufffd", text)
    if not text.endswith(("\n", "\r")):
        parsed += "\n"  # kubectl ends the last line, which lengthens a block scalar there.
    colon = ""
    for _ in range(_MOST_STRAY_COLONS):
        document = Document(text, where)
        stream: Iterable[Any] = iter(CParser(parsed).get_event, None)
        try:
            end = Builder(document, spelled=spelled).build(_unmasked(stream, colon) if colon else stream)
        except (YAMLError, UnicodeError) as error:
            problem, offset = _problem(error, text)
            if problem != "found unexpected ':'":
                if not (re.search(_NO_DIRECTIVE, text) or has_odd_breaks(text)):
                    return Document(text, where)
                raise _syntax_error(document, problem, offset) from None
            # This libyaml refuses `[http://host:80]` and `{image: nginx:1}`; kubectl reads them.
            if not colon:
                colon = next(c for c in map(chr, range(0xF0000, 0x10FFFE)) if c not in text)
                parsed = _masked(parsed, colon)
            parsed = parsed[:offset] + colon + parsed[offset + 1 :]
        else:
            if end < len(text):
                _check_tail(document, end)
            document.root = _within(document.root, len(text))
            return document
    raise _syntax_error(document, problem, offset)


def is_well_formed(content: bytes) -> bool:
    """Whether libyaml gets through some text. Nothing is built."""
    try:
        CParser(content).raw_parse()
    except YAMLError:
        return False
    return True


def _within(node: YamlNode, size: int) -> YamlNode:
    """Keep the nodes that end with the text from reaching into the line break that was added to it."""
    if node.end <= size:
        return node
    if isinstance(node, Leaf):
        return node._replace(start=min(node.start, size), end=size)
    node.end = size
    node.children[-1] = _within(node.children[-1], size)
    return node


def _masked(text: str, colon: str) -> str:
    """Hide the colons that can only be text, but not those in a tag or after an anchor."""
    return re.sub(f"({_PROPERTY})|{_INNER_COLON}", lambda found: found[1] or colon, text)


def _unmasked(stream: Iterable[Any], colon: str) -> Iterator[Any]:
    for event in stream:
        if isinstance(event, ScalarEvent):
            event.value = event.value.replace(colon, ":")
        yield event


def _problem(error: Exception, text: str) -> tuple[str, int]:
    """Return what the parser objected to and where, with none of the document's content."""
    if (mark := getattr(error, "problem_mark", None)) is not None:
        problem, context = getattr(error, "problem", ""), getattr(error, "context_mark", None)
        # An unclosed quote or bracket is noticed at the end, but mended where it opens.
        unclosed = context is not None and (mark.index >= len(text) or "find expected ':'" in problem)
        return problem, (context.index if context and unclosed else mark.index)
    control = re.search(_CONTROL, text)
    if control is None:
        return "found text that is not valid Unicode", 0
    return f"found the control character U+{ord(control[0]):04X}", control.start()


def _syntax_error(document: Document, problem: str, offset: int) -> PlacerError:
    text = document.text
    line_start = text.rfind("\n", 0, offset) + 1
    line = text[line_start:].partition("\n")[0]
    before = text[text.rfind("\n", 0, max(line_start - 1, 0)) + 1 : line_start]
    if re.search(r"\{\{|\{%", before + line):
        return PlacerError(UNRENDERED, document.at(offset))
    indentation = line[: len(line) - len(line.lstrip())]
    space = re.search(r"(?m)(?:^[ -]*|:)\xa0", text[: line_start + len(line)])
    advice = "check the indentation, quotes and brackets here"
    if "\t" in indentation or "tab character" in problem:
        advice = "indent with spaces, not tabs"
    elif space:
        advice, offset = "there is a no-break space here, as web pages have; use a plain one", space.end() - 1
    elif line.lstrip().startswith("```"):
        advice = "remove the Markdown fence"
    elif comment := re.search(r"(?m)^[ \t]*(//|/\*)", text[: line_start + len(line)]):
        advice, offset = "remove this comment, which neither JSON nor YAML allows", comment.start(1)
    return PlacerError(f"not valid YAML: {problem}; {advice}", document.at(offset))


def _check_tail(document: Document, end: int) -> None:
    """Deal with text after the document's end: ignored after `...`, and otherwise an error."""
    tail = document.text[end:]
    if content := re.search(_CONTENT, tail):
        if not document.text.endswith("...", 0, end):
            raise _syntax_error(document, "found more content after the document's end", end)
        document.ignored_from = end + content.start()
