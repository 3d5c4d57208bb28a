"""A link as rows of the link database, and back."""

from hashlib import blake2b
from typing import Any

import msgspec
from sqlalchemy import Row, select

from database.tables import links
from links import codes
from schemas.link import Link
from schemas.route import encode_route, route_of

SELECT_LINKS = select(*(links.c[name] for name in Link.__struct_fields__))


def link_of(row: Row[*tuple[Any, ...]]) -> Link:
    fields = dict(zip(Link.__struct_fields__, row, strict=False))
    return msgspec.convert(fields, Link)


def reuse_key(link: Link) -> int | None:
    """Equal for plain links that one key made to one destination, and None for any other."""
    special = link.custom or link.external_id or len(link.code) > codes.LENGTH
    if special or route_of(link).options:
        return None
    identity = f"{link.domain} {link.created_by} {link.long_url}".encode()
    return int.from_bytes(blake2b(identity, digest_size=8).digest(), signed=True)


def lone_letters(text: str) -> list[str]:
    """Each letter beyond ASCII, between spaces. Trigrams cannot otherwise find a word as short as
    most Chinese ones."""
    return [f" {letter} " for letter in dict.fromkeys(text) if not letter.isascii()]


def link_row(link: Link) -> dict[str, Any]:
    words = [link.code, *link.other_codes, link.title, link.external_id, *link.tags, link.long_url]
    search = " ".join(filter(None, words)).casefold()
    search += "".join(lone_letters(search))
    return {**msgspec.structs.asdict(link), "reuse_key": reuse_key(link), "search": search}


def route_rows(link: Link) -> list[dict[str, Any]]:
    shared = {"link_id": link.id, "route": encode_route(route_of(link))}
    return [
        {**shared, "domain": domain, "code": code, "lower_code": _lower_code(link, code)}
        for domain, code in link.short_names()
    ]


def _lower_code(link: Link, code: str) -> str | None:
    return code.lower() if link.custom and code != code.lower() else None


def tag_rows(link: Link) -> list[dict[str, Any]]:
    return [] if link.deleted_at else [{"tag": tag, "link_id": link.id} for tag in link.tags]
