"""Deciding which subjects are worth rollups, and keeping those current."""

import time

from msgspec.structs import replace

from clickhouse.connection import ClickHouse
from clickhouse.rollups import rolling, totals
from clickhouse.rollups.index import Index, Subject, marks_sql

LEAST_HITS = 100_000  # Fewer are as quick to read as they are.
_REVIEW_SECONDS = 300
_USUAL_DAYS = 7  # That wait, as late clicks keep coming.

_OUTLOOK = f"""
SELECT count(), {marks_sql()}, (SELECT count() FROM rollup_indexes) FROM stored_hits
"""


class Keeper:
    def __init__(self, ch: ClickHouse) -> None:
        self._ch = ch
        self._hits = self._marks = 0
        self._seen, self._changed_at = (0, 0, 0), 0
        self._first = 0
        self._groups: list[Subject] = []
        self._reviewed = (0, 0, -float("inf"))  # The hits and marks then, and when.
        self._indexes: dict[Subject, Index] = {}  # As last written, with only the days that wait.
        self._waiting: dict[Subject, int] = {}  # How many those are. A review keeps it.

    @property
    def days_waiting(self) -> int:
        return sum(self._waiting.values())

    def _is_backlogged(self) -> bool:
        """Tags wait meanwhile. Each costs a scan of nearly all hits, and saves the least."""
        return any(days > _USUAL_DAYS for each, days in self._waiting.items() if not each.tag)

    async def is_needed(self) -> bool:
        [[self._hits, self._marks, indexes]] = await self._ch.rows("quick", _OUTLOOK)
        return self._hits >= LEAST_HITS or bool(indexes)

    async def refresh(
        self, through: int, newest_link: int, revision: int, sole: bool, seconds: float
    ) -> bool:
        """Returns whether more can be done at once. `revision` moves when a link does.

        With a `sole` workspace, reports name none.
        """
        deadline = time.monotonic() + seconds
        await totals.refresh(self._ch, through)
        if (seen := (self._hits, self._marks, revision)) != self._seen:
            self._seen, self._changed_at = seen, through + 1  # An insert may have been under way.
        links = await totals.large_links(self._ch, LEAST_HITS)
        hits, marks, reviewed_at = self._reviewed
        is_due = time.monotonic() > reviewed_at + _REVIEW_SECONDS
        if is_due := is_due or marks != self._marks or abs(self._hits - hits) >= LEAST_HITS:
            self._groups = await totals.large_groups(self._ch, LEAST_HITS)
        groups = [each._replace(workspace=None) if sole else each for each in self._groups]
        if is_due:
            wanted = {totals.NAME, *(subject.name for subject in (*links, *groups))}
            if unwanted := await rolling.names(self._ch) - wanted:
                await rolling.drop(self._ch, unwanted)
            self._indexes, self._reviewed = {}, (self._hits, self._marks, time.monotonic())
        subjects = [*links, *groups]
        self._waiting = {subject: self._waiting.get(subject, 0) for subject in subjects}
        tags_waited = False
        for place, subject in enumerate(subjects[self._first :] + subjects[: self._first]):
            if time.monotonic() > deadline:
                # Or some would never have a turn.
                self._first = (self._first + place) % len(subjects)
                break
            if subject.tag and self._is_backlogged():
                tags_waited = True
                continue
            last = self._indexes.get(subject)
            if last and not last.days and links.get(subject, self._changed_at) <= last.through:
                continue
            if found := await rolling.refresh(self._ch, subject, through, newest_link, deadline):
                self._indexes[subject] = replace(found, days=(due := rolling.waiting(found)))
                self._waiting[subject] = len(due)
        else:
            self._first = 0
            is_late = time.monotonic() > deadline and self.days_waiting > 0
            return is_late or (tags_waited and not self._is_backlogged())
        return True
