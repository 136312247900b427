"""An ApplicationSet's generators, which give one row of parameters for each Application."""

from __future__ import annotations

import base64
import json
import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from placer import disk
from placer.core.errors import PlacerError
from placer.core.findings import Finding
from placer.kube.paths import as_list, as_map, as_text, get, leaves, text_map
from placer.kube.pod_info import read_selector, selects
from placer.sources.helm.go_templates import BY_HAND, Parameters, Templating, go_text, normalized
from placer.sources.helm.release import References, Unreadable, is_encrypted, path_in
from placer.sources.helm.revisions import Revision
from placer.sources.helm.values import overlaid
from placer.yamltext.read import documents
from placer.yamltext.source_file import SourceFile, decode

MOST_ROWS = 10_000
_SECRET_TYPE = ("metadata", "labels", "argocd.argoproj.io/secret-type")
_HERE = {
    "name": "in-cluster",
    "nameNormalized": "in-cluster",
    "server": "https://kubernetes.default.svc",
    "project": "",
}


def _refused(problem: str) -> Unreadable:
    return Unreadable(f"{problem}, so Argo CD refuses it", "correct that")


class Generators:
    """Runs those of one ApplicationSet."""

    def __init__(self, templating: Templating, references: References) -> None:
        self._templating, self._references = templating, references
        self._repository, self._is_go = references.repository, templating.is_go
        self.doubts: list[Finding] = []

    def rows(self, generator: dict[str, Any], depth: int = 0) -> list[Parameters]:
        """Return what an entry of `generators` gives."""
        kinds = [key for key, value in generator.items() if key != "selector" and value is not None]
        if len(kinds) != 1:
            raise _refused("an entry of `generators` must name one generator")
        kind, settings = kinds[0], as_map(generator[kinds[0]])
        if kind in ("matrix", "merge"):
            if depth > 1:
                raise _refused("its generators are nested too deeply")
            inner = list(map(as_map, as_list(settings.get("generators"))))
            rows = list(self._matrix(inner, depth)) if kind == "matrix" else self._merge(inner, settings, depth)
        elif kind in ("list", "git", "clusters"):
            rows = list({"list": self._list, "git": self._git, "clusters": self._clusters}[kind](settings))
        else:
            raise Unreadable(f"its {kind} generator needs a network or a cluster", BY_HAND)
        if generator.get("selector") is None:
            return rows
        selector = read_selector(generator["selector"])
        return [row for row in rows if selects(selector, _flat(row))]

    def _list(self, settings: dict[str, Any]) -> Iterator[Parameters]:
        for element in map(as_map, as_list(settings.get("elements"))):
            values = {f"values.{key}": each for key, each in as_map(element.get("values")).items()}
            plain = {**{key: each for key, each in element.items() if key != "values"}, **values}
            if not (self._is_go or all(isinstance(each, str) for each in plain.values())):
                raise _refused("without goTemplate, each value in its list must be a string")
            yield element if self._is_go else plain
        if text := as_text(settings.get("elementsYaml")):
            yield from _rows_in(SourceFile.of_text("elementsYaml", text))

    def _git(self, settings: dict[str, Any]) -> Iterator[Parameters]:
        if self._repository.is_other(as_text(settings.get("repoURL"))):
            raise Unreadable("its git generator reads another repository", BY_HAND)
        files, has_folders = self._repository.tracked, bool(settings.get("directories"))
        entries = list(map(as_map, as_list(settings.get("directories" if has_folders else "files"))))
        fits = _fits_folder if has_folders else _fits_file
        folders = {
            "/".join(steps[:depth]) for steps in (each.split("/") for each in files) for depth in range(1, len(steps))
        }
        found = []
        for path in sorted(each for each in folders if "/." not in f"/{each}") if has_folders else files:
            verdicts = {each.get("exclude") is True for each in entries if fits(as_text(each.get("path")), path)}
            found += [path] if verdicts == {False} else []
        if not found:
            raise Unreadable("its git generator finds nothing in this repository", "correct its paths")
        local = [path_in(self._repository, each) for each in found]
        self.doubts += Revision(as_text(settings.get("revision"))).doubts(self._repository, local)
        prefix = as_text(settings.get("pathParamPrefix"))
        rows: list[Parameters] = []
        for path, own in zip(found, local, strict=True):
            self._references.files.update([] if has_folders else [own])
            about = self._about(path, "", prefix) if has_folders else self._about(*posixpath.split(path), prefix)
            contents = [{}] if has_folders else _rows_in(disk.read_file(own))
            rows += ({**(each if self._is_go else _flat(each)), **about} for each in contents)
        return iter(self._with_values(rows, settings))

    def _about(self, folder: str, name: str, prefix: str) -> Parameters:
        folder = folder or "."
        names = {"basename": posixpath.basename(folder), **({"filename": name} if name else {})}
        names |= {f"{key}Normalized": normalized(each) for key, each in names.items()}
        if self._is_go:
            about = {"path": {"path": folder, "segments": folder.split("/"), **names}}
            return {prefix: about} if prefix else dict(about)
        key = f"{prefix}.path" if prefix else "path"
        steps = {f"{key}[{index}]": each for index, each in enumerate(folder.split("/"))}
        return {key: folder, **{f"{key}.{own}": each for own, each in names.items()}, **steps}

    def _clusters(self, settings: dict[str, Any]) -> Iterator[Parameters]:
        held = [
            each for each in self._repository.held(("", "Secret")) if get(each.found.data, _SECRET_TYPE) == "cluster"
        ]
        if not held:
            raise Unreadable(
                "its clusters generator needs the clusters' Secrets, and this repository has none", BY_HAND
            )
        self._references.has_secret = True
        self._references.files.update(each.piece.given.source.name for each in held)
        selector, rows = read_selector(settings.get("selector") or {}), dict[str, Parameters]()
        for secret in (each.found.data for each in held):
            marks = {key: text_map(get(secret, ("metadata", key))) for key in ("labels", "annotations")}
            if selects(selector, marks["labels"]):
                row: Parameters = {key: _entry(secret, key) for key in ("name", "server", "project")}
                metadata = {"metadata": {key: each for key, each in marks.items() if each}}
                row |= {"nameNormalized": normalized(row["name"]), **(metadata if self._is_go else _flat(metadata))}
                if rows.setdefault(row["name"], row) != row:
                    raise Unreadable("several different Secrets here describe one of its clusters", "keep one of them")
        listed = list(rows.values())
        is_selected = any(as_map(settings.get("selector")).values())
        listed += [] if is_selected or any(each["server"] == _HERE["server"] for each in listed) else [_HERE]
        listed = self._with_values(listed, settings)
        return iter([{"clusters": listed}] if settings.get("flatList") is True else listed)

    def _with_values(self, rows: list[Parameters], settings: dict[str, Any]) -> list[Parameters]:
        if not (values := text_map(settings.get("values"))):
            return rows
        filled = ({"values": each} for each in self._templating.filled(values, rows))
        return [{**row, **(own if self._is_go else _flat(own))} for row, own in zip(rows, filled, strict=True)]

    def _matrix(self, inner: Sequence[dict[str, Any]], depth: int) -> Iterator[Parameters]:
        if len(inner) != 2:
            raise _refused("a matrix takes two generators")
        firsts, number = self.rows(inner[0], depth + 1), 0
        seconds: dict[str, list[Parameters]] = {}
        for first, generator in zip(firsts, self._given(inner[1], firsts), strict=True):
            if (key := repr(generator)) not in seconds:
                seconds[key] = self.rows(generator, depth + 1)
            if (number := number + len(seconds[key])) > MOST_ROWS:
                raise Unreadable(f"it generates more than {MOST_ROWS:,} Applications, which is the limit", "split it")
            for second in seconds[key]:
                if not self._is_go and any(first.get(key, each) != each for key, each in second.items()):
                    raise _refused("both generators of its matrix give one parameter")
                yield overlaid(second, first)

    def _given(self, generator: dict[str, Any], rows: list[Parameters]) -> list[dict[str, Any]]:
        """Fill in the second generator of a matrix, but for its `values`, which take its own parameters."""
        kind = next((key for key in ("git", "clusters") if get(generator, (key, "values"))), None)
        if kind is None:
            return self._templating.filled(generator, rows)
        values = text_map(generator[kind]["values"])
        for text in values.values():
            try:
                results = Templating(is_go=self._is_go, is_strict=True).filled(text, rows[:1])
            except Unreadable:
                continue
            if any(each != text for each in results):
                problem = "Argo CD's version decides whether its matrix fills in the second generator's `values`"
                raise Unreadable(problem, "name the first generator's parameters in the template instead")
        filled = self._templating.filled({**generator, kind: {**generator[kind], "values": None}}, rows)
        return [{**each, kind: {**each[kind], "values": values}} for each in filled]

    def _merge(self, inner: Sequence[dict[str, Any]], settings: dict[str, Any], depth: int) -> list[Parameters]:
        keys = list(map(as_text, as_list(settings.get("mergeKeys"))))
        if len(inner) < 2 or not keys:
            raise _refused("a merge takes mergeKeys, and at least two generators")
        tables = []
        for rows in (self.rows(each, depth + 1) for each in inner):
            tables.append({json.dumps([row.get(key) for key in keys], sort_keys=True): row for row in rows})
            if len(tables[-1]) < len(rows):
                raise _refused("a generator in its merge repeats a key")
        return [overlaid(*(each.get(key, {}) for each in tables)) for key in tables[0]]


