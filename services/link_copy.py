"""Keeping ClickHouse's copy of the links current, by following the change log."""

from itertools import compress

from clickhouse import erasure, writer
from clickhouse.connection import ClickHouse
from database.connection import Database
from links import catalog, changes, edits, history
from schemas.routing import Span
from services.copies import Copy

_BATCH = 5000


class LinkCopy(Copy):
    def __init__(self, database: Database, history: ClickHouse, base_url: str = "") -> None:
        super().__init__()
        self._database, self._history, self._base_url = database, history, base_url
        self._cursors: tuple[int, int] | None = None  # Of links, and of destinations.
        self._era = 0

    async def _copy(self) -> None:
        # Forgotten until this pass succeeds, as ClickHouse may come back from an older backup.
        cursors, self._cursors = self._cursors, None
        if self._base_url and not cursors:
            await writer.write_base(self._history, self._base_url)
        links, destinations = cursors or (
            await writer.links_revision(self._history),
            await writer.destinations_revision(self._history),
        )
        if lost := await changes.lost_since(self._database, self._era):
            await self._undo(lost)
            self._era = lost[-1][1]
        before, links = links, await self._copy_links(links)
        if not cursors or links != before:
            while rows := await history.destinations_after(self._database, destinations, _BATCH):
                await writer.write_destinations(self._history, rows)
                destinations = rows[-1][0]
        self._cursors = links, destinations

    async def _copy_links(self, revision: int) -> int:
        more = True
        while more:
            changed, revision, more = await catalog.changed_since(
                self._database, revision, writer.LINK_COLUMNS, _BATCH
            )
            if changed:
                if purged := list(compress(changed["id"], changed["purged"])):
                    await erasure.forget_destinations(self._history, purged)
                await writer.write_link_columns(self._history, changed)
            self.reached = revision
        return revision

    async def _undo(self, lost: list[Span]) -> None:
        ids = await writer.links_written_within(self._history, lost)
        for start in range(0, len(ids), _BATCH):
            left = await catalog.by_id(self._database, batch := ids[start : start + _BATCH])
            # The copy keeps a link's highest revision, so what is left of one needs a new one.
            undone = [link.id for link in left.values() if link.revision < lost[-1][1]]
            await edits.edit_many(self._database, undone, lambda link: link)
            await erasure.forget_links(self._history, [i for i in batch if i not in left])
