"""Every link as a file that `link_import` reads back whole."""

from collections.abc import AsyncIterator

import msgspec
from msgspec.structs import replace

from database.bulk import Columns, Values
from database.connection import Database
from links import catalog
from links.domains import Domains
from links.rows import links_of
from schemas.link import LOCAL_FIELDS, Link, Selection
from services.downloads import Download, Format, download_by_column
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

_BATCH = 2000
_NESTED = ["card", *(field.name for field in msgspec.structs.fields(Link) if field.default == ())]


async def _without_released_codes(database: Database, batch: Columns) -> Columns:
    """A tombstone keeps the codes that it still holds, and is left out if it has none."""
    links = links_of(batch)
    held = await links_at(
        database, (at for link in links if link.purged for at in link.short_names())
    )
    kept = []
    for link in links:
        if not link.purged:
            kept.append(link)
        elif codes := [at[1] for at in link.short_names() if at in held and held[at].id == link.id]:
            kept.append(replace(link, code=codes[0], other_codes=tuple(codes[1:])))
    return {name: [getattr(link, name) for link in kept] for name in batch}


async def _batches(database: Database, workspace: str, which: Selection) -> AsyncIterator[Columns]:
    if not which.is_everything:
        async for links in catalog.selected(database, workspace, which, _BATCH):
            yield {name: [getattr(link, name) for link in links] for name in Link.__struct_fields__}
        return
    async for batch in catalog.every_link_by_field(database, workspace, _BATCH, purged=True):
        yield await _without_released_codes(database, batch) if any(batch["purged"]) else batch


def _short_urls(domains: Domains, batch: Columns) -> list[str]:
    # A code in ASCII holds nothing that a URL must escape.
    roots = {domain: domains.address(domain, "") for domain in set(batch["domain"])}
    return [
        roots[domain] + code if code.isascii() else domains.address(domain, code)
        for domain, code in zip(batch["domain"], batch["code"], strict=True)
    ]


def _cells(name: str, values: Values) -> Values:
    if not any(values):
        return [None] * len(values)
    if name in ("tags", "other_codes"):
        return [names_cell(names) if names else "" for names in values]
    return [msgspec.json.encode(value).decode() if value else None for value in values]


def export_links(
    stores: Stores, workspace: str, kind: Format, which: Selection, *, hashes: bool
) -> Download:
    def columns(batch: Columns) -> list[Values]:
        if not batch["id"]:
            return []
        hashed = batch["password_hash"]
        shown = batch | {
            "short_url": _short_urls(stores.domains, batch),
            "domain": [domain or None for domain in batch["domain"]],
            "protected": [each is not None for each in hashed],
            "password_hash": hashed if hashes else [None] * len(hashed),
        }
        if kind == "csv":
            shown |= {name: _cells(name, batch[name]) for name in _NESTED}
        return [shown[name] for name in COLUMNS]

    return download_by_column(
        "links", kind, COLUMNS, _batches(stores.database, workspace, which), columns
    )
