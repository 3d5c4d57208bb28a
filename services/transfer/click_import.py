"""Importing past clicks. A click's id follows from its line, so a line counts once."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from schemas.caller import Caller
from schemas.link import SearchText
from schemas.problems import Invalid, Unreadable
from schemas.stats import parse_zone
from services.stores import Stores
from services.transfer import own_clicks, zone_claims
from services.transfer.access_logs import AccessLog, log_in
from services.transfer.cells import quoted
from services.transfer.click_ids import ClickIds
from services.transfer.click_rows import COLUMNS, ClickLines, ImportedHit, read_hits, read_own
from services.transfer.click_runs import Copying, Run, Storing, Undoing
from services.transfer.click_targets import Arrival, Targets
from services.transfer.dates import DateOrder, Dates
from services.transfer.disk_map import temporary_map
from services.transfer.imports import (
    Progress,
    Rejection,
    file_notes,
    passes_over,
)
from services.transfer.proxy_logs import proxy_log_in
from services.transfer.records import JsonLines, Lines, Record, Table, records_in

BATCH = 10_000
_CHUNK_CHARACTERS = 100_000  # Of the rows that are read together.


class ClickOptions(Struct, frozen=True, forbid_unknown_fields=True):
    dry_run: bool = False
    domain: str | None = None  # Of the lines that name none.
    tz: Annotated[str, Meta(examples=["Europe/Berlin"])] | None = None
    date_order: DateOrder | None = None
    undo: bool = False  # Takes out what this same request brought in.
    name: SearchText = ""  # In the list of imports.


class ClickSummary(Struct, frozen=True):
    """`accepted` includes clicks that were here already. `rejected` lists the first 1,000."""

    accepted: int
    rejected: list[Rejection]
    rejected_count: int
    passed_over: int  # Lines of a log that were not redirects of a link.
    notes: list[str]
    dry_run: bool
    removed: int = 0  # By `undo`.


async def import_clicks(
    stores: Stores,
    caller: Caller,
    path: Path,
    options: ClickOptions,
    progress: Progress | None = None,
    arrival: Arrival | None = None,
) -> ClickSummary:
    domain = await stores.domains.resolve(options.domain, caller.workspace)
    # A stray byte in an agent is part of real traffic, so it does not stop a file.
    async with passes_over(path, COLUMNS, progress, strict=False) as passes:
        records, is_ours = await asyncio.to_thread(_records, passes.lines)
        if options.undo and (is_ours or options.dry_run):
            raise Invalid("An undo takes no dry run, and no export of Hopcount's.", field="undo")
        # YOURLS writes no offsets, while JSON Lines follow the API's rule that a time has one.
        tz = options.tz or ("UTC" if isinstance(records, Table) else None)
        dates = Dates(parse_zone(tz) if tz else None, options.date_order)
        is_log = isinstance(records, AccessLog)
        survey = passes.lines if is_log else _surveyed(records, dates)
        async for _ in passes.batches("checking", survey, 5 * BATCH):
            pass
        dates.settle()
        is_first = False
        if how := dates.reading:
            digest = await asyncio.to_thread(zone_claims.digest_of, path)
            file = stores.database, caller.workspace, digest, how
            is_first = await zone_claims.claim(*file, keep=not (options.dry_run or options.undo))
        countries: set[str] = set()
        read = read_own if is_ours else partial(read_hits, unknown_countries=countries)
        kind = Undoing if options.undo else Copying if is_ours else Storing
        with temporary_map(stores.scratch, int, int) as seen:
            targets = Targets(stores, caller, domain, arrival or Arrival(), is_log=is_log)
            ids = ClickIds(stores.secret, seen)
            run = (Run if options.dry_run else kind)(stores, caller, targets, ids)
            hits = _hits(records, passes.lines, partial(read, dates=dates, now=datetime.now(UTC)))
            async for batch in passes.batches("importing", hits, BATCH):
                await run.take(batch)
    if how and (run.has_cleared or (is_first and not run.accepted)):
        await zone_claims.release(*file)

    notes = dates.notes
    if run.already_here:
        notes.append(f"Hits that were here already: {run.already_here:,}.")
    if options.undo and (left := run.accepted - run.removed):
        notes.append(
            f"Lines whose hit was not found: {left:,}. Only the key that imported a file can "
            "undo that, with the same options and within HOPCOUNT_ADDRESS_DAYS."
        )
    if run.agentless:
        notes.append(f"Lines without a user agent, which count as bots: {run.agentless:,}.")
    if countries:
        named = ", ".join(map(quoted, sorted(countries)[:10]))
        notes.append(f"These are no names of countries in English, and were not read: {named}.")
    rows = run.accepted + run.passed_over + run.rejections.count
    return ClickSummary(
        accepted=0 if options.undo else run.accepted,
        rejected=run.rejections.listed(),
        rejected_count=run.rejections.count,
        passed_over=run.passed_over,
        notes=notes + file_notes(rows, records.unread),
        dry_run=options.dry_run,
        removed=run.removed,
    )


def _records(lines: Lines) -> tuple[JsonLines | Table | AccessLog, bool]:
    """Also says whether the file is our own export."""
    if log := proxy_log_in(lines):
        return log, False
    if ours := records_in(lines, own_clicks.COLUMNS):
        next(iter(ours), None)
        if own_clicks.COLUMNS.required <= ours.read.keys():
            return ours, True
    if records := records_in(lines, COLUMNS) or log_in(lines):
        return ClickLines(lines, COLUMNS) if isinstance(records, JsonLines) else records, False
    raise Unreadable(
        "The file is not JSON, a web server's log, or a table whose header has the columns "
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
    records: Iterable[Record],
    lines: Lines,
    read: Callable[[Sequence[Record]], Iterable[ImportedHit | Rejection]],
) -> Iterator[ImportedHit | Rejection | None]:
    """None stands for a line of a log that is no redirect."""
    is_log = isinstance(records, AccessLog)
    for chunk in _chunks(records, lines):
        rows = [record for record in chunk if record.values or record.fault or not is_log]
        yield from [None] * (len(chunk) - len(rows))
        yield from read(rows) if rows else ()
