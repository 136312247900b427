"""Fill in an ApplicationSet's templates. Helm's `tpl` runs the Go ones, where it is sure to do as Argo CD does."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from placer.core.errors import PlacerError
from placer.kube.paths import get
from placer.sources.helm.chart import Chart
from placer.sources.helm.release import Unreadable
from placer.sources.helm.renderer import HelmFailed, Install, helm_template
from placer.yamltext.source_file import decode

Parameters = dict[str, Any]
BY_HAND = "declare its releases under `releases` in the profile, and `exclude` this file"
_TAG = re.compile(r"(?s)\{\{(.*?)\}\}")
_QUOTED = r""""(?:\\.|[^"\\])*"|`[^`]*`"""
_ACTION = re.compile(rf"(?s)(\{{\{{(?:-\s)?)(/\*.*?\*/|(?:{_QUOTED}|[^\"`])*?)((?:\s-)?\}}\}})")
_TOKEN = re.compile(rf"{_QUOTED}|(?P<field>(?<![\w)])(?:\$\w*)?(?:\.[^\W\d]\w*)+)|[.$]\w*|\d[\w.]*|(?P<word>\w+)")
_PRINTS_NOTHING = re.compile(r"\s*(?:/\*|(?:if|else|end|range|with|break|continue)\b|\$\w+\s*:?=)")
_FIELD = re.compile(r"\s*((?:\.[^\W\d]\w*)+)\s*")
_ON_MAPS = "dig get hasKey keys merge mergeOverwrite omit pick pluck set unset values"
_SHARED = f"""{_ON_MAPS}
    if else end range with break continue true false nil and or not eq ne lt le gt ge len index slice print printf
    println default empty coalesce all any ternary fail quote squote lower upper title trim trimAll trimPrefix
    trimSuffix trunc substr repeat nospace contains hasPrefix hasSuffix cat indent nindent replace snakecase camelcase
    kebabcase split splitn splitList join sortAlpha regexMatch regexFind regexFindAll regexReplaceAll
    regexReplaceAllLiteral regexSplit toString toStrings atoi int int64 float64 add add1 sub mul div mod max min until
    list dict first rest last initial append prepend concat reverse uniq without has compact deepCopy kindIs base dir
    ext clean b64enc b64dec sha1sum sha256sum adler32sum semverCompare toJson toPrettyJson toRawJson toYaml fromYaml
    fromYamlArray normalize"""
"""The words that mean the same to both."""
_NIL = "<nil>"
_CHART = {
    "Chart.yaml": b"apiVersion: v2\nname: applicationset\nversion: 0.0.0\n",
    "templates/_normalize.tpl": b"""{{ define "normalize" -}}
{{ trimAll "-." (trunc 253 (regexReplaceAll "[^-a-z0-9.]" (lower .) "-")) }}{{ end }}""",
    "templates/texts.yaml": b"""{{- $all := list }}{{ range .Values.jobs }}{{ $json := .json }}{{ range .texts }}
{{- $all = append $all (tpl . (fromJson $json) | b64enc) }}{{ end }}{{ end }}{{ dict "texts" $all | toJson }}""",
}


def normalized(name: str) -> str:
    """Return a name as Argo CD's `normalize` makes it."""
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def go_text(value: Any) -> str:
    """Return a scalar as Go prints it, once JSON has made every number a float."""
    if value is None or isinstance(value, bool):
        return _NIL if value is None else str(value).lower()
    if not isinstance(value, int | float):
        return str(value)
    number = Decimal(repr(float(value))).normalize()
    if -4 <= number.adjusted() < 6:
        return f"{number:f}"
    return f"{number.scaleb(-number.adjusted()):f}e{number.adjusted():+03d}"


