"""Input that is still a template, so that its pods cannot be judged."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator

from placer import disk
from placer.checks.model import Problem, Scene, Subject
from placer.diagnostics.locations import Location
from placer.inventory.inputs import Input, Use
from placer.inventory.objects import Inventory
from placer.kube.faults import faults
from placer.kube.validation import Flaw

CHART_ADVICE = "pipe `helm template` into placer, or use `placer values --chart`"
_MAKES_PODS = rb"containers:|nodeSelector|tolerations|kind: *(?:Deployment|StatefulSet|DaemonSet|Job|CronJob|Pod)\b"


def check(subject: Subject, _: Scene) -> Iterator[Problem]:
    """Say once that a file has placeholders where placement is decided."""
    if subject.is_templated:
        return
    if fault := next((each for each in faults(subject.workload) if each.flaw is Flaw.PLACEHOLDER), None):
        message = "this file has placeholders in its scheduling fields or resources, so those cannot be judged"
        fix = "render it first, as in `envsubst < FILE | placer check`"
        yield Problem(fault.route, message, fix, is_about_file=True)


def check_charts(scene: Scene) -> Iterator[Problem]:
    """Say once for each chart that its templates were not looked at."""
    for where in unrendered_charts(scene.inventory, scene.rendered_charts):
        yield Problem((), "this chart's templates make pods, and were not judged", CHART_ADVICE, where=where)


def unrendered_charts(inventory: Inventory, rendered: Collection[str]) -> list[Location]:
    """Return the first template that makes pods in each chart, apart from the `rendered` folders."""
    charts: dict[str, Location] = {}
    for given in inventory.inputs:
        if given.use is Use.CHART_TEMPLATE and re.search(_MAKES_PODS, given.source.content):
            folders = _charts_around(given)
            if not any(folder in rendered for folder in folders):
                charts.setdefault(folders[-1], Location(given.source.name, 1))
    return list(charts.values())


def _charts_around(template: Input) -> list[str]:
    """Return the real path of a template's chart, and of each chart that has that one as a subchart."""
    folder = os.path.dirname(template.source.name)
    above = (each for each in disk.folders_up(folder) if os.path.isfile(os.path.join(each, "Chart.yaml")))
    return [os.path.realpath(each) for each in above] or [folder]
