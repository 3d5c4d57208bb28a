"""Importing past clicks. A click's id follows from its line, so a line counts once."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from clickhouse.clock import floor_millis
from clickhouse.lookup import stored_at
from clickhouse.writer import write_columns
from schemas.key import Key
from schemas.link import Link
from schemas.problems import Invalid, Unreadable
from schemas.route import route_of
from schemas.stats import parse_zone
from services.stores import Stores
from services.transfer.access_logs import AccessLog, log_in
from services.transfer.cells import quoted
from services.transfer.click_ids import ClickIds, Line, salts_of_key
from services.transfer.click_rows import COLUMNS, ImportedHit, read_hit
from services.transfer.dates import DateOrder, Dates
from services.transfer.disk_map import DiskMap, temporary_map
from services.transfer.imports import (
    Progress,
    Rejection,
    Rejections,
    file_notes,
    links_at,
    passes_over,
)
from services.transfer.records import JsonLines, Lines, Record, Table, records_in
from streams.labels import DAY

BATCH = 10_000

# Two keys that import one file at once must each see what the other has stored.
_storing = asyncio.Lock()


class ClickOptions(Struct, frozen=True, forbid_unknown_fields=True):
    dry_run: bool = False
    domain: str | None = None  # Of the lines that name none.
    tz: Annotated[str, Meta(examples=["Europe/Berlin"])] | None = None
    date_order: DateOrder | None = None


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
    caller: Key,
    path: Path,
    options: ClickOptions,
    progress: Progress | None = None,
) -> ClickSummary:
    domain = await stores.domains.resolve(options.domain)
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
        async for batch in passes.batches("importing", _hits(records, dates), BATCH):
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
        return records
    raise Unreadable(
        "The file is not JSON Lines, a combined log, or a table whose header has the columns "
        "code, time and user_agent (in YOURLS: shorturl, click_time and user_agent).",
        code="unknown_header",
    )


def _surveyed(records: Iterable[Record], dates: Dates) -> Iterator[object]:
    for record in records:
        dates.survey(record.values.get("time"), record.line)
        yield None


def _hits(records: Iterable[Record], dates: Dates) -> Iterator[ImportedHit | Rejection | None]:
    """None stands for a line of a log that is no redirect."""
    now = datetime.now(UTC)
    is_log = isinstance(records, AccessLog)
    for record in records:
        try:
            if record.fault:
                raise Invalid(record.fault)
            yield None if is_log and not record.values else read_hit(record, dates, now)
        except Invalid as problem:
            yield Rejection(record.line, problem.detail)


def _takes(link: Link, method: str) -> bool:
    # As it was while it worked, if it has been deleted or blocked since.
    return method == "GET" or route_of(replace(link, deleted_at=None, blocked=None)).takes(method)


class _Run:
    def __init__(
        self,
        stores: Stores,
        caller: Key,
        domain: str,
        seen: DiskMap[int, int],
        *,
        is_log: bool,
        dry_run: bool,
    ) -> None:
        self._stores, self._caller, self._domain = stores, caller, domain
        self._ids = ClickIds(stores.secret, seen)
        self._is_log, self._dry_run = is_log, dry_run
        self.accepted = self.already_here = self.passed_over = self.agentless = 0
        self.rejections = Rejections()

    async def take(self, batch: Sequence[ImportedHit | Rejection | None]) -> None:
        self.passed_over += sum(item is None for item in batch)
        for item in batch:
            if isinstance(item, Rejection):
                self.rejections.add(item.line, item.reason)
        placed = await self._place([item for item in batch if isinstance(item, ImportedHit)])
        wanted = ((domain, code) for row, domain in placed for code, _ in row.readings)
        links = await links_at(self._stores.database, wanted)
        admitted = []
        for row, domain in placed:
            held = ((links.get((domain, reading.code)), reading) for reading in row.readings)
            link = next((x for x, reading in held if x and reading.fits(is_alias=x.custom)), None)
            if self._is_log and not (link and _takes(link, row.method)):
                self.passed_over += 1
            elif not link:
                self.rejections.add(row.line, f"No link has the code {quoted(row.code)}.")
            elif objection := self._objection(row, link):
                self.rejections.add(row.line, objection)
            else:
                admitted.append((row, link))
        self.agentless += sum(not row.hit.agent for row, _ in admitted)
        self.accepted += len(admitted) if self._dry_run else await self._store(admitted)

    async def _place(self, rows: list[ImportedHit]) -> list[tuple[ImportedHit, str]]:
        """Each row with the domain that its link is stored under."""
        domains = self._stores.domains
        names = {each.name.partition(":")[0]: each for each in await domains.all()}
        placed = []
        for row in rows:
            typed = row.domain or row.host
            known = names.get(typed.partition(":")[0].rstrip(".").lower())
            if known:
                placed.append((row, "" if known.default else known.name))
            elif row.domain:
                self.rejections.add(row.line, f"The domain {quoted(typed)} is not configured.")
            else:
                placed.append((row, self._domain))
        return placed

    def _objection(self, row: ImportedHit, link: Link) -> str | None:
        if link.purged:
            return f"The link {quoted(row.code)} has been purged."
        if not self._caller.owns(link.created_by):
            return "A write key can add clicks only to the links that it made."
        if not _takes(link, row.method):
            return f"This link does not redirect the method {quoted(row.method)}."
        if link.erased_at and row.hit.time <= floor_millis(link.erased_at):
            return "The link's clicks of that time were erased, and stay so."
        return None

    async def _store(self, admitted: list[tuple[ImportedHit, Link]]) -> int:
        if not admitted:
            return 0
        history, enricher = self._stores.history, self._stores.enricher
        lines = [Line(row.hit_on(link), row.content) for row, link in admitted]
        days = {hit.time // DAY for hit, _ in lines}
        salts = salts_of_key(await enricher.salts_for(days), self._caller.name)
        async with _storing:
            stored = await stored_at(history, {(hit.link_id, hit.time) for hit, _ in lines})
            new = await asyncio.to_thread(self._ids.new_hits, lines, salts, stored)
            columns, failed = await enricher.hits([each.hit for each in new.values()], salts)
            kept = [each for n, each in enumerate(new.values()) if n not in failed]
            columns["segment"] = [each.segment for each in kept]
            columns["position"] = [each.position for each in kept]
            await write_columns(history, [columns])
        for n, place in enumerate(new):
            if n in failed:
                self.rejections.add(
                    admitted[place][0].line, "Its agent or referrer cannot be read."
                )
        self.already_here += len(lines) - len(new)
        return len(lines) - len(failed)
