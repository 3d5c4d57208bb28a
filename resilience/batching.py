"""Callers that arrive together share one trip to a store, and only one trip is under way."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from itertools import accumulate, takewhile
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Batcher(Generic[T, R]):
    def __init__(
        self,
        run: Callable[[list[T]], Awaitable[Sequence[R]]],
        most: int,
        size: Callable[[T], int] = lambda item: 1,
        linger: int = 0,
    ) -> None:
        """`run` gives one result for each item. Their sizes come to `most`, unless one is more.

        Each trip waits for `linger` turns of the event loop, which are long only under load.
        """
        self._run, self._most, self._size, self._linger = run, most, size, linger
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._runner: asyncio.Task[None] | None = None

    def submit(self, item: T) -> asyncio.Future[R]:
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if not self._runner or self._runner.done():
            self._runner = asyncio.create_task(self._run_waiting())
        return future

    def _take(self) -> list[tuple[T, asyncio.Future[R]]]:
        totals = accumulate(self._size(item) for item, _ in self._waiting)
        count = len(list(takewhile(lambda total: total <= self._most, totals))) or 1
        batch, self._waiting = self._waiting[:count], self._waiting[count:]
        return batch

    async def _run_waiting(self) -> None:
        while self._waiting:
            for _ in range(self._linger):
                await asyncio.sleep(0)
            batch = self._take()
            try:
                results = await self._run([item for item, _ in batch])
            except Exception as error:
                # Those who wait behind a failed batch would only time out in their turn.
                batch, self._waiting = batch + self._waiting, []
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)


class Refills:
    """When a cache's entry runs out, one caller refills it, and not all who arrive meanwhile."""

    def __init__(self) -> None:
        self._under_way: dict[Hashable, asyncio.Future[Exception | None]] = {}

    async def read(self, entry: Hashable, through_cache: Callable[[], Awaitable[R]]) -> R:
        if refill := self._under_way.get(entry):
            # Trying again after a failure would double the wait for a store that is down.
            if failure := await asyncio.shield(refill):
                raise failure
            return await through_cache()
        refill = self._under_way[entry] = asyncio.get_running_loop().create_future()
        failure = None
        try:
            return await through_cache()
        except Exception as error:
            failure = error
            raise
        finally:
            del self._under_way[entry]
            refill.set_result(failure)
