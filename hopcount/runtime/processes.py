"""Readiness and metrics across processes.

Each child answers on a socket of its own once it is ready, with its metrics. So a scrape is
always current, costs nothing in between, and works on a full disk. For that reason too, what else
the processes tell each other is in the names of empty files.
"""

import asyncio
import os
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from prometheus_client import REGISTRY, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families

from api.probes import Probed
from hopcount.runtime.child_process import ChildProcess

_SECONDS = 3
_METRICS, _ALIVE = b"?", b"."


def is_worker(name: str) -> bool:
    return name.startswith(("redirect", "edge"))


def announce_loaded(run_folder: Path, name: str) -> None:
    (run_folder / f"{name}.{os.getpid()}.loaded").touch()


async def announce(run_folder: Path, name: str) -> asyncio.Server:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            if await reader.read(1) == _METRICS:
                writer.write(await asyncio.to_thread(generate_latest, REGISTRY))
                await writer.drain()

    disable_created_metrics()  # type: ignore[no-untyped-call]
    return await asyncio.start_unix_server(answer, run_folder / f"{name}.{os.getpid()}")


class _Families(dict[str, Metric]):
    def collect(self) -> Iterable[Metric]:
        return self.values()


class Processes:
    def __init__(self, run_folder: Path, names: Sequence[str]) -> None:
        self._folder, self._names = run_folder, names

    @property
    def probed(self) -> Probed:
        return Probed(self.ready, self.metrics, self.waiting)

    def _socket(self, child: ChildProcess, suffix: str = "") -> Path:
        return self._folder / f"{child.name}.{child.pid}{suffix}"

    def is_loaded(self, child: ChildProcess) -> bool:
        return self._socket(child, ".loaded").exists()

    def is_ready(self, child: ChildProcess) -> bool:
        return self._socket(child).exists()

    def appoint(self, child: ChildProcess) -> None:
        """During a restart two processes have one name. Probes go to this one from now on."""
        with suppress(OSError):  # A child is worth more than its probes.
            (link := self._socket(child, ".link")).symlink_to(self._socket(child).name)
            link.replace(self._folder / child.name)

    def forget(self, child: ChildProcess) -> None:
        for suffix in ("", ".loaded"):
            self._socket(child, suffix).unlink(missing_ok=True)

    @property
    def has_started(self) -> bool:
        return (self._folder / "started").exists()

    def set_started(self) -> None:
        (self._folder / "started").touch()

    def waiting(self) -> list[str]:
        """The stores whose preparation is put off."""
        return sorted(path.stem for path in self._folder.glob("*.awaited"))

    def set_waiting(self, store: str, waits: bool) -> None:
        mark = self._folder / f"{store}.awaited"
        with suppress(OSError):
            mark.touch() if waits else mark.unlink()

    async def _ask(
        self, name: str, question: bytes, seconds: float | None = _SECONDS
    ) -> bytes | None:
        try:
            async with asyncio.timeout(seconds):
                reader, writer = await asyncio.open_unix_connection(self._folder / name)
                with closing(writer):
                    writer.write(question)
                    return await reader.read()
        except OSError:
            return None

    async def answers(self, child: ChildProcess) -> bool:
        """Waits for as long as it takes."""
        return await self._ask(self._socket(child).name, _ALIVE, None) is not None

    async def ready(self) -> bool:
        """After the start only the workers matter: links work while an agent or a store is away."""
        needed = list(filter(is_worker, self._names)) or self._names
        asked = (self._ask(name, _ALIVE) for name in needed)
        return self.has_started and None not in await asyncio.gather(*asked)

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
