"""Rate limits: shared through Redis where there is one, else kept by each process."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from hashlib import blake2b
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

from limits.aio.storage import MemoryStorage
from limits.aio.strategies import FixedWindowRateLimiter

from resilience.batching import Batcher
from resilience.rates import parse_rate
from schemas.problems import SlowDown

if TYPE_CHECKING:
    from resilience.shared_limits import SharedLimits

T = TypeVar("T")
_Account = tuple[str, str]  # A rate, and the name that it is counted under.

_MAX_BATCH = 1000


class Limiter:
    def __init__(self, secret: bytes, shared: "SharedLimits | None" = None) -> None:
        self._secret, self._shared = secret, shared
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._singles = Batcher(self._spend_singles, _MAX_BATCH)
        self._local = FixedWindowRateLimiter(MemoryStorage())

    async def spend(self, rate: str, what: str, who: str, cost: int = 1) -> None:
        """Raises SlowDown if `who` cannot afford `cost` more. A cost of 0 only asks."""
        # `who` may be an address, which must not reach Redis.
        name = blake2b(f"{what} {who}".encode(errors="replace"), key=self._secret, digest_size=16)
        account = rate, name.hexdigest()
        if cost == 1:
            wait = await self._singles.submit(account)
        else:
            wait = await self._ask(_wait_for_all, account, cost)
        if wait:
            raise SlowDown(f"Too many {what}: the limit is {rate}. Try again in {wait} s.", wait)

    async def _spend_singles(self, accounts: list[_Account]) -> list[int]:
        """One trip for each account, however many of its calls have arrived together."""
        calls = Counter(accounts)
        found = await asyncio.gather(*(self._ask(_wait_for_each, *each) for each in calls.items()))
        waits = dict(zip(calls, map(iter, found), strict=True))
        return [next(waits[account]) for account in accounts]

    async def _ask(
        self,
        question: Callable[[FixedWindowRateLimiter, _Account, int], Awaitable[T]],
        account: _Account,
        cost: int,
    ) -> T:
        answer = None
        if self._shared:
            answer = await self._shared.breaker.call(question, self._shared, account, cost)
        return await question(self._local, account, cost) if answer is None else answer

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


async def _wait_for_all(limiter: FixedWindowRateLimiter, account: _Account, cost: int) -> int:
    # A refused batch is not charged, so that it does not lock out smaller ones.
    item, name = parse_rate(account[0]), account[1]
    affordable = await limiter.test(item, name, cost=cost or 1)
    if affordable and (not cost or await limiter.hit(item, name, cost=cost)):
        return 0
    return await _until_reset(limiter, account)


async def _wait_for_each(
    limiter: FixedWindowRateLimiter, account: _Account, calls: int
) -> list[int]:
    """As if the calls had come in turn: the first pass while the allowance lasts."""
    item, name = parse_rate(account[0]), account[1]
    spent = await limiter.storage.incr(item.key_for(name), item.get_expiry(), amount=calls)
    refused = min(calls, max(0, spent - item.amount))
    wait = await _until_reset(limiter, account) if refused else 0
    return [0] * (calls - refused) + [wait] * refused


async def _until_reset(limiter: FixedWindowRateLimiter, account: _Account) -> int:
    window = await limiter.get_window_stats(parse_rate(account[0]), account[1])
    return max(1, math.ceil(window.reset_time - time.time()))
