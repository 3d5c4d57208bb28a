"""Webhooks and their deliveries."""

from msgspec import Struct

from api.endpoints import Call, Routes
from schemas.webhook import Delivery, IssuedWebhook, NewWebhook, Replay, WebhookPatch, WebhookView

routes = Routes()


class WebhookList(Struct, frozen=True):
    items: list[WebhookView]


class DeliveryList(Struct, frozen=True):
    items: list[Delivery]


@routes.add("GET /webhooks", "manage")
async def list_webhooks(call: Call) -> WebhookList:
    """List the webhooks, without their secrets."""
    return WebhookList(await call.services.webhooks.all(call.caller))


@routes.add("POST /webhooks", "manage", statuses=(201,))
async def create_webhook(call: Call, body: NewWebhook) -> IssuedWebhook:
    """Have events sent to an address, from now on. Its secret is shown only here."""
    return await call.services.webhooks.create(call.caller, body)


@routes.add("GET /webhooks/{webhook_id}", "manage")
async def get_webhook(call: Call, webhook_id: str) -> WebhookView:
    """Read a webhook, and whether it is failing or paused."""
    return await call.services.webhooks.get(call.caller, webhook_id)


@routes.add("PATCH /webhooks/{webhook_id}", "manage")
async def edit_webhook(call: Call, webhook_id: str, body: WebhookPatch) -> WebhookView:
    """Change, pause or resume a webhook. It goes on from where it stopped."""
    return await call.services.webhooks.edit(call.caller, webhook_id, body)


@routes.add("DELETE /webhooks/{webhook_id}", "manage")
async def delete_webhook(call: Call, webhook_id: str) -> None:
    """Delete a webhook."""
    await call.services.webhooks.delete(call.caller, webhook_id)


@routes.add("GET /webhooks/{webhook_id}/deliveries", "manage")
async def list_deliveries(call: Call, webhook_id: str) -> DeliveryList:
    """The last 100 attempts, newest first."""
    return DeliveryList(await call.services.webhooks.deliveries(call.caller, webhook_id))


@routes.add("POST /webhooks/{webhook_id}/test", "manage")
async def test_webhook(call: Call, webhook_id: str) -> Delivery:
    """Send an event of the type webhook.test, now."""
    return await call.services.webhooks.test(call.caller, webhook_id)


@routes.add("POST /webhooks/{webhook_id}/replay", "manage")
async def replay_events(call: Call, webhook_id: str, body: Replay) -> DeliveryList:
    """Send one delivery again and list it, or go back to a time and send all from there."""
    delivery = await call.services.webhooks.replay(call.caller, webhook_id, body)
    return DeliveryList([delivery] if delivery else [])


@routes.add("POST /webhooks/{webhook_id}/rotate", "manage")
async def rotate_secret(call: Call, webhook_id: str) -> IssuedWebhook:
    """Get a new secret. For a day, each delivery is signed with both."""
    return await call.services.webhooks.rotate(call.caller, webhook_id)
