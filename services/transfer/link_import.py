"""Importing links. A first pass refuses a file as a whole, and only the second one writes."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from links.creation import MAX_BATCH, Draft
from schemas.caller import Caller
from schemas.link import Link, LinkView, SearchText, ShortName
from schemas.problems import Invalid, Problem, Taken, Unreadable, UsageHint
from schemas.stats import parse_zone
from services.links import LinkService
from services.stores import Stores
from services.transfer.cells import quoted
from services.transfer.click_targets import plain_code
from services.transfer.dates import DateOrder, Dates
from services.transfer.derived_codes import derived_code
from services.transfer.disk_map import DiskMap, temporary_map
from services.transfer.domain_mapping import MAX_HOSTS, domains_by_host, parse_moves, shared_notes
from services.transfer.imports import (
    Explain,
    Passes,
    Progress,
    Rejection,
    Rejections,
    file_notes,
    links_at,
    passes_over,
)
from services.transfer.link_rows import (
    COLUMNS,
    DATES,
    HostAndCode,
    LinkReader,
    has_code,
    is_ours,
    is_tombstone,
    may_name_host,
    short_links_of,
)
from services.transfer.records import HEAD_LINES, JsonLines, Record, Table, records_in
from services.transfer.unread_columns import UnreadColumns

PREVIEW = 10

_SURVEY_BATCH = 20_000
# Their CSV, known by these of its columns, leaves out what keeps a link closed.
_PARTIAL = {"Dub": {"Short link", "Destination URL"}, "Shlink": {"shortCode", "longUrl", "visits"}}


class ImportOptions(Struct, frozen=True, forbid_unknown_fields=True):
    dry_run: bool = False
    tz: Annotated[str, Meta(examples=["Europe/Berlin"])] = "UTC"  # Of dates without an offset.
    map_domain: Annotated[str, Meta(examples=["go.example.com=default"])] = ""  # With commas.
    date_order: DateOrder | None = None
    columns: Annotated[str, Meta(max_length=2000, examples=["code=Source"])] = ""  # With commas.
    name: SearchText = ""  # In the list of imports.


class ImportSummary(Struct, frozen=True):
    """A dry run has the figures of a real one. `rejected` lists the first 1,000."""

    imported: int
    skipped: int
    rejected: list[Rejection]
    rejected_count: int
    notes: list[str]
    preview: list[LinkView]
    dry_run: bool
    columns: dict[str, str] = {}  # The column that each field was read from.


class _Row(Struct, gc=False):
    record: Record
    link: Link
    names: Sequence[ShortName] = ()  # Once the link is checked and has a code.
    ours: bool = False  # From our own export.
    attempt: int = 0  # Above 0, the file gave no code, and this is the nth made for it.
    stored_as: ShortName | None = None  # If release 0.1 imported it, whose codes were by key.


class _Fault(Struct, gc=False):
    record: Record
    problem: Invalid


class _Holder(Struct, frozen=True, array_like=True, gc=False):
    """What matters about the link that has a code."""

    long_url: str
    protected: bool
    edited: bool
    deleted: bool
    workspace: str

    @classmethod
    def of(cls, link: Link) -> "_Holder":
        edited, deleted = link.revision != link.id, bool(link.deleted_at)
        return cls(link.long_url, bool(link.password_hash), edited, deleted, link.workspace)


async def import_links(
    stores: Stores,
    links: LinkService,
    caller: Caller,
    path: Path,
    options: ImportOptions,
    explain: Explain,
    progress: Progress | None = None,
    refused: set[HostAndCode] | None = None,
) -> ImportSummary:
    """Adds the short links of every rejected row to `refused`."""
    dates = Dates(parse_zone(options.tz or "UTC"), options.date_order)
    moves = await parse_moves(stores.domains, options.map_domain, caller.workspace)
    columns = COLUMNS.with_mapping(options.columns)
    async with passes_over(path, columns, progress, strict=True) as passes:
        records = await asyncio.to_thread(records_in, passes.lines, columns)
        if records is None:
            raise Unreadable(
                f"None of the first {HEAD_LINES} lines is a header with a column for the "
                "destination, such as long_url, url or Destination URL. Name that column",
                UsageHint(", with --column long_url=NAME (columns)"),
                ".",
                code="unknown_header",
            )
        with temporary_map(stores.scratch, int, int) as seen:
            hosts = await _survey(passes, records, dates, UnreadColumns([*columns.mapped], seen))
        for field, column in columns.mapped.items():
            if column and field not in records.read:
                raise Invalid(f"The file has no column {quoted(column)}.", field="columns")
        domain_of = await domains_by_host(stores.domains, hosts, moves, caller.workspace)
        dates.settle()
        reader = LinkReader(caller, dates, domain_of, datetime.now(UTC))
        with temporary_map(stores.scratch, str, _Holder) as rehearsal:
            trial = rehearsal if options.dry_run else None
            run = _Run(stores, links, caller, trial, explain, refused)
            async for batch in passes.batches("importing", _rows(records, reader), MAX_BATCH):
                await run.take(batch)

    notes = shared_notes(domain_of) + dates.notes
    if run.new_codes:
        notes.append(f"Rows that had no code and are given one: {run.new_codes:,}.")
    notes += reader.notes() + _partial_notes(records.read)
    return ImportSummary(
        imported=run.imported,
        skipped=run.skipped,
        rejected=run.rejections.listed(),
        rejected_count=run.rejections.count,
        notes=notes + file_notes(run.imported + run.skipped + run.rejections.count, records.unread),
        preview=[links.view(link) for link in run.preview],
        dry_run=options.dry_run,
        columns=records.read,
    )


def _partial_notes(read: Mapping[str, str]) -> list[str]:
    return [
        f"{service}'s CSV has no passwords, expiry dates, click caps or rules, so links that had "
        f"them are open here. Import straight from {service} instead (--from {service.lower()})."
        for service, names in _PARTIAL.items()
        if names <= {*read.values()} and not read.keys() & {"expiration_date", "max_clicks"}
    ]


async def _survey(
    passes: Passes, records: JsonLines | Table, dates: Dates, unread: UnreadColumns
) -> dict[str, int]:
    """Shows `dates` every date, and returns each host with the first line that has it."""
    hosts = {"": 0}
    codeless: list[Record] = []
    if isinstance(records, Table):
        records.keeps_rest = bool(records.unread) and "code" not in records.read

    def look(record: Record) -> None:
        values = record.values
        if not (str(values.get("long_url") or "").strip() or is_tombstone(values)):
            return
        if record.rest and not has_code(values):
            codeless.append(record)
        for field in DATES:
            if value := values.get(field):
                dates.survey(value, record.line)
        if not may_name_host(values):
            return
        try:
            for host, _ in short_links_of(values):
                hosts.setdefault(host, record.line)
        except Invalid:
            return  # The second pass reports it.
        if len(hosts) > MAX_HOSTS:
            raise Invalid(f"The file's short links are on more than {MAX_HOSTS:,} domains.")

    async for _ in passes.batches("checking", map(look, records), _SURVEY_BATCH):
        await asyncio.to_thread(unread.take, codeless)
        codeless.clear()
    unread.settle()
    return hosts


def _rows(records: Iterable[Record], reader: LinkReader) -> Iterator[_Row | _Fault]:
    for record in records:
        try:
            if record.fault:
                raise Invalid(record.fault)
            yield _Row(record, reader.read(record.values, record.line), ours=is_ours(record.values))
        except Invalid as problem:
            yield _Fault(record, problem.with_traceback(None))


def _conflict(link: Link, held: Mapping[ShortName, _Holder]) -> str | None:
    """Why a link with a code that is in use cannot count as being here already."""
    for domain, code in link.short_names():
        if not (holder := held.get((domain, code))):
            continue
        if holder.workspace != link.workspace:  # Or a guess at its destination would be confirmed.
            return f"The code {code!r} is taken."
        if not holder.long_url and not link.purged:
            return f"The code {code!r} is taken by a purged link. An admin can release it."
        if holder.long_url != link.long_url:
            return f"The code {code!r} is taken by a link to another destination."
        if holder.deleted and not link.deleted_at:
            return f"The code {code!r} belongs to a link that is deleted. Restore that one."
        if link.password_hash and not holder.protected:
            return f"The code {code!r} is taken by a link that has no password."
    if free := [code for domain, code in link.short_names() if (domain, code) not in held]:
        return f"The link is here already, but without the code {free[0]!r}."
    return None


class _Run:
    """Decides each row's fate. A dry run writes to its own map what a real one would store."""

    def __init__(
        self,
        stores: Stores,
        links: LinkService,
        caller: Caller,
        rehearsal: DiskMap[str, _Holder] | None,
        explain: Explain,
        refused: set[HostAndCode] | None,
    ) -> None:
        self._stores, self._links, self._caller = stores, links, caller
        self._rehearsal, self._explain, self._refused = rehearsal, explain, refused
        self.imported = self.skipped = self.new_codes = 0
        self.rejections = Rejections()
        self.preview: list[Link] = []

    async def take(self, batch: Sequence[_Row | _Fault]) -> None:
        read = []
        for item in batch:
            if isinstance(item, _Fault):
                named = item.record.values.get("code") or item.record.values.get("short_url") or ""
                self._reject(item.record, self._explain(item.problem), str(named)[:200])
            else:
                read.append(item)
        rows = []
        # A destination's host may have become a domain since. Who can add one may pass that.
        as_before = self._caller.may("manage") and all(row.ours for row in read)
        drafts = [Draft(row.link) for row in read]
        checked = await self._links.check(self._caller, drafts, to_domains=as_before)
        for row, draft in zip(read, checked, strict=True):
            if isinstance(draft, Problem):
                self._reject(row.record, self._explain(draft), row.link.code)
            else:
                row.link, row.names = draft.link, draft.link.short_names()
                rows.append(row if row.link.code else self._coded(row))
        while rows:
            new, rows = self._sort(rows, await self._holders(rows))
            rows += await self._store(new)

    def _coded(self, row: _Row) -> _Row:
        """Its code is the same whoever imports it."""
        anyones, secret = replace(row.link, created_by="admin"), self._stores.secret
        link = replace(row.link, code=derived_code(anyones, row.attempt, secret), custom=False)
        coded = _Row(row.record, link, link.short_names(), row.ours, row.attempt + 1)
        if anyones != row.link:
            coded.stored_as = link.domain, derived_code(row.link, row.attempt, secret)
        return coded

    async def _holders(self, rows: Sequence[_Row]) -> dict[ShortName, _Holder]:
        wanted = [name for row in rows for name in row.names]
        wanted += (row.stored_as for row in rows if row.stored_as)
        stored = await links_at(self._stores.database, wanted)
        held = {name: _Holder.of(link) for name, link in stored.items()}
        if self._rehearsal:
            names = {"/".join(name): name for name in wanted}
            rehearsed = await asyncio.to_thread(self._rehearsal.read, names)
            held |= {names[key]: holder for key, holder in rehearsed.items()}
        return held

    def _sort(
        self, rows: list[_Row], held: dict[ShortName, _Holder]
    ) -> tuple[list[_Row], list[_Row]]:
        """The rows to store, and those to try again under another code."""
        new, again = [], []
        for row in rows:
            link, names = row.link, row.names
            earlier = row.stored_as and held.get(row.stored_as)
            if earlier and (earlier.edited or earlier.long_url == link.long_url):
                self.skipped += 1
            elif not (holder := next(filter(None, map(held.get, names)), None)):
                held |= dict.fromkeys(names, _Holder.of(link))
                new.append(row)
            elif not (conflict := _conflict(link, held)) or (
                row.attempt and holder.edited and holder.workspace == link.workspace
            ):
                self.skipped += 1
            elif row.attempt:
                again.append(self._coded(row))
            else:
                self._reject(row.record, conflict, link.code)
        return new, again

    async def _store(self, rows: list[_Row]) -> list[_Row]:
        """Returns the rows whose code another caller took in the meantime."""
        if self._rehearsal:
            entries = {"/".join(name): _Holder.of(row.link) for row in rows for name in row.names}
            await asyncio.to_thread(self._rehearsal.write, entries)
            for row in rows:
                self._count(row, row.link)
            return []
        overtaken = []
        yields = not self._caller.may("admin")
        drafts = [Draft(row.link, yields_to_rivals=yields) for row in rows]
        results = await self._links.store(self._caller, drafts)
        for row, result in zip(rows, results, strict=True):
            if isinstance(result, Taken) and not result.details.get("case_variant"):
                overtaken.append(row)
            elif isinstance(result, Problem):
                self._reject(row.record, self._explain(result), row.link.code)
            else:
                self._count(row, result.link)
        return overtaken

    def _reject(self, record: Record, reason: str, code: str) -> None:
        self.rejections.add(record.line, reason, code)
        if self._refused is not None:
            try:
                names = short_links_of(record.values)
            except Invalid:
                names = [("", code)]
            self._refused.update((host, plain_code(each)) for host, each in names)

    def _count(self, row: _Row, link: Link) -> None:
        self.imported += 1
        self.new_codes += bool(row.attempt)
        if len(self.preview) < PREVIEW:
            self.preview.append(link)
