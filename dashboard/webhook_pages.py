"""Webhooks: making them, and watching their deliveries."""

from contextlib import suppress
from typing import Any, get_args

from aiohttp import web

from dashboard.link_form import typed_link
from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.problems import Invalid, NotFound, Problem
from schemas.webhook import EventType, IssuedWebhook, NewWebhook, Replay, WebhookPatch

pages = Pages()

_WEBHOOK = "/webhooks/{webhook_id:[0-9]{1,18}}"


def _typed(call: PageCall) -> dict[str, Any]:
    typed: dict[str, Any] = call.filled("url", "tag", "format", "batch_size")
    typed["events"] = call.form.getall("events", [])
    if not typed["events"]:
        raise Invalid("Choose at least one event.", field="events")
    code, domain = typed_link(call.form.get("code", ""))
    return {"tag": None, **typed, "code": code or None, "domain": domain}


def _chosen(call: PageCall) -> dict[str, Any]:
    return {"events": get_args(EventType), "chosen": call.form.getall("events", [])}


@pages.add("GET /webhooks", "manage")
async def webhooks(call: PageCall, problem: Problem | None = None) -> web.Response:
    hooks = await call.services.webhooks.all(call.caller)
    return call.page("webhooks", problem, hooks=hooks, **_chosen(call))


@pages.add("POST /webhooks", "manage")
async def create_webhook(call: PageCall) -> web.Response:
    try:
        issued = await call.services.webhooks.create(
            call.caller, from_text(_typed(call), NewWebhook)
        )
    except Problem as problem:
        return await webhooks(call, problem)
    return await webhook(call, issued=issued)


@pages.add(f"GET {_WEBHOOK}", "manage")
async def webhook(
    call: PageCall, problem: Problem | None = None, issued: IssuedWebhook | None = None
) -> web.Response:
    service = call.services.webhooks
    webhook_id = str(issued.id) if issued else call.request.match_info["webhook_id"]
    hook = await service.get(call.caller, webhook_id)
    values = _chosen(call)
    if not (problem and "url" in call.form):
        form = {"url": hook.url, "tag": hook.tag or "", "code": hook.short_url or ""}
        form |= {"format": hook.format, "batch_size": str(hook.batch_size)}
        values |= {"form": form, "chosen": hook.events}
    deliveries = await service.deliveries(call.caller, webhook_id)
    return call.page("webhook", problem, hook=hook, issued=issued, deliveries=deliveries, **values)


@pages.add(f"POST {_WEBHOOK}", "manage")
async def change_webhook(call: PageCall) -> web.Response:
    service, caller, form = call.services.webhooks, call.caller, call.form
    webhook_id, done = call.request.match_info["webhook_id"], "saved"
    try:
        if "delete" in form:
            with suppress(NotFound):  # A second click, or an old tab.
                await service.delete(caller, webhook_id)
            return see(url("/webhooks", done="unhooked"))
        await service.get(caller, webhook_id)
        if "rotate" in form:
            return await webhook(call, issued=await service.rotate(caller, webhook_id))
        if "test" in form:
            done = "undelivered" if (await service.test(caller, webhook_id)).error else "delivered"
        elif "delivery_id" in form or "since" in form:
            since = call.instant("since")
            replay = from_text({**call.filled("delivery_id"), "since": since}, Replay)
            sent = await service.replay(caller, webhook_id, replay)
            done = "rewound" if not sent else "undelivered" if sent.error else "delivered"
        else:
            typed = call.filled("paused") or _typed(call)
            await service.edit(caller, webhook_id, from_text(typed, WebhookPatch))
    except Problem as problem:
        return await webhook(call, problem)
    return see(url(f"/webhooks/{webhook_id}", done=done))
