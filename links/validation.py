"""The checks that every link passes, whether it is created, edited or imported."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import asdict, replace

from links.destinations import clean_destination, has_hop_id
from links.routing.rules import clean_rules
from schemas.link import YEARS, Card, Link
from schemas.problems import FieldName, Invalid

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


def clean_text(text: str, field: str) -> str:
    if _CONTROL.search(text):
        raise Invalid(FieldName(field), " holds a control character.", field=field)
    return text


def _in_utc(moment: datetime, field: str) -> datetime:
    if moment.year not in YEARS:
        raise Invalid(
            FieldName(field), f" must lie in the years {YEARS[0]} to {YEARS[-1]}.", field=field
        )
    return moment.astimezone(UTC)


def _clean_tags(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, [clean_text(tag.strip(), "tags") for tag in tags])))


def _clean_card(card: Card) -> Card | None:
    title, description, image = (
        clean_text((text or "").strip(), f"card.{name}") or None
        for name, text in asdict(card).items()
    )
    if image:  # It may be on one of our own domains.
        image = clean_destination(image, "card.image_url", schemes=(), own_sites=())
    return Card(title, description, image) if title or description or image else None


def clean_link(link: Link, clean_url: Callable[[str, str], str]) -> Link:
    """`clean_url` takes a destination and the name of its field."""
    starts, ends = link.starts_at, link.expiration_date
    link = replace(
        link,
        long_url="" if link.purged else clean_url(link.long_url, "long_url"),
        fallback_url=clean_url(link.fallback_url, "fallback_url") if link.fallback_url else None,
        rules=clean_rules(link.rules, clean_url) if link.rules else (),
        title=clean_text(link.title, "title") if link.title else None,
        external_id=clean_text(link.external_id, "external_id") if link.external_id else None,
        tags=_clean_tags(link.tags) if link.tags else (),
        card=link.card and _clean_card(link.card),
        starts_at=starts and _in_utc(starts, "starts_at"),
        expiration_date=ends and _in_utc(ends, "expiration_date"),
        created_at=_in_utc(link.created_at, "created_at"),
    )
    if starts and ends and starts >= ends:
        raise Invalid(FieldName("starts_at"), " must come before the expiry.", field="starts_at")
    if link.cache_seconds and (link.password_hash or link.max_clicks or link.rules):
        raise Invalid(
            *(FieldName("cache_seconds"), " cannot go with a password, ", FieldName("max_clicks")),
            " or rules: a cache would give one visitor's answer to all.",
            field="cache_seconds",
        )
    if link.track_conversions and link.cache_seconds:
        raise Invalid(
            *(FieldName("cache_seconds"), " cannot go with ", FieldName("track_conversions")),
            ": a cache would give one hop_id to all.",
            field="cache_seconds",
        )
    if link.card and link.cache_seconds:
        raise Invalid(
            FieldName("cache_seconds"),
            " cannot go with a card: a cache would give previews the redirect.",
            field="cache_seconds",
        )
    if link.track_conversions and any(map(has_hop_id, link.destinations())):
        raise Invalid("A destination has a hop_id of its own. Take that out.", field="long_url")
    return link
