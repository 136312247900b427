"""Write data as YAML in a random mixture of the styles that people use, and say where each entry is."""

import json
import re

BARE = re.compile(r"[a-z][a-zA-Z./-]{3,}(?<!null)(?<!true)(?<!false)")
_MARK = re.compile("\ue000(\\d+)\ue001")


class Writer:
    """A container that occurs twice in the data is written as an anchor and aliases or merges."""

    def __init__(self, rng):
        self.rng = rng
        self.indent = rng.choice([2, 2, 3, 4])
        self.list_indent = rng.choice([0, self.indent])
        self.gap = rng.choice([2, 2, 4])
        self.flowiness = rng.choice([0, 0, 0.1, 0.4])
        self.uses, self.anchors = {}, {}
        self.notes = {}
        """Each comment, with the route of the entry that it is on or the collection that it is in."""
        self.entries, self.values = {}, {}
        """The span of each entry that is written out, and of its value, by route."""
        self.flows, self.shared = set(), set()
        """The routes of what is in brackets, and of anchors and their users."""
        self._marks = []

    def document(self, data):
        self._count(data)
        lines = self._block(data, 0, ()) if self.rng.random() > 0.05 else [self._flow(data, 0, ())]
        text = "\n".join(lines) + "\n" * (self.rng.random() < 0.8)
        text = self._unmarked(text.replace("\n", "\r\n") if self.rng.random() < 0.25 else text)
        self.entries[()] = self.values[()] = [0, len(text)]
        return text

    def _mark(self, spans, route):
        """Return a stand-in for one end of a span."""
        self._marks.append((spans, route))
        return f"\ue000{len(self._marks) - 1}\ue001"

    def _marked(self, spans, route, text):
        return self._mark(spans, route) + text + self._mark(spans, route)

    def _unmarked(self, text):
        result, *parts = _MARK.split(text)
        for number, following in zip(parts[::2], parts[1::2], strict=True):
            spans, route = self._marks[int(number)]
            spans.setdefault(route, []).append(len(result))
            result += following
        return result

    def _count(self, value):
        if isinstance(value, dict | list):
            self.uses[id(value)] = self.uses.get(id(value), 0) + 1
            if self.uses[id(value)] == 1:
                for child in value.values() if isinstance(value, dict) else value:
                    self._count(child)

    def _comment(self, route, chance=0.2):
        if self.rng.random() >= chance:
            return ""
        note = f"# note {len(self.notes)}:"
        self.notes[note] = route
        return f"  {note} - [é"

    def _anchor(self, value, route):
        if self.uses.get(id(value), 0) < 2:
            return ""
        self.shared.add(route)
        self.anchors[id(value)] = f"a{len(self.anchors)}"
        return f"&{self.anchors[id(value)]}"

    def _scalar(self, value):
        if value is None:
            return self.rng.choice(["null", "~"])
        if not isinstance(value, str):
            return json.dumps(value)
        spellings = [json.dumps(value)] + [f"'{value}'"] * value.isprintable()
        return self.rng.choice(spellings + [value] * 6 * bool(BARE.fullmatch(value)))

    def _merge(self, value, route):
        """Return a merge key's entry that gives a map which has an anchor."""
        self.shared.add(route)
        alias = f"*{self.anchors[id(value)]}"
        return f"{self.rng.choice(['<<', '<<', '!!merge <<'])}: {self.rng.choice([alias, alias, f'[{alias} ]'])}"

    def _flow(self, value, column, route):
        self.flows.add(route)
        return self._marked(self.values, route, self._bracketed(value, column, route))

    def _bracketed(self, value, column, route):
        if id(value) in self.anchors:
            self.shared.add(route)
            if isinstance(value, dict) and self.rng.random() < 0.2:
                return f"{{{self._merge(value, route)} }}"
            return f"*{self.anchors[id(value)]} "
        if not isinstance(value, dict | list):
            return self._scalar(value)
        anchor = self._anchor(value, route)
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        inner, entries = column + self.indent, {}
        for step in value if isinstance(value, dict) else range(len(value)):
            key = f"{self._scalar(step)}: " if isinstance(value, dict) else ""
            child = (*route, step)
            entries[child] = self._marked(self.entries, child, key + self._flow(value[step], inner, child))
        trailing = "," * (bool(entries) and self.rng.random() < 0.2)
        if entries and self.rng.random() < 0.3:
            commas = [","] * (len(entries) - 1) + [trailing]
            lines = "".join(
                f"\n{' ' * inner}{text}{comma}{self._comment(child)}"
                for (child, text), comma in zip(entries.items(), commas, strict=True)
            )
            body = f"{lines}\n{' ' * (column + 1)}"
        else:
            pad = self.rng.choice(["", "", " "])
            body = pad + ", ".join(entries.values()) + trailing + pad
        return f"{anchor} {opening}{body}{closing}".lstrip()

    def _block(self, value, column, route):
        margin, lines = " " * column, []
        for step in value if isinstance(value, dict) else range(len(value)):
            if lines and self.rng.random() < 0.15:
                comment = self._comment(route, 0.66).lstrip()
                lines.append(comment and self.rng.choice(["", margin]) + comment)
            child, in_map = (*route, step), isinstance(value, dict)
            lead = f"{self._scalar(step)}:" if in_map else "-"
            entry = "\n".join(self._entry(lead, value[step], column, child, in_map=in_map))
            lines += (margin + self._marked(self.entries, child, entry)).split("\n")
        return lines

    def _entry(self, lead, value, column, route, *, in_map):
        """Return an entry's lines, the first without its indentation."""
        rng, inner = self.rng, column + (self.indent if in_map else self.gap)
        if id(value) in self.anchors and isinstance(value, dict) and rng.random() < 0.5:
            body = [" " * inner + self._merge(value, route) + self._comment(route, 0.5)]
            if value and rng.random() < 0.5:
                key = rng.choice(list(value))
                body += self._block({key: json.loads(json.dumps(value[key]))}, inner, route)
            return self._nested(lead, body, column, route, may_share=not in_map)
        if isinstance(value, str) and value.startswith("line") and rng.random() < 0.8:
            header = rng.choice(["|", "|+"]) if value.endswith("\n") else "|-"
            body = [" " * inner + line for line in value.removesuffix("\n").split("\n")]
            return [f"{lead} {self._marked(self.values, route, chr(10).join([header + self._comment(route), *body]))}"]
        if value is None and in_map and rng.random() < 0.5:
            return [lead + self._marked(self.values, route, "") + self._comment(route)]
        is_inline = id(value) in self.anchors or not value or not isinstance(value, dict | list)
        if is_inline or rng.random() < self.flowiness:
            opening = f"{self._comment(route)}\n{' ' * inner}" if rng.random() < 0.05 else " "
            return [lead + opening + self._flow(value, inner, route) + self._comment(route)]
        anchor = self._anchor(value, route)
        body = self._block(value, column + self.list_indent if in_map and isinstance(value, list) else inner, route)
        return self._nested(f"{lead} {anchor}".rstrip(), body, column, route, may_share=not (in_map or anchor))

    def _nested(self, lead, body, column, route, *, may_share):
        """Put a block collection under its key or dash, or start it on the dash's line."""
        text = "\n".join(body)
        margin = len(text) - len(text.lstrip(" "))
        value = self._marked(self.values, route, text[margin:])
        if may_share and self.rng.random() > 0.05:
            return [lead.ljust(margin - column) + value]
        return [lead + self._comment(route), " " * margin + value]
