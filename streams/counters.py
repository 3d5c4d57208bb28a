"""Live counts in Redis: one hash for each minute and group of links, so that a cluster shares them.

A segment's mark sits in the same hash as its increments, so that neither can expire, be
evicted, move to another node or come back from a snapshot without the other. The mark lists the
positions that the hash has seen, since a click that was a dead letter arrives apart from the rest
of its segment.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from redis import RedisError
from redis.asyncio import SentinelConnectionPool

from resilience.redis_client import Command, RedisClient, script
from schemas.problems import Unavailable
from schemas.segment import Enriched

WINDOW_MINUTES = 120
COUNTED_COLUMNS = ("time", "link_id", "bot_kind")

_GROUPS = 16  # More would use more nodes at once, but a segment leaves its mark in each.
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


def first_minute(now: float) -> int:
    return int(now // 60) - WINDOW_MINUTES + 1


def _group(field: int) -> int:
    return abs(field) % _GROUPS


def _key(minute: int, group: int) -> str:
    return f"hopcount:live:{minute}:{group}"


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


def _increments(fields: Iterable[int]) -> dict[int, dict[int, int]]:
    """For each group, what to add to each field."""
    groups: dict[int, dict[int, int]] = defaultdict(dict)
    for field, count in Counter(fields).items():
        groups[_group(field)][field] = count
    return groups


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
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        replicated = isinstance(redis.connection_pool, SentinelConnectionPool)
        self._write = self._write_replicated if replicated else redis.execute_all
        self._alone = False

    async def add(self, segments: Sequence[Enriched], now: float) -> None:
        """Counts each click once, however often it comes."""
        with _translated():
            for segment in segments:
                for minute, fields in _by_minute(segment).items():
                    if minute >= first_minute(now):
                        await self._add_minute(minute, f"#{segment.id}", fields)

    async def _add_minute(self, minute: int, mark: str, fields: Mapping[int, int]) -> None:
        expiry = (minute + WINDOW_MINUTES + 5) * 60
        # The groups that are left, by the mark that each is taken to hold.
        left: dict[bytes, list[int]] = {b"": list(range(_GROUPS))}
        while left:
            scripts = {}
            for held, groups in left.items():
                counted = _positions(held)
                new = {p: fields[p] for p in fields.keys() - counted} if counted else fields
                runs = _runs(counted | new.keys() if counted else new)
                for group, counts in _increments(new.values()).items():
                    if group in groups:
                        # As one argument, since the client packs each one slowly.
                        arguments = mark, held, runs, expiry, msgspec.json.encode(counts)
                        scripts[group] = script(_ADD, [_key(minute, group)], *arguments)
            answers = await self._write(list(scripts.values())) if scripts else []
            left = defaultdict(list)
            for group, answer in zip(scripts, answers, strict=True):
                if answer is not None:
                    left[answer].append(group)

    async def _write_replicated(self, commands: Sequence[Command]) -> list[Any]:
        """Returns once a replica has it, so that a failover takes no count along."""
        # In one trip, as WAIT knows only the writes of its own connection.
        wait = "WAIT", 1, 1 if self._alone else _REPLICA_MILLISECONDS
        *answers, copies = await self._redis.execute_all([*commands, wait])
        self._alone = not copies and await _leads_alone(self._redis.connection_pool)
        if not (copies or self._alone):
            raise Unavailable("Redis cannot be used: no replica follows this server.")
        return answers

    async def read(self, link_id: int, since: int) -> dict[int, tuple[int, int]]:
        """Clicks and bots for each minute of the window that has any."""
        keys = [_key(since + offset, _group(link_id)) for offset in range(WINDOW_MINUTES)]
        with _translated():
            counts = await self._redis.execute_all([("HMGET", k, link_id, -link_id) for k in keys])
        return {
            minute: (int(clicks or 0), int(bots or 0))
            for minute, (clicks, bots) in enumerate(counts, since)
            if clicks or bots
        }

    async def ping(self) -> None:
        with _translated():
            await self._redis.ping()
