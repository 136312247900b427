"""A new filter needs only its test and its reason, and the proofs stay sound with it."""

import pkgutil

import pytest

from placer.scheduler import cycle_state, plugins
from placer.scheduler.framework import NodeTest, Plugin
from placer.scheduler.reasons import Cause, Reason
from tests.support.simulating import app, brief, nodes, reason, simulate


class OneDevice(Plugin):
    """Each node has one device, and each pod takes one."""

    def __init__(self):
        self.taken = {}

    def prefilter(self, cycle):
        return [Device(cycle.cache, self.taken)]


class Device(NodeTest):
    def __init__(self, cache, taken):
        self.cache, self.taken = cache, taken

    def rejects(self, node):
        return node in self.taken

    def reserve(self, node):
        self.cache.assign(self.taken, node, True)

    def explain(self, nearest):
        return Reason(Cause.OTHER, f"the device of {nearest.name} is taken{nearest.others}", "add devices")


@pytest.fixture
def with_devices(monkeypatch):
    registry = (*plugins.all_plugins(), OneDevice())
    monkeypatch.setattr(cycle_state, "all_plugins", lambda: registry)


@pytest.mark.usefixtures("with_devices")
def test_a_filter_without_a_bound_is_heeded_and_proves_nothing():
    assert brief(simulate([app(replicas=2)], nodes(2))) == ("runs", 2)
    short = simulate([app(replicas=30)], nodes(2))
    assert brief(short) == ("at-risk", 2, "other")
    assert reason(short)["message"] == "the device of n0 is taken (likewise on 1 more node)"


@pytest.mark.usefixtures("with_devices")
def test_the_other_filters_still_prove_a_shortfall():
    assert brief(simulate([app(cpu="5")], nodes(2))) == ("pending", 0, "capacity")


def test_each_module_is_in_the_registry():
    modules = {f"{plugins.__name__}.{each.name}" for each in pkgutil.iter_modules(plugins.__path__)}
    assert {type(each).__module__ for each in plugins.all_plugins()} == modules
