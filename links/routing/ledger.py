"""The clicks that capped links have spent, in the link database.

A batch notes what it spent in `admissions`, which tells afterwards what there is to give back.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import bindparam, case, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from database.connection import Database
from database.sharding import lockable
from database.tables import admissions, links
from schemas.problems import Conflict, InDoubt, Unavailable
from schemas.routing import Claim, Verdict

REPEAT_WITHIN = timedelta(seconds=30)
_SECONDS = 3
_REFUNDED = 0  # In place of a link's id.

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


class StoredLedger:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def with_clicks_left(self, link_ids: Sequence[int]) -> list[int]:
        rows = await self._database.rows(_LEFT, {"ids": link_ids}, _SECONDS)
        return [link_id for link_id, left in rows if left is None or left > 0]

    async def spend(self, batch: str, claims: Sequence[Claim], last: str | None) -> list[Verdict]:
        verdicts, sharded = None, await self._database.has_citus()
        try:
            async with self._database.transaction(_SECONDS) as connection:
                left = await self._lock(connection, {claim.link_id for claim in claims}, sharded)
                # An edge's request may be overtaken by its own refund.
                if await connection.scalar(select(admissions.c.token).filter_by(token=batch)):
                    raise Conflict("These visitors have already been answered.")
                if last:
                    await connection.execute(delete(admissions).filter_by(token=last))
                verdicts = await _spend(connection, batch, claims, left)
        except Unavailable as error:
            if verdicts is not None:  # It was the commit that failed.
                raise InDoubt(error.detail) from error
            raise
        return verdicts

    async def _lock(
        self, connection: AsyncConnection, link_ids: Collection[int], sharded: bool
    ) -> dict[int, int | None]:
        """How many clicks each link has left. None if it has no cap any more."""
        if self._database.is_sqlite:
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
        locking = _LEFT.order_by(links.c.id).with_for_update()
        return {
            row[0]: row[1]
            for ids in lockable(link_ids, sharded=sharded)
            for row in await connection.execute(locking, {"ids": ids})
        }

    async def refund(self, batch: str, link_ids: Sequence[int]) -> None:
        sharded = await self._database.has_citus()
        async with self._database.transaction() as connection:
            # The batch held these locks, so by now it has either committed or rolled back.
            await self._lock(connection, link_ids, sharded)
            notes = delete(admissions).filter_by(batch=batch)
            spent = await connection.execute(
                notes.returning(admissions.c.link_id, admissions.c.clicks)
            )
            if back := [{"link": link_id, "clicks": -clicks} for link_id, clicks in spent]:
                await connection.execute(_ADD, back)
            mark = {"token": batch, "link_id": _REFUNDED, "batch": batch, "clicks": 0}
            await connection.execute(
                insert(admissions).values(**mark, created_at=datetime.now(UTC))
            )


async def _spend(
    connection: AsyncConnection, batch: str, claims: Sequence[Claim], left: dict[int, int | None]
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
    for claim in claims:
        link_id, token = claim.link_id, claim.token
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
