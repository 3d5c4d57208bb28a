"""Logging an outage when it begins and when it ends, not at every try in between."""

import logging
import time

from schemas.problems import Problem

log = logging.getLogger(__name__)


class Outage:
    def __init__(self, consequence: str, recovery: str) -> None:
        self._consequence, self._recovery = consequence, recovery
        self.since: float | None = None  # On the monotonic clock. None while all is well.
        self._code: str | None = None

    def failed(self, error: BaseException, *, traceback: bool = False) -> None:
        """Logs again only if the kind of cause changes, as from "down" to "needs an upgrade"."""
        code = error.code if isinstance(error, Problem) else None
        if self.since is None or code != self._code:
            cause = str(error) or "No answer in time."
            log.warning("%s %s", self._consequence, cause, exc_info=error if traceback else None)
        self.since, self._code = self.since or time.monotonic(), code

    def recovered(self) -> None:
        if self.since is not None:
            log.info("%s", self._recovery)
        self.since = None
