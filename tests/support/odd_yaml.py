"""Manifests in YAML that is valid but seldom seen."""

import re

from tests.support.styles import Writer
from tests.yamltext.test_properties import random_objects

MERGE_KEYS = ["!!merge <<", "! <<", "!<tag:yaml.org,2002:merge> <<", '!!merge "<<"', "&m <<"]
VALUES = [
    *["!!str 5", "!!str true", "!!str ~", "!!str", "! 5", "! yes", "!own 5", "!own [1]", "!!int '5'", "!!int 0x1F"],
    *["!!float 1", "!!float '1.5'", "!!bool yes", "!!bool 'off'", "!!null ''", "!!null ~", "!!binary aGk=", "!!merge <<"],
    *["!!binary |\n    aG\n    k=", "!!timestamp 2024-01-02", "2024-01-02T03:04:05Z", "!!set {a, b}", "!!omap [a: 1]"],
    *["{!!str <<: {a: 1}}", '{"<<": {a: 1}}', "{!!merge a: {b: 1}}", "{!!int 010: a, !!str 010: b}", "{1.50: a, no: b}"],
    *["{? a : 1, b}", "[a: 1, b]", "0o17", "017", "1_0.5", "+.5", "1e3", "12:30", "'a\n\n    b'", '"\\L\\N\\_\\x41\\\n    b"'],
    *["'a\u2028    b'", '"a\x85    b"', "a\u2029    b", ">+\n    a\n     b\n", "|2\n     a", "9007199254740993"],
]  # fmt: skip
HEADERS = ["|", "|+", "|-", ">", ">+", ">-", "|2", "|+2", "!!str |", "&e |+", "| # c"]
ENDINGS = ["", "\n", "\n\n", "\n ", "\n      ", "\n        ", "\n\n      ", "\n# c", "\n\n  # c\n", "\n...", "\n...\n"]
LAST_FIELDS = [
    "  hostname: {}\n    a",
    "  containers:\n  - name: a\n    args:\n    - {}\n      a",
    "  securityContext:\n    x: {}\n      a",
]
# These are edited themselves. Their values may have no line break and no space.
LAST_LABELS = ["  nodeSelector:\n    disk: |-\n      a", "  tolerations:\n  - key: a\n    value: >-\n      a"]
BREAKS = ["\r", "\x85", "\u2028", "\u2029"]
HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: first}\nspec:\n"


def values():
    return [f"{HEAD}  x: {value}\n" for value in VALUES]


def blocks_at_the_end():
    fields = [field.format(header) for field in LAST_FIELDS for header in HEADERS]
    texts = [HEAD + field + ending for field in fields for ending in ENDINGS]
    return texts + [HEAD + field + ending for field in LAST_LABELS for ending in ENDINGS if " " * 7 not in ending]


def styled(rng, *, conflicting):
    return Writer(rng).document(random_objects(rng, conflicting=conflicting))


def with_tags(rng, text):
    def sometimes(pattern, replacement):
        return re.sub(pattern, lambda found: replacement(found[0]) if rng.random() < 0.4 else found[0], text)

    text = sometimes(r"(?:!!merge )?<<", lambda _: rng.choice(MERGE_KEYS))
    text = sometimes(r"(?<=: )(?:nvme|east|other|plain)\b", lambda word: rng.choice(["!!str ", "! ", "!own "]) + word)
    text = sometimes(r"(?m)^( *)(?:nodeSelector|affinity|spec):(?=\r?\n\1 +\w+:)", lambda key: key + " !!map")
    text = sometimes(r"(?m)^( *)tolerations:(?=\r?\n\1 *-)", lambda key: key + " !!seq")
    return sometimes(r"(?<=  )(?:nodeSelector|tolerations)(?=:)", lambda key: "!!str " + key)


def with_odd_breaks(rng, text):
    """End one line, or all of them, with something that only YAML takes for a line break."""
    lines, mark = text.replace("\r\n", "\n").split("\n"), rng.choice(BREAKS)
    if rng.random() < 0.2:
        return mark.join(lines)
    at = rng.randrange(len(lines))
    return "\n".join(lines[: at + 1]) + mark + "\n".join(lines[at + 1 :])
