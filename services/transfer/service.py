"""What a caller can do with files of links and of clicks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from tempfile import NamedTemporaryFile

from schemas.caller import Caller
from schemas.import_job import ImportJob
from schemas.link import Selection
from schemas.problems import Unavailable
from services.downloads import Download, Format
from services.links import LinkService
from services.stores import Stores
from services.transfer.click_import import ClickOptions, ClickSummary, import_clicks
from services.transfer.imports import Explain, Progress
from services.transfer.jobs import Jobs
from services.transfer.link_export import export_links
from services.transfer.link_import import ImportOptions, ImportSummary, import_links


class TransferService:
    def __init__(self, stores: Stores, links: LinkService) -> None:
        self._stores, self._links = stores, links
        self._jobs = Jobs(stores.database)

    @asynccontextmanager
    async def receive(self, caller: Caller, chunks: AsyncIterator[bytes]) -> AsyncIterator[Path]:
        """An upload as a temporary file, whole, so that half of one imports nothing."""
        caller.require("write")
        with NamedTemporaryFile(prefix="upload-", dir=self._stores.scratch) as file:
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
        work = partial(import_links, self._stores, self._links, caller, path, options, explain)
        if options.dry_run:
            return await work(progress)
        return await self._jobs.run(caller, "links", options.name, work, progress)

    async def import_clicks(
        self, caller: Caller, options: ClickOptions, path: Path, progress: Progress | None
    ) -> ClickSummary:
        caller.require("write")
        work = partial(import_clicks, self._stores, caller, path, options)
        if options.dry_run:
            return await work(progress)
        return await self._jobs.run(caller, "clicks", options.name, work, progress)

    async def jobs(self, caller: Caller) -> list[ImportJob]:
        caller.require("write")
        return await self._jobs.recent(caller)

    async def export_links(self, caller: Caller, kind: Format, which: Selection) -> Download:
        which = await self._links.as_stored(caller, which)
        # A password's hash can be guessed at without the limit on attempts.
        return export_links(self._stores, caller.workspace, kind, which, hashes=caller.may("admin"))
