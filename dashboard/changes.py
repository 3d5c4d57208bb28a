"""Entries of the audit log, as a page words them."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec

from dashboard import wording

_DEEDS = {
    "link.updated": "changed",
    "link.handed_over": "handed over",
    "link.broken": "found a dead destination on",
    "member.added": "gave a role to",
    "member.updated": "changed the role of",
    "member.uninvited": "withdrew the invitation of",
    "member.reset_offered": "made a reset link for",
    "member.password_reset": "reset the password of",
    "member.password_changed": "changed the password of",
    "share.created": "shared the report of",
    "share.revoked": "stopped sharing the report of",
}
_FIELDS = {
    "long_url": "Destination",
    "created_by": "Owner",
    "expiration_date": "Expiry",
    "expires_at": "Expiry",
    "starts_at": "Start",
    "max_clicks": "Click limit",
    "fallback_url": "Fallback",
    "protected": "Password",
    "deleted_at": "Deleted",
    "erased_at": "Clicks erased up to",
    "root_url": "The bare domain",
    "not_found_url": "Unknown codes",
}


def deed(action: str) -> str:
    kind, _, verb = action.partition(".")
    return _DEEDS.get(action) or (verb if kind in ("link", "member") else f"{verb} the {kind}")


def field_name(name: str) -> str:
    return _FIELDS.get(name) or name.replace("_", " ").capitalize()


def field_value(value: object, name: str, zone: ZoneInfo) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in (None, [], ()):
        return "none"
    if isinstance(value, str) and name.endswith(("_at", "_date")):
        with suppress(ValueError):
            return wording.instant(datetime.fromisoformat(value).astimezone(zone))
    if isinstance(value, list | tuple):
        texts = (v if isinstance(v, str) else msgspec.json.encode(v).decode() for v in value)
        return ", ".join(texts)
    return msgspec.json.encode(value).decode() if isinstance(value, dict) else str(value)
