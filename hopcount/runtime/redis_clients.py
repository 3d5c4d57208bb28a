"""Clients of Redis: of one server, or of whichever servers its Sentinels name."""

from contextlib import AsyncExitStack
from typing import Any

from redis.asyncio import Redis, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from hopcount.sentinel_url import SentinelUrl

_SENTINEL_SECONDS = 1  # There are others to ask.


def _timeouts(seconds: float) -> dict[str, Any]:
    return {"socket_timeout": seconds, "socket_connect_timeout": seconds}


def open_redis(
    url: str | SentinelUrl, seconds: float, stack: AsyncExitStack, *, replica: bool = False
) -> Redis:
    # The retry is for a connection that predates a restart or a failover.
    options: dict[str, Any] = _timeouts(seconds) | {"retry": Retry(NoBackoff(), 1)}
    redis: Redis
    if isinstance(url, str):
        redis = Redis.from_url(url, **options)
    else:
        given: dict[str, Any] = dict(parse_url(url.redis_url))
        given["ssl"] = bool(given.pop("connection_class", None))
        asking = {name: value for name, value in given.items() if name.startswith("ssl")}
        asking |= {"username": url.sentinel_username, "password": url.sentinel_password}
        asking |= _timeouts(min(seconds, _SENTINEL_SECONDS))
        sentinel = Sentinel(url.sentinels, sentinel_kwargs=asking, **given, **options)
        stack.push_async_callback(sentinel.aclose)
        redis = (sentinel.replica_for if replica else sentinel.master_for)(url.service)
    stack.push_async_callback(redis.aclose)
    return redis
