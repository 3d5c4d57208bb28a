"""Clients of Redis: of one server, of a cluster, or of whichever servers its Sentinels name."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any, cast

from redis.asyncio import RedisCluster, Sentinel
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException

from hopcount.sentinel_url import SentinelUrl, each_node
from resilience.redis_client import RedisClient

_SENTINEL_SECONDS = 1  # There are others to ask.


def _timeouts(seconds: float) -> dict[str, Any]:
    return {"socket_timeout": seconds, "socket_connect_timeout": seconds}


def _cluster(urls: Sequence[str], options: dict[str, Any]) -> RedisCluster | None:
    """It connects only when it is used. None if the URL asks for what no cluster has."""
    places = [parse_url(url) for url in urls]
    nodes = [ClusterNode(at.get("host", "localhost"), at.get("port", 6379)) for at in places]
    try:
        # With a node away, the slots of the others are still of use.
        return RedisCluster.from_url(
            urls[0], startup_nodes=nodes, require_full_coverage=False, **options
        )
    except (RedisClusterException, TypeError):
        return None


def open_redis(
    url: str | SentinelUrl, seconds: float, stack: AsyncExitStack, *, replica: bool = False
) -> RedisClient:
    # The retry is for a connection that predates a restart or a failover.
    options: dict[str, Any] = _timeouts(seconds) | {"retry": Retry(NoBackoff(), 1)}
    redis: RedisClient
    if isinstance(url, str):
        nodes = each_node(url)
        redis = cast(RedisClient, RedisClient.from_url(nodes[0], **options))
        if cluster := _cluster(nodes, options):
            stack.push_async_callback(cluster.aclose)
            redis.allow_cluster(cluster, 2 * seconds, certain=len(nodes) > 1)
    else:
        given: dict[str, Any] = dict(parse_url(url.redis_url))
        given["ssl"] = bool(given.pop("connection_class", None))
        asking = {name: value for name, value in given.items() if name.startswith("ssl")}
        asking |= {"username": url.sentinel_username, "password": url.sentinel_password}
        asking |= _timeouts(min(seconds, _SENTINEL_SECONDS))
        sentinel = Sentinel(url.sentinels, sentinel_kwargs=asking, **given, **options)
        stack.push_async_callback(sentinel.aclose)
        client_for = sentinel.replica_for if replica else sentinel.master_for
        redis = client_for(url.service, redis_class=RedisClient)
    stack.push_async_callback(redis.aclose)
    return redis
