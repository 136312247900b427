"""The search for values, against charts whose templates are Python functions, so that no Helm is needed."""

import json

import pytest

from placer.sources.helm.chart import Chart
from placer.sources.helm.post_renderers import PostRenderers
from placer.sources.helm.renderer import HelmFailed, Install, RenderedId
from placer.sources.helm.solver import Goal, MissReason, place
from placer.sources.helm.values import ValueLayers, merged, overlaid
from tests.support.charts import OWN, SPOT

WEB, WORKER = (RenderedId(f"studio/templates/{name}.yaml", "Deployment", name) for name in ("web", "worker"))
EMPTY = {"nodeSelector": {}, "tolerations": []}
ON_SPOT = {"nodeSelector": {"pool": "spot"}, "tolerations": [SPOT]}


class StandIn:
    """A renderer. Each template takes the values, and gives the fields of a Deployment's pod."""

    def __init__(self, defaults, templates):
        files = {"Chart.yaml": b"name: studio\nversion: 1.2.0\n", "values.yaml": json.dumps(defaults).encode()}
        self.chart = Chart("studio", files)
        self.install = Install(name="shop", namespace="shop")
        self._templates = templates

    def render(self, layers, **_):
        values = merged(self.chart.defaults, layers.given)
        return {key: deployment(key.name, template(values)) for key, template in self._templates.items()}


def deployment(name, fields):
    pod = {"containers": [{"name": "app", "image": "app:1"}], **{key: each for key, each in fields.items() if each}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"template": {"spec": pod}},
    }


def reading(*keys):
    """Return a template that takes each field from the first of some maps that sets it."""
    return lambda values: {name: next(filter(None, (values[key].get(name) for key in keys)), None) for name in EMPTY}


def solve(renderer, wanted, post=None, **layers):
    """Solve, and check that each object ends up as wanted, or else missed and unchanged."""
    start = ValueLayers(**layers)
    goal = {key: deployment(key.name, fields) for key, fields in wanted.items()}
    settings = place(renderer, start, post, Goal(goal))
    rendered = renderer.render(settings.layers)
    placed = {key: obj for key, obj in goal.items() if key not in settings.misses}
    assert (settings.post_renderers(rendered) if post else rendered) == {**renderer.render(start), **placed}
    return settings


def reasons(settings):
    return {key: miss.obstacle for key, miss in settings.misses.items()}


def test_only_the_values_of_the_wanted_pod_are_set():
    chart = StandIn({"web": EMPTY, "worker": EMPTY}, {WEB: reading("web"), WORKER: reading("worker")})
    assert solve(chart, {WEB: ON_SPOT}, own={"replicas": 2}).layers.own == {"replicas": 2, "web": ON_SPOT}


@pytest.mark.parametrize(("wanted", "key"), [((WEB, WORKER), "global"), ((WORKER,), "worker")])
def test_a_global_value_is_used_only_if_every_pod_wants_it(wanted, key):
    templates = {WEB: reading("web", "global"), WORKER: reading("worker", "global")}
    chart = StandIn(dict.fromkeys(["global", "web", "worker"], EMPTY), templates)
    assert solve(chart, dict.fromkeys(wanted, ON_SPOT)).layers.own == {key: ON_SPOT}


def test_a_default_list_is_repeated_and_a_default_key_is_cancelled():
    chart = StandIn({"web": {"nodeSelector": {"old": "x"}, "tolerations": [OWN]}}, {WEB: reading("web")})
    own = solve(chart, {WEB: {**ON_SPOT, "tolerations": [OWN, SPOT]}}).layers.own
    assert own == {"web": {"nodeSelector": {"old": None, "pool": "spot"}, "tolerations": [OWN, SPOT]}}


def test_taking_placement_out_leaves_no_values_behind():
    chart = StandIn({"web": EMPTY}, {WEB: reading("web")})
    assert solve(chart, {WEB: {}}, own={"web": ON_SPOT}).layers.own == {}


def test_a_value_that_another_pod_shares_is_left_alone():
    settings = solve(StandIn({"pods": EMPTY}, {WEB: reading("pods"), WORKER: reading("pods")}), {WEB: ON_SPOT})
    assert (settings.layers.own, reasons(settings), settings.misses[WEB].other) == (
        {},
        {WEB: MissReason.SHARED},
        WORKER,
    )


def test_a_pod_that_no_value_reaches_does_not_hold_up_the_others():
    chart = StandIn({"web": EMPTY}, {WEB: reading("web"), WORKER: lambda _: {}})
    settings = solve(chart, {WEB: ON_SPOT, WORKER: ON_SPOT})
    assert (settings.layers.own, reasons(settings)) == ({"web": ON_SPOT}, {WORKER: MissReason.NO_VALUE})


def test_with_post_renderers_such_a_pod_is_patched():
    post = PostRenderers([], sees_hooks=False, metadata={})
    settings = solve(StandIn({}, {WEB: lambda _: {}}), {WEB: ON_SPOT}, post)
    assert (settings.layers.own, settings.misses, len(settings.post_renderers.listed)) == ({}, {}, 1)


def test_a_value_that_a_higher_layer_sets_is_not_written():
    chart = StandIn({"web": EMPTY}, {WEB: reading("web")})
    settings = solve(chart, {WEB: {"tolerations": [OWN, SPOT]}}, above={"web": {"tolerations": [OWN]}})
    assert (settings.layers.own, reasons(settings)) == ({}, {WEB: MissReason.OVERRIDDEN})


def test_a_value_that_changes_something_else_is_not_written():
    def template(values):
        return overlaid(reading("web")(values), {"hostNetwork": bool(values["web"]["tolerations"])})

    settings = solve(StandIn({"web": EMPTY}, {WEB: template}), {WEB: ON_SPOT})
    assert (settings.layers.own, reasons(settings)) == ({}, {WEB: MissReason.SIDE_EFFECT})


def test_a_value_that_the_chart_refuses_is_not_written():
    def template(values):
        if SPOT in values["web"]["tolerations"]:
            raise HelmFailed("no spot nodes")
        return reading("web")(values)

    settings = solve(StandIn({"web": EMPTY}, {WEB: template}), {WEB: ON_SPOT})
    assert (settings.layers.own, reasons(settings)) == ({}, {WEB: MissReason.REFUSED})
