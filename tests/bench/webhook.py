"""The webhook's rate of reviews."""

import os
import statistics
import tempfile
from contextlib import ExitStack
from typing import NamedTuple

from tests.bench import inputs, load
from tests.support.helpers import ML
from tests.support.helpers import load as load_yaml
from tests.support.webhook import Webhook, review

TURNS, REQUESTS, CONNECTIONS = 15, 10_000, 32


class Rates(NamedTuple):
    reviews: float
    checks: float
    share: float
    """The median, over the turns, of the first rate over the second."""
    errors: int
    growth: float


def _requests():
    template = load_yaml(inputs.deployment(1))["spec"]["template"]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "service-1-5d9c", "controller": True}
    metadata = {**template["metadata"], "ownerReferences": [owner]}
    body = review({"apiVersion": "v1", "kind": "Pod", **template, "metadata": metadata})
    mutate = b"POST /mutate HTTP/1.1\r\nHost: placer\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    return mutate, b"GET /healthz HTTP/1.1\r\nHost: placer\r\n\r\n"


def _started(program):
    """Each gets a folder of its own, since it would reload a certificate that the next one wrote."""
    here, program = os.getcwd(), os.path.abspath(program)
    os.chdir(tempfile.mkdtemp(dir=here))
    try:
        return Webhook(*ML, program=program)
    finally:
        os.chdir(here)


def rates(*programs):
    """Load a webhook of each program in turn, and return the rates of each."""
    mutate, health = _requests()

    def turn(hook):
        return (
            *load.rate(hook, mutate, b'"patch"', REQUESTS, CONNECTIONS),
            *load.rate(hook, health, b"ok", REQUESTS, CONNECTIONS),
        )

    def summary(hook, before, turns):
        reviews, review_errors, checks, check_errors = zip(*turns, strict=True)
        return Rates(
            reviews=statistics.median(reviews),
            checks=statistics.median(checks),
            share=statistics.median(each / other for each, other in zip(reviews, checks, strict=True)),
            errors=sum(review_errors + check_errors),
            growth=load.resident_megabytes(hook.process.pid) - before,
        )

    with ExitStack() as stack:
        hooks = [stack.enter_context(_started(program)) for program in programs]
        for hook in hooks:
            turn(hook)  # The first requests fill the allocator's and TLS's buffers.
        before = [load.resident_megabytes(hook.process.pid) for hook in hooks]
        turns = [[turn(hook) for hook in hooks] for _ in range(TURNS)]
        return list(map(summary, hooks, before, zip(*turns, strict=True)))


def webhook(targets):
    (measured,) = rates("env/bin/placer")
    print(f"\nWebhook over TLS, {REQUESTS:,} requests from {CONNECTIONS} connections (median of {TURNS})")
    print(f"  /mutate {measured.reviews:,.0f} a second, /healthz {measured.checks:,.0f} a second")
    targets.at_most("errors", measured.errors, 0)
    targets.at_most("MB of growth", measured.growth, 2)
    targets.at_least("rate, /mutate / /healthz", measured.share, 0.5)


PARTS = (webhook,)
