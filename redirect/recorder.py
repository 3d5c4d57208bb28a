"""Hits go on file before their answers leave: one write for each turn of the event loop."""

import asyncio
from time import time
from zlib import crc32

from redirect.answers import Answer
from redirect.metrics import AnswerCounts
from redirect.visit import Visit
from schemas.click import Hit
from spool.writer import SpoolWriter
from visitors.hit_fields import campaign_of, is_scan


class Recorder:
    def __init__(self, spool: SpoolWriter) -> None:
        self.counts = AnswerCounts()
        self._spool = spool
        self._call_soon = asyncio.get_running_loop().call_soon
        self._hits: list[Hit] = []
        self._answers: list[tuple[Visit, Answer]] = []

    def record(
        self, visit: Visit, link_id: int, destination: str, variant: str = "", token: int = 0
    ) -> None:
        """Must be followed by `answer`, with no wait in between."""
        query = visit.query
        self._hits.append(
            Hit(
                link_id,
                int(visit.time * 1000),
                visit.address,
                visit.agent,
                visit.referrer,
                visit.language,
                campaign_of(query, destination) if query or "?" in destination else "",
                variant,
                visit.method == "HEAD",
                is_scan(query) if "qr" in query else False,
                visit.private,
                visit.country,
                crc32(destination.encode()),
                token,
            )
        )

    def answer(self, visit: Visit, answer: Answer) -> None:
        if not self._answers:
            self._call_soon(self.flush)
        self._answers.append((visit, answer))

    def flush(self) -> None:
        answers, self._answers = self._answers, []
        if hits := self._hits:
            self._hits = []
            self._spool.append(hits)
        self.counts.add(answers, time())
        for visit, answer in answers:
            visit.reply(answer)
