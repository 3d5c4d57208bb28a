"""Routes in Redis, shared by all redirect workers.

One mark says up to which revision edits have been applied, and names the generation that the
entries belong to. A snapshot brings its old mark back with it, so workers that have seen a
later edit ignore it, and their next fill starts a new generation.
"""

import secrets
from collections.abc import Sequence

from redis.asyncio import Redis

from links.routing.routes import RouteBatch

_KEEP_SECONDS = 7 * 86_400  # Since the last read.

_PRELUDE = f"""
local mark = redis.call('HMGET', KEYS[1], 'revision', 'generation')
local revision = tonumber(mark[1]) or -1
local keep = {_KEEP_SECONDS}
local function entry(key) return KEYS[1] .. ':' .. mark[2] .. ':' .. key end
"""
_READ = """
if revision < tonumber(ARGV[1]) then return {} end
local found = {mark[1]}
for i = 2, #ARGV do found[i] = redis.call('GETEX', entry(ARGV[i]), 'EX', keep) end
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
    def __init__(self, redis: Redis, namespace: str) -> None:
        self._redis = redis
        self._mark = f"{namespace}:routes"
        self._read = redis.register_script(_PRELUDE + _READ)
        self._fill = redis.register_script(_PRELUDE + _FILL)
        self._advance = redis.register_script(_PRELUDE + _ADVANCE)

    async def read(self, keys: Sequence[str], seen: int) -> RouteBatch | None:
        """None if Redis has not applied every edit up to `seen`."""
        answer = await self._read([self._mark], [seen, *keys])
        if not answer:
            return None
        pairs = zip(keys, answer[1:], strict=False)
        return RouteBatch(int(answer[0]), {key: route for key, route in pairs if route})

    async def fill(self, found: RouteBatch, seen: int) -> None:
        """Does nothing if an edit was applied since `found` was read."""
        pairs = [item for pair in found.routes.items() for item in pair]
        await self._fill([self._mark], [seen, found.revision, secrets.token_hex(4), *pairs])

    async def advance(self, since: int, through: int, edited: Sequence[str]) -> None:
        await self._advance([self._mark], [since, through, *edited])

    async def clear(self) -> None:
        await self._redis.delete(self._mark)
