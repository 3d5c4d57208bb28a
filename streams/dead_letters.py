"""Keeping what could not be processed, until it is replayed or too old to hold an address."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Protocol

import msgspec
from prometheus_client import Counter

from resilience.files import write_whole
from schemas.segment import DeadLetter
from spool.folder import new_path, segment_names
from streams.kafka import CLICKS, DEAD, HITS, Kafka

log = logging.getLogger(__name__)

_KEPT = Counter("hopcount_dead_letters", "Records and clicks kept as dead letters")
_decode = msgspec.msgpack.Decoder(DeadLetter).decode


class DeadLetters(Protocol):
    async def keep(self, letters: Sequence[DeadLetter]) -> None: ...

    def read(self, *, replay: bool) -> AsyncIterator[DeadLetter]:
        """The waiting letters. With `replay`, each is sent again and stops waiting."""


def _announce(letters: Sequence[DeadLetter]) -> None:
    if letters:
        _KEPT.inc(len(letters))
        log.error("Kept %d dead letters: %s", len(letters), letters[0].reason)


class TopicLetters:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka = kafka

    async def keep(self, letters: Sequence[DeadLetter]) -> None:
        await self._kafka.send(DEAD, [msgspec.msgpack.encode(letter) for letter in letters])
        _announce(letters)

    async def read(self, *, replay: bool) -> AsyncIterator[DeadLetter]:
        async for records in self._kafka.unread("replay", DEAD, commit=replay):
            for letter in map(_decode, records):
                if replay:
                    topic = HITS if letter.kind == "hits" else CLICKS
                    await self._kafka.send(topic, [letter.payload])
                yield letter


class FolderLetters:
    def __init__(self, folder: Path, spool: Path) -> None:
        self._folder, self._spool = folder, spool

    async def keep(self, letters: Sequence[DeadLetter]) -> None:
        for letter in letters:
            await asyncio.to_thread(
                write_whole, new_path(self._folder), msgspec.msgpack.encode(letter)
            )
        _announce(letters)

    async def read(self, *, replay: bool) -> AsyncIterator[DeadLetter]:
        for name in segment_names(self._folder):
            letter = _decode((self._folder / name).read_bytes())
            if replay:
                write_whole(new_path(self._spool), letter.payload)
                (self._folder / name).unlink()
            yield letter

    def expire(self, keep: timedelta) -> None:
        for path in self._folder.iterdir():
            if path.stat().st_mtime < time.time() - keep.total_seconds():
                path.unlink(missing_ok=True)
