"""A worker's metrics. They are plain integers until scraped, as Prometheus's own take locks."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from links.routing.resolver import Resolver
from redirect.answers import Answer
from redirect.visit import Visit
from spool.writer import SpoolWriter

_BOUNDS = (0.0001, 0.0005, 0.001, 0.005, 0.01, 0.02, 0.05, 0.25, 1.0, 5.0)
_TIERS = ("redis", "replica", "disk", "primary", "missing", "not_found")
_DROP_REASONS = ("spool_full", "disk_full", "disk_error")


class AnswerCounts:
    def __init__(self) -> None:
        self.statuses: dict[int, int] = defaultdict(int, dict.fromkeys((302, 404, 410, 503), 0))
        self.latencies = [0] * (len(_BOUNDS) + 1)
        self.seconds = 0.0

    def add(self, answers: Iterable[tuple[Visit, Answer]], now: float) -> None:
        for visit, answer in answers:
            self.statuses[answer.status] += 1
            self.latencies[bisect_left(_BOUNDS, seconds := now - visit.time)] += 1
            self.seconds += seconds


def _counter(name: str, meaning: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


class WorkerMetrics:
    def __init__(self, answer_counts: AnswerCounts, resolver: Resolver, spool: SpoolWriter) -> None:
        self._answer_counts, self._resolver, self._spool = answer_counts, resolver, spool

    def collect(self) -> Iterator[Metric]:
        statuses = {
            str(status): count for status, count in self._answer_counts.statuses.copy().items()
        }
        yield _counter("hopcount_answers", "Answers on the short-link port", "status", statuses)
        bounds = [*map(str, _BOUNDS), "+Inf"]
        yield HistogramMetricFamily(
            "hopcount_answer_seconds",
            "Time from a parsed request to its answer",
            buckets=list(zip(bounds, accumulate(self._answer_counts.latencies), strict=True)),
            sum_value=self._answer_counts.seconds,
        )
        tiers = {tier: self._resolver.other_hits[tier] for tier in _TIERS}
        tiers["memory"] = self._resolver.follower.memory.hits
        yield _counter("hopcount_lookups", "Look-ups by the tier that answered", "tier", tiers)
        yield CounterMetricFamily(
            "hopcount_lookup_batches", "Trips to the stores for misses", self._resolver.batches
        )
        yield GaugeMetricFamily(
            "hopcount_spool_limit_bytes", "Past it, clicks are lost", self._spool.limit
        )
        drops = {reason: self._spool.drops[reason] for reason in _DROP_REASONS}
        yield _counter("hopcount_dropped_clicks", "Hits answered but not kept", "reason", drops)
