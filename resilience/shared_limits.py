"""Keeping the counts of rate limits in Redis."""

from limits.aio.storage import RedisStorage
from limits.aio.strategies import FixedWindowRateLimiter
from redis import RedisError

from resilience.breaker import Breaker
from resilience.redis_client import RedisClient


class _Storage(RedisStorage):
    """Uses our client. The library's own would have to be told whether Redis is a cluster."""

    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        super().__init__("async+redis://", implementation="redispy", key_prefix="hopcount:limits")

    def configure_bridge(self) -> None:
        self.bridge.connection_getter = lambda _: self._redis  # type: ignore[attr-defined]


class SharedLimits(FixedWindowRateLimiter):
    def __init__(self, redis: RedisClient) -> None:
        super().__init__(_Storage(redis))
        self.breaker = Breaker("shared rate limits", RedisError)
