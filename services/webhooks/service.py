"""What a caller can do with webhooks."""

import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from ada_url import URL
from msgspec import UNSET
from msgspec.structs import asdict, replace

from accounts import workspaces
from links import catalog
from links.validation import clean_text
from schemas.caller import Caller
from schemas.decoding import parse_id
from schemas.problems import Conflict, Invalid, NotFound
from schemas.webhook import (
    BY_HAND,
    MAX_BATCH,
    Delivery,
    IssuedWebhook,
    NewWebhook,
    Replay,
    Webhook,
    WebhookPatch,
    WebhookView,
)
from services.links import LinkService
from services.stores import Stores
from services.webhooks import messages, store
from services.webhooks.dispatcher import Dispatcher
from services.webhooks.events import Event, Events
from services.webhooks.sender import through
from services.webhooks.store import Span

MOST_PER_WORKSPACE = 25


def _which(caller: Caller, webhook_id: str) -> dict[str, object]:
    return {"workspace": caller.workspace, "id": parse_id(webhook_id) or 0}


def _one(found: Sequence[Webhook]) -> Webhook:
    if not found:
        raise NotFound("There is no such webhook.")
    return found[0]


class WebhookService:
    def __init__(
        self, stores: Stores, links: LinkService, events: Events, dispatcher: Dispatcher
    ) -> None:
        self._stores, self._database = stores, stores.database
        self._links, self._events, self._dispatcher = links, events, dispatcher

    async def all(self, caller: Caller) -> list[WebhookView]:
        caller.require("manage")
        return await self._views(await store.find(self._database, workspace=caller.workspace))

    async def get(self, caller: Caller, webhook_id: str) -> WebhookView:
        caller.require("manage")
        return (await self._views([await self._stored(caller, webhook_id)]))[0]

    async def create(self, caller: Caller, new: NewWebhook) -> IssuedWebhook:
        caller.require("manage")
        settings = await self._settings(caller, new)
        async with self._database.write() as write:
            await workspaces.require(write, caller.workspace)
            if len(await store.locked(write, workspace=caller.workspace)) >= MOST_PER_WORKSPACE:
                raise Conflict(f"A workspace has at most {MOST_PER_WORKSPACE} webhooks.")
            hook = Webhook(
                **settings,
                id=write.revision,
                workspace=caller.workspace,
                secret=messages.new_secret(),
                created_at=datetime.now(UTC),
            )
            await store.save(write, None, hook, caller.name, "webhook.created")
        return await self._issued(hook)

    async def edit(self, caller: Caller, webhook_id: str, patch: WebhookPatch) -> WebhookView:
        caller.require("manage")
        await self._stored(caller, webhook_id)
        changes = await self._settings(caller, patch)
        if patch.paused is not UNSET:
            changes["paused"] = BY_HAND if patch.paused else None
        hook = await self._change(caller, webhook_id, "updated", lambda h: replace(h, **changes))
        return (await self._views([hook]))[0]

    async def rotate(self, caller: Caller, webhook_id: str) -> IssuedWebhook:
        caller.require("manage")
        new = {"secret": messages.new_secret(), "rotated_at": datetime.now(UTC)}
        return await self._issued(
            await self._change(
                caller, webhook_id, "rotated", lambda h: replace(h, old_secret=h.secret, **new)
            )
        )

    async def delete(self, caller: Caller, webhook_id: str) -> None:
        caller.require("manage")
        async with self._database.write() as write:
            hook = _one(await store.locked(write, **_which(caller, webhook_id)))
            await store.save(write, hook, None, caller.name, "webhook.deleted")
        self._dispatcher.review_soon()

    async def deliveries(self, caller: Caller, webhook_id: str) -> list[Delivery]:
        caller.require("manage")
        hook = await self._stored(caller, webhook_id)
        return [delivery for delivery, _ in await store.recent(self._database, hook.id)]

    async def test(self, caller: Caller, webhook_id: str) -> Delivery:
        caller.require("manage")
        event = Event(f"test_{secrets.token_hex(8)}", "webhook.test", datetime.now(UTC), {})
        return await self._send(await self._stored(caller, webhook_id), [event], None)

    async def replay(self, caller: Caller, webhook_id: str, replay: Replay) -> Delivery | None:
        """One delivery is sent now, and returned. All since a time are sent in their turn."""
        caller.require("manage")
        hook = await self._stored(caller, webhook_id)
        if (replay.since is None) == (replay.delivery_id is None):
            raise Invalid("Give either delivery_id or since.", field="since")
        if replay.since:
            async with self._database.write() as write:
                hook = _one(await store.locked(write, id=hook.id))
                await store.save(write, hook, hook, caller.name, "webhook.replayed")
                await store.rewind(write, hook, replay.since)
            self._dispatcher.review_soon()
            return None
        recent = await store.recent(self._database, hook.id)
        if span := next((s for d, s in recent if d.id == replay.delivery_id), None):
            page = await self._events.read(hook, span.stream, span.after, MAX_BATCH)
            if found := through(page.events, span.through):
                return await self._send(hook, [event for _, event in found], span)
        raise NotFound("That delivery is too old, was a test, or its events are gone.")

    async def _send(self, hook: Webhook, events: list[Event], span: Span | None) -> Delivery:
        delivery, _ = await messages.send(self._stores.outbound, hook, events)
        async with self._database.transaction() as connection:
            await store.log(connection, hook.id, [(delivery, span)])
        return delivery

    async def _stored(self, caller: Caller, webhook_id: str) -> Webhook:
        return _one(await store.find(self._database, **_which(caller, webhook_id)))

    async def _change(
        self, caller: Caller, webhook_id: str, verb: str, change: Callable[[Webhook], Webhook]
    ) -> Webhook:
        async with self._database.write() as write:
            old = _one(await store.locked(write, **_which(caller, webhook_id)))
            await store.save(write, old, new := change(old), caller.name, f"webhook.{verb}")
        self._dispatcher.review_soon()
        return new

    async def _settings(self, caller: Caller, given: NewWebhook | WebhookPatch) -> dict[str, Any]:
        """Those that are given, as they are stored."""
        names = ("url", "events", "tag", "format", "batch_size")
        settings = {name: value for name in names if (value := getattr(given, name)) is not UNSET}
        if given.url is not UNSET:
            settings["url"] = await self._address(given.url)
        if given.events is not UNSET:
            settings["events"] = tuple(dict.fromkeys(given.events))
        if given.tag is not UNSET:
            settings["tag"] = clean_text((given.tag or "").strip(), "tag") or None
        if given.code is not UNSET:
            link = given.code and await self._links.get(caller, given.code, given.domain)
            settings["link_id"] = link.id if link else None
        return settings

    async def _address(self, typed: str) -> str:
        url = URL(typed) if typed.isprintable() and URL.can_parse(typed) else None
        if not url or url.protocol not in ("http:", "https:"):
            raise Invalid("The address must start with https:// or http://.", field="url")
        if objection := await self._stores.outbound.objection(url.href):
            raise Invalid(objection, field="url", code="private_address")
        return str(url.href)

    async def _issued(self, hook: Webhook) -> IssuedWebhook:
        self._dispatcher.review_soon()
        return IssuedWebhook(**asdict((await self._views([hook]))[0]), secret=hook.secret)

    async def _views(self, hooks: Sequence[Webhook]) -> list[WebhookView]:
        failing = await store.failing_since(self._database)
        links = await catalog.by_id(self._database, {h.link_id for h in hooks if h.link_id})
        shown = [
            name for name in WebhookView.__struct_fields__ if name in Webhook.__struct_fields__
        ]
        return [
            WebhookView(
                **{name: getattr(hook, name) for name in shown},
                short_url=self._stores.domains.short_url(link)
                if (link := links.get(hook.link_id or 0)) and link.workspace == hook.workspace
                else None,
                failing_since=failing.get(hook.id),
            )
            for hook in hooks
        ]
