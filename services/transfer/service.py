"""What a caller can do with files of links and of clicks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Literal, TypeVar

from msgspec.structs import replace

from schemas.caller import Caller
from schemas.import_job import ImportJob
from schemas.link import Selection
from schemas.problems import Busy, Invalid, Problem, Unavailable
from services.downloads import Download, Format
from services.links import LinkService
from services.stores import Stores
from services.transfer.click_import import ClickOptions, ClickSummary, import_clicks
from services.transfer.click_targets import Arrival
from services.transfer.containers import is_dump
from services.transfer.domain_mapping import parse_moves
from services.transfer.imports import Explain, Progress
from services.transfer.jobs import Jobs
from services.transfer.link_export import export_links
from services.transfer.link_import import ImportOptions, ImportSummary, import_links
from services.transfer.link_rows import HostAndCode
from services.transfer.pulling import Puller, Source

T = TypeVar("T")


class TransferService:
    def __init__(self, stores: Stores, links: LinkService) -> None:
        self._stores, self._links = stores, links
        self._jobs = Jobs(stores.database)
        self._pulling: set[Path] = set()

    def _new_file(self) -> IO[bytes]:
        return NamedTemporaryFile(prefix="upload-", dir=self._stores.scratch)

    @asynccontextmanager
    async def receive(self, caller: Caller, chunks: AsyncIterator[bytes]) -> AsyncIterator[Path]:
        """An upload as a temporary file, whole, so that half of one imports nothing."""
        caller.require("write")
        with self._new_file() as file:
            async for chunk in chunks:
                try:
                    await asyncio.to_thread(file.write, chunk)
                except OSError as error:
                    raise Unavailable(
                        f"The server cannot hold the file: {error.strerror}."
                    ) from None
            file.flush()
            yield Path(file.name)

    async def import_links(
        self,
        caller: Caller,
        options: ImportOptions,
        path: Path,
        progress: Progress | None,
        explain: Explain = attrgetter("detail"),
    ) -> ImportSummary:
        caller.require("write")

        async def work(progress: Progress | None) -> ImportSummary:
            if await asyncio.to_thread(is_dump, path):
                return await self._with_clicks(caller, options, path, path, explain, progress)
            stores = self._stores
            return await import_links(stores, self._links, caller, path, options, explain, progress)

        return await self._run(caller, "links", options, work, progress)

    async def pull(
        self,
        caller: Caller,
        options: ImportOptions,
        source: Source,
        progress: Progress | None,
        explain: Explain = attrgetter("detail"),
    ) -> ImportSummary:
        """Straight from another shortener. A dry run reads only its links."""
        caller.require("write")
        puller = Puller(self._stores, caller, source)

        async def work(progress: Progress | None) -> ImportSummary:
            with self._new_file() as links, self._new_file() as clicks:
                await puller.write(links, None if options.dry_run else clicks, progress)
                if not links.tell():
                    puller.forget()
                    raise Invalid("The old service shows this key no link.", field="key")
                files = Path(links.name), Path(clicks.name)
                done = await self._with_clicks(caller, options, *files, explain, progress)
            if not options.dry_run:
                await asyncio.to_thread(puller.forget)
            return replace(done, notes=puller.notes + done.notes, columns={})

        if puller.folder in self._pulling:
            raise Busy("This import is running already.")
        self._pulling.add(puller.folder)
        try:
            options = replace(options, name=options.name or source.service.capitalize())
            return await self._run(caller, "links", options, work, progress)
        finally:
            self._pulling.remove(puller.folder)

    async def _run(
        self,
        caller: Caller,
        kind: Literal["links", "clicks"],
        options: ImportOptions | ClickOptions,
        work: Callable[[Progress | None], Awaitable[T]],
        progress: Progress | None,
    ) -> T:
        if options.dry_run:
            return await work(progress)
        return await self._jobs.run(caller, kind, options.name, work, progress)

    async def _with_clicks(
        self,
        caller: Caller,
        options: ImportOptions,
        link_file: Path,
        click_file: Path,
        explain: Explain,
        progress: Progress | None,
    ) -> ImportSummary:
        """Imports links and the clicks that came with them, and adds a note on those."""
        stores, refused = self._stores, set[HostAndCode]()
        links = await import_links(
            stores, self._links, caller, link_file, options, explain, progress, refused
        )
        moves = await parse_moves(stores.domains, options.map_domain, caller.workspace)
        arrival = Arrival(moves, refused)
        asked = ClickOptions(options.dry_run, tz=options.tz, date_order=options.date_order)
        try:
            log = await import_clicks(stores, caller, click_file, asked, progress, arrival)
        except Problem as problem:
            if problem.code == "empty_file":
                return links
            parts = ("The links were read, but not their clicks. ", *problem.parts)
            raise type(problem)(*parts, field=problem.field, code=problem.code) from None
        note = f"Hits that came with the links: {log.accepted:,}."
        if options.dry_run:  # Their links are not here yet.
            note = f"Hits that would come with them: up to {log.accepted + log.rejected_count:,}."
        elif log.rejected:
            note += f" Left out: {log.rejected_count:,}. The first: {log.rejected[0].reason}"
        return replace(links, notes=[*links.notes, note])

    async def import_clicks(
        self, caller: Caller, options: ClickOptions, path: Path, progress: Progress | None
    ) -> ClickSummary:
        caller.require("write")
        work = partial(import_clicks, self._stores, caller, path, options)
        return await self._run(caller, "clicks", options, work, progress)

    async def jobs(self, caller: Caller) -> list[ImportJob]:
        caller.require("write")
        return await self._jobs.recent(caller)

    async def export_links(
        self, caller: Caller, kind: Format, filters: Selection, *, names_state: bool
    ) -> Download:
        caller.require("read")
        filters = await self._links.as_stored(caller, filters)
        which = filters if names_state or not filters.is_everything else None
        # A password's hash can be guessed at without the limit on attempts.
        return export_links(self._stores, caller.workspace, kind, which, hashes=caller.may("admin"))
