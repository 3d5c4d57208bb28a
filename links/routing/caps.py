"""Spending the clicks of capped links: exactly, and never for a visitor who gets a 503.

A worker has one read and one write under way, however many visit. If a write goes unanswered its
visitors get a 503, and whatever it spent is given back.
"""

import asyncio
import secrets
from collections.abc import Sequence
from typing import Protocol

from resilience.batching import Batcher
from resilience.retry import until_done
from schemas.problems import InDoubt
from schemas.routing import MAX_CLAIMS, Claim, Verdict


class Ledger(Protocol):
    """The link database or, at an edge, the origin."""

    async def with_clicks_left(self, link_ids: Sequence[int]) -> list[int]: ...

    async def spend(self, batch: str, claims: Sequence[Claim], last: str | None) -> list[Verdict]:
        """`last` is the batch before, which was answered. Raises InDoubt if it may yet be spent."""

    async def refund(self, batch: str, link_ids: Sequence[int]) -> None: ...


class Caps:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._reads = Batcher(self._read, MAX_CLAIMS)
        self._writes = Batcher(self._write, MAX_CLAIMS)
        self._confirmed: str | None = None
        self._refunds: set[asyncio.Task[None]] = set()

    async def has_clicks_left(self, link_id: int) -> bool:
        if self._refunds:
            await asyncio.wait(self._refunds, timeout=1)  # The visitor may be back for one.
        return await self._reads.submit(link_id)

    async def admit(self, link_id: int, token: str | None = None) -> Verdict:
        """A `token` that was admitted a moment ago is let in again, and spends nothing."""
        # A read takes no lock, so a rush on a link that is used up holds up no writer.
        if not await self.has_clicks_left(link_id) and not token:
            return "used_up"
        return await self._writes.submit(Claim(link_id, token))

    async def _read(self, link_ids: list[int]) -> list[bool]:
        open_links = set(await self._ledger.with_clicks_left(list(set(link_ids))))
        return [link_id in open_links for link_id in link_ids]

    async def _write(self, claims: list[Claim]) -> list[Verdict]:
        batch, link_ids = secrets.token_hex(12), list({claim.link_id for claim in claims})
        try:
            verdicts = await self._ledger.spend(batch, claims, self._confirmed)
        except InDoubt:
            refund = until_done(lambda: self._ledger.refund(batch, link_ids), "A refund waits.")
            self._refunds.add(task := asyncio.create_task(refund))
            task.add_done_callback(self._refunds.discard)
            raise
        self._confirmed = batch
        return verdicts
