"""Which bytes of a generated document some edits may change, worked out without the editor."""

import re

from placer.core.edits import Insert, Remove

SHARING = r"(?:!!merge )?<<: (?:\*a\d+|\[\*a\d+ \])|\*a\d+"


class Shadow:
    """A value that remembers its route in the old data. A new value has none."""

    def __init__(self, value, route=None):
        self.value, self.route, self.children = value, route, None
        self.entry = route
        """The old route of the entry that holds it, which outlasts a replaced value."""
        if isinstance(value, dict):
            self.children = {key: self._child(child, key) for key, child in value.items()}
        elif isinstance(value, list):
            self.children = [self._child(child, index) for index, child in enumerate(value)]

    def _child(self, value, step):
        return Shadow(value, None if self.route is None else (*self.route, step))


class Effects:
    """The old routes of the entries that were removed or replaced, and of the collections that changed."""

    def __init__(self, data, edits):
        self.removed, self.replaced, self.renewed, self.changed = set(), set(), set(), set()
        self.brought_back = set()
        root = Shadow(data, ())
        for edit in edits:
            parent, (*above, last) = root, edit.route
            for step in above:
                parent = parent.children[step]
            if parent.route is not None:
                self._note(parent, last, edit)
            if isinstance(edit, Remove):
                del parent.children[last]
            elif isinstance(edit, Insert):
                parent.children.insert(last, Shadow(edit.value))
            else:
                old = parent.children[last] if isinstance(last, int) else parent.children.get(last)
                parent.children[last] = new = Shadow(edit.value)
                new.entry = old and old.entry
                if new.entry:
                    self.brought_back.update(route for route in self.removed if within(route, [new.entry]))

    def _note(self, parent, last, edit):
        self.changed.add(parent.route)
        if not parent.value:
            self.replaced.add(parent.route)
        is_there = last in parent.children if isinstance(last, str) else not isinstance(edit, Insert)
        if is_there and (route := parent.children[last].entry) is not None:
            (self.removed if isinstance(edit, Remove) else self.replaced).add(route)
        elif isinstance(last, str) and (route := (*parent.route, last)) in self.removed:
            self.renewed.add(route)


def within(route, others):
    return any(route[: len(other)] == other for other in others)


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(each in rest for each in part)


def assert_only_edited_bytes_changed(writer, before, after, effects):
    _assert_comments(writer, after, effects)
    loose = [writer.entries.get(route) for route in effects.removed | effects.renewed]
    loose += [writer.values.get(route) for route in effects.replaced]
    edited = effects.removed | effects.replaced | effects.changed
    gone = effects.removed | effects.replaced
    if any(within(route, writer.shared) for route in edited) or any(within(route, gone) for route in writer.shared):
        loose += [found.span() for found in re.finditer(SHARING, before)]
    # An anchor goes with a value that is replaced.
    for route in effects.replaced & writer.shared & writer.entries.keys():
        loose.append(re.compile(r"&a\d+|").match(before, before.find("&a", *writer.entries[route])).span())
    lost = [note for note in writer.notes if note not in after]
    loose += [(before.index(note), before.index("é", before.index(note)) + 1) for note in lost]
    positions = {position for span in filter(None, loose) for position in range(*span)}
    rest = "".join(each for position, each in enumerate(before) if position not in positions)
    assert is_subsequence(re.sub(r"[\s,]", "", rest), after)
    _assert_lines(writer, before, after, effects, [*filter(None, loose)])


def _assert_comments(writer, after, effects):
    """Those inside a removed entry go, and the others stay, once and in order."""
    left = re.findall(r"# note \d+:", after)
    assert len(left) == len(set(left))
    for note, route in writer.notes.items():
        is_below_one = bool(route) and within(route[:-1], effects.replaced)
        is_inside_a_value = is_below_one or (route in effects.replaced and _is_long(writer, route))
        # A replacement may bring back what an earlier edit removed.
        if within(route, effects.renewed) or (is_below_one and within(route, effects.brought_back)):
            continue
        if within(route, effects.removed):
            assert note not in left
        elif not is_inside_a_value:
            assert note in left


def _is_long(writer, route):
    """Whether a value is a block, and so can hold comments that are its entry's."""
    return route not in writer.flows and len(set(writer.values[route])) > 1


def _opening(writer, route):
    """Return the span from an entry's start to that of the first entry inside it."""
    start = writer.entries[route][0]
    is_item = isinstance(route[-1], int)
    inner = [span[0] for each, span in writer.entries.items() if is_item and each[:-1] == route]
    return start, min(inner, default=start)


def _assert_lines(writer, before, after, effects, loose):
    """Every line on which nothing was edited is still there, byte for byte."""
    touched = list(loose)
    for route in effects.changed & writer.entries.keys():
        if route in writer.flows:
            touched.append(writer.values[route])
        elif any(each[:-1] == route for each in effects.removed) or before[writer.entries[route][0]] == "-":
            # The key's line may get `{}`, and the entry beside a dash may change.
            touched.append([writer.entries[route][0]] * 2)
            if not route or isinstance(route[-1], int):
                touched += [[start] * 2 for each, (start, _) in writer.entries.items() if each[:-1] == route]
    touched += [[writer.entries[route][0]] * 2 for route in effects.replaced & writer.entries.keys()]
    if re.search(SHARING, before) and len(re.findall(SHARING, after)) < len(re.findall(SHARING, before)):
        # Writing an alias out changes its key's line, and the commas around it.
        for route in writer.shared & writer.entries.keys():
            touched.append(writer.values[route] if route in writer.flows else _opening(writer, route))
            touched.append([writer.entries[route][0]] * 2)
    lines = [
        line[0]
        for line in re.finditer(r"(?m)^[^\r\n]*(?=\r?\n|\Z)", before.rstrip("\r\n"))
        if not any(start <= line.end() and line.start() <= end for start, end in touched)
    ]
    if (effects.removed or effects.replaced) and "|+" in before:
        lines = list(filter(None, lines))  # A blank line may be part of a kept block, or would join one.
    assert is_subsequence(lines, re.split(r"\r?\n", after))
