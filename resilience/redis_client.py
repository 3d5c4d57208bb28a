"""One client for a single Redis, a leader under Sentinel, and Redis Cluster.

Whoever uses it names every key of a script, and keeps those keys within one slot.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from redis import RedisError
from redis.asyncio import Redis, RedisCluster
from redis.exceptions import AskError, ClusterDownError, RedisClusterException, TryAgainError

T = TypeVar("T")
Command = Sequence[Any]

_FROM_A_NODE = (AskError, ClusterDownError, TryAgainError)  # MovedError is an AskError.


def script(source: str, keys: Sequence[str], *arguments: Any) -> Command:
    """Sent whole, as a node that has just been given a slot would not know its digest."""
    return ("EVAL", source, len(keys), *keys, *arguments)


class RedisClient(Redis):
    """Takes its server for the only one, until that answers as a node of a cluster does."""

    _cluster: RedisCluster | None = None
    _in_cluster = False

    def allow_cluster(self, cluster: RedisCluster, seconds: float, *, certain: bool) -> None:
        """`seconds` bound each call, which would otherwise wait for a slot that is moving."""
        self._cluster, self._cluster_seconds, self._in_cluster = cluster, seconds, certain

    async def execute_command(self, *command: Any, **options: Any) -> Any:
        return await self._call(lambda client: client.execute_command(*command, **options))

    async def execute_all(self, commands: Sequence[Command]) -> list[Any]:
        """In one trip to each server. Any of them may be repeated."""
        return await self._call(lambda client: _pipelined(client, commands))

    async def _call(self, work: Callable[[Any], Awaitable[T]]) -> T:
        if not (self._cluster and self._in_cluster):
            try:
                return await work(super())
            except _FROM_A_NODE:
                if not self._cluster:
                    raise
                self._in_cluster = True
        try:
            async with asyncio.timeout(self._cluster_seconds):
                return await work(self._cluster)
        except TimeoutError:
            raise RedisError("The cluster gave no answer in time.") from None
        except RedisClusterException as error:  # Which is no RedisError.
            raise RedisError(str(error)) from error


async def _pipelined(client: Any, commands: Sequence[Command]) -> list[Any]:
    if len(commands) == 1:
        return [await client.execute_command(*commands[0])]
    trip = client.pipeline(transaction=False)
    for command in commands:
        trip.execute_command(*command)
    # The client's own error would quote the command, with its keys and values.
    answers: list[Any] = await trip.execute(raise_on_error=False)
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer
    return answers
