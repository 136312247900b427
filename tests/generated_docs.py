"""The docs that are made from the code: python -m tests.generated_docs"""

import html
import re

from placer.kube import kinds
from placer.kube.pod_spec_paths import FieldScope, Role
from placer.profile.schema import schema
from placer.report.patches import as_json
from tests.support.console import on_terminal
from tests.support.helpers import ROOT, SAMPLES

KINDS = ROOT / "docs" / "kinds.md"
KINDS_MARKER = "<!-- `make docs` writes the rest of this page from src/placer/kube/kinds/. -->\n"
MARKS = {Role.HELPER: "helper", Role.SHARED: "shared", FieldScope.DEFAULTS: "defaults", FieldScope.OVERRIDE: "override"}


def listed_kinds():
    """Yield Kubernetes' own kinds, and then each group's in the order of `FILES`."""
    yield from kinds.listing("kubernetes").items()
    for group, file in kinds.FILES.items():
        for key, sites in kinds.listing(file).items():
            # Only OpenShift has kinds in the core group.
            if f".{key.partition('/')[0] or 'openshift.io'}".endswith(f".{group}"):
                yield key, sites


def kinds_page():
    rows, unsafe, hazards = [], {}, {}
    for key, own in listed_kinds():
        group, names = key.split("/")
        cells = []
        for site in own:
            for hazard in site.hazards:
                hazards.setdefault(hazard.text, {}).update(dict.fromkeys(names.split()))
            if site.obstacle:
                unsafe.setdefault(site.obstacle, {}).update(dict.fromkeys(names.split()))
                continue
            marks = [
                site.component,
                MARKS.get(site.role),
                MARKS.get(site.inheritance.layer),
                "partial" if site.inheritance.partial else None,
                *site.versions,
            ]
            cells.append(f"`{site.path}`" + (f" ({', '.join(filter(None, marks))})" if any(marks) else ""))
        rows.append(f"| {group or 'core'} | {', '.join(names.split())} | {'<br>'.join(dict.fromkeys(cells))} |\n")
    reasons = (f"| {', '.join(names)} | {why[0].upper()}{why[1:]}. |\n" for why, names in {**unsafe, **hazards}.items())
    return "".join(
        [
            KINDS.read_text(encoding="utf-8").partition(KINDS_MARKER)[0] + KINDS_MARKER,
            "\n| Group | Kind | Pods |\n|---|---|---|\n",
            *rows,
            "\n## Reported, not guessed\n\nIn these cases a pod gets a warning, and fails `apply --strict`.\n",
            "\n| Kind | Why, and what to do |\n|---|---|\n",
            *reasons,
        ]
    )


def explain_picture():
    lines = ["$ placer explain shop.yaml", *on_terminal("explain", "shop.yaml", cwd=SAMPLES).splitlines()]
    colours, texts = {"fits": "#7ee787", "blocked": "#ff7b72"}, []
    for number, line in enumerate(lines):
        text = html.escape(line, quote=False)
        if number < 6:
            text = re.sub("fits|blocked", lambda word: f'<tspan fill="{colours[word[0]]}">{word[0]}</tspan>', text)
        texts.append(f'<text x="14" y="{24 + 17 * number}" xml:space="preserve">{text}</text>\n')
    size = f'width="660" height="{20 + 17 * len(lines)}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Menlo, Consolas, monospace" font-size="13" fill="#e6edf3">\n'
        f'<rect {size} rx="6" fill="#161b22"/>\n{"".join(texts)}</svg>\n'
    )


GENERATED = {
    KINDS: kinds_page,
    ROOT / "docs" / "explain.svg": explain_picture,
    ROOT / "placer.schema.json": lambda: as_json(schema()),
}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        path.write_text(make(), encoding="utf-8")
