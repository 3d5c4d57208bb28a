"""Every link as a file that `link_import` reads back whole."""

from collections.abc import AsyncIterator
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from database.connection import Database
from links import catalog
from schemas.link import LOCAL_FIELDS, Link
from services.downloads import Download, Format, download
from services.stores import Stores
from services.transfer.cells import names_cell
from services.transfer.imports import links_at

# These keep their places. A field that a link gains later follows them by itself.
_FIRST = (
    *("short_url", "code", "domain", "long_url", "title", "tags", "external_id", "created_at"),
    *("created_by", "custom", "other_codes", "imported_clicks", "starts_at", "expiration_date"),
    *("max_clicks", "clicks_spent", "fallback_url", "reveal_when_expired", "forward_query"),
    *("redirect_status", "cache_seconds", "rules", "protected", "password_hash", "blocked"),
    *("deleted_at", "purged"),
)
COLUMNS = (*_FIRST, *(n for n in Link.__struct_fields__ if n not in (*_FIRST, *LOCAL_FIELDS)))


def _cell(column: str, value: Any) -> object:
    if column in ("tags", "other_codes"):
        return names_cell(value)
    if isinstance(value, tuple | msgspec.Struct):
        return msgspec.json.encode(value).decode() if value else None
    return value


async def _links(database: Database) -> AsyncIterator[list[Link]]:
    """Tombstones are among them, with the codes that have not been released."""
    async for batch in catalog.every_link(database, purged=True):
        tombstones = (link for link in batch if link.purged)
        held = await links_at(database, (at for link in tombstones for at in link.short_names()))
        kept = []
        for link in batch:
            if not link.purged:
                kept.append(link)
            elif codes := [
                at[1] for at in link.short_names() if at in held and held[at].id == link.id
            ]:
                kept.append(replace(link, code=codes[0], other_codes=tuple(codes[1:])))
        yield kept


def export_links(stores: Stores, kind: Format, *, hashes: bool) -> Download:
    def row(link: Link) -> list[object]:
        values = asdict(link) | {
            "short_url": stores.domains.short_url(link),
            "domain": link.domain or None,
            "protected": link.password_hash is not None,
            "password_hash": link.password_hash if hashes else None,
        }
        return [_cell(name, values[name]) if kind == "csv" else values[name] for name in COLUMNS]

    return download("links", kind, COLUMNS, _links(stores.database), row)
