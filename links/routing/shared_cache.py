"""Routes in Redis, shared by all redirect workers.

They lie in groups, each in one slot of a cluster. A group's mark says up to which revision edits
have been applied, and names the generation that its entries belong to. A snapshot or a lagging
replica has an old mark, so workers that have seen a later edit ignore it. Their next fill then
starts a new generation.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from zlib import crc32

from redis import RedisError

from resilience.breaker import Breaker
from resilience.redis_client import Command, RedisClient, script
from schemas.routing import RouteBatch

_GROUPS = 32  # More would use more nodes, but every edit moves the mark of each.
_KEEP_SECONDS = 7 * 86_400  # Since it was filled, as a replica cannot note a read.

# The first key is the mark. An entry is its generation, followed by the route.
_PRELUDE = """
local mark = redis.call('HMGET', KEYS[1], 'revision', 'generation')
local revision = tonumber(mark[1]) or -1
"""
_READ = f"""{_PRELUDE}
if revision < tonumber(ARGV[1]) then return {{}} end
local found, length = {{mark[1]}}, #mark[2]
for i = 2, #KEYS do
    local entry = redis.call('GET', KEYS[i])
    found[i] = entry and entry:sub(1, length) == mark[2] and entry:sub(length + 1)
end
return found
"""
_FILL = f"""{_PRELUDE}
if revision < tonumber(ARGV[1]) then
    mark[2] = ARGV[3]
    redis.call('HSET', KEYS[1], 'revision', ARGV[2], 'generation', mark[2])
elseif revision > tonumber(ARGV[2]) then
    return
end
for i = 2, #KEYS do redis.call('SET', KEYS[i], mark[2] .. ARGV[i + 2], 'EX', {_KEEP_SECONDS}) end
"""
_ADVANCE = f"""{_PRELUDE}
if revision < tonumber(ARGV[1]) or revision >= tonumber(ARGV[2]) then return end
for i = 2, #KEYS do redis.call('DEL', KEYS[i]) end
redis.call('HSET', KEYS[1], 'revision', ARGV[2])
"""


def _grouped(keys: Iterable[str]) -> defaultdict[int, list[str]]:
    groups = defaultdict(list)
    for key in keys:
        groups[crc32(key.encode()) % _GROUPS].append(key)
    return groups


class SharedCache:
    """It never raises: a worker goes on without it."""

    def __init__(
        self, redis: RedisClient, namespace: str, replica: RedisClient | None = None
    ) -> None:
        self._namespace = namespace
        self._writes = Breaker("the shared link cache", RedisError)
        self._reads = Breaker("Redis's replicas", RedisError) if replica else self._writes
        self._read, self._write = (replica or redis).execute_all, redis.execute_all

    def _script(self, source: str, group: int, keys: Sequence[str], *arguments: Any) -> Command:
        mark = f"{self._namespace}:routes:{{{group}}}"  # What is in braces decides the slot.
        return script(source, [mark, *(f"{mark}:{key}" for key in keys)], *arguments)

    async def read(self, keys: Sequence[str], seen: int) -> RouteBatch | None:
        """Only from the groups that have applied every edit up to `seen`. None if none has."""
        groups = _grouped(keys)
        scripts = [self._script(_READ, *group, seen) for group in groups.items()]
        answers = await self._reads.call(self._read, scripts)
        if not (answers and any(answers)):
            return None
        routes = {
            key: route
            for asked, answer in zip(groups.values(), answers, strict=True)
            for key, route in zip(asked, answer[1:], strict=False)
            if route
        }
        return RouteBatch(min(int(answer[0]) for answer in answers if answer), routes)

    async def fill(self, found: RouteBatch, seen: int) -> None:
        """Does nothing if an edit was applied since `found` was read."""
        head = seen, found.revision, secrets.token_hex(4)
        scripts = [
            self._script(_FILL, group, keys, *head, *(found.routes[key] for key in keys))
            for group, keys in _grouped(found.routes).items()
        ]
        await self._writes.call(self._write, scripts)

    async def advance(self, since: int, through: int, edited: Mapping[str, object]) -> None:
        groups = _grouped(edited)
        scripts = [self._script(_ADVANCE, n, groups[n], since, through) for n in range(_GROUPS)]
        await self._writes.call(self._write, scripts)
