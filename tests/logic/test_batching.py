import asyncio

import pytest

from resilience.batching import Batcher, Refills
from resilience.limiter import Limiter
from resilience.redis_client import RedisClient
from resilience.shared_limits import SharedLimits
from schemas.problems import SlowDown, Unavailable


async def test_a_batch_is_bounded_by_the_sizes_of_its_items():
    batches = []

    async def run(items):
        batches.append(items)
        return [item.upper() for item in items]

    items = ["ab", "cd", "e", "too long", "f", "g"]
    results = await asyncio.gather(*map(Batcher(run, 4, len).submit, items))
    assert results == [item.upper() for item in items]
    assert batches == [["ab", "cd"], ["e"], ["too long"], ["f", "g"]]


class Cache:
    def __init__(self, failure=None):
        self.value, self.trips, self._failure = None, 0, failure

    async def read(self):
        if not self.value:
            self.trips += 1
            await asyncio.sleep(0.01)
            if self._failure:
                raise self._failure
            self.value = "found"
        return self.value


@pytest.mark.parametrize("failure", [None, Unavailable("Down.")])
async def test_callers_that_arrive_during_a_refill_share_it(failure):
    refills, cache = Refills(), Cache(failure)
    reads = (refills.read("entry", cache.read) for _ in range(20))
    assert await asyncio.gather(*reads, return_exceptions=True) == [failure or "found"] * 20
    assert cache.trips == 1


async def test_a_caller_that_leaves_a_refill_takes_no_other_along():
    refills, cache = Refills(), Cache()
    first, second, third = (asyncio.create_task(refills.read(0, cache.read)) for _ in range(3))
    await asyncio.sleep(0)
    second.cancel()
    first.cancel()
    assert await third == "found"


@pytest.fixture
def redis_url(shape):
    return shape().get("REDIS_URL")


async def test_calls_that_arrive_together_are_limited_as_if_in_turn(redis_url, tmp_path):
    redis = redis_url and RedisClient.from_url(redis_url)
    limiter = Limiter(b"secret", redis and SharedLimits(redis))

    async def passed(callers):
        calls = (limiter.spend("5/hour", str(tmp_path), who) for who in callers)
        results = await asyncio.gather(*calls, return_exceptions=True)
        assert all(each is None or isinstance(each, SlowDown) for each in results)
        return "".join(
            who if each is None else "-" for who, each in zip(callers, results, strict=True)
        )

    assert await passed("aab") == "aab"
    assert await passed("abaaaba") == "abaa-b-"
    with pytest.raises(SlowDown):
        await limiter.spend("5/hour", str(tmp_path), "b", 3)
    assert await passed("abbb") == "-bb-"
    if redis:
        await redis.aclose()
