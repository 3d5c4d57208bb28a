"""Events as one signed request, by Standard Webhooks, and the record of how it went."""

import hmac
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from html import escape
from typing import NamedTuple

import msgspec

from resilience.outbound import Outbound
from schemas import money
from schemas.webhook import Delivery, Webhook
from services.webhooks.events import Event

OVERLAP = timedelta(days=1)  # For which the secret before a rotation signs too.
_PREFIX = "whsec_"
_SLACK_LINES = 20


class Attempt(NamedTuple):
    delivery: Delivery
    retry_after: int


def new_secret() -> str:
    return _PREFIX + b64encode(secrets.token_bytes(32)).decode()


def _line(event: Event) -> str:
    data = event.data
    match event.type:
        case "link.clicked":
            details = ", ".join(filter(None, (data.country, data.referrer, data.device)))
            return f"A click on /{data.code}" + (f" ({details})" if details else "")
        case "conversion.created":
            amount = f" of {money.written(data.amount, data.currency)}" if data.currency else ""
            return f"A conversion{amount} from {data.short_url}: {data.event}"
        case "link.broken":
            return f"{data['short_url']} is broken. {data['broken']}"
        case "webhook.test":
            return "This is a test from Hopcount."
        case _:
            verb = event.type.partition(".")[2]
            return f"{data['actor'] or 'Hopcount'} {verb} {data['short_url']} → {data['long_url']}"


def _for_slack(events: Sequence[Event]) -> object:
    lines = [escape(_line(event)[:1000], quote=False) for event in events[:_SLACK_LINES]]
    if more := len(events[_SLACK_LINES:]):
        lines.append(f"And {more:,} more.")
    # A preview would be a visit to the link.
    return {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _message(hook: Webhook, events: Sequence[Event]) -> Event:
    if hook.batch_size == 1 and len(events) == 1:
        return events[0]
    # Other events must never come under an id that the receiver has seen.
    digest = sha256(" ".join(event.id for event in events).encode()).hexdigest()[:32]
    return Event(f"batch_{digest}", "batch", events[-1].timestamp, events)


def _headers(hook: Webhook, message_id: str, body: bytes, now: datetime) -> dict[str, str]:
    stamp = str(int(now.timestamp()))
    overlaps = hook.rotated_at and now < hook.rotated_at + OVERLAP
    signed = f"{message_id}.{stamp}.".encode() + body
    signatures = (
        b64encode(hmac.digest(b64decode(secret.removeprefix(_PREFIX)), signed, "sha256")).decode()
        for secret in (hook.secret, overlaps and hook.old_secret)
        if secret
    )
    return {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": stamp,
        "webhook-signature": " ".join(f"v1,{each}" for each in signatures),
    }


async def send(outbound: Outbound, hook: Webhook, events: Sequence[Event]) -> Attempt:
    message, now, began = _message(hook, events), datetime.now(UTC), time.monotonic()
    body = msgspec.json.encode(_for_slack(events) if hook.format == "slack" else message)
    outcome = await outbound.call("POST", hook.url, body, _headers(hook, message.id, body, now))
    failed = outcome.status not in range(200, 300)
    delivery = Delivery(
        id=time.time_ns() // 1000,
        time=now,
        message_id=message.id,
        type=events[0].type if len({event.type for event in events}) == 1 else message.type,
        events=len(events),
        status=outcome.status,
        error=outcome.error or (f"It answered {outcome.status}." if failed else None),
        milliseconds=round(1000 * (time.monotonic() - began)),
    )
    return Attempt(delivery, outcome.retry_after)
