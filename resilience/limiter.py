"""Rate limits: shared through Redis where there is one, else kept by each process."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from hashlib import blake2b
from weakref import WeakValueDictionary

from limits import RateLimitItem
from limits.aio.storage import MemoryStorage, RedisStorage
from limits.aio.strategies import FixedWindowRateLimiter
from redis import RedisError
from redis.asyncio import Redis

from resilience.breaker import Breaker
from resilience.rates import parse_rate
from schemas.problems import SlowDown


class Limiter:
    def __init__(self, secret: bytes, redis: Redis | None = None) -> None:
        self._secret = secret
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._breaker = Breaker("shared rate limits", RedisError)
        self._local = FixedWindowRateLimiter(MemoryStorage())
        self._shared = redis and FixedWindowRateLimiter(
            RedisStorage(
                "async+redis://",
                connection_pool=redis.connection_pool,  # type: ignore[arg-type]
                implementation="redispy",
                key_prefix="hopcount:limits",
            )
        )

    async def spend(self, rate: str, what: str, who: str, cost: int = 1) -> None:
        """Raises SlowDown if `who` cannot afford `cost` more. A cost of 0 only asks."""
        # `who` may be an address, which must not reach Redis.
        name = blake2b(f"{what} {who}".encode(errors="replace"), key=self._secret, digest_size=16)
        item = parse_rate(rate)
        wait = None
        if self._shared:
            wait = await self._breaker.call(_wait, self._shared, item, name.hexdigest(), cost)
        if wait is None:
            wait = await _wait(self._local, item, name.hexdigest(), cost)
        if wait:
            raise SlowDown(f"Too many {what}: the limit is {rate}. Try again in {wait} s.", wait)

    @asynccontextmanager
    async def attempt(
        self, what: str, *rates: tuple[str, str]
    ) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Guards a guess under (rate, who) limits. Only failures count: call what is yielded.

        One guesser's attempts go one at a time, or a burst would pass before any had failed.
        """

        async def charge(cost: int = 1) -> None:
            for rate, who in rates:
                await self.spend(rate, what, who, cost)

        async with self._turns.setdefault((what, rates[0][1]), asyncio.Lock()):
            await charge(0)
            yield charge


async def _wait(limiter: FixedWindowRateLimiter, item: RateLimitItem, name: str, cost: int) -> int:
    # A refused batch is not charged, so that it does not lock out smaller ones.
    affordable = cost == 1 or await limiter.test(item, name, cost=cost or 1)
    if affordable and (not cost or await limiter.hit(item, name, cost=cost)):
        return 0
    window = await limiter.get_window_stats(item, name)
    return max(1, math.ceil(window.reset_time - time.time()))
