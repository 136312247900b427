"""Read any YAML with libyaml, and say what is wrong with what it refuses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct
from ruamel.yaml import events
from ruamel.yaml.cyaml import CParser
from ruamel.yaml.error import YAMLError

from placer.core.errors import PlacerError
from placer.core.locations import Location
from placer.yamltext import limits, scalars
from placer.yamltext.layout import has_odd_breaks
from placer.yamltext.scalars import MERGE
from placer.yamltext.tree import ALIAS, Branch, Document, Leaf, YamlNode

UNRENDERED = "this looks like an unrendered template; render it first, as in `helm template CHART | placer apply`"
_WORDS = {**scalars.WORDS, "<<": MERGE}
_SPELLED_WORDS = {**scalars.NULLS, "<<": MERGE}
_MERGE_TAGS = ("tag:yaml.org,2002:merge", "!")
# Patterns for rare input are compiled when they are first needed.
_PROPERTY = r"(?<![^\s,\[{])(?:![^\s]*|[&*][\w-]+:)"
_INNER_COLON = r"""(?<=[^\s"'\]}]):(?=[^\s,\[\]{}])"""
_SURROGATE = "[\ud800-\udfff]"
_CONTROL = "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]"
_NO_DIRECTIVE = r"(?m)^(?!\.\.\.[ \t\r]*$|%)[ \t]*[^ \t\r\n#]"
_CONTENT = r"(?m)^(?!\.\.\.|%)[ \t]*[^\s#]"
_MOST_STRAY_COLONS = 50


class UnknownAlias(PlacerError):
    """An alias has no anchor before it."""


class _Size(Struct, frozen=True):
    """What a value comes to once its aliases are written out."""

    nodes: int
    bytes: int
    height: int


class Builder:
    """Builds one document. With `spelled`, numbers and booleans stay the text that was written.

    It reads events because libyaml's own composer recurses without a limit and gives an alias the marks of its anchor.
    """

    def __init__(self, document: Document, *, spelled: bool) -> None:
        self._document = document
        self._spelled = spelled
        self._anchors: dict[str, YamlNode] = {}
        self._measures: dict[int, _Size] = {}
        self._expanded_nodes = self._expanded_bytes = 0

    def build(self, stream: Iterable[Any]) -> int:
        """Read the first document of the stream, and return the offset at which it ends."""
        # This loop is most of placer's running time, so it keeps to locals and avoids calls.
        scalar, mapping = events.ScalarEvent, events.MappingStartEvent
        sequence, mapping_end = events.SequenceStartEvent, events.MappingEndEvent
        sequence_end = events.SequenceEndEvent
        words = _SPELLED_WORDS if self._spelled else _WORDS
        numeric = frozenset() if self._spelled else scalars.NUMBER_STARTS
        new, anchors = tuple.__new__, self._anchors
        stack: list[tuple[Branch, list[YamlNode], list[Any], bool]] = []
        children: list[YamlNode] = []
        values: list[Any] = []
        in_map = False

        for event in stream:
            kind = event.__class__
            if kind is scalar:
                value, style = event.value, event.style
                if event.ctag is not None or (not style and (value in words or value[0] in numeric)):
                    value = self._typed(event, words, is_key=in_map and not len(values) & 1)
                anchor = event.anchor
                leaf = new(Leaf, (event.start_mark.index, event.end_mark.index, value, style, anchor))
                if anchor is not None:
                    anchors[anchor] = leaf
                children.append(leaf)
                values.append(value)
            elif kind is mapping or kind is sequence:
                node = Branch()
                node.start, node.inner = event.start_mark.index, event.end_mark.index
                node.flow = event.flow_style
                node.anchor = anchor = event.anchor
                if anchor is not None:
                    anchors[anchor] = node
                if len(stack) >= limits.DEPTH:
                    raise PlacerError(limits.TOO_DEEP, self._document.at(node.start))
                children.append(node)
                stack.append((node, children, values, in_map))
                node.is_map = in_map = kind is mapping
                node.children = children = []
                values = []
            elif kind is mapping_end or kind is sequence_end:
                node, parent_children, parent_values, in_map = stack.pop()
                value = values
                if kind is mapping_end:
                    each = iter(values)
                    try:
                        value = dict(zip(each, each))  # noqa: B905 - keys and values come in pairs
                    except TypeError:
                        raise self._complex_key(node) from None
                    if len(value) * 2 != len(values) or MERGE in value:
                        value = self._unusual_map(node)
                node.value = value
                node.end = event.end_mark.index if node.flow else children[-1].end
                children, values = parent_children, parent_values
                values.append(value)
            elif kind is events.AliasEvent:
                leaf = self._alias(event, len(stack), is_key=in_map and not len(values) & 1)
                children.append(leaf)
                values.append(leaf.value)
            elif kind is events.DocumentEndEvent:
                self._document.root = children[0]
                return int(event.end_mark.index)
        return len(self._document.text)

    def _typed(self, event: Any, words: dict[str, Any], *, is_key: bool) -> Any:
        text: str = event.value
        if event.ctag is not None:
            tag = str(event.tag)
            if text == "<<" and tag in _MERGE_TAGS:
                value = MERGE
            else:
                value = text if self._spelled else scalars.tagged(text, tag)
        else:
            value = words[text] if text in words else scalars.number(text)
        if value is MERGE:
            return MERGE if is_key else text
        return scalars.as_key(value) if is_key else value

    def _alias(self, event: Any, depth: int, *, is_key: bool) -> Leaf:
        name, start = event.anchor, event.start_mark.index
        target = self._anchors.get(name)
        if target is None:
            raise UnknownAlias(
                # Its name is left out, as it may be a password that starts with a star.
                "this alias has no anchor in its document. If it is text, quote it. Anchors do not cross `---`, "
                "and Helm 4 splits a List into one document an item; write the value out here",
                self._document.at(start),
            )
        if not hasattr(target, "value"):
            message = "this alias is inside its own anchor; write the value out"
            raise PlacerError(message, self._document.at(start))
        value = "<<" if target.value is MERGE else target.value
        self._count(self._measure(value), depth, start)
        self._document.shares = True
        if is_key and isinstance(target, Leaf) and not isinstance(value, dict | list):
            value = scalars.as_key(value)
        return Leaf(start, event.end_mark.index, value, ALIAS, name)

    def _count(self, size: _Size, depth: int, offset: int) -> None:
        """Refuse an alias that takes the document past a limit."""
        self._expanded_nodes += size.nodes
        self._expanded_bytes += size.bytes
        if self._expanded_nodes > limits.ALIAS_NODES:
            limit = f"{limits.ALIAS_NODES:,} nodes"
        elif self._expanded_bytes > limits.ALIAS_BYTES:
            limit = f"{limits.ALIAS_BYTES >> 20} MiB"
        elif depth + size.height > limits.DEPTH:
            raise PlacerError(limits.TOO_DEEP, self._document.at(offset))
        else:
            return
        message = f"aliases expand to more than the limit of {limit}; use fewer of them"
        raise PlacerError(message, self._document.at(offset))

    def _measure(self, value: Any) -> _Size:
        if not isinstance(value, dict | list):
            text = value if isinstance(value, str) else ""
            return _Size(nodes=1, bytes=len(text if text.isascii() else text.encode(errors="replace")), height=0)
        if id(value) not in self._measures:
            sizes = [self._measure(each) for each in ([*value, *value.values()] if isinstance(value, dict) else value)]
            self._measures[id(value)] = _Size(
                nodes=1 + sum(each.nodes for each in sizes),
                bytes=sum(each.bytes for each in sizes),
                height=1 + max((each.height for each in sizes), default=0),
            )
        return self._measures[id(value)]

    def _unusual_map(self, node: Branch) -> dict[str, Any]:
        """Build a map with duplicate or merge keys. In kubectl the later entry always wins."""
        self._document.duplicates += node.repeated_keys()
        result: dict[str, Any] = {}
        for key, value in node.pairs():
            if key.value is not MERGE:
                result[key.value] = value.value
                continue
            self._document.shares = True
            parts = value.value if isinstance(value.value, list) else [value.value]
            if not all(isinstance(part, dict) for part in parts):
                message = "`<<` takes a map or a list of maps; mend or remove it"
                raise PlacerError(message, self._document.at(key.start))
            for part in reversed(parts):
                result.update(part)
        return result

    def _complex_key(self, node: Branch) -> PlacerError:
        key = next(key for key, _ in node.pairs() if isinstance(key.value, dict | list))
        templated = "{{" in self._document.text[max(key.start - 1, 0) : key.start + 2]
        message = "a map or list is used as a key, which Kubernetes cannot read; use a string"
        return PlacerError(UNRENDERED if templated else message, self._document.at(key.start))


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
        if isinstance(event, events.ScalarEvent):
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
