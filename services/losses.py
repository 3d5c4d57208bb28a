"""Clicks that were lost: keeping the workers' records, and saying which figures they touch."""

import asyncio
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

from sqlalchemy import ColumnElement, Select, delete, func, insert, select

from clickhouse.clock import from_millis
from database.bulk import among
from database.connection import Database
from database.tables import links, lost_clicks
from links import catalog
from schemas.losses import ANY_LINK, Run
from schemas.stats import Loss, StatsQuery
from spool.losses import hand_on, unsaved_runs

CHECK_SECONDS = 1

_lost = lost_clicks.c
_LINKS = select(_lost.link_id).distinct()
_TOTAL = select(func.sum(_lost.hits), func.min(_lost.first_at), func.max(_lost.last_at))


def _loss(run: Run) -> Loss:
    return Loss(run.hits, from_millis(run.first), from_millis(run.last))


def _sum(losses: Iterable[Loss | None]) -> Loss | None:
    if not (real := [loss for loss in losses if loss]):
        return None
    first, last = min(x.first_at for x in real), max(x.last_at for x in real)
    return Loss(sum(loss.hits for loss in real), first, last)


async def save_runs(database: Database, runs: list[Run]) -> None:
    rows = {
        r.id: {"id": r.id, "link_id": r.link_id, "hits": r.hits}
        | {"first_at": from_millis(r.first), "last_at": from_millis(r.last)}
        for r in runs
    }
    async with database.write() as write:
        await write.execute(delete(lost_clicks).where(_lost.id.in_(rows)))
        await write.execute(insert(lost_clicks), list(rows.values()))


async def save_losses(database: Database, folder: Path) -> None:
    await hand_on(folder, partial(save_runs, database))


async def forget_losses(database: Database, link_ids: Collection[int]) -> None:
    async with database.write() as write:
        await write.execute(delete(lost_clicks).where(_lost.link_id.in_(link_ids)))


class Losses:
    """Adds this machine's own records, since a full disk may keep them from the database."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._unsaved: list[Run] = []
        self.total: Loss | None = None

    async def check(self) -> None:
        self._unsaved = await asyncio.to_thread(lambda: [r for *_, r in unsaved_runs(self._folder)])
        try:
            self.total = _sum([await self._saved(_TOTAL), *map(_loss, self._unsaved)])
        finally:
            self.total = self.total or _sum(map(_loss, self._unsaved))

    async def _saved(self, query: Select[int, object, object]) -> Loss | None:
        others = _lost.id.not_in([run.id for run in self._unsaved])
        [(hits, first, last)] = await self._database.rows(query.where(others))
        return Loss(int(hits), first, last) if hits else None

    async def within(self, query: StatsQuery) -> Loss | None:
        """Those that may belong to this query's links and time."""
        if not self.total:
            return None
        link_id = query.link_id
        scope = catalog.in_scope(query)
        when: list[ColumnElement[bool]] = []
        when += [_lost.link_id.in_([ANY_LINK, link_id])] if link_id else []
        when += [_lost.last_at >= query.start] if query.start else []
        when += [_lost.first_at < query.end] if query.end else []
        # In two steps, as the links may be on shards.
        ids = [i for [i] in await self._database.rows(_LINKS.where(*when))]
        theirs = await self._database.rows(scope.where(among(links.c.id, "ids")), {"ids": ids})
        saved = _TOTAL.where(*when, among(_lost.link_id, "ids"))
        saved = saved.params(ids=[ANY_LINK, *(i for [i] in theirs)])
        unsaved = (
            _loss(r) for r in self._unsaved if not link_id or r.link_id in (ANY_LINK, link_id)
        )
        in_time = [
            loss
            for loss in unsaved
            if (not query.start or loss.last_at >= query.start)
            and (not query.end or loss.first_at < query.end)
        ]
        return _sum([await self._saved(saved), *in_time])