def _flat(row: Parameters) -> dict[str, str]:
    return {".".join(map(str, route)): go_text(value) for route, value in leaves(row) if value not in ({}, [])}


def _rows_in(source: SourceFile) -> list[Parameters]:
    try:
        data: Any = next((each.data for each in documents(source)), {})
    except PlacerError as error:
        raise Unreadable(f"its parameters cannot be read: {error}", "correct them") from None
    rows = data if isinstance(data, list) else [data]
    if is_encrypted(data) or not all(isinstance(each, dict) for each in rows):
        raise Unreadable(f"{source.name} is encrypted, or is neither a map nor a list of maps", "correct its paths")
    return rows


def _fits_folder(pattern: str, path: str) -> bool:
    steps, names = pattern.replace("[^", "[!").split("/"), path.split("/")
    return len(steps) == len(names) and all(map(fnmatchcase, names, steps))


def _fits_file(pattern: str, path: str) -> bool:
    """Match as `git ls-files` does: `*` crosses folders, and a folder's name takes all that is in it."""
    pattern = posixpath.normpath(pattern)
    return pattern == "." or fnmatchcase(path, pattern) or path.startswith(f"{pattern}/")


def _entry(secret: dict[str, Any], key: str) -> str:
    text = get(secret, ("stringData", key))
    try:
        text = decode(base64.b64decode(as_text(get(secret, ("data", key))), validate=True)) if text is None else text
    except ValueError:
        text = None
    if text is None or as_text(text).startswith("ENC["):
        raise Unreadable(f"the {key} in one of its clusters' Secrets is encrypted", "encrypt only the `config` key")
    return as_text(text)
