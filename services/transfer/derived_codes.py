"""A code for an imported row that has none. It follows from the row, so a second run finds it."""

import hmac
from datetime import UTC, datetime

import msgspec

from links import codes
from schemas.link import Link

# Stored codes follow from these names, values and their order, so none of it may ever change.
# A field that a link gains later stays out: a file that has it would be imported twice.
_FIELDS = (
    *("long_url", "title", "tags", "external_id", "starts_at", "expiration_date", "max_clicks"),
    *("fallback_url", "reveal_when_expired", "forward_query", "redirect_status", "cache_seconds"),
    *("rules", "id", "revision", "domain", "code", "other_codes", "custom", "password_hash"),
    *("created_at", "created_by", "clicks_spent", "imported_clicks", "blocked", "deleted_at"),
    *("erased_at", "purged"),
)
_IGNORED = {
    "code": "",
    "custom": False,
    "created_at": datetime.fromtimestamp(0, UTC),
    "imported_clicks": 0,
}


def derived_code(link: Link, attempt: int, secret: bytes) -> str:
    """`attempt` counts from 0, and gives another code where one is taken."""
    row = {name: getattr(link, name) for name in _FIELDS} | _IGNORED
    row["created_by"] = link.owner_id
    content = msgspec.json.encode(["imported link", attempt, row])
    number = int.from_bytes(hmac.digest(secret, content, "sha256"))
    return codes.code_for(number % codes.SPACE, secret)
