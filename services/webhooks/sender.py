"""Sending one stream of one webhook: in order, and each message until it is taken."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from clickhouse.feed import stored_at
from resilience.retry import until_done
from schemas.webhook import Delivery, Stream, Webhook
from services.stores import Stores
from services.webhooks import messages, store
from services.webhooks.events import Event, Events
from services.webhooks.store import Place, Span

PATIENCE = timedelta(days=1)
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 900
_PAGE = 100  # Of single events.
_SAVE_SECONDS = 1  # A crash repeats at most so much of them.
_IDLE_SECONDS = 10

Placed = Sequence[tuple[str, Event]]


def through(events: Placed, last: str | None) -> Placed | None:
    """Those up to the one at this cursor, if it is among them."""
    ends = [place for place, (cursor, _) in enumerate(events, 1) if cursor == last]
    return events[: ends[0]] if ends else None


class HoldLost(Exception):
    pass


class Sender:
    def __init__(
        self, stores: Stores, events: Events, heads: Mapping[Stream, int], hook: Webhook, at: Place
    ) -> None:
        """`heads` changes whenever a stream may have something new."""
        self._stores, self._events, self._heads = stores, events, heads
        self._hook, self._place = hook, at
        self._sent: list[tuple[Delivery, Span | None]] = []
        self._saved, self._saved_at = at, time.monotonic()

    async def run(self) -> None:
        """Until it is cancelled, or raises HoldLost."""
        while True:
            await until_done(self._step, f"The webhook {self._hook.id} waits.")

    async def _step(self) -> None:
        hook, place = self._hook, self._place
        head, size = self._heads.get(place.stream), hook.batch_size
        page = await self._events.read(hook, place.stream, place.cursor, max(size, _PAGE))
        events = page.events
        while events:
            message = through(events[:size], self._place.pending) or events[:size]
            if not await self._deliver(message):
                return
            events = events[len(message) :]
        self._place = self._place._replace(cursor=page.cursor, pending=None, failing_since=None)
        if self._sent or time.monotonic() > self._saved_at + _IDLE_SECONDS:
            await self._save()
        if not page.more:
            await self._wait_for_news(head)

    async def _wait_for_news(self, seen: int | None) -> None:
        stream, ends = self._place.stream, time.monotonic() + _IDLE_SECONDS
        await asyncio.sleep(0.05)
        if stream == "clicks" and stored_at(self._place.cursor) <= (seen or 0):
            return await asyncio.sleep(0.1)  # An insert that is still running held the cursor back.
        while self._heads.get(stream) == seen and time.monotonic() < ends:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return None

    async def _save(self) -> None:
        if self._sent or self._place != self._saved:
            if not await store.advance(self._stores.database, self._place, self._sent):
                raise HoldLost
            self._sent = []
        self._saved, self._saved_at = self._place, time.monotonic()

    async def _deliver(self, message: Placed) -> bool:
        span = Span(self._place.stream, self._place.cursor, message[-1][0])
        if self._hook.batch_size > 1:
            self._place = self._place._replace(pending=span.through)
            await self._save()
        events = [event for _, event in message]
        delivery, retry_after = await messages.send(self._stores.outbound, self._hook, events)
        self._sent.append((delivery, span))
        if delivery.error:
            await self._back_off(delivery, retry_after)
            return False
        self._place = self._place._replace(cursor=span.through, pending=None, failing_since=None)
        if time.monotonic() > self._saved_at + _SAVE_SECONDS:
            await self._save()
        return True

    async def _back_off(self, failure: Delivery, retry_after: int) -> None:
        since = self._place.failing_since or failure.time
        self._place = self._place._replace(failing_since=since)
        await self._save()
        failed_for = datetime.now(UTC) - since
        if failure.status == 410:
            await self._pause("Its receiver answered 410, to say that it is gone.")
        elif failed_for > PATIENCE:
            await self._pause(f"It failed for a day. {failure.error}")
        pause = max(_FIRST_PAUSE, failed_for.total_seconds() / 2, retry_after)
        await asyncio.sleep(min(pause, _LONGEST_PAUSE))

    async def _pause(self, reason: str) -> None:
        async with self._stores.database.write() as write:
            if await store.locked(write, id=self._hook.id) == [self._hook]:
                paused = replace(self._hook, paused=reason)
                await store.save(write, self._hook, paused, None, "webhook.paused")
        raise HoldLost
