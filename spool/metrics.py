"""What waits in a spool, for Prometheus."""

from collections.abc import Iterator
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily, Metric

from spool.folder import backlog


class SpoolMetrics:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def collect(self) -> Iterator[Metric]:
        waiting = backlog(self._folder)
        yield GaugeMetricFamily("hopcount_spool_bytes", "Disk in use", waiting.disk_bytes)
        yield GaugeMetricFamily("hopcount_spool_segments", "Segments waiting", waiting.segments)
        yield GaugeMetricFamily("hopcount_spool_age_seconds", "Of the oldest", waiting.age_seconds)
