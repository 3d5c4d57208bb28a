"""Checking destinations, where a workspace asks for it. Several failures mark a link."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlsplit

from msgspec.structs import replace
from sqlalchemy import delete, insert, select, update

from database.bulk import among
from database.connection import Database
from database.tables import failed_checks, links, workspaces
from links import catalog, edits
from links.followers import turn
from links.rows import SELECT_LINKS, link_of
from resilience.outbound import Outbound, Outcome
from schemas.link import Link

FAILURES = 3
_BATCH = 200
_HOSTS_AT_ONCE = 10
_HOST_SECONDS = 60  # Of a batch. What a host has left then waits for the next one.
_TURN_SECONDS = 1800
_ASKING = select(workspaces).filter_by(check_destinations=True, deleted_at=None)

# By URL: why it is dead, or "" if it lives. One that is missing told us nothing.
Findings = dict[str, str]


def _checked(link: Link) -> list[str]:
    """A password or a cap may guard an address that works only once."""
    if link.status(datetime.now(UTC)) != "active" or link.password_hash or link.max_clicks:
        return []
    return [url for url in link.destinations() if url.lower().startswith(("http://", "https://"))]


def _finding(outcome: Outcome) -> str | None:
    if outcome.is_refused or outcome.status == 429 or outcome.retry_after:
        return None
    if outcome.status is None:
        return outcome.error
    # Many sites turn robots away with another 4xx.
    dead = outcome.status in (404, 410) or 500 <= outcome.status < 600
    return f"It answers {outcome.status}." if dead else ""


def _marked(seen: Link, reason: str | None, current: Link) -> Link:
    same = current.destinations() == seen.destinations()
    return replace(current, broken=reason) if same else current


class Checker:
    def __init__(self, database: Database, outbound: Outbound, every: timedelta) -> None:
        self._database, self._outbound, self._every = database, outbound, every
        self._pause = min(1.0, every.total_seconds() / 50)  # Between two calls to a host.

    async def run(self) -> None:
        """One process at a time, or a host would get each one's calls."""
        if not await self._database.rows(_ASKING.limit(1)):
            return
        while True:
            async with turn(self._database, "destination checks", _TURN_SECONDS) as is_ours:
                if not is_ours:
                    return
                asking = await self._database.rows(_ASKING)
                await self._recheck({row.slug for row in asking})
                rounds = [(row.slug, row.round_began, row.checked_through) for row in asking]
                if not any([await self._go_round(*each) for each in rounds]):
                    return

    async def _go_round(self, slug: str, began: datetime | None, after: int | None) -> bool:
        """Checks the next batch, if one is due. Returns whether more follow."""
        now = datetime.now(UTC)
        if after is None:
            if began and now < began + self._every:
                return False
            began, after = now, 0
        query = SELECT_LINKS.filter_by(workspace=slug).where(links.c.id > after)
        rows = await self._database.rows(query.order_by(links.c.id).limit(_BATCH))
        batch = list(map(link_of, rows))
        done = await self._check(batch)
        more = done < len(batch) or len(batch) == _BATCH
        place = {"round_began": began, "checked_through": batch[done - 1].id if more else None}
        async with self._database.transaction() as connection:
            await connection.execute(update(workspaces).filter_by(slug=slug), place)
        return more

    async def _recheck(self, slugs: Collection[str]) -> None:
        """Those that have failed, but not often enough yet."""
        due = failed_checks.c.checked_at < datetime.now(UTC) - self._every / 24
        query = select(failed_checks.c.link_id).where(due, failed_checks.c.failures < FAILURES)
        rows = await self._database.rows(query.order_by(failed_checks.c.checked_at).limit(_BATCH))
        if found := await catalog.by_id(self._database, [row.link_id for row in rows]):
            await self._settle(
                [x for x in found.values() if x.workspace not in slugs], {}, drop=True
            )
            await self._check([link for link in found.values() if link.workspace in slugs])

    async def _check(self, batch: Sequence[Link]) -> int:
        """Returns how many links, from the first on, have had their turn. That is at least one."""
        by_host: dict[str | None, dict[str, None]] = defaultdict(dict)
        for url in (url for link in batch for url in _checked(link)):
            by_host[urlsplit(url).hostname][url] = None
        outcomes: dict[str, Outcome] = {}
        room = asyncio.Semaphore(_HOSTS_AT_ONCE)

        async def ask(urls: Collection[str]) -> None:
            async with room:
                await self._ask_host(urls, outcomes)

        await asyncio.gather(*map(ask, by_host.values()))
        waiting = (n for n, link in enumerate(batch) if not outcomes.keys() >= {*_checked(link)})
        done = max(1, next(waiting, len(batch)))
        # When many hosts fail and none answers, it is our own network that is down.
        if len(by_host) < 5 or any(outcome.status for outcome in outcomes.values()):
            findings = {u: text for u, o in outcomes.items() if (text := _finding(o)) is not None}
            await self._settle(batch[:done], findings)
        return done

    async def _ask_host(self, urls: Collection[str], outcomes: dict[str, Outcome]) -> None:
        ends = asyncio.get_running_loop().time() + _HOST_SECONDS
        for url in urls:
            for method in ("HEAD", "GET"):  # Some servers fail only the first.
                outcome = outcomes[url] = await self._outbound.call(method, url)
                await asyncio.sleep(self._pause)
                if outcome.status in range(200, 400) or _finding(outcome) is None:
                    break
            if outcome.status == 429 or outcome.retry_after:  # The host has had enough.
                outcomes |= {rest: outcome for rest in urls if rest not in outcomes}
                return
            if asyncio.get_running_loop().time() > ends:
                return

    async def _settle(self, batch: Sequence[Link], findings: Findings, drop: bool = False) -> None:
        theirs = among(failed_checks.c.link_id, "ids")
        ids = {"ids": [link.id for link in batch]}
        earlier = {
            r.link_id: r
            for r in await self._database.rows(select(failed_checks).where(theirs), ids)
        }
        kept, now = [], datetime.now(UTC)
        for link in batch:
            urls, row = [] if drop else _checked(link), earlier.get(link.id)
            if dead := next((url for url in urls if findings.get(url)), None):
                failures = row.failures + 1 if row and row.url == dead else 1
                kept.append(
                    {"link_id": link.id, "url": dead, "failures": failures, "checked_at": now}
                )
                if failures >= FAILURES and not link.broken:
                    await self._mark(link, f"{dead[:200]}: {findings[dead]}")
            elif link.broken and urls and findings.keys() >= set(urls):
                await self._mark(link, None)
        if earlier or kept:
            async with self._database.transaction() as connection:
                await connection.execute(delete(failed_checks).where(theirs), ids)
                if kept:
                    await connection.execute(insert(failed_checks), kept)

    async def _mark(self, link: Link, reason: str | None) -> None:
        await edits.edit(self._database, link.id, partial(_marked, link, reason))
