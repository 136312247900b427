"""What the simulation proves must hold in every trial, even with nodes chosen at random."""

from random import Random

import pytest

from placer.scheduler.scores import TieBreaker
from placer.simulation import simulator
from placer.simulation.controllers import Script, Trial
from tests.support.simulating import (
    HOST,
    ZONE,
    apart,
    app,
    near,
    nodes,
    on_port,
    priority,
    quota,
    running,
    simulate,
    spread,
)

TRIALS = 12
ANY_NODE = 10_000


def random_app(rng, name, names):
    rules = {}
    for rule, chance in ((apart, 0.3), (near, 0.15), (spread, 0.3)):
        if rng.random() < chance:
            rules |= rule(rng.choice([name, name, *names]), rng.choice([HOST, ZONE]))
    if rng.random() < 0.15:
        rules |= on_port()
    kind = rng.choice(["Deployment", "Deployment", "StatefulSet"])
    return app(name, rng.randint(1, 4), rng.choice(["500m", "1", "2", "3"]), kind, image=f"app:{rng.random()}", **rules)


def random_case(seed):
    rng, names = Random(seed), ["a", "b", "c"]
    cluster = [*nodes(rng.randint(2, 4), "abc"[: rng.randint(1, 3)]), priority()]
    homes = [each["metadata"]["name"] for each in cluster[:-1]]
    release = [random_app(rng, name, names) for name in rng.sample(names, rng.randint(1, 3))]
    for name in rng.sample(names, rng.randint(0, 2)):
        old = random_app(rng, name, names)
        old["kind"] = next((each["kind"] for each in release if each["metadata"]["name"] == name), old["kind"])
        cluster += running(old, *rng.choices(homes, k=old["spec"]["replicas"]))
    if rng.random() < 0.3:
        release[0]["spec"]["template"]["spec"]["priorityClassName"] = "high"
    return release, [*cluster, *([quota({"pods": str(rng.randint(3, 9))})] if rng.random() < 0.2 else [])]


@pytest.fixture
def proved(monkeypatch):
    """Try to refute each proof as it is made, and list those that stood."""
    prove, stood = simulator.prove, []

    def refuting(ledger, tasks, failed):
        proofs = prove(ledger, tasks, failed)
        for seed in range(TRIALS if proofs.short or proofs.clash else 0):
            rng = Random(seed)
            script = Script(
                rng.sample(tasks, len(tasks)), rng.choice([1, 8]), TieBreaker(rng, ANY_NODE), is_erratic=True
            )
            with ledger.scheduler.cache.trying():
                trial = Trial(ledger.scheduler, ledger.quotas, script)
                assert all(map(trial.short, proofs.short))
                assert not proofs.clash or any(map(trial.short, proofs.clash))
        stood.append(proofs)
        return proofs

    monkeypatch.setattr(simulator, "prove", refuting)
    return stood


def test_no_trial_refutes_a_proof(proved):
    for seed in range(80):
        simulate(*random_case(seed))
    assert sum(bool(each.short) for each in proved) > 20
    assert any(each.clash for each in proved)
