"""Importing past clicks. A click's id follows from its line, so a line counts once."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from clickhouse.lookup import stored_at
from clickhouse.writer import write_columns
from schemas.caller import Caller
from schemas.link import SearchText
from schemas.problems import Unreadable
from schemas.stats import parse_zone
from services.stores import Stores
from services.transfer.access_logs import AccessLog, log_in
from services.transfer.click_ids import ClickIds, salts_of_key
from services.transfer.click_rows import COLUMNS, ClickLines, ImportedHit, read_hits
from services.transfer.click_targets import Targets
from services.transfer.dates import DateOrder, Dates
from services.transfer.disk_map import DiskMap, temporary_map
from services.transfer.imports import (
    Progress,
    Rejection,
    Rejections,
    file_notes,
    passes_over,
)
from services.transfer.records import JsonLines, Lines, Record, Table, records_in
from streams.labels import DAY
from visitors.hit_fields import campaign_of, clean_query

BATCH = 10_000
_CHUNK_CHARACTERS = 100_000  # Of the rows that are read together.

# Two keys that import one file at once must each see what the other has stored.
_storing = asyncio.Lock()


class ClickOptions(Struct, frozen=True, forbid_unknown_fields=True):
    dry_run: bool = False
    domain: str | None = None  # Of the lines that name none.
    tz: Annotated[str, Meta(examples=["Europe/Berlin"])] | None = None
    date_order: DateOrder | None = None
    name: SearchText = ""  # In the list of imports.


class ClickSummary(Struct, frozen=True):
    """`accepted` includes clicks that were here already. `rejected` lists the first 1,000."""

    accepted: int
    rejected: list[Rejection]
    rejected_count: int
    passed_over: int  # Lines of a log that were not redirects of a link.
    notes: list[str]
    dry_run: bool


async def import_clicks(
    stores: Stores,
    caller: Caller,
    path: Path,
    options: ClickOptions,
    progress: Progress | None = None,
) -> ClickSummary:
    domain = await stores.domains.resolve(options.domain, caller.workspace)
    # A stray byte in an agent is part of real traffic, so it does not stop a file.
    with (
        passes_over(path, progress, strict=False) as passes,
        temporary_map(stores.scratch, int, int) as seen,
    ):
        records = await asyncio.to_thread(_records, passes.lines)
        # YOURLS writes no offsets, while JSON Lines follow the API's rule that a time has one.
        tz = options.tz or ("UTC" if isinstance(records, Table) else None)
        dates = Dates(parse_zone(tz) if tz else None, options.date_order)
        is_log = isinstance(records, AccessLog)
        survey = passes.lines if is_log else _surveyed(records, dates)
        async for _ in passes.batches("checking", survey, 5 * BATCH):
            pass
        dates.settle()
        run = _Run(stores, caller, domain, seen, is_log=is_log, dry_run=options.dry_run)
        hits = _hits(records, passes.lines, dates)
        async for batch in passes.batches("importing", hits, BATCH):
            await run.take(batch)

    notes = dates.notes
    if run.already_here:
        notes.append(f"Hits that were here already: {run.already_here:,}.")
    if run.agentless:
        notes.append(f"Lines without a user agent, which count as bots: {run.agentless:,}.")
    rows = run.accepted + run.passed_over + run.rejections.count
    return ClickSummary(
        accepted=run.accepted,
        rejected=run.rejections.listed(),
        rejected_count=run.rejections.count,
        passed_over=run.passed_over,
        notes=notes + file_notes(rows, records.unread),
        dry_run=options.dry_run,
    )


def _records(lines: Lines) -> JsonLines | Table | AccessLog:
    if records := records_in(lines, COLUMNS) or log_in(lines):
        return ClickLines(lines, COLUMNS) if isinstance(records, JsonLines) else records
    raise Unreadable(
        "The file is not JSON Lines, a combined log, or a table whose header has the columns "
        "code, time and user_agent (in YOURLS: shorturl, click_time and user_agent).",
        code="unknown_header",
    )


def _surveyed(records: Iterable[Record], dates: Dates) -> Iterator[object]:
    for record in records:
        dates.survey(record.values.get("time"), record.line)
        yield None


def _chunks(records: Iterable[Record], lines: Lines) -> Iterator[list[Record]]:
    chunk, end = [], _CHUNK_CHARACTERS
    for record in records:
        chunk.append(record)
        if lines.done > end:
            yield chunk
            chunk, end = [], lines.done + _CHUNK_CHARACTERS
    yield chunk


def _hits(
    records: Iterable[Record], lines: Lines, dates: Dates
) -> Iterator[ImportedHit | Rejection | None]:
    """None stands for a line of a log that is no redirect."""
    now = datetime.now(UTC)
    is_log = isinstance(records, AccessLog)
    for chunk in _chunks(records, lines):
        rows = [record for record in chunk if record.values or record.fault or not is_log]
        yield from [None] * (len(chunk) - len(rows))
        yield from read_hits(rows, dates, now) if rows else ()


def _campaign(query: str, destination: str) -> str:
    return campaign_of(clean_query(query), destination)


class _Run:
    def __init__(
        self,
        stores: Stores,
        caller: Caller,
        domain: str,
        seen: DiskMap[int, int],
        *,
        is_log: bool,
        dry_run: bool,
    ) -> None:
        self._stores, self._caller = stores, caller
        self._targets = Targets(stores, caller, domain, is_log=is_log)
        self._ids = ClickIds(stores.secret, seen)
        self._dry_run = dry_run
        self.accepted = self.already_here = self.passed_over = self.agentless = 0
        self.rejections = Rejections()

    async def take(self, batch: Sequence[ImportedHit | Rejection | None]) -> None:
        rows = []
        for item in batch:
            if isinstance(item, ImportedHit):
                rows.append(item)
            elif item:
                self.rejections.add(item.line, item.reason)
            else:
                self.passed_over += 1
        admitted = await self._admit(rows)
        self.agentless += sum(not row.hit.agent for row in admitted)
        self.accepted += len(admitted) if self._dry_run else await self._store(admitted)

    async def _admit(self, rows: Sequence[ImportedHit]) -> list[ImportedHit]:
        """Those that count, each with its link and campaign in its hit."""
        verdicts = await self._targets.judge([row.target for row in rows])
        campaign = cache(_campaign)
        admitted = []
        for row in rows:
            link = verdicts[row.target]
            if link is None:
                self.passed_over += 1
            elif isinstance(link, str):
                self.rejections.add(row.line, link)
            elif row.hit.time <= link.erased_through:
                reason = "The link's clicks of that time were erased, and stay so."
                self.rejections.add(row.line, reason)
            else:
                utm = campaign(row.query, link.destination)
                row.hit = replace(row.hit, link_id=link.link_id, campaign=utm)
                admitted.append(row)
        return admitted

    async def _store(self, lines: Sequence[ImportedHit]) -> int:
        if not lines:
            return 0
        history, enricher = self._stores.history, self._stores.enricher
        days = {row.hit.time // DAY for row in lines}
        salts = salts_of_key(await enricher.salts_for(days), self._caller.id)
        async with _storing:
            stored = await stored_at(history, [(x.hit.link_id, x.hit.time) for x in lines])
            new = await asyncio.to_thread(self._ids.new_hits, lines, salts, stored)
            columns, failed = await enricher.hits([each.hit for each in new.values()], salts)
            kept = [each for n, each in enumerate(new.values()) if n not in failed]
            columns["segment"] = [each.segment for each in kept]
            columns["position"] = [each.position for each in kept]
            await write_columns(history, [columns])
        for n, place in enumerate(new):
            if n in failed:
                self.rejections.add(lines[place].line, "Its agent or referrer cannot be read.")
        self.already_here += len(lines) - len(new)
        return len(lines) - len(failed)
