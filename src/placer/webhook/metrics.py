"""Counters in Prometheus' text format. No label takes its value from a request."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import accumulate

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 2.5)


class RequestOutcome(Enum):
    """How a request to `/mutate` ended."""

    PATCHED = "patched"
    UNCHANGED = "unchanged"
    IGNORED = "ignored"
    WARNED = "warned"
    DENIED = "denied"
    MALFORMED = "malformed"


class Dropped(Enum):
    """Why placer closed a connection."""

    IDLE = "idle"
    SLOW = "slow"
    CONNECTIONS = "connections"
    BYTES = "bytes"


class Watched(Enum):
    """What is reloaded when its files change."""

    PROFILE = "profile"
    CERTIFICATE = "certificate"


class Metrics:
    """What one process has done since it started."""

    def __init__(self) -> None:
        self.reloads = dict.fromkeys(Watched, 0)
        self.failed_reloads = dict.fromkeys(Watched, 0)
        self.dropped = dict.fromkeys(Dropped, 0)
        self.workers = 0
        self._reviews = dict.fromkeys(RequestOutcome, 0)
        self._durations = [0] * (len(_BUCKETS) + 1)
        self._seconds = 0.0

    def record(self, outcome: RequestOutcome, seconds: float) -> None:
        """Count one review."""
        self._reviews[outcome] += 1
        self._durations[bisect_left(_BUCKETS, seconds)] += 1
        self._seconds += seconds

    def text(self) -> str:
        """Return the page for `/metrics`."""
        buckets = zip((*_BUCKETS, "+Inf"), accumulate(self._durations), strict=True)
        reviews = {f'{{outcome="{each.value}"}}': total for each, total in self._reviews.items()}
        dropped = {f'{{reason="{each.value}"}}': total for each, total in self.dropped.items()}
        reloads = {
            f'{{file="{each.value}",result="{result}"}}': totals[each]
            for each in Watched
            for result, totals in (("ok", self.reloads), ("failed", self.failed_reloads))
        }
        lines = [
            *_counter("placer_reviews_total", "Admission reviews by outcome.", reviews),
            "# HELP placer_review_seconds Time taken to answer a review.",
            "# TYPE placer_review_seconds histogram",
            *(f'placer_review_seconds_bucket{{le="{bound}"}} {total}' for bound, total in buckets),
            f"placer_review_seconds_sum {self._seconds}",
            f"placer_review_seconds_count {sum(self._durations)}",
            *_counter("placer_reloads_total", "Reloads of changed files.", reloads),
            *_counter("placer_workers_total", "Processes started for large or slow reviews.", {"": self.workers}),
            *_counter("placer_dropped_connections_total", "Connections that placer closed, by reason.", dropped),
        ]
        return "".join(f"{line}\n" for line in lines)


def _counter(name: str, meaning: str, totals: Mapping[str, int]) -> Iterator[str]:
    yield f"# HELP {name} {meaning}"
    yield f"# TYPE {name} counter"
    for labels, total in totals.items():
        yield f"{name}{labels} {total}"
