"""What the history's copies of links and of conversions share: one pass at a time, and waiting."""

import asyncio
from abc import ABC, abstractmethod

from schemas.problems import Unavailable

_PATIENCE_SECONDS = 30


class Copy(ABC):
    def __init__(self) -> None:
        self.reached = 0
        self._pass: asyncio.Task[None] | None = None

    @abstractmethod
    async def _copy(self) -> None:
        """Copies all that is new, and notes in `reached` how far it has come."""

    def _running(self) -> asyncio.Task[None]:
        if not self._pass or self._pass.done():
            self._pass = asyncio.create_task(self._copy())
            self._pass.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._pass

    async def catch_up(self) -> None:
        await self._running()

    async def reach(self, revision: int) -> None:
        """Returns once the copy has all that was written up to this revision."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while self.reached < revision:
                    # A pass may go on far beyond it, as behind an import.
                    for done in (await asyncio.wait([self._running()], timeout=0.05))[0]:
                        done.result()
        except TimeoutError:
            raise Unavailable("The history is still catching up with the links.") from None
