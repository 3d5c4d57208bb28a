"""The random salt of each UTC day, under which a visitor's address is hashed."""

import secrets
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, insert, select

from database.connection import Database
from database.tables import salts

_DAYS_AHEAD = 3


class Salts:
    """Days are counted from the epoch."""

    def __init__(self, database: Database, keep: timedelta) -> None:
        self._database = database
        self._keep = keep
        self._known: dict[int, bytes] = {}

    async def for_days(self, days: Collection[int]) -> Mapping[int, bytes]:
        if not self._known.keys() >= set(days):
            await self._load(days, datetime.now(UTC))
        return self._known

    async def forget_expired(self) -> None:
        """For a process that only asks now and then, and would otherwise remember them for good."""
        if self._known:
            await self._load((), datetime.now(UTC))

    async def rotate(self, now: datetime) -> None:
        """Destroys old salts, and fetches the next ones so that an outage does not stop us."""
        today = int(now.timestamp()) // 86_400
        await self._load(range(today - 1, today + _DAYS_AHEAD + 1), now)

    async def _load(self, days: Collection[int], now: datetime) -> None:
        async with self._database.write() as write:
            await write.execute(delete(salts).where(salts.c.destroy_at <= now))
            known = {row.day: row.salt for row in await write.execute(select(salts))}
            new = {day: secrets.token_bytes(16) for day in days if day not in known}
            rows = [
                {"day": day, "salt": salt, "destroy_at": max(now, _end_of(day)) + self._keep}
                for day, salt in new.items()
            ]
            if rows:
                await write.execute(insert(salts), rows)
        self._known = known | new


def _end_of(day: int) -> datetime:
    return datetime.fromtimestamp((day + 1) * 86_400, UTC)
