"""Live counts in Redis: one hash for each minute.

A segment's mark sits in the same hash as its increments, so that neither can expire, be
evicted or come back from a snapshot without the other. The mark lists the positions counted,
since a click that was a dead letter arrives apart from the rest of its segment.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from redis import RedisError
from redis.asyncio import Redis, SentinelConnectionPool

from schemas.problems import Unavailable
from schemas.segment import Enriched

WINDOW_MINUTES = 120
COUNTED_COLUMNS = ("time", "link_id", "bot_kind")

_PREFIX = "hopcount:live:"
_REPLICA_MILLISECONDS = 1000
# Adds only if the mark is what the caller took it for, and otherwise returns it.
_ADD = """
local held = redis.call('HGET', KEYS[1], ARGV[1]) or ''
if held ~= ARGV[2] then
    redis.call('EXPIREAT', KEYS[1], ARGV[4])  -- A write, so that WAIT covers a repeat too.
    return held
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
for field, count in pairs(cjson.decode(ARGV[5])) do redis.call('HINCRBY', KEYS[1], field, count) end
redis.call('EXPIREAT', KEYS[1], ARGV[4])
"""
_READ = """
local counts = {}
for i, key in ipairs(KEYS) do counts[i] = redis.call('HMGET', key, ARGV[1], ARGV[2]) end
return counts
"""


def first_minute(now: float) -> int:
    return int(now // 60) - WINDOW_MINUTES + 1


def _runs(positions: Collection[int]) -> bytes:
    """Such as `0-6 8-249`."""
    first, last = min(positions), max(positions)
    if last - first + 1 == len(positions):
        return b"%d-%d" % (first, last)
    firsts = sorted(p for p in positions if p - 1 not in positions)
    lasts = sorted(p for p in positions if p + 1 not in positions)
    return b" ".join(b"%d-%d" % run for run in zip(firsts, lasts, strict=True))


def _positions(runs: bytes) -> set[int]:
    bounds = (map(int, run.split(b"-")) for run in runs.split())
    return {position for first, last in bounds for position in range(first, last + 1)}


def _by_minute(segment: Enriched) -> Mapping[int, Mapping[int, int]]:
    """For each minute, the field of the hash that each position adds to."""
    times, links, bots = (segment.columns[name] for name in COUNTED_COLUMNS)
    # A bot's field is the link's id with a minus sign.
    fields = [-link if bot else link for link, bot in zip(links, bots, strict=True)]
    if times and (minute := min(times) // 60_000) == max(times) // 60_000:
        return {minute: dict(zip(segment.positions, fields, strict=True))}
    minutes: dict[int, dict[int, int]] = defaultdict(dict)
    for time, position, field in zip(times, segment.positions, fields, strict=True):
        minutes[time // 60_000][position] = field
    return minutes


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (RedisError, OSError) as error:
        cause = str(error).partition(" script: ")[0]
        raise Unavailable(f"Redis cannot be used: {cause}") from error


async def _leads_alone(pool: Any) -> bool:
    """Whether the server in use is the last one left. If it is deposed, the pool leaves it."""
    used = pool.master_address
    still_leads = await pool.get_master_address() == used
    return still_leads and not await pool.sentinel_manager.discover_slaves(pool.service_name)


class Counters:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        replicated = isinstance(redis.connection_pool, SentinelConnectionPool)
        self._add = self._add_replicated if replicated else redis.register_script(_ADD)
        self._alone = False
        self._read = redis.register_script(_READ)

    async def add(self, segments: Sequence[Enriched], now: float) -> None:
        """Counts each click once, however often it comes."""
        with _translated():
            for segment in segments:
                for minute, fields in _by_minute(segment).items():
                    if minute >= first_minute(now):
                        await self._add_minute(minute, f"#{segment.id}", fields)

    async def _add_minute(self, minute: int, mark: str, fields: Mapping[int, int]) -> None:
        expiry = (minute + WINDOW_MINUTES + 5) * 60
        held: bytes | None = b""
        while held is not None:
            counted = _positions(held)
            new = {p: fields[p] for p in fields.keys() - counted} if counted else fields
            if not new:
                return
            runs = _runs(counted | new.keys() if counted else new)
            # As one argument, since the client packs each one slowly.
            increments = msgspec.json.encode(Counter(new.values()))
            held = await self._add([f"{_PREFIX}{minute}"], [mark, held, runs, expiry, increments])

    async def _add_replicated(self, keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        """Returns once a replica has it, so that a failover takes no count along."""
        # In one trip, as WAIT knows only the writes of its own connection.
        trip = self._redis.pipeline(transaction=False)
        trip.eval(_ADD, len(keys), *keys, *arguments)
        trip.wait(1, 1 if self._alone else _REPLICA_MILLISECONDS)
        held, copies = await trip.execute(raise_on_error=False)
        for answer in (held, copies):
            if isinstance(answer, RedisError):
                raise answer
        self._alone = not copies and await _leads_alone(self._redis.connection_pool)
        if not (copies or self._alone):
            raise Unavailable("Redis cannot be used: no replica follows this server.")
        return held

    async def read(self, link_id: int, since: int) -> dict[int, tuple[int, int]]:
        """Clicks and bots for each minute of the window that has any."""
        keys = [f"{_PREFIX}{since + offset}" for offset in range(WINDOW_MINUTES)]
        with _translated():
            counts = await self._read(keys, [link_id, -link_id])
        return {
            minute: (int(clicks or 0), int(bots or 0))
            for minute, (clicks, bots) in enumerate(counts, since)
            if clicks or bots
        }

    async def ping(self) -> None:
        with _translated():
            await self._redis.ping()
