"""What a caller can do with files of links and of clicks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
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
from services.transfer.link_rows import host_and_code
from services.transfer.pulling import Puller, Source

T = TypeVar("T")


def _refused(named: str) -> tuple[str, str]:
    """A rejection names its row by a code or by a short URL."""
    with suppress(Invalid):
        return host_and_code(named) if "://" in named else ("", named)
    return "", named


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
            stores = self._stores
            done = await import_links(stores, self._links, caller, path, options, explain, progress)
            if not await asyncio.to_thread(is_dump, path):
                return done
            return await self._with_clicks(caller, options, done, path, progress)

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
        stores, puller = self._stores, Puller(self._stores, caller, source)

        async def work(progress: Progress | None) -> ImportSummary:
            with self._new_file() as links, self._new_file() as clicks:
                await puller.write(links, None if options.dry_run else clicks, progress)
                if not links.tell():
                    puller.forget()
                    raise Invalid("The old service shows this key no link.", field="key")
                done = await import_links(
                    stores, self._links, caller, Path(links.name), options, explain, progress
                )
                done = replace(done, notes=done.notes + puller.notes, columns={})
                done = await self._with_clicks(caller, options, done, Path(clicks.name), progress)
            if not options.dry_run:
                await asyncio.to_thread(puller.forget)
            return done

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
        links: ImportSummary,
        path: Path,
        progress: Progress | None,
    ) -> ImportSummary:
        """Imports the clicks that came with some links, and adds a note on them."""
        if len(links.rejected) < links.rejected_count:
            note = "So many links were rejected that no clicks were imported."
            return replace(links, notes=[*links.notes, note])
        moves = await parse_moves(self._stores.domains, options.map_domain, caller.workspace)
        arrival = Arrival(moves, {_refused(row.code) for row in links.rejected})
        asked = ClickOptions(options.dry_run, tz=options.tz, date_order=options.date_order)
        try:
            log = await import_clicks(self._stores, caller, path, asked, progress, arrival)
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

    async def export_links(self, caller: Caller, kind: Format, which: Selection) -> Download:
        caller.require("read")
        which = await self._links.as_stored(caller, which)
        # A password's hash can be guessed at without the limit on attempts.
        return export_links(self._stores, caller.workspace, kind, which, hashes=caller.may("admin"))
