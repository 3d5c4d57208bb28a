"""A link as rows of the link database, and back."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import astuple
from sqlalchemy import select

from database.bulk import Columns, Values
from database.tables import links
from links import codes, search
from schemas.link import Link
from schemas.route import encode_route, route_of

SELECT_LINKS = select(*(links.c[name] for name in Link.__struct_fields__))
_Fields = msgspec.defstruct("_Fields", Link.__struct_fields__, gc=False)


def link_of(row: Iterable[Any]) -> Link:
    fields = dict(zip(Link.__struct_fields__, row, strict=False))
    return msgspec.convert(fields, Link)


def links_of(columns: Columns) -> list[Link]:
    rows = list(map(_Fields, *columns.values())) if columns else []
    return msgspec.convert(rows, list[Link], from_attributes=True)


def reuse_key(link: Link) -> int | None:
    """Equal for plain links of one owner to one destination, and None for any other."""
    special = link.custom or link.external_id or len(link.code) > codes.LENGTH
    if special or link.card or route_of(link).options:
        return None
    identity = f"{link.domain} {link.owner_id} {link.long_url}".encode()
    return int.from_bytes(blake2b(identity, digest_size=8).digest(), signed=True)


def link_row(link: Link) -> Values:
    """Like the rows below, it is in the order of its table's columns."""
    return (*astuple(link), reuse_key(link), search.added_text(link))


def route_rows(link: Link, edited: int = 0) -> list[Values]:
    route = encode_route(route_of(link, edited))
    rows: list[Values] = []
    for code in (link.code, *link.other_codes):
        lower = code.lower() if link.custom else code
        rows.append((link.domain, code, link.id, route, None if lower == code else lower))
    return rows


def tag_rows(link: Link) -> list[Values]:
    kept = link.tags and not link.deleted_at
    return [(tag, link.id, link.workspace) for tag in link.tags] if kept else []
