"""Write data as YAML in a random mixture of the styles that people use."""

import json
import re

BARE = re.compile(r"[a-z][a-zA-Z./-]{3,}(?<!null)(?<!true)(?<!false)")


class Writer:
    """A container that occurs twice in the data is written as an anchor and aliases or merges."""

    def __init__(self, rng):
        self.rng = rng
        self.indent = rng.choice([2, 2, 3, 4])
        self.list_indent = rng.choice([0, self.indent])
        self.gap = rng.choice([2, 2, 4])
        self.flowiness = rng.choice([0, 0, 0.1, 0.4])
        self.comments = 0
        self.uses, self.anchors = {}, {}

    def document(self, data):
        self._count(data)
        lines = self._block(data, 0) if self.rng.random() > 0.05 else [self._flow(data, 0)]
        text = "\n".join(lines) + "\n" * (self.rng.random() < 0.8)
        return text.replace("\n", "\r\n") if self.rng.random() < 0.25 else text

    def _count(self, value):
        if isinstance(value, dict | list):
            self.uses[id(value)] = self.uses.get(id(value), 0) + 1
            if self.uses[id(value)] == 1:
                for child in value.values() if isinstance(value, dict) else value:
                    self._count(child)

    def _comment(self, chance=0.12):
        if self.rng.random() >= chance:
            return ""
        self.comments += 1
        return f"  # note {self.comments}: - [é"

    def _anchor(self, value):
        if self.uses.get(id(value), 0) < 2:
            return ""
        self.anchors[id(value)] = f"a{len(self.anchors)}"
        return f"&{self.anchors[id(value)]}"

    def _scalar(self, value):
        if value is None:
            return self.rng.choice(["null", "~"])
        if not isinstance(value, str):
            return json.dumps(value)
        spellings = [json.dumps(value)] + [f"'{value}'"] * value.isprintable()
        return self.rng.choice(spellings + [value] * 6 * bool(BARE.fullmatch(value)))

    def _flow(self, value, column):
        if id(value) in self.anchors:
            return f"*{self.anchors[id(value)]} "
        if not isinstance(value, dict | list):
            return self._scalar(value)
        anchor = self._anchor(value)
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        inner = column + self.indent
        if isinstance(value, dict):
            entries = [f"{self._scalar(key)}: {self._flow(child, inner)}" for key, child in value.items()]
        else:
            entries = [self._flow(child, inner) for child in value]
        trailing = "," * (bool(entries) and self.rng.random() < 0.2)
        if entries and self.rng.random() < 0.3:
            commas = [","] * (len(entries) - 1) + [trailing]
            lines = "".join(f"\n{' ' * inner}{a}{b}{self._comment()}" for a, b in zip(entries, commas, strict=True))
            body = f"{lines}\n{' ' * (column + 1)}"
        else:
            pad = self.rng.choice(["", "", " "])
            body = pad + ", ".join(entries) + trailing + pad
        return f"{anchor} {opening}{body}{closing}".lstrip()

    def _block(self, value, column):
        margin, lines = " " * column, []
        for key in value:
            if lines and self.rng.random() < 0.1:
                lines.append(self.rng.choice(["", self._comment(1).lstrip(), margin + self._comment(1).lstrip()]))
            if isinstance(value, dict):
                lines += self._entry(f"{margin}{self._scalar(key)}:", value[key], column, in_map=True)
            else:
                lines += self._entry(f"{margin}-", key, column, in_map=False)
        return lines

    def _entry(self, lead, value, column, *, in_map):
        rng, inner = self.rng, column + (self.indent if in_map else self.gap)
        if id(value) in self.anchors and isinstance(value, dict) and in_map and rng.random() < 0.4:
            return [lead, f"{' ' * inner}<<: *{self.anchors[id(value)]}"]
        if isinstance(value, str) and value.startswith("line") and rng.random() < 0.8:
            header = "|" if value.endswith("\n") else "|-"
            body = [" " * inner + line for line in value.removesuffix("\n").split("\n")]
            return [f"{lead} {rng.choice([header, '|+']) if header == '|' else header}{self._comment()}", *body]
        if value is None and in_map and rng.random() < 0.5:
            return [lead + self._comment()]
        if (
            id(value) in self.anchors
            or not value
            or not isinstance(value, dict | list)
            or rng.random() < self.flowiness
        ):
            text = self._flow(value, inner).rstrip(" ") + self._comment()
            return [lead + self._comment(), " " * inner + text] if rng.random() < 0.05 else [f"{lead} {text}"]
        anchor = self._anchor(value)
        if in_map and isinstance(value, list):
            inner = column + self.list_indent
        first, *rest = self._block(value, inner)
        if in_map or anchor or rng.random() < 0.05:
            return [f"{lead} {anchor}".rstrip() + self._comment(), first, *rest]
        return [lead + first[len(lead) :], *rest]
