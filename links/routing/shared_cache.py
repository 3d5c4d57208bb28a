"""Routes in Redis, shared by all redirect workers.

One mark says up to which revision edits have been applied, and names the generation that the
entries belong to. A snapshot or a lagging replica has an old mark, so workers that have seen a
later edit ignore it. Their next fill then starts a new generation.
"""

import secrets
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from resilience.breaker import Breaker
from schemas.routing import RouteBatch

_KEEP_SECONDS = 7 * 86_400  # Since it was filled, as a replica cannot note a read.

_PRELUDE = f"""
local mark = redis.call('HMGET', KEYS[1], 'revision', 'generation')
local revision = tonumber(mark[1]) or -1
local keep = {_KEEP_SECONDS}
local function entry(key) return KEYS[1] .. ':' .. mark[2] .. ':' .. key end
"""
_READ = """
if revision < tonumber(ARGV[1]) then return {} end
local found = {mark[1]}
for i = 2, #ARGV do found[i] = redis.call('GET', entry(ARGV[i])) end
return found
"""
_FILL = """
if revision < tonumber(ARGV[1]) then
    mark[2] = ARGV[3]
    redis.call('HSET', KEYS[1], 'revision', ARGV[2], 'generation', mark[2])
elseif revision > tonumber(ARGV[2]) then
    return
end
for i = 4, #ARGV, 2 do redis.call('SET', entry(ARGV[i]), ARGV[i + 1], 'EX', keep) end
"""
_ADVANCE = """
if revision < tonumber(ARGV[1]) or revision >= tonumber(ARGV[2]) then return end
for i = 3, #ARGV do redis.call('DEL', entry(ARGV[i])) end
redis.call('HSET', KEYS[1], 'revision', ARGV[2])
"""


class SharedCache:
    """It never raises: a worker goes on without it."""

    def __init__(self, redis: Redis, namespace: str, replica: Redis | None = None) -> None:
        self._mark = [f"{namespace}:routes"]
        self._writes = Breaker("the shared link cache", RedisError)
        self._reads = Breaker("Redis's replicas", RedisError) if replica else self._writes
        self._read = (replica or redis).register_script(_PRELUDE + _READ)
        self._fill = redis.register_script(_PRELUDE + _FILL)
        self._advance = redis.register_script(_PRELUDE + _ADVANCE)

    async def read(self, keys: Sequence[str], seen: int) -> RouteBatch | None:
        """None if Redis has not applied every edit up to `seen`."""
        if not (answer := await self._reads.call(self._read, self._mark, [seen, *keys])):
            return None
        pairs = zip(keys, answer[1:], strict=False)
        return RouteBatch(int(answer[0]), {key: route for key, route in pairs if route})

    async def fill(self, found: RouteBatch, seen: int) -> None:
        """Does nothing if an edit was applied since `found` was read."""
        pairs: list[Any] = [*chain.from_iterable(found.routes.items())]
        arguments: list[Any] = [seen, found.revision, secrets.token_hex(4), *pairs]
        await self._writes.call(self._fill, self._mark, arguments)

    async def advance(self, since: int, through: int, edited: Mapping[str, object]) -> None:
        await self._writes.call(self._advance, self._mark, [since, through, *edited])
