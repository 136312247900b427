"""The webhook's rate of reviews."""

import statistics
from typing import NamedTuple

from tests.bench import inputs, load
from tests.helpers import ML
from tests.helpers import load as load_yaml
from tests.webhook import Webhook, review


class Rates(NamedTuple):
    reviews: float
    checks: float
    errors: int
    growth: float


def rates(program, rounds):
    template = load_yaml(inputs.deployment(1))["spec"]["template"]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "service-1-5d9c", "controller": True}
    body = review(
        {
            "apiVersion": "v1",
            "kind": "Pod",
            **template,
            "metadata": {**template["metadata"], "ownerReferences": [owner]},
        }
    )
    mutate = b"POST /mutate HTTP/1.1\r\nHost: placer\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    health = b"GET /healthz HTTP/1.1\r\nHost: placer\r\n\r\n"
    with Webhook(*ML, program=program) as hook:
        # The first requests fill the allocator's and TLS's buffers.
        load.rate(hook, mutate, b'"patch"', 5000, 32)
        load.rate(hook, health, b"ok", 5000, 32)
        before = load.resident_megabytes(hook.process.pid)
        runs = [
            (*load.rate(hook, mutate, b'"patch"', 10_000, 32), *load.rate(hook, health, b"ok", 10_000, 32))
            for _ in range(rounds)
        ]
        after = load.resident_megabytes(hook.process.pid)
    reviews, _, checks, _ = map(statistics.median, zip(*runs, strict=True))
    return Rates(reviews, checks, sum(each[1] + each[3] for each in runs), after - before)


def webhook(targets):
    measured = rates("env/bin/placer", 3)
    print("\nWebhook over TLS, 10,000 requests from 32 connections (median of 3)")
    print(f"  /mutate {measured.reviews:,.0f} a second, /healthz {measured.checks:,.0f} a second")
    targets.at_most("errors", measured.errors, 0)
    targets.at_most("MB of growth", measured.growth, 2)
    targets.at_least("rate, /mutate / /healthz", measured.reviews / measured.checks, 0.5)


PARTS = (webhook,)
