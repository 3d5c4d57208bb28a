"""Going on without an optional server, and not waiting for it on every request."""

import time
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

from resilience.outages import Outage

P = ParamSpec("P")
T = TypeVar("T")

_REST_SECONDS = 1.0


class Breaker:
    def __init__(self, name: str, *errors: type[Exception]) -> None:
        self._outage = Outage(f"Going on without {name}.", f"Using {name} again")
        self._errors: tuple[type[Exception], ...] = (OSError, *errors)
        self._retry_at = 0.0

    async def call(
        self, function: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        """None if the call fails, or if one has just failed."""
        if time.monotonic() < self._retry_at:
            return None
        if self._retry_at:  # One caller tries, so that a frozen server does not hold them all.
            self._retry_at = time.monotonic() + _REST_SECONDS
        try:
            result = await function(*args, **kwargs)
        except self._errors as error:
            self._outage.failed(error)
            self._retry_at = time.monotonic() + _REST_SECONDS
            return None
        self._outage.recovered()
        self._retry_at = 0.0
        return result
