"""Which webhooks this process sends for. Each stream has a task, so none waits for another."""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime

from clickhouse.feed import last_stored
from schemas.problems import Unavailable
from schemas.webhook import BY_HAND, Stream, Webhook
from services.stores import Stores
from services.webhooks import store
from services.webhooks.events import Events
from services.webhooks.sender import HoldLost, Sender
from services.webhooks.store import Place

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
_REVIEW_SECONDS = 1
_RENEW_SECONDS = 3


class Dispatcher:
    def __init__(self, stores: Stores, events: Events) -> None:
        self._stores, self._database, self._events = stores, stores.database, events
        self._senders: dict[str, tuple[Place, asyncio.Task[None]]] = {}  # By holder.
        self._heads: dict[Stream, int] = {}
        self._review_at = self._renew_at = 0.0
        self.paused: set[str] = set()  # The workspaces in which Hopcount has had to pause one.

    def _sends(self, *streams: Stream) -> bool:
        return any(place.stream in streams for place, _ in self._senders.values())

    def review_soon(self) -> None:
        self._review_at = 0

    async def poll(self) -> None:
        if time.monotonic() >= self._review_at:
            self._review_at = time.monotonic() + _REVIEW_SECONDS
            await self._review()
        if self._sends("links", "conversions"):
            self._heads["links"] = self._heads["conversions"] = await self._database.revision()

    async def poll_clicks(self) -> None:
        """Apart, so that a frozen history holds up nothing else."""
        if self._sends("clicks"):
            self._heads["clicks"] = await last_stored(self._stores.history)

    async def _review(self) -> None:
        places = await store.places(self._database)
        hooks = {h.id: h for h in await store.find(self._database)} if places else {}
        self.paused = {h.workspace for h in hooks.values() if h.paused not in (None, BY_HAND)}
        active = [p for p in places if p.webhook_id in hooks and not hooks[p.webhook_id].paused]
        holders = {place.holder for place in active}
        for holder in [h for h, (_, t) in self._senders.items() if h not in holders or t.done()]:
            self._senders.pop(holder)[1].cancel()
        now = datetime.now(UTC)
        if self._senders and time.monotonic() >= self._renew_at:
            await store.hold(self._database, list(self._senders), now + store.LEASE)
            self._renew_at = time.monotonic() + _RENEW_SECONDS
        for place in active:
            if place.holder not in self._senders and not (place.held_until or now) > now:
                await self._take(place)

    async def _take(self, wanted: Place) -> None:
        holder = secrets.token_hex(8)
        if place := await store.take(self._database, wanted, holder):
            # Read again, as an edit before the hold began would not end it.
            for hook in await store.find(self._database, id=place.webhook_id, paused=None):
                self._senders[holder] = place, asyncio.create_task(self._send(hook, place))

    async def _send(self, hook: Webhook, place: Place) -> None:
        try:
            await Sender(self._stores, self._events, self._heads, hook, place).run()
        except HoldLost:
            self.review_soon()
        except Exception:
            log.exception("The webhook %d failed, and will be taken up again", hook.id)

    async def close(self) -> None:
        """Another process can then go on at once."""
        for _, task in self._senders.values():
            task.cancel()
        if self._senders:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(1):
                    await store.hold(self._database, list(self._senders), None)
