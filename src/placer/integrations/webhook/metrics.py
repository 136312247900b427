"""Counters in Prometheus' text format. No label takes its value from a request."""

from __future__ import annotations

from bisect import bisect_left
from itertools import accumulate

from placer.integrations.webhook.admission import OUTCOMES

MALFORMED = "malformed"
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 2.5)


class Metrics:
    """What one process has done since it started."""

    def __init__(self) -> None:
        self.reloads = {(what, result): 0 for what in ("profile", "certificate") for result in ("ok", "failed")}
        self._reviews = dict.fromkeys((*OUTCOMES, MALFORMED), 0)
        self._durations = [0] * (len(_BUCKETS) + 1)
        self._seconds = 0.0

    def record(self, outcome: str, seconds: float) -> None:
        """Count one review."""
        self._reviews[outcome] += 1
        self._durations[bisect_left(_BUCKETS, seconds)] += 1
        self._seconds += seconds

    def text(self) -> str:
        """Return the page for `/metrics`."""
        buckets = zip((*_BUCKETS, "+Inf"), accumulate(self._durations), strict=True)
        lines = [
            "# HELP placer_reviews_total Admission reviews by outcome.",
            "# TYPE placer_reviews_total counter",
            *(f'placer_reviews_total{{outcome="{name}"}} {total}' for name, total in self._reviews.items()),
            "# HELP placer_review_seconds Time taken to answer a review.",
            "# TYPE placer_review_seconds histogram",
            *(f'placer_review_seconds_bucket{{le="{bound}"}} {total}' for bound, total in buckets),
            f"placer_review_seconds_sum {self._seconds}",
            f"placer_review_seconds_count {sum(self._durations)}",
            "# HELP placer_reloads_total Reloads of changed files.",
            "# TYPE placer_reloads_total counter",
            *(f'placer_reloads_total{{file="{a}",result="{b}"}} {total}' for (a, b), total in self.reloads.items()),
        ]
        return "".join(f"{line}\n" for line in lines)
