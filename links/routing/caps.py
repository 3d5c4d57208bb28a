"""Spending the clicks of capped links: exactly, and never for a visitor who gets a 503.

A worker has one read and one write under way, however many visit. A write notes what it spent in
`admissions`. If its commit goes unanswered the visitors get a 503, and the note tells afterwards
whether there is anything to give back.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, case, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from database.connection import Database
from database.tables import admissions, links
from resilience.batching import Batcher
from resilience.retry import until_done

Verdict = Literal["admitted", "repeated", "used_up"]

REPEAT_WITHIN = timedelta(seconds=30)
_MAX_BATCH = 1000
_SECONDS = 3

_LEFT = select(links.c.id, links.c.max_clicks - links.c.clicks_spent).where(
    links.c.id.in_(bindparam("ids", expanding=True))
)
_sum = links.c.clicks_spent + bindparam("clicks")
# The count may have been started anew before a click is given back.
_ADD = (
    update(links)
    .where(links.c.id == bindparam("link"), links.c.max_clicks.is_not(None))
    .values(clicks_spent=case((_sum > 0, _sum), else_=0))
)


class _Claim(NamedTuple):
    link_id: int
    token: str | None


class Caps:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reads = Batcher(self._read, _MAX_BATCH)
        self._writes = Batcher(self._write, _MAX_BATCH)
        self._confirmed: str | None = None  # The last batch, whose notes are of no more use.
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
        return await self._writes.submit(_Claim(link_id, token))

    async def _read(self, link_ids: list[int]) -> list[bool]:
        rows = await self._database.rows(_LEFT, {"ids": list(set(link_ids))}, _SECONDS)
        open_links = {link_id for link_id, left in rows if left is None or left > 0}
        return [link_id in open_links for link_id in link_ids]

    async def _write(self, claims: list[_Claim]) -> list[Verdict]:
        batch, link_ids = secrets.token_hex(12), {claim.link_id for claim in claims}
        verdicts = None
        try:
            async with self._database.transaction(_SECONDS) as connection:
                left = await self._lock(connection, link_ids)
                if self._confirmed:
                    await connection.execute(delete(admissions).filter_by(token=self._confirmed))
                verdicts = await _spend(connection, batch, claims, left)
        except Exception:
            if verdicts is not None:  # It was the commit that failed, so it may yet take effect.
                refund = until_done(lambda: self._refund(batch, link_ids), "A refund waits.")
                self._refunds.add(task := asyncio.create_task(refund))
                task.add_done_callback(self._refunds.discard)
            raise
        self._confirmed = batch
        return verdicts

    async def _lock(
        self, connection: AsyncConnection, link_ids: Collection[int]
    ) -> dict[int, int | None]:
        """How many clicks each link has left. None if it has no cap any more."""
        if self._database.is_sqlite:
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
        locking = _LEFT.order_by(links.c.id).with_for_update()
        return {row[0]: row[1] for row in await connection.execute(locking, {"ids": [*link_ids]})}

    async def _refund(self, batch: str, link_ids: Collection[int]) -> None:
        async with self._database.transaction() as connection:
            # The batch held these locks, so by now it has either committed or rolled back.
            await self._lock(connection, link_ids)
            notes = delete(admissions).filter_by(batch=batch)
            spent = await connection.execute(
                notes.returning(admissions.c.link_id, admissions.c.clicks)
            )
            if back := [{"link": link_id, "clicks": -clicks} for link_id, clicks in spent]:
                await connection.execute(_ADD, back)


async def _spend(
    connection: AsyncConnection, batch: str, claims: Sequence[_Claim], left: dict[int, int | None]
) -> list[Verdict]:
    now, repeats = datetime.now(UTC), set()
    if tokens := {claim.token for claim in claims if claim.token}:
        theirs = admissions.c.token.in_(tokens)
        old = admissions.c.created_at < now - REPEAT_WITHIN
        await connection.execute(delete(admissions).where(theirs, old))
        repeats = set(await connection.scalars(select(admissions.c.token).where(theirs)))
    verdicts: list[Verdict] = []
    spent: Counter[int] = Counter()
    notes: Counter[tuple[str, int]] = Counter()
    for link_id, token in claims:
        most = left.get(link_id, 0)
        if token in repeats:
            verdicts.append("repeated")
        elif most is not None and spent[link_id] >= most:
            verdicts.append("used_up")
        else:
            verdicts.append("admitted")
            spent[link_id] += 1
            notes[token or batch, link_id] += 1
            if token:
                repeats.add(token)
    if spent:
        await connection.execute(_ADD, [{"link": i, "clicks": n} for i, n in spent.items()])
        await connection.execute(
            insert(admissions).values(batch=batch, created_at=now),
            [{"token": token, "link_id": i, "clicks": n} for (token, i), n in notes.items()],
        )
    return verdicts
