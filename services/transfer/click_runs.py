"""What becomes of each row of a file of clicks: it is stored, taken out again, or refused."""

import asyncio
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from clickhouse import erasure
from clickhouse.lookup import stored_at
from clickhouse.writer import write_columns
from schemas.caller import Caller
from schemas.click import columns_of
from services.stores import Stores
from services.transfer.click_ids import ClickIds, salts_of_key
from services.transfer.click_rows import ImportedHit
from services.transfer.click_targets import Targets
from services.transfer.imports import Rejection, Rejections
from streams.labels import DAY
from visitors.hit_fields import campaign_of, clean_query

# Two keys that import one file at once must each see what the other has stored.
_storing = asyncio.Lock()


def _campaign(query: str, destination: str) -> str:
    return campaign_of(clean_query(query), destination)


class Run:
    """This one stores nothing, as a dry run."""

    def __init__(self, stores: Stores, caller: Caller, targets: Targets, ids: ClickIds) -> None:
        self._stores, self._caller, self._targets, self._ids = stores, caller, targets, ids
        self.accepted = self.already_here = self.passed_over = self.agentless = self.removed = 0
        self.rejections = Rejections()

    @property
    def has_cleared(self) -> bool:
        """Whether it has seen to it that the history has none of the file's hits."""
        return False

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
        self.agentless += sum(not (row.hit.agent or row.click) for row in admitted)
        self.accepted += len(admitted)
        if admitted:
            await self._act(admitted)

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

    async def _salts(self, lines: Sequence[ImportedHit]) -> dict[int, bytes]:
        days = {row.hit.time // DAY for row in lines}
        return salts_of_key(await self._stores.enricher.salts_for(days), self._caller.id)

    async def _act(self, lines: Sequence[ImportedHit]) -> None:
        pass


class Storing(Run):
    async def _act(self, lines: Sequence[ImportedHit]) -> None:
        history, enricher = self._stores.history, self._stores.enricher
        salts = await self._salts(lines)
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
        self.accepted -= len(failed)


class Copying(Run):
    """Of our own export."""

    async def _act(self, lines: Sequence[ImportedHit]) -> None:
        history = self._stores.history
        clicks = [replace(row.click, link_id=row.hit.link_id) for row in lines]
        stored = await stored_at(history, [(x.link_id, x.time) for x in clicks])
        here = {each[:4] for each in stored}
        new = [x for x in clicks if (x.link_id, x.time, x.segment, x.position) not in here]
        await write_columns(history, [columns_of(new)])
        self.already_here += len(clicks) - len(new)


class Undoing(Run):
    """A line gets the same id again only from the same key, and while its salt lasts."""

    _found_any = False

    @property
    def has_cleared(self) -> bool:
        # The import may have failed before it stored a hit.
        return bool(self.removed or (self.accepted and not self._found_any))

    async def _act(self, lines: Sequence[ImportedHit]) -> None:
        history, salts = self._stores.history, await self._salts(lines)
        theirs = (await asyncio.to_thread(self._ids.new_hits, lines, salts, [])).values()
        keys = {(x.hit.link_id, x.hit.time, x.segment, x.position) for x in theirs}
        async with _storing:
            stored = await stored_at(history, [key[:2] for key in keys])
            found = [each[:4] for each in stored if each[:4] in keys]
            await erasure.withdraw(history, {key[0] for key in keys}, found)
        self.removed += len(found)
        self._found_any |= bool(stored)
