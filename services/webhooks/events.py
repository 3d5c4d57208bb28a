"""The events of a webhook, read by cursor from where they are kept anyway. Nothing is queued."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from clickhouse import feed
from clickhouse.horizon import horizon
from links import catalog, conversions, history
from schemas.audit import Entry
from schemas.link import Link
from schemas.stats import StatsQuery
from schemas.webhook import Stream, Webhook
from services import conversions as conversion_service
from services.links import LinkService
from services.reports.clicks import named
from services.reports.scopes import Scopes
from services.stores import Stores

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_LOG_BATCH = 5000
_RENAMED = {"link.restored": "link.updated", "link.handed_over": "link.updated"}


class Event(Struct, frozen=True, gc=False):
    id: str
    type: str
    timestamp: datetime
    data: Any


class Page(NamedTuple):
    events: list[tuple[str, Event]]  # Each with the cursor after it.
    cursor: str
    more: bool


def cursor_at(stream: Stream, moment: datetime) -> str:
    """Revisions follow the clock, as the history's stamps do."""
    micros = max(1, (moment - _EPOCH) // _MICROSECOND)
    return feed.cursor_at(micros) if stream == "clicks" else str(micros)


def _wants(hook: Webhook, link: Link | None) -> bool:
    return (
        link is not None
        and link.workspace == hook.workspace
        and hook.link_id in (None, link.id)
        and hook.tag in (None, *link.tags)
    )


class Events:
    def __init__(self, stores: Stores, links: LinkService) -> None:
        self._stores, self._database, self._links = stores, stores.database, links
        self._scopes = Scopes(stores.database, stores.link_copy)
        self._reading = asyncio.Semaphore(2)  # So that a client is left for people's reports.

    async def read(self, hook: Webhook, stream: Stream, cursor: str, limit: int) -> Page:
        if stream == "clicks":
            async with self._reading:
                return await self._clicks(hook, cursor, limit)
        if stream == "conversions":
            return await self._conversions(hook, int(cursor), limit)
        return await self._changes(hook, int(cursor), limit)

    async def _clicks(self, hook: Webhook, cursor: str, limit: int) -> Page:
        history, link_id = self._stores.history, hook.link_id
        settled = await horizon(history)  # First, as for any reader of the feed.
        query = StatsQuery(workspace=hook.workspace, tag=hook.tag)
        if link_id:
            if not _wants(hook, (await catalog.by_id(self._database, [link_id])).get(link_id)):
                return Page([], max(cursor, feed.cursor_at(settled), key=feed.stored_at), False)
            query = StatsQuery(workspace=hook.workspace, link_id=link_id)
        query = await self._scopes.for_feed(query)
        rows, cursor, more = await feed.read_placed(history, query, cursor, limit, False, settled)
        clicks = await named(self._database, [click for _, click in rows])
        events = [Event(f"click_{c.id}", "link.clicked", c.time, c) for c in clicks]
        return Page(list(zip((place for place, _ in rows), events, strict=True)), cursor, more)

    async def _conversions(self, hook: Webhook, after: int, limit: int) -> Page:
        batch = await conversions.after(self._database, after, limit)
        links = await catalog.by_id(self._database, {each.link_id for each in batch})
        events = []
        for each in batch:
            if _wants(hook, link := links.get(each.link_id)) and link:
                view = conversion_service.view(
                    each, link, self._stores.domains, self._stores.secret
                )
                event = Event(f"conversion_{each.revision}", "conversion.created", each.time, view)
                events.append((str(each.revision), event))
        return Page(events, str(batch[-1].revision if batch else after), len(batch) == limit)

    async def _changes(self, hook: Webhook, after: int, limit: int) -> Page:
        # The change log says how far every shard has come. The audit log says what has changed.
        fields = ("id", "revision")
        _, through, more = await catalog.changed_since(self._database, after, fields, _LOG_BATCH)
        if through == after:
            return Page([], str(after), False)
        entries, reached = await history.between(
            self._database, hook.workspace, after, through, limit
        )
        links = await catalog.by_id(self._database, {entry.link_id or 0 for entry in entries})
        events = [
            (str(entry.id), Event(f"link_{entry.id}", kind, entry.time, self._data(entry, link)))
            for entry in entries
            if (kind := _RENAMED.get(entry.action, entry.action)) in hook.events
            and (link := links.get(entry.link_id or 0))
            and _wants(hook, link)
        ]
        return Page(events, str(reached), more or reached < through)

    def _data(self, entry: Entry, link: Link) -> dict[str, Any]:
        """The link as it is now, but for the fields that this entry has set."""
        data: dict[str, Any] = msgspec.to_builtins(self._links.view(link))
        data |= {name: change.new for name, change in entry.changes.items() if name in data}
        data["short_url"] = self._stores.domains.address(link.domain, data["code"])
        return data | {"actor": entry.actor, "changes": entry.changes}
