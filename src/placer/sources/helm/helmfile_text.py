"""Find a release in a helmfile's text, and add a values file to it, though the file may be a Go template."""

from __future__ import annotations

import json
import re
from functools import cached_property
from itertools import accumulate

from placer.core.edits import Add, Insert
from placer.core.errors import PlacerError
from placer.core.locations import Location, Route
from placer.inventory.inputs import InputDocument, pieces_of
from placer.kube.paths import as_list, as_map, get
from placer.pipeline.driver import Rewrite
from placer.sources.helm.release import Unreadable
from placer.yamltext.edit import edit, in_source
from placer.yamltext.render import inline
from placer.yamltext.source_file import SourceFile, Splice, encode

_ACTION = re.compile(rb"(?s)\{\{.*?\}\}")
_ALONE = re.compile(rb"(?m)^([ \t]*)\x00[\x00 \t]*(?=\r?$)")
_OPENS, _CLOSES = (re.compile(rb"\{\{-?\s*(?:%b)\b" % each) for each in (rb"if|range|with|define|block", rb"end"))


class HelmfileText:
    """One state file."""

    def __init__(self, source: SourceFile) -> None:
        self.source = source
        self._is_template = source.name.endswith(".gotmpl")

    @cached_property
    def _masked(self) -> SourceFile:
        """Its text with each action as a word of the same length, or as a comment if it has its lines to itself."""
        if not self._is_template:
            return self.source
        content = _ACTION.sub(lambda found: re.sub(rb"[^\r\n]", b"\0", found[0]), self.source.content)
        content = _ALONE.sub(lambda found: found[1] + b"#" * (len(found[0]) - len(found[1])), content)
        return SourceFile(self.source.name, content.replace(b"\0", b"x"))

    @cached_property
    def _pieces(self) -> list[InputDocument]:
        try:
            return pieces_of(self._masked)
        except PlacerError:
            return []

    def _entry(self, name: str, namespace: str) -> tuple[InputDocument, Route] | None:
        listed = ((piece, as_list(get(piece.document.data, ("releases",)))) for piece in self._pieces)
        named = [
            (piece, ("releases", at), as_map(each))
            for piece, own in listed
            for at, each in enumerate(own)
            if get(each, ("name",)) == name
        ]
        named = [each for each in named if len(named) == 1 or each[2].get("namespace", "") == namespace]
        return named[0][:2] if len(named) == 1 else None

    def where(self, name: str, namespace: str) -> Location:
        """Return where a release is, or else the top of the file."""
        found = self._entry(name, namespace)
        return found[0].document.locate(found[1]) if found else Location(self.source.name, 1)

    def listing(self, name: str, namespace: str, path: str, environment: str) -> Rewrite:
        """Return the change that makes a file a release's last values, in one environment if the text can say so."""
        found = self._entry(name, namespace)
        splices = None
        if found and self._is_template:
            splices = self._lines(*found, inline(path), environment)
        elif found:
            piece, route = found[0], (*found[1], "values")
            present = get(piece.document.data, route)
            change = Insert((*route, len(present)), path) if isinstance(present, list) else Add(route, [path])
            splices = list(in_source(piece.chunk, edit(piece.document, [change])))
        if splices is None:
            raise Unreadable(
                "placer cannot tell where its helmfile lists its values", "list a plain file of its own last"
            )
        return Rewrite(self.source, splices, is_wanted=False)

    def _lines(self, piece: InputDocument, route: Route, item: str, environment: str) -> list[Splice] | None:
        """Add lines to a block, outside any condition that the release itself is not in."""
        lines, masked = (each.content.splitlines(keepends=True) for each in (self.source, self._masked))
        depths = list(accumulate((len(_OPENS.findall(each)) - len(_CLOSES.findall(each)) for each in lines), initial=0))
        start = piece.document.locate(route).line - 1
        head = re.match(rb"( *- +)\w+:", masked[start])
        if head is None:
            return None
        indent, ending = len(head[1]), b"\r\n" if lines[start].endswith(b"\r\n") else b"\n"
        end = _block_end(masked, start, indent)
        keys = [at for at in range(start, end) if masked[at][indent:].startswith(b"values:")]
        if not keys and get(piece.document.data, (*route, "values")) is not None:
            return None
        added, lead = [b" " * indent + b"values:"], b" " * (indent + 2) + b"- "
        if keys:
            if (
                len(keys) > 1
                or depths[keys[0]] != depths[start]
                or not re.match(rb"values:\s*(#|$)", masked[keys[0]][indent:])
            ):
                return None
            added, end = [], _block_end(masked, keys[0], indent + 1, takes_items=True)
            lead = next((own[0] for each in masked[keys[0] + 1 : end] if (own := re.match(rb" *- ", each))), lead)
        while end < len(lines) and depths[end] > depths[start]:
            end += 1
        if depths[end] != depths[start]:
            return None
        added.append(lead + encode(item))
        if environment:
            margin = lead.removesuffix(b"- ")
            condition = encode(f"{{{{- if eq .Environment.Name {json.dumps(environment)} }}}}")
            added[-1:] = [margin + condition, added[-1], margin + b"{{- end }}"]
        offset, before = sum(map(len, lines[:end])), b"" if lines[end - 1].endswith(b"\n") else ending
        return [Splice(offset, offset, before + b"".join(each + ending for each in added))]


def _block_end(lines: list[bytes], start: int, indent: int, *, takes_items: bool = False) -> int:
    """Return the index after the last line that belongs to the one at `start`, by being indented at least so far."""
    end = start + 1
    for index in range(end, len(lines)):
        text = lines[index].lstrip()
        if text and not text.startswith(b"#"):
            if len(lines[index]) - len(text) + (takes_items and text.startswith(b"- ")) < indent:
                break
            end = index + 1
    return end