class Templating:
    """The style of one ApplicationSet."""

    def __init__(self, *, is_go: bool, is_strict: bool) -> None:
        self.is_go, self._is_strict = is_go, is_strict

    def filled(self, data: Any, rows: Sequence[Parameters]) -> list[Any]:
        """Return some data once for each row, with each string and each key in it filled in."""
        texts = list(dict.fromkeys(each for each in _strings(data) if "{{" in each))
        results = [{text: self._simply(text, row) for text in texts} for row in rows]
        jobs = [
            (row, own, [text for text in texts if own[text] is None]) for row, own in zip(rows, results, strict=True)
        ]
        if jobs := [each for each in jobs if each[2]]:
            given = [{"json": json.dumps(row), "texts": list(map(self._for_helm, left))} for row, _, left in jobs]
            printed = iter(_by_helm(json.dumps(given)))
            for _, own, left in jobs:
                own.update((text, next(printed)) for text in left)
        return [_replaced(data, own) if row else data for row, own in zip(rows, results, strict=True)]

    def _simply(self, text: str, row: Parameters) -> str | None:
        """Fill in a string unless that takes Helm."""
        if not self.is_go:
            return _TAG.sub(lambda tag: own if isinstance(own := row.get(tag[1].strip()), str) else tag[0], text)
        fields = [_FIELD.fullmatch(each) for each in _TAG.findall(text)]
        values = [each and get(row, tuple(each[1].split(".")[1:])) for each in fields]
        if not values or not all(isinstance(each, str) for each in values):
            return None
        return _TAG.sub(lambda _: str(values.pop(0)), text)

    def _for_helm(self, text: str) -> str:
        return _ACTION.sub(
            lambda found: (
                f"{found[1]} {self._action(found[2])} {found[3]}" if not found[2].startswith("/*") else found[0]
            ),
            text,
        )

    def _action(self, action: str) -> str:
        """Helm prints a missing value as nothing and takes no `missingkey`, so both are made to show."""
        words = {each["word"] for each in _TOKEN.finditer(action) if each["word"]}
        if unknown := sorted(words.difference(_SHARED.split())):
            raise _inexact(f"uses `{unknown[0]}`, which placer cannot run as Argo CD does")
        if (on_maps := words.intersection(_ON_MAPS.split())) and re.search(
            r'[."](?:labels|annotations|values)\b', action
        ):
            raise _inexact(f"gives `{min(on_maps)}` a map of strings, which Argo CD may refuse")

        def rewritten(token: re.Match[str]) -> str:
            if self._is_strict and (field := token["field"]):
                return f'(or {field} (and (kindIs "invalid" {field}) (fail "a key is missing")) {field})'
            return 'include "normalize"' if token["word"] == "normalize" else token[0]

        return _TOKEN.sub(rewritten, action) + ("" if _PRINTS_NOTHING.match(action) else ' | printf "%v"')


def _inexact(problem: str) -> Unreadable:
    return Unreadable(f"its template {problem}", BY_HAND)


@lru_cache(maxsize=256)
def _by_helm(jobs: str) -> list[str]:
    try:
        chart = Chart("applicationset", _CHART, is_changed=True)
        output = helm_template(chart, {"jobs": json.loads(jobs)}, Install(), has_secret=True)
    except HelmFailed:
        raise _inexact("names a parameter that is missing, or fails in some other way") from None
    except PlacerError as error:
        raise Unreadable("its template could not be filled in", str(error)) from None
    texts = [decode(base64.b64decode(each)) for each in json.loads(output[output.index(b"{") :])["texts"]]
    if any(_NIL in each for each in texts):
        raise _inexact("prints a parameter that is missing")
    return texts


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in (*data, *data.values()) if isinstance(data, dict) else data:
            yield from _strings(each)
    elif isinstance(data, str):
        yield data


def _replaced(data: Any, texts: dict[str, Any]) -> Any:
    if isinstance(data, dict):
        return {texts.get(key, key): _replaced(each, texts) for key, each in data.items() if each is not None}
    if isinstance(data, list):
        return [_replaced(each, texts) for each in data]
    return texts.get(data, data) if isinstance(data, str) else data
