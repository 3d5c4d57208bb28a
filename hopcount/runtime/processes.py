"""Readiness and metrics across processes.

Each child answers on a socket of its own once it is ready, with its metrics. So a scrape is
always current, costs nothing in between, and works on a full disk.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from prometheus_client import REGISTRY, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families

_SECONDS = 3
_METRICS, _ALIVE = b"?", b"."


async def announce(run_folder: Path, name: str) -> asyncio.Server:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            if await reader.read(1) == _METRICS:
                writer.write(await asyncio.to_thread(generate_latest, REGISTRY))
                await writer.drain()

    disable_created_metrics()  # type: ignore[no-untyped-call]
    return await asyncio.start_unix_server(answer, run_folder / name)


class _Families(dict[str, Metric]):
    def collect(self) -> Iterable[Metric]:
        return self.values()


class Processes:
    def __init__(self, run_folder: Path, names: Sequence[str]) -> None:
        self._folder, self._names = run_folder, names
        self._started = False

    async def _ask(self, name: str, question: bytes) -> bytes | None:
        try:
            async with asyncio.timeout(_SECONDS):
                reader, writer = await asyncio.open_unix_connection(self._folder / name)
                with closing(writer):
                    writer.write(question)
                    return await reader.read()
        except OSError:
            return None

    async def ready(self) -> bool:
        """Once all have started, only the workers matter: links work while an agent restarts."""
        workers = [name for name in self._names if name.startswith("redirect")]
        needed = workers if self._started and workers else self._names
        ready = None not in await asyncio.gather(*(self._ask(name, _ALIVE) for name in needed))
        self._started |= ready
        return ready

    async def metrics(self) -> bytes:
        up = GaugeMetricFamily("hopcount_process_up", "Whether it answers", labels=["process"])
        merged = _Families({up.name: up})
        texts = await asyncio.gather(*(self._ask(name, _METRICS) for name in self._names))
        for name, text in zip(self._names, texts, strict=True):
            up.add_metric([name], bool(text))
            for family in text_string_to_metric_families((text or b"").decode()):
                for sample in family.samples:
                    sample.labels["process"] = name
                if merged.setdefault(family.name, family) is not family:
                    merged[family.name].samples += family.samples
        return generate_latest(merged)
