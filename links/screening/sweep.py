"""Blocking the links whose destinations are listed after they were made.

Any number of machines may sweep at once: each decides again under the write lock.
"""

import asyncio
import logging
import math
import time
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Select, select, update

from accounts import audit
from database.connection import Database
from database.tables import domains, install, links
from links import catalog, changes, edits
from links.domains import load_domains
from links.screening.safe_browsing_messages import ADVISORY
from links.screening.screen import Screen
from schemas.domain import TARGETS
from schemas.link import Link

log = logging.getLogger(__name__)

BATCH = 500
# Google is asked about every link in rounds, as often as these two allow. It has a daily quota.
ROUND_SECONDS = 30 * 60
LINKS_PER_SECOND = 4
# Its terms let a block stand only on an answer of the last 30 minutes.
REVIEW_SECONDS = 15 * 60

_NEEDED = ("id", "revision", "long_url", "fallback_url", "rules", "blocked", "deleted_at")
_UNNEEDED = {"created_at": datetime.now(UTC), "created_by": ""}
_KEPT = select(*(links.c[name] for name in _NEEDED)).where(links.c.deleted_at.is_(None))
_OPEN = _KEPT.where(links.c.blocked.is_(None))
_ADVISED = _KEPT.where(links.c.blocked.is_not(None), links.c.blocked.contains(ADVISORY))


def _links(rows: Iterable[Sequence[Any]]) -> list[Link]:
    fields = [dict(zip(_NEEDED, row, strict=True), **_UNNEEDED) for row in rows]
    return msgspec.convert(fields, list[Link])


def _reason(link: Link, listed: dict[str, str]) -> str | None:
    return next((listed[url] for url in link.destinations() if url in listed), None)


def _judged(seen: Link, reason: str | None, current: Link) -> Link:
    """A link that was edited meanwhile has a new revision, and so gets a turn of its own."""
    same = (current.blocked, current.destinations()) == (seen.blocked, seen.destinations())
    return replace(current, blocked=reason) if same else current


class Sweep:
    def __init__(self, database: Database, screen: Screen) -> None:
        self._database, self._screen = database, screen
        # The revisions up to which links have been held against the files, and against Google.
        self._filed = 0
        self._asked: int | None = None
        self._round_below: int | None = None  # An id. None between rounds.
        self._round_due = self._review_due = -math.inf
        self._round_began = 0.0
        self._round_links = 0

    async def run(self) -> None:
        """Does what is due, which mostly is nothing."""
        for blocklist in self._screen.blocklists:
            if await asyncio.to_thread(blocklist.refresh):
                self._filed = 0
        if self._asked is None:  # The first round takes all that is older.
            [(self._asked,)] = await self._database.rows(select(install.c.revision))
        more = bool(self._screen.blocklists)
        while more:
            self._filed, more = await self._changed(self._filed, google=False)
        google = self._screen.google
        await self._check_domains()
        # Google gets a batch of each kind a call, so that a changed file never waits for it.
        if google and not google.is_resting():
            self._asked, _ = await self._changed(self._asked or 0, google=True)
            if time.monotonic() >= self._review_due:
                await self._review()
            if time.monotonic() >= self._round_due:
                await self._go_round()

    async def _changed(self, after: int, *, google: bool) -> tuple[int, bool]:
        """Checks the next new or edited links. Returns the revision reached, and if more wait."""
        found, reached, more = await catalog.changed_since(self._database, after, _NEEDED, BATCH)
        changed = _links(zip(*found.values(), strict=True))
        batch = [link for link in changed if not (link.deleted_at or link.blocked)]
        return (reached, more) if await self._check(batch, google=google) else (after, False)

    async def _go_round(self) -> None:
        """Newest first, as a harmful site is most often listed soon after it appears."""
        query = _OPEN.order_by(links.c.id.desc())
        if self._round_below is None:
            self._round_began, self._round_links = time.monotonic(), 0
        else:
            query = query.where(links.c.id < self._round_below)
        batch = await self._load(query)
        if not await self._check(batch, google=True):
            return
        self._round_links += len(batch)
        self._round_below = batch[-1].id if len(batch) == BATCH else None
        if self._round_below is None:
            seconds = max(ROUND_SECONDS, self._round_links / LINKS_PER_SECOND)
            self._round_due = self._round_began + seconds

    async def _review(self) -> None:
        """Lifts the blocks that Google no longer stands behind."""
        after = 0
        while batch := await self._load(_ADVISED.where(links.c.id > after).order_by(links.c.id)):
            if not await self._check(batch, google=True):
                return
            after = batch[-1].id
        self._review_due = time.monotonic() + REVIEW_SECONDS

    async def _load(self, query: Select[*tuple[Any, ...]]) -> list[Link]:
        return _links(await self._database.rows(query.limit(BATCH)))

    async def _listed(self, urls: Collection[str], *, google: bool) -> tuple[dict[str, str], bool]:
        listed, others = await self._screen.on_blocklists(urls)
        if not (google and self._screen.google):
            return listed, True
        verdicts = await self._screen.google.check(others, urgent=False)
        return listed | verdicts.listed, verdicts.complete

    async def _check(self, batch: Sequence[Link], *, google: bool) -> bool:
        """Returns whether every link got its answer."""
        urls = {url for link in batch for url in link.destinations()}
        listed, complete = await self._listed(urls, google=google)
        for link in batch:
            reason = _reason(link, listed)
            if reason != link.blocked and (reason or complete):
                now = await edits.edit(self._database, link.id, partial(_judged, link, reason))
                log.info(
                    "Link %d is %s", now.id, f"blocked: {now.blocked}" if now.blocked else "open"
                )
        return complete

    async def _check_domains(self) -> None:
        """A domain cannot be blocked, so a listed target is taken off it."""
        targets = [
            (domain.name, domain.workspace, field, url)
            for domain in (await load_domains(self._database)).values()
            for field in TARGETS
            if (url := getattr(domain, field))
        ]
        if not targets:
            return
        listed, _ = await self._listed({url for *_, url in targets}, google=True)
        for name, home, field, url in targets:
            if reason := listed.get(url):
                async with self._database.write() as write:
                    unchanged = update(domains).filter_by(name=name, **{field: url})
                    await write.execute(unchanged.values({field: None}))
                    await changes.note(write, write.revision, None, "domain.updated", routes={})
                    await audit.record(write, home, None, "domain.updated", name, {field: url})
                log.warning("Cleared %s of %s: %s", field, name or "the default domain", reason)
