"""Every link as a file that `link_import` reads back whole."""

from collections.abc import AsyncIterator
from math import inf

import msgspec
from msgspec.structs import replace

from clickhouse.connection import ClickHouse
from clickhouse.rollups.totals import of_links_where
from database.bulk import Columns, Values
from database.connection import Database
from links import catalog
from links.domains import Domains
from links.rows import links_of
from schemas.link import LOCAL_FIELDS, Link, Selection
from schemas.problems import Unavailable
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
COLUMNS += ("clicks",)

_BATCH = 2000
_TOTALS = 100_000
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


async def _batches(
    database: Database, workspace: str, which: Selection | None
) -> AsyncIterator[Columns]:
    if which:
        async for links in catalog.selected(database, workspace, which, _BATCH):
            yield {name: [getattr(link, name) for link in links] for name in Link.__struct_fields__}
        return
    async for batch in catalog.every_link_by_field(database, workspace, _BATCH, purged=True):
        yield await _without_released_codes(database, batch) if any(batch["purged"]) else batch


class _Clicks:
    """A whole export goes by rising id, so one question then serves many batches."""

    def __init__(self, history: ClickHouse, *, reads_ahead: bool) -> None:
        self._history, self._reads_ahead = history, reads_ahead
        self._totals: dict[int, tuple[int, int]] = {}
        self._through: float = -1
        self.notes: list[str] = []

    async def added(self, batches: AsyncIterator[Columns]) -> AsyncIterator[Columns]:
        async for batch in batches:
            ids = list(batch["id"])
            try:
                if ids and not self.notes:
                    await self._read(ids)
            except Unavailable:  # The links matter more.
                self.notes.append("The history is away, so the column `clicks` is empty.")
            counts = [None if self.notes else self._totals.get(x, (0,))[0] for x in ids]
            yield batch | {"clicks": counts}

    async def _read(self, ids: list[int]) -> None:
        self._reads_ahead &= len(ids) == _BATCH  # A few links may lie among a million others.
        if not self._reads_ahead:
            self._totals = await of_links_where(self._history, f"link_id IN {ids}", len(ids))
        while self._reads_ahead and self._through < ids[-1]:
            later = f"link_id > {max(self._through, ids[0] - 1)}"
            found = await of_links_where(self._history, later, _TOTALS)
            self._totals = {x: self._totals[x] for x in ids if x in self._totals} | found
            self._through = max(found) if len(found) == _TOTALS else inf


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
    stores: Stores, workspace: str, kind: Format, which: Selection | None, *, hashes: bool
) -> Download:
    """With no selection, it has deleted links too."""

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

    clicks = _Clicks(stores.history, reads_ahead=not which)
    batches = clicks.added(_batches(stores.database, workspace, which))
    return download_by_column("links", kind, COLUMNS, batches, columns)._replace(notes=clicks.notes)
